//! By how much a transaction moves the running totals.
//!
//! What a record counted for is taken off when it is first touched, and what it counts for in the
//! end is added. So the totals always equal the sum over the records, whatever happened to them.

use crate::usage::{MEASURES, book};
use foldhash::HashMap;
use hongyan_core::hours::{Day, Zone};
use hongyan_core::progress::Verdict;
use hongyan_core::{CampaignId, Class, Name, Record, Status};
use hongyan_store::Total;
use jiff::civil::Date;

#[derive(Default)]
pub(super) struct Totals {
    /// The last that was asked for.
    day: Option<Day>,
    /// By day, tenant, channel and class, in the order of [`MEASURES`].
    usage: HashMap<(Date, Name, Name, Class), [i64; 4]>,
    campaigns: HashMap<(CampaignId, Status), i64>,
}

impl Totals {
    pub(super) fn add(&mut self, Record { message, progress }: &Record, sign: i64, zone: &Zone) {
        if let Some(campaign) = message.campaign {
            *self.campaigns.entry((campaign, progress.status())).or_default() += sign;
        }
        for (attempt, bill) in
            progress.attempts().iter().map(|it| (it, progress.bill(it))).filter(|(_, bill)| bill.parts > 0)
        {
            let day = self
                .day
                .filter(|day| (day.start..day.end).contains(&attempt.at))
                .unwrap_or_else(|| zone.day_of(attempt.at));
            self.day = Some(day);
            let is_accepted = attempt.outcome().is_some_and(|outcome| outcome.verdict() == Verdict::Accepted);
            let measures = [
                is_accepted.into(),
                (is_accepted && bill.is_delivered == Some(true)).into(),
                bill.parts.into(),
                bill.cost.0,
            ];
            let sums = self
                .usage
                .entry((day.date, message.tenant.clone(), attempt.channel.clone(), message.class))
                .or_default();
            sums.iter_mut().zip(measures).for_each(|(sum, measure): (_, i64)| *sum += sign * measure);
        }
    }

    pub(super) fn into_changes(self) -> Vec<Total> {
        let mut totals = Vec::new();
        for ((day, tenant, channel, class), sums) in self.usage {
            let moved = MEASURES.into_iter().zip(sums).filter(|(_, value)| *value != 0);
            totals.extend(moved.map(|(measure, value)| Total {
                book: book(day),
                line: format!("{tenant}/{channel}/{class}/{measure}"),
                value,
            }));
        }
        let moved = self.campaigns.into_iter().filter(|(_, value)| *value != 0);
        totals.extend(moved.map(|((id, status), value)| Total {
            book: id.to_string(),
            line: status.to_string(),
            value,
        }));
        totals
    }
}
