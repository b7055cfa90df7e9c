//! What the two sides ask of each other, in words that no protocol owns.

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
    /// China's protocols allow further recipients, whose ids follow the first one's.
    pub also_to: Vec<Name>,
    pub content: Content,
    pub concat: Option<Concat>,
    /// In SMPP, absent unless it was given as a relative time.
    pub validity: Option<Duration>,
    /// Whether a receipt is wanted if the part is delivered.
    pub report_delivery: bool,
    /// Whether one is wanted if it is not.
    pub report_failure: bool,
    pub link_id: Option<Name>,
    /// The id that its receipts must quote, where the client chooses it.
    pub id: Option<Name>,
}

/// A receipt that we send to a client.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    pub id: &'a str,
    pub phone: &'a str,
    pub sender: &'a str,
    /// Such as `DELIVRD`.
    pub stat: &'a str,
    pub err: &'a str,
    /// `YYMMDDhhmm`.
    pub submit_date: &'a str,
    pub done_date: &'a str,
}
