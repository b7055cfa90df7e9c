//! A carrier's outage, with a crash of the gateway in the middle of it.

use crate::report::Figures;
use crate::stage::Stage;
use anyhow::Result;
use std::time::Instant;

pub(super) async fn play(stage: &mut Stage) -> Result<Figures> {
    stage.carriers[0].stop().await;
    let start = stage.start_load().await?;
    stage.until_accepted().await?;
    let filled_rss = stage.peak_rss_mib()?;

    let killed_at = Instant::now();
    stage.launch().await?;
    let restart = killed_at.elapsed();

    stage.carriers[0].start().await?;
    stage.settle(0).await?;
    let tally = stage.tally();
    Ok(vec![
        ("accepted_per_s", tally.accepted.per_second(start)),
        ("filling_rss_mib", filled_rss),
        ("restart_s", restart.as_secs_f64()),
        // From the first submit, since the wait before it is the link's backoff.
        ("drained_per_s", tally.arrived.per_second(tally.arrivals[0].at)),
        ("draining_rss_mib", stage.peak_rss_mib()?),
    ])
}
