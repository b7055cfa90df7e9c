//! The date in receipts, which is formatted only when it changes.

use jiff::Timestamp;
use jiff::tz::Offset;

pub(crate) struct Minute {
    zone: Offset,
    minute: i64,
    date: String,
}

impl Minute {
    /// So many hours ahead of UTC.
    pub(crate) fn in_zone(hours: i8) -> Self {
        Self { zone: Offset::constant(hours), minute: 0, date: String::new() }
    }

    /// `YYMMDDhhmm`.
    pub(crate) fn now(&mut self) -> &str {
        let now = Timestamp::now();
        if now.as_second() / 60 != self.minute {
            self.minute = now.as_second() / 60;
            self.date = self.zone.to_datetime(now).strftime("%y%m%d%H%M").to_string();
        }
        &self.date
    }
}
