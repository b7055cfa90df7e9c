//! The message's state machine. No status changes except by a row of [`TABLE`].

use std::fmt::Write;

words! {
    pub enum Status {
        Scheduled = "scheduled",
        Queued = "queued",
        Submitted = "submitted",
        Delivered = "delivered",
        Undelivered = "undelivered",
        Unknown = "unknown",
        Failed = "failed",
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

words! {
    /// What can change a status, each in the words that the manual uses for it.
    pub enum Trigger {
        Due = "`send_at` comes",
        HandOver = "a channel has taken every part",
        Fail = "the channel refuses it, its attempts run out, or a reload leaves it no route",
        Cancel = "it is cancelled before anything reached a carrier",
        Expire = "`ttl` passes before anything reached a carrier",
        LoseTrack = "it may have reached the phone, and nothing can tell",
        Deliver = "receipts report a whole attempt delivered",
        Undeliver = "a receipt reports a part undelivered",
        Replay = "it is replayed",
        Resend = "a receipt reports a passing cause, or a code has none after `resend_otp_after`",
    }
}

use Status::*;
use Trigger::*;

const TABLE: &[(Status, Trigger, Status)] = &[
    (Scheduled, Due, Queued),
    (Scheduled, Cancel, Cancelled),
    (Scheduled, Fail, Failed),
    (Queued, HandOver, Submitted),
    (Queued, Fail, Failed),
    (Queued, Cancel, Cancelled),
    (Queued, Expire, Expired),
    (Queued, LoseTrack, Unknown),
    // Its `ttl` passed while it waited to be resent.
    (Queued, Undeliver, Undelivered),
    // This row and the last but one: a late receipt for an attempt made before a replay or resend.
    (Queued, Deliver, Delivered),
    (Submitted, Deliver, Delivered),
    (Submitted, Undeliver, Undelivered),
    (Submitted, LoseTrack, Unknown),
    (Submitted, Resend, Queued),
    (Undelivered, Deliver, Delivered),
    (Undelivered, Replay, Queued),
    (Unknown, Deliver, Delivered),
    (Unknown, Undeliver, Undelivered),
    (Unknown, Replay, Queued),
    (Failed, Deliver, Delivered),
    (Failed, Replay, Queued),
];

impl Status {
    /// `None` if the trigger does not apply in this status.
    pub fn after(self, trigger: Trigger) -> Option<Self> {
        let row = TABLE.iter().find(|row| (row.0, row.1) == (self, trigger));
        row.map(|row| row.2)
    }
}

/// The table as the manual shows it.
pub fn markdown_table() -> String {
    let mut table = String::from("| Status | When | Becomes |\n|---|---|---|\n");
    for (from, trigger, to) in TABLE {
        let _ = writeln!(table, "| `{from}` | {trigger} | `{to}` |");
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_status_and_trigger_has_the_promised_result() {
        const NO: &str = "";
        #[rustfmt::skip]
        let expected = [
            // Due     HandOver     Fail      Cancel       Expire     LoseTrack  Deliver      Undeliver      Replay    Resend
            ["queued", NO,          "failed", "cancelled", NO,        NO,        NO,          NO,            NO,       NO],
            [NO,       "submitted", "failed", "cancelled", "expired", "unknown", "delivered", "undelivered", NO,       NO],
            [NO,       NO,          NO,       NO,          NO,        "unknown", "delivered", "undelivered", NO,       "queued"],
            [NO; 10],
            [NO,       NO,          NO,       NO,          NO,        NO,        "delivered", NO,            "queued", NO],
            [NO,       NO,          NO,       NO,          NO,        NO,        "delivered", "undelivered", "queued", NO],
            [NO,       NO,          NO,       NO,          NO,        NO,        "delivered", NO,            "queued", NO],
            [NO; 10],
            [NO; 10],
        ];
        assert_eq!((Status::ALL.len(), Trigger::ALL.len()), (9, 10));
        for (status, row) in Status::ALL.iter().zip(expected) {
            for (trigger, expected) in Trigger::ALL.iter().zip(row) {
                let after = status.after(*trigger).map_or(NO, Status::as_str);
                assert_eq!(after, expected, "{status}, when {trigger}");
            }
        }
    }
}
