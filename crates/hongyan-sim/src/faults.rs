//! The ways in which the whole carrier can misbehave.

use std::time::Duration;

/// The default is a carrier that answers and delivers everything at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// From a submit to its answer.
    pub response_delay: Duration,
    /// From the answer to the receipt.
    pub receipt_delay: Duration,
    /// Up to so much more, by chance, which puts receipts out of order.
    pub receipt_jitter: Duration,
    /// Takes this many parts a second over all connections, and throttles the rest.
    pub throttle_above: Option<u32>,
    /// Never answers every Nth submit.
    pub unanswered_one_in: Option<u64>,
    /// Drops the connection instead of answering every Nth submit.
    pub drop_every: Option<u64>,
    /// The submits that the two faults above leave unanswered reach the phone, with no receipt.
    pub deliver_unanswered: bool,
    /// Refuses every submit with this code of the protocol's.
    pub refuse_with: Option<u32>,
    /// Refuses every login with this code of the protocol's.
    pub refuse_logins_with: Option<u32>,
    /// Holds each answer back until so long after its receipt.
    pub early_receipts: Option<Duration>,
    pub no_receipts: bool,
    /// Sends each receipt so many more times.
    pub repeat_receipts: u8,
    pub receipt_parts: ReceiptParts,
    /// Takes every part, and reports it as undelivered.
    pub undelivered: bool,
    /// SMPP alone: writes ids in decimal in receipts. Answers always have them in hexadecimal.
    pub decimal_receipt_ids: bool,
    /// Sends a receipt on another connection than its submit came by, if there is one.
    pub receipts_elsewhere: bool,
    /// Reads everything and writes nothing, not even to a login or a heartbeat.
    pub silent: bool,
}

/// Which parts of a long text get a receipt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReceiptParts {
    #[default]
    All,
    First,
    Last,
}
