//! Numbers that each fail in their own way, so that an application can try out every case.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SandboxNumber {
    /// In E.164 form.
    pub number: &'static str,
    pub behaviour: Behaviour,
    pub description: &'static str,
}

/// "Once" is for each part: its first submit fails, and the next with the same content works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Refused,
    PassingErrorOnce,
    PassingErrorAlways,
    ThrottledOnce,
    Undelivered,
    NoReceipt,
    EarlyReceipt,
    LateReceipt,
    NeverAnswered,
    DroppedOnce,
}

use Behaviour::*;

#[rustfmt::skip]
pub const SANDBOX_NUMBERS: &[SandboxNumber] = &[
    row("+8613800000101", Refused, "Refused as an invalid destination"),
    row("+8613800000102", PassingErrorOnce, "A passing error, then delivered when sent again"),
    row("+8613800000103", PassingErrorAlways, "A passing error on every attempt"),
    row("+8613800000104", ThrottledOnce, "Throttled once, then delivered"),
    row("+8613800000105", Undelivered, "Accepted, then reported as undelivered"),
    row("+8613800000106", NoReceipt, "Reaches the phone, but no receipt ever comes"),
    row("+8613800000107", EarlyReceipt, "Delivered, with the receipt ahead of the answer to the submit"),
    row("+8613800000108", LateReceipt, "Delivered, with the receipt 10 seconds late"),
    row("+8613800000109", NeverAnswered, "The submit is never answered, so every attempt is in doubt"),
    row("+8613800000110", DroppedOnce, "The connection drops before the answer; delivered when sent again"),
];

const fn row(number: &'static str, behaviour: Behaviour, description: &'static str) -> SandboxNumber {
    SandboxNumber { number, behaviour, description }
}

impl Behaviour {
    /// The sandbox number that behaves so.
    pub fn number(self) -> &'static str {
        SANDBOX_NUMBERS[self as usize].number
    }

    /// Takes the number with or without its plus sign and country code.
    pub(crate) fn of(number: &str) -> Option<Self> {
        let digits = number.trim_start_matches('+');
        let national = digits.strip_prefix("86").unwrap_or(digits);
        let row = SANDBOX_NUMBERS.iter().find(|row| row.number.strip_prefix("+86") == Some(national));
        row.map(|row| row.behaviour)
    }

    pub(crate) fn is_once(self) -> bool {
        matches!(self, PassingErrorOnce | ThrottledOnce | DroppedOnce)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_behaviour_has_one_number_in_any_spelling() {
        for row in SANDBOX_NUMBERS {
            assert_eq!(row.behaviour.number(), row.number);
            for start in [0, 1, 3] {
                assert_eq!(Behaviour::of(&row.number[start..]), Some(row.behaviour));
            }
        }
        assert_eq!(Behaviour::of("+8613800000001"), None);
    }
}
