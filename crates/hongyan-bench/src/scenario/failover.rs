//! The first of two carriers dies with submits unanswered and a backlog behind them.

use crate::gateway::WINDOW;
use crate::report::Figures;
use crate::stage::Stage;
use anyhow::{Context, Result, ensure};
use hongyan_sim::Faults;
use std::time::{Duration, Instant};

/// Slow enough for the backlog to stay whole, and within the gateway's patience for an answer.
const ANSWER_AFTER: Duration = Duration::from_secs(50);

pub(super) async fn play(stage: &mut Stage) -> Result<Figures> {
    stage.carriers[0].set_faults(Faults { response_delay: ANSWER_AFTER, ..Faults::default() });
    stage.start_load().await?;
    stage.until_accepted().await?;
    stage.until("the first submit", |stage| stage.tally().arrived.count > 0).await?;
    ensure!(stage.carriers[1].counts().submits == 0, "the fallback was used while the first carrier was up");
    let backlog = stage.load.total() - stage.tally().arrived.count;

    let killed_at = Instant::now();
    stage.carriers[0].stop().await;
    stage.until("the fallback's first submit", |stage| stage.carriers[1].counts().submits > 0).await?;
    let switch = killed_at.elapsed();

    // The dead carrier delivered up to a window without answering, and the gateway must send those again.
    stage.settle(WINDOW).await?;
    let tally = stage.tally();
    let last = tally.arrivals.last().context("nothing arrived")?;
    Ok(vec![
        ("backlog", backlog as f64),
        ("first_submit_s", switch.as_secs_f64()),
        ("last_submit_s", (last.at - killed_at).as_secs_f64()),
        ("lost", (tally.accepted.count - tally.arrived.count) as f64),
        ("resent_in_doubt", tally.arrived.repeats as f64),
    ])
}
