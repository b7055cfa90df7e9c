//! Phone numbers in one form, E.164.

use serde::{Deserialize, Serialize};

/// A phone number, held as the digits of its E.164 form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number(u64);

impl Number {
    /// A number that was parsed before, from its [`digits`](Self::digits).
    pub fn from_digits(digits: u64) -> Self {
        Self(digits)
    }

    /// The country code and the national number, without the plus sign.
    pub fn digits(self) -> u64 {
        self.0
    }
}
