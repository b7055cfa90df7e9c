//! The first of two carriers goes on answering OK but sends no more receipts, and later heals.

use crate::report::Figures;
use crate::stage::Stage;
use crate::tally::Arrival;
use anyhow::{Context, Result};
use hongyan_sim::Faults;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

/// Messages a second.
pub(super) const RATE: u32 = 50;
/// Ten minutes of them. The run ends sooner, unless it fails.
pub(super) const MOST: usize = 600 * RATE as usize;
/// A share is judged over five seconds of messages, so that chance does not decide it.
const SPAN: usize = 5 * RATE as usize;

pub(super) async fn play(stage: &mut Stage) -> Result<Figures> {
    let healthy = Faults { receipt_jitter: Duration::from_secs(2), ..Faults::default() };
    stage.carriers.iter().for_each(|carrier| carrier.set_faults(healthy));
    stage.start_load().await?;
    // Long enough for the gateway to have a full sample of good deliveries to overcome.
    stage.until("the warm-up", |stage| stage.tally().arrived.count >= 3 * SPAN).await?;
    let warm = first_span(&stage.tally().arrivals, &(SPAN..=SPAN));
    warm.context("the first carrier did not have all the traffic while it was well")?;

    stage.carriers[0].set_faults(Faults { no_receipts: true, ..healthy });
    let left = seconds_until(stage, "the traffic to leave", 0..=SPAN / 10).await?;
    stage.carriers[0].set_faults(healthy);
    let back = seconds_until(stage, "the traffic to return", SPAN..=SPAN).await?;

    stage.load.cut_short();
    stage.settle(0).await?;
    Ok(vec![("left_90_percent_s", left), ("all_back_s", back)])
}

/// From now to the start of the first span in which the first carrier gets so many messages.
async fn seconds_until(stage: &mut Stage, what: &str, wanted: RangeInclusive<usize>) -> Result<f64> {
    let (since, mut unjudged, mut found) = (Instant::now(), stage.tally().arrivals.len(), None);
    let look = |stage: &Stage| {
        let arrivals = &stage.tally().arrivals;
        found = first_span(&arrivals[unjudged..], &wanted);
        unjudged = unjudged.max(arrivals.len().saturating_sub(SPAN));
        found.is_some()
    };
    stage.until(what, look).await?;
    Ok((found.context("no span was found")? - since).as_secs_f64())
}

fn first_span(arrivals: &[Arrival], wanted: &RangeInclusive<usize>) -> Option<Instant> {
    let at_first = |span: &[Arrival]| span.iter().filter(|arrival| arrival.carrier == 0).count();
    arrivals.windows(SPAN).find(|span| wanted.contains(&at_first(span))).map(|span| span[0].at)
}
