//! The handle by which a test or a command starts, steers and watches a carrier.

use crate::carrier::Carrier;
use crate::outbox::Parcel;
use crate::protocol::{self, Protocol};
use crate::{Counts, Faults, Receipt, Received};
use hongyan_core::text::{self, udh};
use parking_lot::Mutex;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::{Notify, broadcast, oneshot};
use tokio::task::{JoinHandle, JoinSet};

/// The default suits tests: any login is accepted, and every text is remembered.
#[derive(Clone, Debug)]
pub struct Options {
    /// Absent: any will do. Either way all connections count as one account's.
    pub credentials: Option<Credentials>,
    pub faults: Faults,
    /// Whether the [`SANDBOX_NUMBERS`](crate::SANDBOX_NUMBERS) misbehave.
    pub sandbox_numbers: bool,
    /// How many of the newest texts are remembered. Zero is cheapest.
    pub keep: usize,
    /// The most unacknowledged receipts and inbound parts on one connection.
    pub window: usize,
    /// After so long without an answer, one of them is sent again.
    pub response_timeout: Duration,
    /// For the jitter.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            credentials: None,
            faults: Faults::default(),
            sandbox_numbers: false,
            keep: usize::MAX,
            window: 1024,
            response_timeout: Duration::from_secs(10),
            seed: 0,
        }
    }
}

impl Options {
    /// For a carrier that runs for long: the sandbox numbers work, and memory is bounded.
    pub fn sandbox() -> Self {
        Self { sandbox_numbers: true, keep: 1000, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials {
    pub account: String,
    pub password: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the simulated carrier did not get there in time: {0:?}")]
pub struct TimedOut(pub Counts);

pub(crate) struct Shared {
    carrier: Mutex<Carrier>,
    changed: Notify,
}

impl Shared {
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Carrier) -> T) -> T {
        let result = change(&mut self.carrier.lock());
        self.changed.notify_waiters();
        result
    }

    /// Looks after every change, until there is something to see.
    pub(crate) async fn wait_for<T>(&self, look: impl Fn(&Carrier) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(seen) = look(&self.carrier.lock()) {
                return seen;
            }
            changed.await;
        }
    }
}

/// A running carrier. Dropping it closes its port and its connections.
pub struct Simulator {
    shared: Arc<Shared>,
    address: SocketAddr,
    protocol: Protocol,
    /// Dropping the sender ends the task.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    /// The reference of the last long inbound text.
    reference: Mutex<u8>,
}

impl Simulator {
    pub async fn smpp(address: SocketAddr, options: Options) -> io::Result<Self> {
        Self::new(Protocol::Smpp, address, options).await
    }

