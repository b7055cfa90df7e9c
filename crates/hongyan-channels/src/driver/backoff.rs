//! How long to wait before connecting again.

use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(10);
/// Carriers lock an account, or ban its address, after too many wrong passwords.
const AFTER_WRONG_CREDENTIALS: Duration = Duration::from_secs(60);

/// A login alone does not reset it, or a peer that drops every connection would be hammered.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
    logged_in_at: Option<Instant>,
}

impl Backoff {
    pub(super) fn logged_in(&mut self, now: Instant) {
        self.logged_in_at = Some(now);
    }

    /// The connection has proved that it works.
    pub(super) fn reset(&mut self) {
        self.failures = 0;
    }

    pub(super) fn pause(&mut self, now: Instant, wrong_credentials: bool) -> Duration {
        if self.logged_in_at.take().is_some_and(|since| now - since >= LONGEST) {
            self.reset();
        }
        let doubled = FIRST.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        let most = if wrong_credentials { AFTER_WRONG_CREDENTIALS } else { doubled };
        // Links that fell together must not all come back together.
        most.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(pause: Duration, most_millis: u128) {
        assert!((most_millis / 2..=most_millis).contains(&pause.as_millis()), "{pause:?}");
    }

    #[test]
    fn pauses_double_up_to_ten_seconds() {
        let (mut backoff, now) = (Backoff::default(), Instant::now());
        for most in [100, 200, 400, 800, 1600, 3200, 6400].into_iter().chain([10_000; 100]) {
            check(backoff.pause(now, false), most);
        }
    }

    #[test]
    fn wrong_credentials_wait_longer() {
        check(Backoff::default().pause(Instant::now(), true), 60_000);
    }

    #[test]
    fn only_a_connection_that_lasted_or_worked_starts_afresh() {
        let (mut backoff, now) = (Backoff { failures: 3, logged_in_at: None }, Instant::now());
        backoff.logged_in(now);
        check(backoff.pause(now + Duration::from_secs(1), false), 800);
        backoff.logged_in(now);
        check(backoff.pause(now + LONGEST, false), 100);
        backoff.reset();
        check(backoff.pause(now, false), 100);
    }
}
