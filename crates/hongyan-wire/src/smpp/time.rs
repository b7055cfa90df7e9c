//! Relative times, `YYMMDDhhmmss000R`. They need no agreement on clocks or zones.

use std::time::Duration;

const DAY: u64 = 86_400;
/// The seconds in each field's unit.
const UNITS: [u64; 6] = [365 * DAY, 30 * DAY, DAY, 3600, 60, 1];

/// Rounds up to a second, since carriers read zero as their own default.
pub(super) fn write_relative(duration: Duration) -> [u8; 16] {
    let seconds = duration.as_secs().saturating_add(u64::from(duration.subsec_nanos() > 0));
    let mut left = seconds.clamp(1, UNITS[0]);
    let mut time = *b"000000000000000R";
    for (field, unit) in time.as_chunks_mut().0.iter_mut().zip(UNITS) {
        let count = (left / unit) as u8;
        *field = [b'0' + count / 10, b'0' + count % 10];
        left %= unit;
    }
    time
}

/// `None` for an absolute time, and for none at all.
pub(crate) fn read_relative(time: &[u8]) -> Option<Duration> {
    let [fields @ .., _, _, _, b'R'] = <&[u8; 16]>::try_from(time).ok()? else {
        return None;
    };
    let digit = |byte| char::from(byte).to_digit(10).map(u64::from);
    let seconds = (fields.as_chunks().0.iter().zip(UNITS))
        .map(|(&[tens, ones], unit)| Some((digit(tens)? * 10 + digit(ones)?) * unit));
    seconds.sum::<Option<u64>>().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_written_field_by_field() {
        for (seconds, time) in [
            (1, b"000000000001000R"),
            (300, b"000000000500000R"),
            (DAY, b"000001000000000R"),
            (33 * DAY + 3723, b"000103010203000R"),
        ] {
            assert_eq!(&write_relative(Duration::from_secs(seconds)), time);
            assert_eq!(read_relative(time), Some(Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn durations_are_rounded_up_and_capped_at_a_year() {
        assert_eq!(&write_relative(Duration::ZERO), b"000000000001000R");
        assert_eq!(&write_relative(Duration::from_millis(59_001)), b"000000000100000R");
        assert_eq!(&write_relative(Duration::MAX), b"010000000000000R");
    }

    #[test]
    fn other_times_are_not_relative() {
        for time in ["", "270101120000032+", "000000000500", "00000000x500000R"] {
            assert_eq!(read_relative(time.as_bytes()), None, "{time}");
        }
    }
}
