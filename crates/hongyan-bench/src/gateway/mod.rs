//! What the benchmark must know of a gateway: how to start it, ask it and read its callbacks.

mod hongyan;
mod kannel;

use crate::http::Message;
use crate::inputs::Inputs;
use hongyan_sim::Protocol;
use std::net::SocketAddr;
use std::ops::Range;

pub(crate) use hongyan::{Hongyan, TENANT, TOKEN, post, post_head, request_head};
pub(crate) use kannel::Kannel;

/// Unanswered submits on a link. It is the one setting that is not left at its default.
pub(crate) const WINDOW: usize = 100;
/// Requests in flight to a provider, and how long it takes over each. Together they allow 5,120 a second.
pub(crate) const PROVIDER_WINDOW: usize = 512;
pub(crate) const PROVIDER_DELAY: std::time::Duration = std::time::Duration::from_millis(100);
pub(crate) const ACCOUNT: &str = "900001";
pub(crate) const PASSWORD: &str = "made0up";
pub(crate) const SENDER: &str = "10690001";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Smpp,
    Cmpp2,
    Cmpp3,
    Sgip,
    Smgp,
    Twilio,
    Mm7,
    Modem,
}

/// By which the load comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Door {
    Json,
    Sendsms,
    Smpp,
    Cmpp,
    Amqp,
    /// In place of a gateway, a consumer that only acknowledges, and publishes one confirmed event.
    AmqpRelay,
    /// Texts from phones, to the tenant's webhook or to a business URL.
    Phones {
        has_rule: bool,
    },
}

impl Link {
    /// `None` for a provider or a modem.
    pub(crate) fn protocol(self) -> Option<Protocol> {
        Some(match self {
            Self::Smpp => Protocol::Smpp,
            Self::Cmpp2 | Self::Cmpp3 => Protocol::Cmpp,
            Self::Sgip => Protocol::Sgip,
            Self::Smgp => Protocol::Smgp,
            Self::Twilio | Self::Mm7 | Self::Modem => return None,
        })
    }
}

/// How much the carrier and the application hear of a message after its submit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feedback {
    None,
    Receipts,
    Callbacks,
    /// No receipts, but each message is a verification whose code is entered.
    Entries,
}

impl Feedback {
    pub(crate) fn reaches_application(self) -> bool {
        matches!(self, Self::Callbacks | Self::Entries)
    }
}

/// Where a gateway finds the benchmark, and the benchmark it.
pub(crate) struct Wiring {
    pub(crate) link: Link,
    pub(crate) feedback: Feedback,
    /// In order of preference.
    pub(crate) carriers: Vec<SocketAddr>,
    pub(crate) sink: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) admin: SocketAddr,
    /// For SGIP's reverse connection or the customers' listener, or between Kannel's two processes.
    pub(crate) extra: SocketAddr,
}

/// A program to run in the gateway's folder.
pub(crate) struct Launch {
    pub(crate) name: &'static str,
    pub(crate) program: std::path::PathBuf,
    pub(crate) arguments: Vec<String>,
    /// It is up once a GET of this address and path succeeds, with these words in the body.
    pub(crate) probe: (SocketAddr, String, &'static str),
}

pub(crate) trait Gateway: Send + Sync {
    /// The name and the content of its configuration file.
    fn configuration(&self) -> anyhow::Result<(&'static str, String)>;
    /// Each is started once the one before it is up.
    fn launches(&self) -> Vec<Launch>;
    /// Appends the whole request that sends these messages. `scratch` is empty.
    fn request(
        &self,
        inputs: &Inputs,
        indexes: Range<usize>,
        scratch: &mut String,
        out: &mut String,
    ) -> std::fmt::Result;
    /// The JSON of one message.
    fn message(&self, _: &Inputs, _: usize, _: &mut String) -> std::fmt::Result {
        Err(std::fmt::Error)
    }

    /// The number that a callback reports delivery to, or `None` if it says anything else.
    fn delivered_to<'a>(&self, callback: &Message<'a>) -> Option<&'a str>;
}

fn between<'a>(text: &'a str, before: &str, after: char) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}
