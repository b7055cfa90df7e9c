//! Phone numbers: as people write them, in the one form that is stored (E.164), and masked for logs.

use rlibphonenumber::PHONE_NUMBER_UTIL;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Far more than any number needs with its punctuation.
const LONGEST_INPUT: usize = 128;

/// A phone number, held as the digits of its E.164 form. `Debug` masks it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number(u64);

/// The country in which numbers without a country code are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region(rlibphonenumber::enums::Region);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a two-letter country code, such as CN or US")]
pub struct RegionError;

impl FromStr for Region {
    type Err = RegionError;

    fn from_str(text: &str) -> Result<Self, RegionError> {
        let region = text.to_ascii_uppercase().parse().map_err(|_| RegionError)?;
        let known = PHONE_NUMBER_UTIL.get_country_code_for_region(region).is_some();
        known.then_some(Self(region)).ok_or(RegionError)
    }
}

impl Region {
    pub fn calling_code(self) -> u64 {
        PHONE_NUMBER_UTIL.get_country_code_for_region(self.0).map_or(0, |code| code.unsigned_abs().into())
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("a number holds only digits, a leading +, spaces, dashes, dots and brackets")]
    Characters,
    #[error("the number has no country code, and no default_region is set; write it as +86…")]
    NoCountry,
    #[error("no country gives out this number; check its length and first digits")]
    Unassigned,
}

impl Number {
    pub fn parse(text: &str, region: Option<Region>) -> Result<Self, NumberError> {
        let plain = without_punctuation(text)?;
        let valid = |text: &str| {
            let number = PHONE_NUMBER_UTIL.parse(text, region.map(|r| r.0)).ok()?;
            let e164 = rlibphonenumber::PhoneNumberFormat::E164;
            number.is_valid().then(|| number.format_as(e164)[1..].parse().ok())?
        };
        // 00 is read as + even where the region dials abroad with another prefix.
        let digits = valid(&plain).or_else(|| valid(&format!("+{}", plain.strip_prefix("00")?)));
        let has_country = plain.starts_with('+') || plain.starts_with("00");
        match digits {
            Some(digits) => Ok(Self(digits)),
            None if region.is_none() && !has_country => Err(NumberError::NoCountry),
            None => Err(NumberError::Unassigned),
        }
    }

    /// A number that was parsed before, from its [`digits`](Self::digits).
    pub fn from_digits(digits: u64) -> Self {
        Self(digits)
    }

    /// The country code and the national number, without the plus sign.
    pub fn digits(self) -> u64 {
        self.0
    }

    /// `prefix` is the first digits of an E.164 form.
    pub fn starts_with(self, prefix: u64) -> bool {
        let dropped =
            self.0.checked_ilog10().zip(prefix.checked_ilog10()).and_then(|(all, kept)| all.checked_sub(kept));
        dropped.is_some_and(|dropped| self.0 / 10u64.pow(dropped) == prefix)
    }

    /// Such as 86. No code is the start of another.
    pub fn calling_code(self) -> u64 {
        let starts = (0..3).filter_map(|kept| Some(self.0 / 10u64.pow(self.0.checked_ilog10()?.checked_sub(kept)?)));
        starts
            .into_iter()
            .find(|&code| PHONE_NUMBER_UTIL.get_region_for_country_code(code as i32).is_some())
            .unwrap_or(0)
    }

    /// `None` for a number of no country, such as a satellite phone's.
    pub fn region(self) -> Option<Region> {
        PHONE_NUMBER_UTIL.parse(self.to_string(), None).ok()?.get_region_code().map(Region)
    }

    /// Some countries share a calling code, and then the digits after it decide.
    pub fn is_in(self, region: Region) -> bool {
        let parsed = || PHONE_NUMBER_UTIL.parse(self.to_string(), None);
        self.starts_with(region.calling_code()) && parsed().is_ok_and(|it| it.get_region_code() == Some(region.0))
    }

    /// Whether a carrier's way of writing an address can mean this number. Carriers drop the
    /// country code, or add a trunk or dialling prefix. `None` if it is no phone number at all.
    pub fn agrees_with(self, address: &str) -> Option<bool> {
        const SHORTEST: u64 = 1_000_000;
        let theirs: u64 = address.trim_start_matches('+').parse().ok()?;
        let (short, long) = (theirs.min(self.0), theirs.max(self.0));
        let ends_with = || 10u64.checked_pow(short.ilog10() + 1).is_some_and(|scale| long % scale == short);
        (short >= SHORTEST).then(ends_with)
    }

