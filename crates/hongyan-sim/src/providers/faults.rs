//! The ways in which a provider misbehaves. By default it does not.

use hongyan_core::Number;
use jiff::SignedDuration;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Answers every request with this status and nothing else, and takes no message.
    pub http_status: Option<u16>,
    /// Before every answer. A message is taken before the wait.
    pub delay: Duration,
    /// Takes messages and never answers for them. Questions are answered.
    pub never_answer: bool,
    /// Takes messages and closes the connection instead of answering. Questions are answered.
    pub hang_up: bool,
    /// Refuses every message with this code of the vendor's.
    pub refuse_with: Option<String>,
    /// Refuses these numbers' messages, each with its code.
    pub refuse_numbers: HashMap<Number, String>,
    /// Takes messages and reports them as undelivered.
    pub undelivered: bool,
    /// Until a message's fate shows, in callbacks and to questions.
    pub receipt_delay: Duration,
    /// Messages reach the phone, but their fate never shows.
    pub no_receipts: bool,
    /// Receipts are told only to whoever asks.
    pub no_callbacks: bool,
    /// Posts each receipt so many more times.
    pub repeat_callbacks: u8,
    /// How far the provider's clock is ahead of this machine's.
    pub clock_ahead: SignedDuration,
}
