//! A campaign's import and sending, while codes keep coming.

use crate::inputs::Inputs;
use crate::report::Figures;
use crate::stage::Stage;
use crate::stats::percentile;
use anyhow::{Result, ensure};
use hongyan_sheets::{Cell, Export, Format};
use serde_json::Value;
use std::fmt::Write;
use std::io::Read;
use std::ops::Range;
use std::time::{Duration, Instant};

/// The first indexes are theirs, and the campaign's rows follow.
pub(super) const MOST_CODES: usize = 100_000;
pub(super) const CODES_PER_SECOND: u32 = 50;
/// On a link with a rate, the campaign is not waited for.
const SLOW_RUN: Duration = Duration::from_secs(20);
const BLOCKED: usize = 5_000_000;

fn file(inputs: &Inputs, rows: Range<usize>, format: Format) -> Result<Vec<u8>> {
    let national = |index| inputs.number(index) % 100_000_000_000;
    if matches!(format, Format::Csv) {
        let mut text = String::from("手机号,text\r\n");
        rows.into_iter().try_for_each(|index| write!(text, "{},{}\r\n", national(index), inputs.text(index).plain))?;
        return Ok(text.into());
    }
    let (mut export, mut bytes) = (Export::new(format, &["手机号", "text"])?, Vec::new());
    rows.into_iter().try_for_each(|index| {
        export.row(&[Cell::Integer(national(index) as i64), Cell::Text(&inputs.text(index).plain)])
    })?;
    export.finish()?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) async fn play(stage: &mut Stage, format: Format) -> Result<Figures> {
    let rows = MOST_CODES..stage.load.total();
    let (file, mut operator) = (file(&stage.load.inputs, rows.clone(), format)?, stage.connect().await?);
    let uploaded_at = stage.start_load().await?;
    let draft = stage.upload("/v1/campaigns", &[("text", "${text}"), ("class", "transactional")], &file).await?;
    let (started_at, import_rss) = (Instant::now(), stage.peak_rss_mib()?);
    ensure!(draft["rows"]["valid"] == rows.len(), "rows were rejected: {}", draft["rows"]);

    rows.clone().for_each(|index| stage.tally().send(index, started_at));
    let (mut request, began) = (String::new(), Instant::now());
    crate::gateway::post(
        &mut request,
        &format!("/v1/campaigns/{}/start", draft["id"].as_str().unwrap_or_default()),
        "",
    )?;
    ensure!(operator.ask(&request).await?.is_success(), "the campaign did not start");
    let is_slow = stage.setup.link_rate.is_some();
    stage
        .until("the campaign", |stage| {
            if is_slow { began.elapsed() > SLOW_RUN } else { stage.tally().arrived.count >= rows.len() }
        })
        .await?;
    let (took, carried) =
        (began.elapsed(), stage.tally().arrivals.iter().filter(|it| it.sent_at == started_at).count());
    stage.load.cut_short();
    if !is_slow {
        stage
            .until("messages that seem LOST", |stage| Some(stage.tally()).is_some_and(|it| it.arrived.count == it.sent))
            .await?;
    }
    let tally = stage.tally();
    tally.check_repeats(0)?;
    let p99 = |period: Range<Instant>| {
        let codes = tally.arrivals.iter().filter(|it| it.sent_at != started_at && period.contains(&it.sent_at));
        percentile(&Vec::from_iter(codes.map(|it| (it.at - it.sent_at).as_secs_f64() * 1e3)), 99)
    };
    Ok(vec![
        ("draft_s", (started_at - uploaded_at).as_secs_f64()),
        ("import_rss_mib", import_rss),
        ("import_code_p99_ms", p99(uploaded_at..started_at)),
        ("done_per_s", carried as f64 / took.as_secs_f64()),
        ("sending_code_p99_ms", p99(began..began + took)),
        ("peak_rss_mib", stage.peak_rss_mib()?),
    ])
}

/// Blocks numbers that lie among those which are sent to.
pub(super) async fn fill_blocklist(stage: &mut Stage) -> Result<()> {
    let (mut text, first) = (String::new(), stage.load.total());
    (first..first + BLOCKED).try_for_each(|index| writeln!(text, "+{}", stage.load.inputs.number(index)))?;
    let imported: Value = stage.upload("/v1/blocklist/import", &[("scope", "all")], text.as_bytes()).await?;
    ensure!(imported["added"] == BLOCKED, "numbers were rejected: {imported}");
    Ok(())
}
