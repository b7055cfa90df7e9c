//! A campaign as the API gives it, told for a person.

use crate::terminal::harmless;
use hongyan_core::Status;
use hongyan_core::campaign::{CampaignStatus, Rows};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

#[derive(Deserialize)]
pub(super) struct View {
    id: String,
    name: Option<String>,
    pub status: CampaignStatus,
    notice: Option<String>,
    rate: Option<f64>,
    pub rows: Rows,
    parts: u64,
    cost: String,
    samples: Vec<Sample>,
    pending: u32,
    skipped: u32,
    messages: BTreeMap<Status, i64>,
    start_at: Option<String>,
    expected_finish: Option<String>,
}

#[derive(Deserialize)]
struct Sample {
    to: String,
    text: String,
}

impl View {
    /// The valid rows that no longer wait to be sent.
    pub(super) fn handled(&self) -> u64 {
        let waiting: i64 = [Status::Scheduled, Status::Queued].iter().filter_map(|it| self.messages.get(it)).sum();
        u64::from(self.rows.valid.saturating_sub(self.pending)).saturating_sub(waiting.unsigned_abs())
    }

    pub(super) fn headline(&self) -> String {
        let Self { id, status, rows, .. } = self;
        let name = self.name.as_deref().unwrap_or_default();
        format!("{id}  {:<9}  {} valid rows  {name}", status.as_str(), rows.valid).trim_end().into()
    }

    /// Its status, and what it is waiting for.
    pub(super) fn outlook(&self) -> String {
        match (self.status, &self.notice, &self.start_at, &self.expected_finish) {
            (status, Some(notice), ..) => format!("{status}: {notice}"),
            (CampaignStatus::Scheduled, _, Some(start), _) => format!("starts at {start}"),
            (CampaignStatus::Running, .., Some(finish)) => format!("until about {finish}"),
            (status, ..) => status.to_string(),
        }
    }
}

impl Display for View {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Rows { total, valid, invalid, duplicate, blocked } = self.rows;
        let mut lines = vec![
            self.headline(),
            format!(
                "  rows: {total}, of which {valid} valid, {invalid} invalid, {duplicate} duplicate, {blocked} blocked"
            ),
            format!("  estimate: {} parts, cost {}", self.parts, self.cost),
        ];
        lines.extend(self.rate.map(|rate| format!("  rate: {rate} a second")));
        lines.extend(self.start_at.as_ref().map(|time| format!("  start: {time}")));
        lines.extend(self.expected_finish.as_ref().map(|time| format!("  expected finish: {time}")));
        lines.extend(self.notice.as_ref().map(|notice| format!("  notice: {notice}")));
        if self.status == CampaignStatus::Draft {
            lines.extend(self.samples.iter().map(|Sample { to, text }| format!("  to {to}: {text}")));
        } else {
            let unsent = if self.status == CampaignStatus::Cancelled { "never sent" } else { "pending" };
            let rows = [(unsent, self.pending.into()), ("skipped", self.skipped.into())];
            let counts = self.messages.iter().map(|(status, &count)| (status.as_str(), count)).chain(rows);
            let counts =
                Vec::from_iter(counts.filter(|(_, count)| *count != 0).map(|(word, count)| format!("{count} {word}")));
            lines.extend((!counts.is_empty()).then(|| format!("  so far: {}", counts.join(", "))));
        }
        f.write_str(&lines.iter().map(|line| harmless(line)).collect::<Vec<_>>().join("\n"))
    }
}
