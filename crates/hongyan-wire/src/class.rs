//! What a carrier's codes and words mean for a part, whichever protocol brought them.

use hongyan_core::Name;
use hongyan_core::traffic::{Outcome, ReceiptState, Rejection};

/// No specification says which codes are permanent, so each protocol's classes are our own judgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Accepted,
    Throttled,
    /// It may work later.
    Passing,
    /// The carrier does not count the connection as bound.
    Unbound,
    /// This message will never be taken.
    Permanent(Rejection),
    /// The source address is at fault, whoever chose it.
    Source,
    /// Something that we send with every message is at fault.
    Settings,
    /// Carriers use it for passing and permanent faults alike.
    Vague,
}

pub(crate) const DESTINATION: Class = Class::Permanent(Rejection::Destination);
pub(crate) const MESSAGE: Class = Class::Permanent(Rejection::Other);

/// Who chose a part's source address, and so whose fault it is if the carrier refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SenderOf {
    Channel,
    Message,
}

impl Class {
    /// Whether an operator may list a code of this class as one to retry.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Vague | Self::Passing)
    }

    /// `listed` says that the operator knows the code as a passing one.
    pub(crate) fn outcome(
        self,
        sender: SenderOf,
        listed: bool,
        id: impl FnOnce() -> Name,
        raw: impl Fn() -> Name,
    ) -> Outcome {
        let rejected = |cause| Outcome::Rejected { cause, raw: raw() };
        match self {
            Self::Accepted => Outcome::Accepted { carrier_id: id() },
            Self::Throttled => Outcome::Throttled { raw: raw() },
            Self::Unbound => Outcome::Unsent,
            Self::Permanent(cause) => rejected(cause),
            Self::Source if sender == SenderOf::Message => rejected(Rejection::Sender),
            Self::Source | Self::Settings => Outcome::AccountFault { raw: raw() },
            Self::Vague if !listed => rejected(Rejection::Other),
            Self::Vague | Self::Passing => Outcome::Retry { raw: raw() },
        }
    }
}

/// The outcome of a part that the protocol cannot express.
pub(crate) fn unfit(cause: Rejection, why: &'static str) -> Outcome {
    Outcome::Rejected { cause, raw: Name::new_static(why) }
}

pub(crate) fn receipt_state(stat: &[u8]) -> ReceiptState {
    let among = |words: &[&str]| words.iter().any(|word| stat.eq_ignore_ascii_case(word.as_bytes()));
    if among(&["DELIVRD", "DELIVERED"]) {
        ReceiptState::Delivered
    } else if among(&["ENROUTE", "ACCEPTD", "ACCEPTED", "ACKED", "BUFFRED", "BUFFERD", "BUFFERED", "SCHEDULED"]) {
        ReceiptState::Pending
    } else if among(&["UNKNOWN", ""]) {
        ReceiptState::Unknown
    } else {
        // Carriers have many words of their own, and all are for failures.
        ReceiptState::Undelivered
    }
}
