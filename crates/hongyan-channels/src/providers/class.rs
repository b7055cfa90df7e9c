//! What an error asks of the gateway. The classes are ours; no provider publishes any.

use hongyan_core::Name;
use hongyan_core::traffic::{Outcome, Rejection};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Permanent,
    Destination,
    OptedOut,
    Sender,
    Template,
    RecipientLimit,
    Throttled,
    Retry,
    Account,
    InDoubt,
}

/// Each row's codes are parted by spaces, and follow the row's prefix.
pub(super) type Table = &'static [(Class, &'static str, &'static str)];

/// A final `*` matches any ending.
pub(super) fn matches(pattern: &str, code: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == code, |start| code.starts_with(start))
}

impl Class {
    pub(super) fn look_up(table: Table, code: &str) -> Self {
        let is_listed = |(_, prefix, codes): &&(Self, &str, &str)| {
            code.strip_prefix(prefix).is_some_and(|rest| codes.split(' ').any(|pattern| matches(pattern, rest)))
        };
        table.iter().find(is_listed).map_or(Self::Permanent, |row| row.0)
    }

    pub(super) fn of_status(status: u16) -> Self {
        match status {
            429 => Self::Throttled,
            408 | 503 => Self::Retry,
            // Not 302 or 303, which some servers send after they have acted.
            301 | 307 | 308 | 401..=405 | 407 => Self::Account,
            400..=499 => Self::Permanent,
            _ => Self::InDoubt,
        }
    }

    /// With the reason for a doubt, which the outcome has no room for.
    pub(super) fn outcome(self, raw: Name, has_own_sender: bool) -> (Outcome, Option<Name>) {
        let outcome = match self {
            Self::Permanent => Outcome::Rejected { cause: Rejection::Other, raw },
            Self::Destination => Outcome::Rejected { cause: Rejection::Destination, raw },
            Self::OptedOut => Outcome::Rejected { cause: Rejection::OptedOut, raw },
            Self::Sender if has_own_sender => Outcome::Rejected { cause: Rejection::Sender, raw },
            Self::Template => Outcome::Rejected { cause: Rejection::Template, raw },
            Self::RecipientLimit => Outcome::Rejected { cause: Rejection::RecipientLimit, raw },
            Self::Throttled => Outcome::Throttled { raw },
            Self::Retry => Outcome::Retry { raw },
            // The channel's own sender would fail every message.
            Self::Account | Self::Sender => Outcome::AccountFault { raw },
            Self::InDoubt => return (Outcome::InDoubt, Some(raw)),
        };
        (outcome, None)
    }
}
