//! How the gateway is doing, as of the last commit.

use hongyan_core::{Class, Name};
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Health {
    pub store: StoreHealth,
    pub channels: Vec<ChannelHealth>,
    pub backlog: Vec<BacklogHealth>,
    pub awaiting_retry: i64,
    /// Dead letters.
    pub failed: i64,
    pub waiting_events: i64,
    pub dead_events: i64,
    pub unmatched_receipts: i64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StoreHealth {
    pub ok: bool,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChannelHealth {
    pub name: Name,
    pub state: ChannelState,
    pub connections: usize,
    pub links_up: usize,
    /// Why a link is down.
    pub error: Option<Name>,
    /// A setting that would mend what the gateway has noticed.
    pub advice: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelState {
    /// No link has been tried yet.
    Connecting,
    Up,
    /// Linked, but it refuses everything, and gets only probes.
    Failing,
    Down,
}

#[derive(Clone, Debug, Serialize)]
pub struct BacklogHealth {
    pub class: Class,
    /// Waiting messages, including those that are not yet due.
    pub depth: i64,
    /// How long the longest has been due.
    pub oldest_seconds: f64,
}
