//! Follows a few of the messages that a channel accepts, to see whether they arrive, and
//! whether their codes are entered.
//!
//! It reads their records rather than watching receipts, because a receipt may come to any node.

use super::batch::Batch;
use hongyan_core::progress::Progress;
use hongyan_core::routing::{DeliveryRule, Trust};
use hongyan_core::{MessageId, Name, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// Five a second for each network tell enough, at any rate of sending.
const SPACING: Duration = Duration::from_millis(200);
/// For each network on each tick, which is several times as many as come.
const JUDGED_AT_ONCE: usize = 16;

/// People take longer to enter a code than a receipt takes to come.
const ENTRY_SLOWER_BY: u32 = 4;
/// With no verification for so long, nothing could change the verdict on entries, so it is dropped.
const ENTRIES_STALE: Duration = Duration::from_secs(600);

/// What shows that a message arrived. Each is judged by itself, and the worse verdict counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    Receipt,
    /// A carrier can forge a receipt, but not this.
    Entry,
}

struct Sample {
    id: MessageId,
    attempt: u32,
    sent_at: Time,
}

#[derive(Default)]
struct Watch {
    trust: Trust,
    /// Oldest first.
    samples: VecDeque<Sample>,
    last: Option<Time>,
}

/// One channel's, by network.
#[derive(Default)]
pub(super) struct Sampler(BTreeMap<(Name, Sign), Watch>);

impl Sampler {
    pub(super) fn sent(&mut self, network: &str, sign: Sign, id: MessageId, attempt: u32, now: Time) {
        let watch = self.0.entry((network.into(), sign)).or_default();
        if watch.last.is_none_or(|last| now.since(last) >= SPACING || now < last) {
            watch.last = Some(now);
            watch.samples.push_back(Sample { id, attempt, sent_at: now });
        }
    }

    /// The records that [`judge`](Self::judge) needs.
    pub(super) fn wanted(&self) -> impl Iterator<Item = MessageId> {
        self.0.values().flat_map(|watch| watch.samples.iter().take(JUDGED_AT_ONCE).map(|sample| sample.id))
    }

    pub(super) fn judge(&mut self, channel: &str, rule: &DeliveryRule, batch: &Batch) {
        let is_stale = |watch: &Watch| {
            watch.samples.is_empty() && watch.last.is_none_or(|last| batch.now.since(last) > ENTRIES_STALE)
        };
        self.0.retain(|(_, sign), watch| *sign == Sign::Receipt || !is_stale(watch));
        for ((network, sign), Watch { trust, samples, .. }) in &mut self.0 {
            let within = rule.within * if *sign == Sign::Entry { ENTRY_SLOWER_BY } else { 1 };
            let before = trust.percent();
            for _ in 0..JUDGED_AT_ONCE {
                let Some(&Sample { id, attempt, sent_at }) = samples.front() else {
                    break;
                };
                let fate = |progress: &Progress| match (*sign, progress.fate_of(attempt)) {
                    (Sign::Entry, _) if progress.entered() == Some(true) => Some(Ok(())),
                    (Sign::Entry, Some(Ok(()))) => None,
                    (_, fate) => fate,
                };
                let is_delivered = match batch.get(id).map(|record| fate(&record.progress)) {
                    Some(None) if batch.now < sent_at + within => break,
                    Some(Some(Err(cause))) if cause.is_recipients => None,
                    Some(fate) => Some(fate == Some(Ok(()))),
                    None => None,
                };
                is_delivered.into_iter().for_each(|is_delivered| trust.record(rule, sent_at, is_delivered, batch.now));
                samples.pop_front();
            }
            match (trust.percent(), network.as_str()) {
                (percent, _) if percent == before => {}
                (0, network) if *sign == Sign::Entry => tracing::warn!(
                    channel,
                    network,
                    "the channel's codes are not entered; other channels take its messages"
                ),
                (0, network) => tracing::warn!(
                    channel,
                    network,
                    "the channel accepts but does not deliver; other channels take its messages"
                ),
                (percent, network) => tracing::info!(
                    channel,
                    network,
                    percent,
                    "the channel delivers again, and gets this much of its share"
                ),
            }
        }
    }

    pub(super) fn percent(&self, network: &str) -> u8 {
        let watches = [Sign::Receipt, Sign::Entry].map(|sign| self.0.get(&(network.into(), sign)));
        watches.into_iter().flatten().map(|watch| watch.trust.percent()).fold(100, u8::min)
    }

    /// A network may come twice, with the same percentage.
    pub(super) fn distrusted(&self) -> impl Iterator<Item = (Name, u8)> {
        let poor = self.0.iter().filter(|(_, watch)| watch.trust.percent() < 100);
        poor.map(|((network, _), _)| (network.clone(), self.percent(network)))
    }

    pub(super) fn shares(&self, sign: Sign) -> BTreeMap<Name, f64> {
        let watches = self.0.iter().filter(|(key, _)| key.1 == sign);
        watches.filter_map(|((network, _), watch)| Some((network.clone(), watch.trust.delivered()?))).collect()
    }
}
