//! Reading values that people write, in requests and in the configuration, through serde.

use crate::time::{TimeError, parse_duration};
use serde::{Deserialize, Deserializer, de};
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

/// A string that is read by its type's `FromStr`.
#[derive(Clone, Copy, Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// A duration with its unit, such as `5m`.
#[derive(Clone, Copy, Debug)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A bare number is the usual mistake, and it needs the same advice.
        let text = String::deserialize(deserializer).map_err(|_| TimeError::Duration);
        text.and_then(|text| parse_duration(&text)).map(Self).map_err(de::Error::custom)
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let millis = self.0.as_millis();
        if millis == 0 {
            return f.write_str("0s");
        }
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (size, unit) = units.into_iter().find(|(size, _)| millis.is_multiple_of(*size)).unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}

/// Serde's complaint without the value that it quotes, which may be a text or a secret.
pub fn without_value(complaint: &str) -> String {
    let quotes_value =
        ["invalid type", "invalid value", "unknown variant"].iter().any(|start| complaint.starts_with(start));
    let Some((_, expected)) = complaint.rsplit_once(", expected ").filter(|_| quotes_value) else {
        return complaint.into();
    };
    let expected = match expected {
        "a sequence" => "a list in square brackets",
        "a string" => "a string in double quotes",
        "a boolean" => "true or false",
        "f64" => "a number",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number that is neither negative nor huge",
        "a nonzero u32" | "a nonzero u64" | "a nonzero usize" => "a whole number, 1 or more",
        other => other,
    };
    format!("expected {expected}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_keeps_what_was_expected_and_drops_what_was_found() {
        let error = serde_json::from_str::<Vec<u8>>(r#""hunter2, expected more""#).unwrap_err().to_string();
        let (complaint, _) = error.rsplit_once(" at line").unwrap();
        assert_eq!(without_value(complaint), "expected a list in square brackets");
        assert_eq!(without_value("missing field `to`"), "missing field `to`");
    }

    #[test]
    fn a_period_is_shown_in_its_largest_whole_unit() {
        for (written, shown) in [("0ms", "0s"), ("24h", "1d"), ("1h 30m", "90m"), ("61s", "61s"), ("1.5s", "1500ms")] {
            assert_eq!(Period(parse_duration(written).unwrap()).to_string(), shown);
        }
    }
}
