//! Follows a few of the messages that a channel accepts, to see whether they arrive.
//!
//! It reads their records rather than watching receipts, because a receipt may come to any node.

use super::batch::Batch;
use hongyan_core::routing::{DeliveryRule, Trust};
use hongyan_core::{MessageId, Name, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// Five a second for each network tell enough, at any rate of sending.
const SPACING: Duration = Duration::from_millis(200);
/// For each network on each tick, which is several times as many as come.
const JUDGED_AT_ONCE: usize = 16;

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
pub(super) struct Sampler(BTreeMap<Name, Watch>);

impl Sampler {
    pub(super) fn sent(&mut self, network: &str, id: MessageId, attempt: u32, now: Time) {
        let watch = self.0.entry(network.into()).or_default();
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
        for (network, Watch { trust, samples, .. }) in &mut self.0 {
            let before = trust.percent();
            for _ in 0..JUDGED_AT_ONCE {
                let Some(&Sample { id, attempt, sent_at }) = samples.front() else {
                    break;
                };
                let is_delivered = match batch.get(id).map(|record| record.progress.fate_of(attempt)) {
                    Some(None) if batch.now < sent_at + rule.within => break,
                    Some(Some(Err(cause))) if cause.is_recipients => None,
                    Some(fate) => Some(fate == Some(Ok(()))),
                    None => None,
                };
                is_delivered.into_iter().for_each(|is_delivered| trust.record(rule, sent_at, is_delivered, batch.now));
                samples.pop_front();
            }
            match (trust.percent(), network.as_str()) {
                (percent, _) if percent == before => {}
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
        self.0.get(network).map_or(100, |watch| watch.trust.percent())
    }

    pub(super) fn distrusted(&self) -> impl Iterator<Item = (Name, u8)> {
        self.0
            .iter()
            .filter(|(_, watch)| watch.trust.percent() < 100)
            .map(|(network, watch)| (network.clone(), watch.trust.percent()))
    }

    pub(super) fn delivered(&self) -> BTreeMap<Name, f64> {
        self.0.iter().filter_map(|(network, watch)| Some((network.clone(), watch.trust.delivered()?))).collect()
    }
}
