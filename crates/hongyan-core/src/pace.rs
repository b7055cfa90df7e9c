//! How fast one link may write: its share of the channel's rate, and less after being throttled.

use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);
/// Timers fire late, so a link may make up this much lost time. The spacing of parts is widened by
/// as much, which keeps any one second within the rate.
const SLACK: Duration = Duration::from_millis(10);
const PAUSE: Duration = Duration::from_millis(250);
/// A cut in the rate has doubled after this long, and is gone after four times as long.
const RECOVERY: Duration = Duration::from_secs(4);

/// Parts a second.
const FIRST_GUESS: f64 = 8.0;

#[derive(Clone, Debug)]
pub struct Pacer {
    /// Parts a second.
    limit: Option<f64>,
    cut: Option<(Instant, f64)>,
    next: Instant,
    /// Parts accepted in the second that began at `counted_from`, and in the one before it.
    accepted: [u32; 2],
    counted_from: Instant,
}

impl Pacer {
    pub fn new(limit: Option<f64>, now: Instant) -> Self {
        Self { limit, cut: None, next: now, accepted: [0; 2], counted_from: now }
    }

    /// Parts a second, if anything limits them now.
    pub fn rate(&self, now: Instant) -> Option<f64> {
        // Slow at first, to stay near the rate that the carrier just showed; then ever faster, so
        // that one stray refusal is soon forgotten.
        let recovering = self.cut.and_then(|(at, rate)| {
            let age = now.duration_since(at).div_duration_f64(RECOVERY);
            (age < 4.0).then(|| rate * (age * age).exp2())
        });
        [self.limit, recovering].into_iter().flatten().reduce(f64::min)
    }

    /// When the next part may be written.
    pub fn next(&self) -> Instant {
        self.next
    }

    pub fn wrote(&mut self, now: Instant) {
        if let Some(rate) = self.rate(now) {
            let earliest = now.checked_sub(SLACK).unwrap_or(now);
            self.next = self.next.max(earliest) + (SECOND + SLACK).div_f64(rate);
        }
    }

    pub fn accepted(&mut self, now: Instant) {
        self.roll(now);
        self.accepted[0] += 1;
    }

    pub fn throttled(&mut self, now: Instant) {
        self.next = self.next.max(now + PAUSE);
        // A whole window is refused at once, which is still only one piece of news.
        if self.cut.is_some_and(|(at, _)| now < at + SECOND) {
            return;
        }
        self.roll(now);
        let shown = f64::from(self.accepted[0].max(self.accepted[1]));
        let rate = self.rate(now).unwrap_or(f64::MAX);
        // A link that has hardly been used has shown nothing, and comes down by halves.
        let least = (rate / 2.0).clamp(1.0, FIRST_GUESS);
        self.cut = Some((now, (0.85 * rate.min(shown)).max(least)));
    }

    fn roll(&mut self, now: Instant) {
        match now.duration_since(self.counted_from).as_secs() {
            0 => return,
            1 => self.accepted = [0, self.accepted[0]],
            _ => self.accepted = [0, 0],
        }
        self.counted_from = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which parts were accepted, and how many were refused, when a link that
    /// always has work meets a carrier that allows `allowed(second)` parts in each second.
    fn run(limit: Option<f64>, seconds: u64, allowed: impl Fn(u64) -> usize) -> (Vec<u64>, usize) {
        let start = Instant::now();
        let (mut pacer, mut times, mut refused) = (Pacer::new(limit, start), Vec::new(), 0);
        for millis in (0..seconds * 1000).step_by(2) {
            let now = start + Duration::from_millis(millis);
            for _ in 0..16 {
                if pacer.next() > now {
                    break;
                }
                pacer.wrote(now);
                if times.len() - times.partition_point(|at| at / 1000 < millis / 1000) < allowed(millis / 1000) {
                    times.push(millis);
                    pacer.accepted(now);
                } else {
                    refused += 1;
                    pacer.throttled(now);
                }
            }
        }
        (times, refused)
    }

    #[test]
    fn no_second_holds_more_than_the_rate_and_little_of_it_is_lost() {
        for rate in [1, 7, 100, 5000] {
            let (times, _) = run(Some(rate as f64), 20, |_| usize::MAX);
            assert!(times.windows(rate + 1).all(|run| run[rate] - run[0] >= 1000), "{rate}");
            assert!(times.len() >= 20 * rate * 98 / 100, "{rate}: {}", times.len());
        }
    }

    #[test]
    fn a_throttled_link_settles_near_what_the_carrier_allows() {
        for allowed in [2, 10, 1000] {
            let (times, refused) = run(None, 60, |_| allowed);
            assert!(times.len() >= 60 * allowed * 8 / 10, "{allowed}: {}", times.len());
            assert!(refused < 60, "{allowed}: {refused} refused");
        }
    }

    #[test]
    fn one_stray_refusal_does_not_bring_a_quiet_link_to_a_crawl() {
        let now = Instant::now();
        let mut pacer = Pacer::new(None, now);
        pacer.throttled(now);
        assert_eq!(pacer.rate(now), Some(FIRST_GUESS));
    }

    #[test]
    fn the_full_rate_returns_when_throttling_stops() {
        let (times, _) = run(Some(500.0), 30, |second| if second < 5 { 10 } else { usize::MAX });
        assert!(times.iter().filter(|&&at| at >= 29_000).count() >= 490);
    }
}
