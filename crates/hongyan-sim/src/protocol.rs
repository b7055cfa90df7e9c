//! Which protocol a carrier speaks, and the little that follows from it outside its connections.

use crate::china::{CLOCK, China};
use crate::connection::Connection;
use crate::simulator::Shared;
use crate::smpp::Smpp;
use hongyan_core::Name;
use hongyan_core::text::{Alphabet, TextFormat};
use hongyan_wire::china::{Account, Kind, Server};
use hongyan_wire::link::Session;
use hongyan_wire::smpp;
use smol_str::format_smolstr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const CALL_AGAIN_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Smpp,
    /// In the version that each client logs in with.
    Cmpp,
    /// Receipts and inbound texts wait until [`call_back`](crate::Simulator::call_back) says where they go.
    Sgip,
    Smgp,
}

impl Protocol {
    /// Starts a task that serves a client's connection.
    pub(crate) fn accept(self, tasks: &mut JoinSet<()>, shared: Arc<Shared>, socket: TcpStream) {
        let kind = match self {
            Self::Cmpp => Kind::Cmpp3,
            Self::Sgip => Kind::Sgip,
            Self::Smgp => Kind::Smgp,
            Self::Smpp => {
                let wire = smpp::server::Server::new(Name::new_static("hongyan-sim"));
                tasks.spawn(Connection::new(shared, Smpp::new(), wire, Session::listen).serve(socket));
                return;
            }
        };
        tasks.spawn(Connection::new(shared, China::new(kind), Server::new(kind, CLOCK), Session::listen).serve(socket));
    }

    /// An id in the notation that clients show it in.
    pub(crate) fn id(self, serial: u64) -> Name {
        match self {
            Self::Smpp => format_smolstr!("{serial:x}"),
            Self::Cmpp | Self::Sgip => format_smolstr!("{serial}"),
            Self::Smgp => format_smolstr!("{serial:020}"),
        }
    }

    /// The error in a receipt of failure: a lasting one, which is not the recipient's fault.
    pub(crate) fn failure(self) -> &'static str {
        match self {
            Self::Smpp | Self::Cmpp => "001",
            Self::Sgip => "023",
            Self::Smgp => "006",
        }
    }

    pub(crate) fn text_format(self) -> TextFormat {
        TextFormat { alphabet: if self == Self::Smpp { Alphabet::Gsm } else { Alphabet::Ucs2 }, whole: false }
    }
}

/// Makes SGIP's reverse connection whenever something waits for the client.
pub(crate) async fn call_back(shared: Arc<Shared>) {
    loop {
        let (address, credentials) = shared
            .wait_for(|carrier| carrier.call_back.as_ref().filter(|_| carrier.outbox.has_waiting()).cloned())
            .await;
        if let Ok(socket) = TcpStream::connect(address).await {
            let account = Account { name: credentials.account, password: credentials.password.into(), digest: None };
            let wire = Server::calling_back(account, CLOCK);
            Connection::new(shared.clone(), China::new(Kind::Sgip), wire, Session::dial).serve(socket).await;
        }
        tokio::time::sleep(CALL_AGAIN_AFTER).await;
    }
}
