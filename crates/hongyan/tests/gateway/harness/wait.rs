//! Waiting for a condition, with a deadline that only a fault should reach.

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

/// Looks until what it sees meets the condition, and returns that.
pub(crate) async fn until<T: Debug>(what: &str, mut look: impl AsyncFnMut() -> T, is_met: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let seen = look().await;
        if is_met(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}; last saw {:.4000}", format!("{seen:?}"));
        tokio::time::sleep(POLL).await;
    }
}

pub(crate) async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(PATIENCE, work).await;
    result.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
