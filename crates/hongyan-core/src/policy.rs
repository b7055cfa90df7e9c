//! How long each class of message lives, and when messages and events are tried again.

use crate::time::{DAY, HOUR, MINUTE};
use crate::{Class, Time};
use std::time::Duration;

words! {
    /// What to do when a part was written but its answer never came.
    pub enum InDoubt {
        /// Send it again: the phone may get it twice.
        Resend = "resend",
        /// End it as `unknown`, from where an operator can replay it.
        Hold = "hold",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassPolicy {
    pub ttl: Duration,
    pub retries: u32,
    /// Each later wait is twice the one before.
    pub first_retry: Duration,
    pub in_doubt: InDoubt,
}

impl ClassPolicy {
    pub fn default_for(class: Class) -> Self {
        let (ttl, first_retry) = match class {
            Class::Otp => (5 * MINUTE, Duration::from_secs(1)),
            Class::Transactional | Class::Marketing => (DAY, Duration::from_secs(30)),
        };
        Self { ttl, retries: 3, first_retry, in_doubt: InDoubt::Resend }
    }
}

/// `first`, doubled `doublings` times up to `longest`, then moved by up to a fifth either way so
/// that what failed together does not return together. `chance` is from 0 to 1.
pub fn back_off(first: Duration, doublings: u32, longest: Duration, chance: f64) -> Duration {
    let plain = first.saturating_mul(1 << doublings.min(31)).min(longest.max(first));
    plain.mul_f64(0.8 + 0.4 * chance)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookPolicy {
    pub timeout: Duration,
    pub first_retry: Duration,
    /// An event that has failed for this long is dead.
    pub retry_for: Duration,
}

impl Default for WebhookPolicy {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(15), first_retry: Duration::from_secs(5), retry_for: DAY }
    }
}

impl WebhookPolicy {
    /// When to post again after the failure number `failures` (from 1), or `None` to give up.
    /// `asked` is the endpoint's `Retry-After`.
    pub fn next_try(&self, failures: u32, since: Time, asked: Duration, now: Time, chance: f64) -> Option<Time> {
        let wait = back_off(self.first_retry, failures.saturating_sub(1), HOUR, chance);
        let last = since + self.retry_for;
        (now < last).then(|| (now + wait.max(asked.min(HOUR))).min(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn waits_double_within_a_fifth_up_to_the_longest() {
        let wait = |doublings, chance| back_off(30 * SECOND, doublings, HOUR, chance).as_secs_f64().round();
        assert_eq!([0, 1, 2, 99].map(|n| wait(n, 0.5)), [30.0, 60.0, 120.0, 3600.0]);
        assert_eq!([wait(0, 0.0), wait(0, 1.0)], [24.0, 36.0]);
    }

    #[test]
    fn an_event_is_retried_for_a_day_and_then_dead() {
        let (policy, start) = (WebhookPolicy::default(), Time(0));
        let (mut now, mut failures) = (start, 1);
        while let Some(next) = policy.next_try(failures, start, Duration::ZERO, now, 0.5) {
            (now, failures) = (next, failures + 1);
        }
        assert_eq!((now, failures), (start + DAY, 34));
    }

    #[test]
    fn retry_after_is_heeded_up_to_an_hour() {
        let next = |asked| WebhookPolicy::default().next_try(1, Time(0), asked, Time(0), 0.0);
        assert_eq!(next(MINUTE), Some(Time(60_000)));
        assert_eq!(next(DAY), Some(Time(0) + HOUR));
    }
}
