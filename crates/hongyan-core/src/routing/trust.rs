//! Whether what a channel accepts for one carrier arrives, and how much of its share it gets.

use crate::Time;
use crate::time::MINUTE;
use std::collections::VecDeque;
use std::time::Duration;

/// Verdicts that each step of the way back needs.
const TRIAL: usize = 10;
/// Percent of its share, from out to fully back.
const STEPS: [u8; 4] = [0, 20, 50, 100];
const STEP_TIME: Duration = Duration::from_secs(10);
/// A channel that is taken out again this soon stays out twice as long as the time before.
const PROBATION: Duration = MINUTE.saturating_mul(30);
const MOST_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeliveryRule {
    /// A message that is not reported delivered in this time counts as a miss.
    pub within: Duration,
    /// Under this share of deliveries the channel is taken out. At 0 it never is.
    pub floor: f64,
    /// The number of recent messages that are judged, and the fewest.
    pub sample: usize,
}

impl Default for DeliveryRule {
    fn default() -> Self {
        Self { within: Duration::from_secs(30), floor: 0.25, sample: 30 }
    }
}

#[derive(Clone, Debug)]
pub struct Trust {
    step: usize,
    since: Time,
    doublings: u32,
    /// On messages sent since then, oldest first.
    verdicts: VecDeque<bool>,
}

impl Default for Trust {
    fn default() -> Self {
        Self { step: STEPS.len() - 1, since: Time(0), doublings: 0, verdicts: VecDeque::new() }
    }
}

impl Trust {
    /// How much of its share the channel gets. At 0 it gets only probes.
    pub fn percent(&self) -> u8 {
        STEPS[self.step]
    }

    /// The share of recent messages that were delivered in time.
    pub fn delivered(&self) -> Option<f64> {
        let delivered = self.verdicts.iter().filter(|&&delivered| delivered).count();
        (!self.verdicts.is_empty()).then(|| delivered as f64 / self.verdicts.len() as f64)
    }

    /// Verdicts come in the order of sending, or quick deliveries would outvote slow misses.
    pub fn record(&mut self, rule: &DeliveryRule, sent_at: Time, is_delivered: bool, now: Time) {
        if sent_at < self.since {
            return;
        }
        let is_trusted = self.step == STEPS.len() - 1;
        let wanted = if is_trusted { rule.sample } else { TRIAL.min(rule.sample) };
        self.verdicts.push_back(is_delivered);
        self.verdicts.drain(..self.verdicts.len().saturating_sub(wanted));
        let Some(share) = self.delivered().filter(|_| self.verdicts.len() == wanted) else {
            return;
        };
        let stay = STEP_TIME * if self.step == 0 { 1 << self.doublings } else { 1 };
        // It takes more to come back than to stay, so a channel near the floor does not flap.
        let is_good = share >= (2.0 * rule.floor).min(rule.floor.midpoint(1.0));
        self.step = if self.step > 0 && share < rule.floor {
            let is_relapse = !is_trusted || now < self.since + PROBATION;
            self.doublings = if is_relapse { (self.doublings + 1).min(MOST_DOUBLINGS) } else { 0 };
            0
        } else if !is_trusted && is_good && now >= self.since + stay {
            self.step + 1
        } else {
            return;
        };
        self.since = now;
        self.verdicts.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example::NOW;

    /// The seconds at which the percentage changes, with one verdict a second.
    fn changes(seconds: u64, is_delivered: impl Fn(u64) -> bool) -> Vec<(u64, u8)> {
        let (mut trust, mut changes) = (Trust::default(), Vec::new());
        for second in 0..seconds {
            let (now, before) = (NOW + Duration::from_secs(second), trust.percent());
            trust.record(&DeliveryRule::default(), now, is_delivered(second), now);
            changes.extend((trust.percent() != before).then(|| (second, trust.percent())));
        }
        changes
    }

    #[test]
    fn a_few_misses_or_a_middling_rate_change_nothing() {
        assert_eq!(changes(29, |_| false), []);
        assert_eq!(changes(1000, |second| second % 3 == 0), []);
    }

    #[test]
    fn a_channel_that_stops_delivering_goes_out_and_comes_back_in_steps() {
        assert_eq!(changes(400, |second| !(100..200).contains(&second)), [(122, 0), (204, 20), (214, 50), (224, 100)]);
    }

    #[test]
    fn a_rate_just_over_the_floor_does_not_bring_it_back() {
        assert_eq!(changes(1000, |second| second > 50 && second % 3 == 0), [(29, 0)]);
    }

    #[test]
    fn each_relapse_doubles_the_time_out() {
        let (mut trust, mut now, mut outs) = (Trust::default(), NOW, Vec::new());
        while outs.len() < 4 {
            let (was_out, since) = (trust.percent() == 0, trust.since);
            now = now + Duration::from_millis(100);
            trust.record(&DeliveryRule::default(), now, was_out, now);
            outs.extend((was_out && trust.percent() > 0).then(|| now.since(since).as_secs()));
        }
        assert_eq!(outs, [10, 20, 40, 80]);
    }
}