    /// Starts a carrier. With port 0, [`address`](Self::address) tells which it got.
    pub async fn new(protocol: Protocol, address: SocketAddr, options: Options) -> io::Result<Self> {
        let carrier = Mutex::new(Carrier::new(protocol, options));
        let shared = Arc::new(Shared { carrier, changed: Notify::new() });
        let mut simulator = Self { shared, address, protocol, running: None, reference: Mutex::new(0) };
        simulator.start().await?;
        Ok(simulator)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes the port and cuts every connection. Counts, texts and unsent receipts are kept.
    pub async fn stop(&mut self) {
        if let Some((stop, task)) = self.running.take() {
            drop(stop);
            let _ = task.await;
        }
    }

    /// Listens again on the same port, unless it is running.
    pub async fn start(&mut self) -> io::Result<()> {
        if self.running.is_none() {
            let listener = TcpListener::bind(self.address).await?;
            self.address = listener.local_addr()?;
            let (stop, stopped) = oneshot::channel();
            let task = tokio::spawn(listen(listener, self.shared.clone(), self.protocol, stopped));
            self.running = Some((stop, task));
        }
        Ok(())
    }

    /// Says where SGIP's next reverse connection goes, and what it logs in with.
    pub fn call_back(&self, address: SocketAddr, credentials: Credentials) {
        self.shared.change(|carrier| carrier.call_back = Some((address, credentials)));
    }

    pub fn faults(&self) -> Faults {
        self.shared.carrier.lock().options.faults
    }

    /// Takes effect at once, on open connections too.
    pub fn set_faults(&self, faults: Faults) {
        self.shared.change(|carrier| {
            carrier.options.faults = faults;
            carrier.outbox.trays.iter().for_each(|tray| tray.wake.notify_one());
        });
    }

    /// Cuts every connection, and goes on listening.
    pub fn drop_connections(&self) {
        for tray in &mut self.shared.carrier.lock().outbox.trays {
            tray.hang_up = true;
            tray.wake.notify_one();
        }
    }

    pub fn counts(&self) -> Counts {
        self.shared.carrier.lock().counts
    }

    /// Returns the counts as soon as they meet the condition.
    pub async fn wait_until(
        &self,
        patience: Duration,
        condition: impl Fn(&Counts) -> bool,
    ) -> Result<Counts, TimedOut> {
        let met = self.shared.wait_for(|carrier| Some(carrier.counts).filter(&condition));
        tokio::time::timeout(patience, met).await.map_err(|_| TimedOut(self.counts()))
    }

    /// What the phones received, oldest first.
    pub fn received(&self) -> Vec<Received> {
        self.shared.carrier.lock().phones.received()
    }

    /// Tells of each text from now on. A watcher that is thousands behind misses some.
    pub fn watch(&self) -> broadcast::Receiver<Received> {
        self.shared.carrier.lock().phones.watch()
    }

    /// Sends a text from a phone, now or when a client next logs in.
    pub fn send_text(&self, from: &str, to: &str, text: &str) {
        self.send(from, to, text, None, None);
    }

    /// Sends a text from a phone with a `LinkID`, where the protocol has one.
    pub fn send_linked_text(&self, from: &str, to: &str, text: &str, link_id: &str) {
        self.send(from, to, text, None, Some(link_id));
    }

    /// Sends these parts of a text, counted from 1, in this order. Some may be repeated or left out.
    ///
    /// # Panics
    /// If the text has no such part, or more than 255.
    pub fn send_parts(&self, from: &str, to: &str, text: &str, order: &[u8]) {
        self.send(from, to, text, Some(order), None);
    }

    fn send(&self, from: &str, to: &str, text: &str, order: Option<&[u8]>, link_id: Option<&str>) {
        let encoded = text::encode(text, self.protocol.text_format());
        let total = u8::try_from(encoded.parts.len()).expect("a text has at most 255 parts");
        let mut reference = self.reference.lock();
        *reference = reference.wrapping_add(1);
        for index in order.map_or_else(|| (1..=total).collect(), <[u8]>::to_vec) {
            let parcel = Parcel::Text {
                from: from.into(),
                to: to.into(),
                alphabet: encoded.alphabet,
                content: encoded.parts[usize::from(index) - 1].clone(),
                concat: udh::place((*reference).into(), total, index),
                link_id: link_id.map(Into::into),
            };
            self.shared.change(|carrier| carrier.post(parcel));
        }
    }

    /// Sends any receipt, now or when a client next logs in. The id must be in the protocol's notation.
    pub fn send_receipt(&self, receipt: Receipt) {
        self.shared.change(|carrier| carrier.post(Parcel::Receipt(receipt)));
    }

    /// Writes bytes as they are to the oldest connection that is logged in. False if there is none.
    pub fn send_raw(&self, bytes: &[u8]) -> bool {
        let mut carrier = self.shared.carrier.lock();
        let Some(tray) = carrier.outbox.trays.iter_mut().find(|tray| tray.logged_in) else {
            return false;
        };
        tray.raw.extend_from_slice(bytes);
        tray.wake.notify_one();
        true
    }
}

/// Accepts connections, and posts delayed receipts as they fall due.
async fn listen(listener: TcpListener, shared: Arc<Shared>, protocol: Protocol, mut stopped: oneshot::Receiver<()>) {
    let reschedule = shared.carrier.lock().outbox.reschedule.clone();
    let mut tasks = JoinSet::new();
    if protocol == Protocol::Sgip {
        tasks.spawn(protocol::call_back(shared.clone()));
    }
    loop {
        let now = Instant::now();
        let due = shared.change(|carrier| {
            carrier.outbox.post_due(now);
            carrier.outbox.next_due()
        });
        tokio::select! {
            _ = &mut stopped => break,
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => protocol.accept(&mut tasks, shared.clone(), socket),
                // Out of file descriptors, most likely, and trying again at once would spin.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            Some(_) = tasks.join_next() => {}
            () = reschedule.notified() => {}
            () = tokio::time::sleep_until(due.unwrap_or(now).into()), if due.is_some() => {}
        }
    }
    drop(listener);
    tasks.shutdown().await;
}
