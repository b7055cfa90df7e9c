//! Exact amounts, and what a channel charges.

use crate::number::Region;
use crate::{Name, Number};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Mul};
use std::str::FromStr;

const PLACES: usize = 6;
const ONE: u64 = 10u64.pow(PLACES as u32);

/// In millionths of the operator's one currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub i64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected an amount such as \"0.045\", with up to {PLACES} decimal places")]
pub struct MoneyError;

impl FromStr for Money {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let fraction = fraction.trim_end_matches('0');
        let is_plain = !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        let millionths = (is_plain && fraction.len() <= PLACES).then(|| format!("{whole}{fraction:0<PLACES$}"));
        millionths.and_then(|digits| digits.parse().ok()).map(Self).ok_or(MoneyError)
    }
}

/// With two decimal places, or as many more as it needs.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        write!(f, "{sign}{}.{:0<2}", size / ONE, format!("{:0PLACES$}", size % ONE).trim_end_matches('0'))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<u32> for Money {
    type Output = Self;

    fn mul(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }
}

impl std::iter::Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), Add::add)
    }
}

words! {
    pub enum BilledOn {
        Submission = "submission",
        Delivery = "delivery",
    }
}

/// For each part. The carrier's price wins over the country's, and that over the usual one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prices {
    pub usual: Money,
    pub carriers: Vec<(Name, Money)>,
    pub countries: Vec<(Region, Money)>,
}

impl Prices {
    pub fn of<'a>(&self, to: Number, carrier: impl Fn() -> Option<&'a Name>) -> Money {
        let by_carrier = self.carriers.iter().find(|(name, _)| Some(name) == carrier()).map(|it| it.1);
        by_carrier
            .or_else(|| self.countries.iter().find(|(country, _)| to.is_in(*country)).map(|it| it.1))
            .unwrap_or(self.usual)
    }
}

/// Kept with each attempt, so that a change of prices leaves the past alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tariff {
    pub price: Money,
    /// Billable parts in each part on the wire: more than one where the channel cuts the text itself.
    pub units: u8,
    pub billed_on: BilledOn,
}

impl Default for Tariff {
    fn default() -> Self {
        Self { price: Money(0), units: 1, billed_on: BilledOn::Submission }
    }
}

/// What one attempt has come to so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bill {
    /// Billable parts that the channel accepted.
    pub parts: u32,
    pub cost: Money,
    pub is_delivered: Option<bool>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn amounts_are_exact() {
        let tenth: Money = "0.1".parse().unwrap();
        assert_eq!(
            [tenth * 3, "12".parse().unwrap(), Money(-45_000)].map(|it| it.to_string()),
            ["0.30", "12.00", "-0.045"]
        );
        for text in ["", ".5", "-1", "1e3", "0.0000001", "1,5", "99999999999999"] {
            assert_eq!(text.parse::<Money>(), Err(MoneyError), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_shown_reads_back(millionths in 0..i64::MAX) {
            prop_assert_eq!(Money(millionths).to_string().parse(), Ok(Money(millionths)));
        }
    }
}
