//! The port that an SGIP carrier connects back to, and who may come in by it.
//!
//! A channel's links share it, and it is open only while one of them is. So after a reload or a
//! hand-over the port passes on as soon as the last of the old links has closed.

use super::ChinaSettings;
use crate::driver::{Caller, Dialler, Door};
use crate::transport::Transport;
use hongyan_wire::china::{Client, Login, Profile, Welcome};
use hongyan_wire::link::{Limits, Session};
use ipnet::IpNet;
use parking_lot::Mutex;
use secrecy::SecretString;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::{OnceCell, Semaphore};

const MOST_CONNECTIONS: usize = 64;
/// With no heartbeat, this is all that frees the place of a carrier that has vanished.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Whoever can reach the port could otherwise fill the log.
const WARN_EVERY: Duration = Duration::from_secs(60);
const WRONG_LOGIN_TYPE: u32 = 4;

pub(super) struct Gate {
    address: SocketAddr,
    account: String,
    password: SecretString,
    /// Absent: wherever the dialler last found the carrier.
    networks: Option<Vec<IpNet>>,
    dialler: Arc<Dialler>,
    profile: Arc<Profile>,
    limits: Limits,
    places: Arc<Semaphore>,
    listener: Mutex<Weak<OnceCell<TcpListener>>>,
    warned_at: Mutex<Option<Instant>>,
}

/// One link's hold on the gate.
pub(super) struct OpenGate {
    gate: Arc<Gate>,
    listener: Arc<OnceCell<TcpListener>>,
}

impl Gate {
    /// `None` if the settings name no port.
    pub(super) fn new(settings: &ChinaSettings, transport: &Transport, profile: Arc<Profile>) -> Option<Self> {
        Some(Self {
            address: settings.listen?,
            account: settings.listen_account.as_ref().unwrap_or(&settings.account).clone(),
            password: settings.listen_password.as_ref().unwrap_or(&settings.password).clone(),
            networks: settings.listen_from.clone(),
            dialler: transport.dialler.clone(),
            profile,
            limits: Limits { heartbeat: Some(LONGEST_SILENCE), ..transport.limits },
            places: Arc::new(Semaphore::new(MOST_CONNECTIONS)),
            listener: Mutex::default(),
            warned_at: Mutex::default(),
        })
    }

    pub(super) fn open(self: &Arc<Self>) -> OpenGate {
        let mut shared = self.listener.lock();
        let listener = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&listener);
        OpenGate { gate: self.clone(), listener }
    }

    pub(super) async fn bind(&self) -> Result<TcpListener, String> {
        let address = self.address;
        let cure = "stop whatever holds the port, or change `listen`";
        TcpListener::bind(address).await.map_err(|error| format!("cannot listen on {address}: {error}; {cure}"))
    }

    async fn bind_when_free(&self) -> TcpListener {
        loop {
            match self.bind().await {
                Ok(listener) => {
                    let address = listener.local_addr().unwrap_or(self.address);
                    tracing::info!(%address, "the port for the carrier's reverse connection is open");
                    return listener;
                }
                Err(reason) => self.complain(&format!("{reason}; receipts wait at the carrier")),
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    fn allows(&self, peer: SocketAddr) -> bool {
        // A port that is open to IPv6 sees IPv4 peers in IPv6's form.
        let peer = peer.ip().to_canonical();
        match &self.networks {
            Some(networks) => networks.iter().any(|network| network.contains(&peer)),
            None => self.dialler.has_found(peer),
        }
    }

    fn complain(&self, trouble: &str) {
        let (port, now, mut warned_at) = (self.address, Instant::now(), self.warned_at.lock());
        if warned_at.is_some_and(|at| now < at + WARN_EVERY) {
            return tracing::debug!(%port, trouble, "trouble with the reverse connection");
        }
        *warned_at = Some(now);
        tracing::warn!(%port, trouble, "trouble with the reverse connection; more within a minute is logged at debug");
    }
}

impl Door for OpenGate {
    type Protocol = Client;

    async fn next_caller(&self) -> Caller<Client> {
        let gate = &*self.gate;
        let listener = self.listener.get_or_init(|| gate.bind_when_free()).await;
        loop {
            match listener.accept().await {
                Ok((_, peer)) if !gate.allows(peer) => {
                    gate.complain(&format!("{peer} was turned away; if it is the carrier, add it to `listen_from`"));
                }
                Ok((socket, peer)) => match gate.places.clone().try_acquire_owned() {
                    Ok(place) => {
                        let session = Session::listen(Client::new(gate.profile.clone()), gate.limits, Instant::now());
                        return Caller::new(socket, session, place);
                    }
                    Err(_) => gate.complain(&format!("{peer} was turned away, as {MOST_CONNECTIONS} are connected")),
                },
                // Out of file descriptors, most likely, and trying again at once would spin.
                Err(error) => {
                    gate.complain(&format!("cannot accept a connection: {error}"));
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    fn check_login(&self, login: Login) -> Result<Welcome, u32> {
        let gate = &*self.gate;
        let Some(welcome) = login.check(&gate.password).filter(|_| login.account == gate.account) else {
            gate.complain("a login was refused; check `listen_account` and `listen_password`");
            return Err(gate.profile.kind.dialect().facts().codes.wrong_password);
        };
        if login.delivers { Ok(welcome) } else { Err(WRONG_LOGIN_TYPE) }
    }
}
