//! The account of a message that users read: what happened when, and why it went wrong.

use crate::status::Status;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Time,
    /// The status from this moment on.
    pub status: Status,
    /// The message's new version, if the status changed here.
    pub version: Option<u32>,
    /// Whether nothing further was expected from this moment on.
    pub is_final: bool,
    pub step: Step,
    pub attempt: Option<u32>,
    pub part: Option<u8>,
    /// The peer's own code.
    pub raw: Option<Name>,
    pub fault: Option<Fault>,
}

words! {
    pub enum Step {
        Accepted = "accepted",
        Due = "due",
        /// The channel answered an attempt, or failed to.
        Answer = "answer",
        Receipt = "receipt",
        Timeout = "timeout",
        Cancel = "cancel",
        Replay = "replay",
        /// The gateway could not make an attempt.
        Abandon = "abandon",
        /// An answer that came to a node which had lost its lease.
        LateAnswer = "late_answer",
        /// The code that it carried was entered.
        Entered = "entered",
        /// It waits for the marketing hours.
        Held = "held",
        /// The phone reported that the MMS was opened.
        Read = "read",
    }
}

words! {
    pub enum Fault {
        InvalidDestination = "invalid_destination",
        InvalidSender = "invalid_sender",
        Rejected = "rejected",
        AccountFault = "account_fault",
        Throttled = "throttled",
        ChannelError = "channel_error",
        AttemptsExhausted = "attempts_exhausted",
        InDoubt = "in_doubt",
        Expired = "expired",
        Interrupted = "interrupted",
        Undelivered = "undelivered",
        NoReceipt = "no_receipt",
        CarrierUnknown = "carrier_unknown",
        TextUnreadable = "text_unreadable",
        TooLong = "too_long",
        NoRoute = "no_route",
        SlowReceipt = "slow_receipt",
        TemplateRefused = "template_refused",
        RecipientLimit = "recipient_limit",
        TemplateChanged = "template_changed",
        Blocked = "blocked",
        CampaignCancelled = "campaign_cancelled",
        Unsubscribed = "unsubscribed",
        MediaGone = "media_gone",
        OptedOut = "opted_out",
    }
}

impl Fault {
    pub fn detail(self) -> &'static str {
        match self {
            Self::InvalidDestination => "The channel refused the recipient's number.",
            Self::InvalidSender => "The channel refused the sender given in `from`.",
            Self::Rejected => "The channel refused the message.",
            Self::AccountFault => "The channel refused the account or its settings.",
            Self::Throttled => "The channel asked for a lower rate.",
            Self::ChannelError => "The channel reported an error that may pass.",
            Self::AttemptsExhausted => "Every attempt failed.",
            Self::InDoubt => "The message was written but never answered, so it may have been sent.",
            Self::Expired => "The ttl passed before any channel took the message.",
            Self::Interrupted => "The ttl passed after some or all of it may have reached a carrier.",
            Self::Undelivered => "The carrier could not deliver the message.",
            Self::NoReceipt => "The carrier took the message, but sent no final receipt in time.",
            Self::CarrierUnknown => "The carrier reported that it cannot tell what became of the message.",
            Self::TextUnreadable => "The code was stored under another store secret and cannot be read.",
            Self::TemplateRefused => "The provider refused the template or the signature.",
            Self::RecipientLimit => "The provider's limit for this number is used up.",
            Self::TemplateChanged => {
                "The template was deleted, withdrawn or given other variables while the message waited."
            }
            Self::Blocked => "The number was put on a blocklist while the message waited.",
            Self::Unsubscribed => "The phone's subscription ended or was paused while the message waited.",
            Self::OptedOut => "The recipient has opted out at the provider, and is now blocked for marketing.",
            Self::MediaGone => "Its media have passed retention.",
            Self::CampaignCancelled => "Its campaign was cancelled.",
            Self::NoRoute => "The routes were changed, and none matches the message.",
            Self::SlowReceipt => "The code had no receipt in time, so it goes again by another channel.",
            Self::TooLong => "The text needs more parts on this channel than a message may have.",
        }
    }
}
