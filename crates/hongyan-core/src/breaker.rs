//! Tells a channel that is failing as a whole from messages that fail one by one.

use crate::progress::Verdict;
use crate::{MessageId, Time};
use smallvec::SmallVec;
use std::time::Duration;

/// So many failures in a row, of so many messages, are the channel's fault. Three messages reach
/// this count before any of them has used up the default retries.
const FAILURES: u32 = 8;
const MESSAGES: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Breaker {
    failures: u32,
    messages: SmallVec<[MessageId; MESSAGES]>,
    last_probe: Option<(Time, Duration)>,
}

impl Breaker {
    pub fn record(&mut self, message: MessageId, verdict: Verdict) {
        match verdict {
            // A channel that can tell a bad number from a good one is working.
            Verdict::Accepted | Verdict::Rejected => *self = Self::default(),
            Verdict::Retry | Verdict::AccountFault | Verdict::InDoubt => {
                self.failures = self.failures.saturating_add(1);
                if self.messages.len() < MESSAGES && !self.messages.contains(&message) {
                    self.messages.push(message);
                }
            }
            Verdict::Throttled | Verdict::Unsent => {}
        }
    }

    /// While this holds, the channel gets only probes.
    pub fn is_open(&self) -> bool {
        self.failures >= FAILURES && self.messages.len() >= MESSAGES
    }

    /// When the next probe may go.
    pub fn probe_at(&self, now: Time) -> Time {
        // A clock that stepped back must not put the probe off.
        self.last_probe.filter(|(at, _)| *at <= now).map_or(now, |(at, pause)| at + pause)
    }

    pub fn probed(&mut self, now: Time) {
        let pause = self.last_probe.map_or(FIRST_PAUSE, |(_, pause)| (pause * 2).min(LONGEST_PAUSE));
        self.last_probe = Some((now, pause));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_failures(ids: impl Iterator<Item = i64>) -> Breaker {
        let mut breaker = Breaker::default();
        ids.for_each(|id| breaker.record(MessageId(id), Verdict::Retry));
        breaker
    }

    #[test]
    fn two_bad_messages_do_not_condemn_a_channel() {
        assert!(!after_failures((0..100).map(|n| n % 2)).is_open());
        assert!(!after_failures(0..7).is_open());
    }

    #[test]
    fn a_failing_channel_is_probed_ever_more_slowly_until_one_part_gets_through() {
        let mut breaker = after_failures(0..8);
        let mut now = Time(0);
        let probes = [(); 7].map(|()| {
            now = breaker.probe_at(now);
            breaker.probed(now);
            now.0
        });
        assert_eq!(probes, [0, 500, 1500, 3500, 7500, 12_500, 17_500]);
        breaker.record(MessageId(9), Verdict::Throttled);
        assert!(breaker.is_open());
        breaker.record(MessageId(9), Verdict::Accepted);
        assert!(!breaker.is_open());
    }
}
