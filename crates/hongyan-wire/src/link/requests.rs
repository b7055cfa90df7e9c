//! What a peer can ask of us, in words that no protocol owns.

use hongyan_core::Name;
use hongyan_core::traffic::{Concat, Content, InboundPart, Receipt};
use std::time::Duration;

/// What a carrier sends to its client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Receipt(Receipt),
    Inbound(InboundPart),
}

/// A part that a client submits. An address marked as international has a plus sign in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submitted {
    pub from: Name,
    pub to: Name,
    pub content: Content,
    pub concat: Option<Concat>,
    /// Absent unless it was given as a relative time.
    pub validity: Option<Duration>,
    /// Whether a receipt is wanted if the part is delivered.
    pub report_delivery: bool,
    /// Whether one is wanted if it is not.
    pub report_failure: bool,
}
