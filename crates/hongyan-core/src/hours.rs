//! The hours of a recipient's day in which marketing may be sent.

mod zone;

pub use zone::{Day, Zone};

use crate::time::DAY;
use crate::{Number, Time};
use std::fmt;
use std::str::FromStr;

const MINUTE_MILLIS: i64 = 60_000;
const DAY_MINUTES: u16 = 24 * 60;
const DAY_MILLIS: i64 = DAY_MINUTES as i64 * MINUTE_MILLIS;

/// From one minute of the day up to another, which may be on the next day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hours {
    start: u16,
    end: u16,
}

impl Hours {
    pub const ALWAYS: Self = Self { start: 0, end: DAY_MINUTES };

    /// `None` if it is within the hours now in every zone that the number may be in, or else when
    /// it next will be. Where the zones are too far apart for that, the first of them counts alone.
    pub fn next_opening(self, to: Number, now: Time) -> Option<Time> {
        if self == Self::ALWAYS {
            return None;
        }
        let opening = match Zone::all_of(to) {
            [zone] => self.opening_in(zone, now),
            zones => self.opening_in_all(zones, now).unwrap_or_else(|| self.opening_in(&zones[0], now)),
        };
        (opening > now).then_some(opening)
    }

    fn opening_in_all(self, zones: &[Zone], now: Time) -> Option<Time> {
        let mut time = now;
        // Hours that do not meet on two days running will not meet on the third.
        while time.since(now) < 2 * DAY {
            let latest = zones.iter().map(|zone| self.opening_in(zone, time)).max()?;
            if latest == time {
                return Some(time);
            }
            time = latest;
        }
        None
    }

    /// The first moment within the hours, from `time` on.
    fn opening_in(self, zone: &Zone, mut time: Time) -> Time {
        let (start, end) = (i64::from(self.start) * MINUTE_MILLIS, i64::from(self.end) * MINUTE_MILLIS);
        loop {
            let since_start =
                (time.0.saturating_add(zone.offset_millis(time)) % DAY_MILLIS - start).rem_euclid(DAY_MILLIS);
            if since_start < (end - start).rem_euclid(DAY_MILLIS) {
                return time;
            }
            let opening = Time(time.0.saturating_add(DAY_MILLIS - since_start));
            match zone.next_change(time) {
                Some(change) if time < change && change <= opening => time = change,
                _ => return opening,
            }
        }
    }
}

impl Default for Hours {
    fn default() -> Self {
        Self { start: 8 * 60, end: 21 * 60 }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected two different times of day, such as \"08:00-21:00\", or \"00:00-24:00\" for always")]
pub struct HoursError;

impl FromStr for Hours {
    type Err = HoursError;

    fn from_str(text: &str) -> Result<Self, HoursError> {
        let minute = |text: &str| {
            let (hour, minute) = text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
            let (hour, minute) = (u16::from(hour.parse::<u8>().ok()?), minute.parse::<u16>().ok()?);
            Some(hour * 60 + minute).filter(|&sum| minute < 60 && sum <= DAY_MINUTES)
        };
        let (start, end) =
            text.split_once('-').and_then(|(start, end)| minute(start).zip(minute(end))).ok_or(HoursError)?;
        (start != end && start < DAY_MINUTES).then_some(Self { start, end }).ok_or(HoursError)
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:02}:{:02}-{:02}:{:02}", self.start / 60, self.start % 60, self.end / 60, self.end % 60)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAINLAND: &str = "+8613800000001";
    const BRITAIN: &str = "+447400123456";
    const AMERICA: &str = "+14155552671";

    #[track_caller]
    fn check(hours: &str, to: &str, now: &str, opening: Option<&str>) {
        let (hours, to): (Hours, _) = (hours.parse().unwrap(), Number::parse(to, None).unwrap());
        let opening = opening.map(|time| time.parse().unwrap());
        assert_eq!(hours.next_opening(to, now.parse().unwrap()), opening);
        assert_eq!(opening.and_then(|opening| hours.next_opening(to, opening)), None);
    }

    #[test]
    fn hours_are_read_as_they_are_shown() {
        for text in ["08:00-21:00", "00:00-24:00", "22:30-06:05", "18:00-00:00"] {
            assert_eq!(text.parse::<Hours>().unwrap().to_string(), text);
        }
        assert_eq!("8:00 - 21:00".parse(), Ok(Hours::default()));
        for bad in ["", "08:00", "8-21", "08:00-08:00", "24:00-08:00", "08:60-21:00", "08:00-24:01", "08:0-21:00"] {
            assert_eq!(bad.parse::<Hours>(), Err(HoursError), "{bad}");
        }
    }

    #[test]
    fn the_start_is_within_the_hours_and_the_end_is_not() {
        check("08:00-21:00", MAINLAND, "2027-01-02T07:59:59.999+08:00", Some("2027-01-02T08:00:00+08:00"));
        check("08:00-21:00", MAINLAND, "2027-01-02T20:59:59.999+08:00", None);
        check("08:00-21:00", MAINLAND, "2027-01-02T21:00:00+08:00", Some("2027-01-03T08:00:00+08:00"));
        check("08:00-24:00", MAINLAND, "2027-01-02T00:00:00+08:00", Some("2027-01-02T08:00:00+08:00"));
        check("00:00-24:00", MAINLAND, "2027-01-02T03:00:00+08:00", None);
    }

    #[test]
    fn hours_may_span_midnight() {
        check("22:00-06:00", MAINLAND, "2027-01-02T05:00:00+08:00", None);
        check("22:00-06:00", MAINLAND, "2027-01-02T06:00:00+08:00", Some("2027-01-02T22:00:00+08:00"));
    }

    #[test]
    fn the_opening_follows_a_change_of_the_clocks() {
        // At 01:00 UTC, the clocks go forward on 28 March and back on 31 October.
        check("08:00-21:00", BRITAIN, "2027-03-27T22:00:00Z", Some("2027-03-28T08:00:00+01:00"));
        check("08:00-21:00", BRITAIN, "2027-10-30T22:00:00+01:00", Some("2027-10-31T08:00:00Z"));
        check("01:30-09:00", BRITAIN, "2027-03-27T22:00:00Z", Some("2027-03-28T02:00:00+01:00"));
        check("01:10-01:20", BRITAIN, "2027-03-27T22:00:00Z", Some("2027-03-29T01:10:00+01:00"));
        check("01:10-01:20", BRITAIN, "2027-10-31T01:30:00+01:00", Some("2027-10-31T01:10:00Z"));
    }

    #[test]
    fn a_number_that_may_be_in_several_zones_waits_for_all() {
        check("08:00-21:00", AMERICA, "2027-01-02T09:00:00-05:00", Some("2027-01-02T08:00:00-10:00"));
        check("08:00-21:00", AMERICA, "2027-01-02T20:59:00-05:00", None);
        check("08:00-21:00", AMERICA, "2027-01-02T21:00:00-05:00", Some("2027-01-03T08:00:00-10:00"));
        // Jamaica has the same calling code.
        check("08:00-21:00", "+18762101234", "2027-01-02T09:00:00-05:00", None);
    }

    #[test]
    fn hours_that_never_meet_in_all_zones_go_by_the_first() {
        check("09:00-10:00", AMERICA, "2027-01-02T08:00:00-10:00", Some("2027-01-02T09:00:00-10:00"));
    }
}
