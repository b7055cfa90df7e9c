//! Takes in the news of links and of the cluster, ahead of the transaction that records it.

use super::Ledger;
use super::news::{Credit, Delivery, LinkState, Orders, Reply, Report, SlotNews};
use super::outlets::Link;

use crate::plan::Bound;
use hongyan_core::Name;
use hongyan_core::cluster::Cluster;
use hongyan_core::progress::Term;
use hongyan_core::traffic::Outcome;
use hongyan_store::Key;
use std::sync::Arc;

/// A delivery, and the channel that it came by.
pub(super) type Delivered = (Arc<Bound>, Delivery);

/// An answer that waits for its commit.
pub(super) struct Answered {
    pub channel: Name,
    /// The node's term when it was heard. Under any other it is only evidence.
    pub node: Term,
    /// Of the slot whose claim it answers.
    pub term: Term,
    /// Of the carrier's id that it brings.
    pub key: Option<Key>,
    pub reply: Reply,
}

impl Answered {
    pub(super) fn new(link: &Link, reply: Reply) -> Self {
        let Bound { settings, account, .. } = &*link.channel;
        let key = match &reply.answer.outcome {
            Outcome::Accepted { carrier_id } if settings.receipts.is_some() && !carrier_id.is_empty() => {
                Some(Key::carrier_id(account, carrier_id))
            }
            _ => None,
        };
        Self { channel: settings.name.clone(), node: link.lease.node, term: link.lease.term, key, reply }
    }
}

/// What the ledger needs to know of the other nodes.
#[derive(Default)]
pub(super) struct Company {
    pub cluster: Arc<Cluster>,
    pub me: Option<Term>,
    pub has_chores: bool,
}

impl Company {
    /// Whether another node has other tenants, channels, routes or overrides than these.
    pub(super) fn differs_from(&self, digest: &str, revision: i64) -> bool {
        let mut others = self.cluster.nodes.iter().filter(|node| Some(node.term) != self.me);
        others.any(|node| node.presence.digest != digest || node.presence.revision != revision)
    }
}

impl Ledger {
    pub(super) fn hear(&mut self, news: SlotNews, deliveries: &mut Vec<Delivered>) {
        match news {
            SlotNews::Report(report) => self.hear_report(report, deliveries),
            SlotNews::Opened { lease, channel, orders: worker } => {
                let (state, given, orders) = (LinkState::Connecting, Credit::default(), Orders::default());
                self.outlets.add(
                    Link { lease, channel, state, given, orders, worker, is_stale: false, is_traced: false },
                    &self.metrics,
                );
            }
            SlotNews::Closed { term } => {
                if let Some((outlet, place)) = self.outlets.with_term(term) {
                    outlet.links.remove(place);
                    // With no link here, nothing here could ever change its mind.
                    if outlet.links.is_empty() {
                        outlet.sampler = Default::default();
                    }
                }
                self.released.push(term);
            }
            SlotNews::Cluster { me, cluster } => {
                self.outlets.see(&cluster, me);
                // A lease that has ended leaves orphans.
                self.schedule.more_timers |=
                    self.company.cluster.leases.iter().any(|lease| !cluster.leases.contains(lease));
                self.desk.publish_cluster(me, cluster.clone());
                self.company = Company { has_chores: self.desk.has_chores(), me: Some(me), cluster };
            }
            SlotNews::Work => self.schedule.is_called = true,
        }
    }

    fn hear_report(
        &mut self,
        Report { term, state, replies, deliveries: delivered }: Report,
        deliveries: &mut Vec<Delivered>,
    ) {
        let Some((outlet, place)) = self.outlets.with_term(term) else {
            return;
        };
        let (link, was_failing) = (&mut outlet.links[place], outlet.breaker.is_open());
        link.state = state;
        link.orders.reports += 1;
        for reply in replies {
            link.orders.written += usize::from(reply.written);
            outlet.breaker.record(reply.id, reply.answer.outcome.verdict());
            self.answers.push(Answered::new(link, reply));
        }
        for (id, delivery) in delivered {
            if let Delivery::Receipt(receipt) = &delivery {
                self.metrics.receipt(receipt.state);
            }
            link.orders.deliveries.push(id);
            deliveries.push((link.channel.clone(), delivery));
        }
        let channel = outlet.name().as_str();
        match (was_failing, outlet.breaker.is_open()) {
            (false, true) => {
                tracing::warn!(channel, "the channel is failing as a whole; it gets only probes until one succeeds")
            }
            (true, false) => tracing::info!(channel, "the channel is working again"),
            _ => {}
        }
    }
}