    pub fn masked(self) -> String {
        mask(&self.to_string())
    }
}

/// Hides four characters in the middle of an address: `138****0001`.
pub fn mask(address: &str) -> String {
    let address = address.strip_prefix("+86").unwrap_or(address);
    let length = address.chars().count();
    let hidden = length.saturating_sub(8)..length.saturating_sub(4).max(length.min(4));
    let shown = |(at, c)| if hidden.contains(&at) { '*' } else { c };
    address.chars().enumerate().map(shown).collect()
}

/// The library would read letters as keypad digits, and would pick one number out of several.
pub(crate) fn without_punctuation(text: &str) -> Result<String, NumberError> {
    if text.len() > LONGEST_INPUT {
        return Err(NumberError::Unassigned);
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '0'..='9' => plain.push(c),
            '０'..='９' => plain.push(char::from(b'0' + (c as u32 - '０' as u32) as u8)),
            '+' | '＋' if plain.is_empty() => plain.push('+'),
            '-' | '.' | '(' | ')' | '－' | '．' | '（' | '）' | '\u{2010}'..='\u{2015}' | '−' => {}
            // Address books wrap a copied number in direction marks.
            '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' => {}
            _ if c.is_whitespace() => {}
            _ => return Err(NumberError::Characters),
        }
    }
    Ok(plain)
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "+{}", self.0)
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.masked())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, region: &str) -> Result<String, NumberError> {
        Number::parse(text, region.parse().ok()).map(|number| number.to_string())
    }

    #[test]
    fn every_way_of_writing_a_number_gives_one_form() {
        for text in [
            "13800000001",
            "138 0000 0001",
            " 138-0000-0001\n",
            "+86 138 0000 0001",
            "(+86)13800000001",
            "008613800000001",
            "8613800000001",
            "１３８００００　０００１",
            "＋８６１３８０００００００１",
            "\u{202d}138\u{a0}0000\u{a0}0001\u{202c}",
        ] {
            assert_eq!(parse(text, "CN").as_deref(), Ok("+8613800000001"), "{text}");
        }
        assert_eq!(parse("008613800000001", "US").as_deref(), Ok("+8613800000001"));
        assert_eq!(parse("008613800000001", "").as_deref(), Ok("+8613800000001"));
        assert_eq!(parse("07400 123456", "gb").as_deref(), Ok("+447400123456"));
        assert_eq!(parse("+39 02 1234 5678", "CN").as_deref(), Ok("+390212345678"));
    }

    #[test]
    fn a_doubtful_number_is_refused_and_never_guessed() {
        for (text, region, error) in [
            ("1380000000", "CN", NumberError::Unassigned),
            ("138000000011", "CN", NumberError::Unassigned),
            ("", "CN", NumberError::Unassigned),
            ("13800000001 13800000002", "CN", NumberError::Unassigned),
            ("13800000001,13800000002", "CN", NumberError::Characters),
            ("1380000000A", "CN", NumberError::Characters),
            ("1.38E+10", "CN", NumberError::Characters),
            ("13800000001", "", NumberError::NoCountry),
        ] {
            assert_eq!(parse(text, region), Err(error), "{text}");
        }
        assert_eq!("XY".parse::<Region>(), Err(RegionError));
    }

    #[test]
    fn a_carriers_address_agrees_whatever_its_prefix() {
        let number = Number(8_613_800_000_001);
        for address in ["8613800000001", "+8613800000001", "13800000001", "013800000001", "0118613800000001"] {
            assert_eq!(number.agrees_with(address), Some(true), "{address}");
        }
        assert_eq!(number.agrees_with("8613800000002"), Some(false));
        for address in ["", "SMSC", "0001"] {
            assert_eq!(number.agrees_with(address), None, "{address}");
        }
    }

    #[test]
    fn masks_hide_the_middle() {
        assert_eq!(Number(8_613_800_000_001).masked(), "138****0001");
        assert_eq!(Number(14_155_552_671).masked(), "+141****2671");
        assert_eq!(mask("10086"), "****6");
        assert_eq!(mask(""), "");
    }
}
