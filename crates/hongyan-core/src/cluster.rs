//! What nodes know of each other, and which of them should hold which slot.
//!
//! Every node works the answer out for itself from the same rows, so none has to be in charge.

use crate::progress::Term;
use crate::{Name, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By how much the clocks of two nodes may differ.
pub const CLOCK_TOLERANCE: std::time::Duration = std::time::Duration::from_secs(2);

words! {
    /// From best to worst.
    pub enum ChannelState {
        Up = "up",
        /// No link has been tried yet.
        Connecting = "connecting",
        /// Linked, but it refuses everything, and gets only probes.
        Failing = "failing",
        Down = "down",
    }
}

/// What a node says of itself. Nodes of two versions read each other's, so every field has a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Presence {
    pub name: String,
    pub version: String,
    pub roles: String,
    /// Of its tenants, channels and routes.
    pub digest: String,
    /// Of the operator's overrides and other data that it has read from the store.
    pub revision: i64,
    /// The slots that it is willing to hold, each written `channel/number`.
    pub wants: Vec<Name>,
    /// The channels to which it has links.
    pub channels: BTreeMap<Name, Links>,
}

/// One node's links to one channel, or the whole cluster's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Links {
    pub state: ChannelState,
    pub up: usize,
    /// Why one is down.
    pub error: Option<Name>,
    /// For each network to which it delivers poorly, the percentage of its share that it gets.
    #[serde(default)]
    pub trust: BTreeMap<Name, u8>,
    /// They are failing, and would now take a message as a probe.
    #[serde(default)]
    pub awaits_probe: bool,
}

impl Links {
    pub const fn none(state: ChannelState) -> Self {
        Self { state, up: 0, error: None, trust: BTreeMap::new(), awaits_probe: false }
    }

    pub fn and(mut self, other: &Self) -> Self {
        for (network, &theirs) in &other.trust {
            self.trust.entry(network.clone()).and_modify(|ours| *ours = theirs.min(*ours)).or_insert(theirs);
        }
        Self {
            state: self.state.min(other.state),
            up: self.up + other.up,
            error: self.error.or_else(|| other.error.clone()),
            trust: self.trust,
            awaits_probe: self.awaits_probe || other.awaits_probe,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// A node that loses its lease comes back under another.
    pub term: Term,
    pub joined_at: Time,
    /// By how many milliseconds its clock is ahead of the store's.
    pub clock_ahead: i64,
    pub presence: Presence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub slot: Name,
    pub term: Term,
    pub node: Term,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    /// In order of term.
    pub nodes: Vec<Node>,
    pub leases: Vec<Lease>,
}

fn channel_of(slot: &str) -> &str {
    slot.rsplit_once('/').map_or(slot, |(channel, _)| channel)
}

impl Cluster {
    pub fn digests_agree(&self) -> bool {
        self.nodes.windows(2).all(|pair| pair[0].presence.digest == pair[1].presence.digest)
    }

    /// The links that nodes other than `me` have to a channel.
    pub fn links_elsewhere(&self, channel: &str, me: Term) -> Option<Links> {
        let others = self.nodes.iter().filter(|node| node.term != me);
        others.filter_map(|node| node.presence.channels.get(channel)).cloned().reduce(|all, links| all.and(&links))
    }

    /// Whether any node is willing to link to a channel.
    pub fn serves(&self, channel: &str) -> bool {
        self.nodes.iter().flat_map(|node| &node.presence.wants).any(|slot| channel_of(slot) == channel)
    }

    /// Who should hold each slot. A slot stays where it is unless moving it spreads its channel
    /// more evenly over the nodes, or, that being equal, spreads all slots more evenly.
    pub fn owners(&self) -> BTreeMap<&str, Term> {
        let mut willing = BTreeMap::<&str, Vec<Term>>::new();
        for node in &self.nodes {
            node.presence.wants.iter().for_each(|slot| willing.entry(slot).or_default().push(node.term));
        }
        let held = self.leases.iter().map(|lease| (lease.slot.as_str(), lease.node));
        let mut owners: BTreeMap<_, _> =
            held.filter(|(slot, node)| willing.get(slot).is_some_and(|nodes| nodes.contains(node))).collect();
        let mut loads = Loads::default();
        owners.iter().for_each(|(slot, &node)| loads.add(slot, node, 1));
        // Free slots first, since placing them may even things out with no link moved.
        let mut slots: Vec<_> = willing.iter().collect();
        slots.sort_by_key(|(slot, _)| owners.contains_key(*slot));
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &(&slot, nodes) in &slots {
                let owner = owners.get(slot).copied();
                owner.into_iter().for_each(|owner| loads.add(slot, owner, -1));
                if let Some(&best) = nodes.iter().min_by_key(|&&node| (loads.of(slot, node), Some(node) != owner)) {
                    loads.add(slot, best, 1);
                    is_settled &= owners.insert(slot, best) == Some(best);
                }
            }
        }
        owners
    }
}

/// Slots by node: of each channel, and under the empty name in all.
#[derive(Default)]
struct Loads<'a>(BTreeMap<(i64, &'a str), i32>);

impl<'a> Loads<'a> {
    fn add(&mut self, slot: &'a str, node: Term, count: i32) {
        [channel_of(slot), ""].into_iter().for_each(|name| *self.0.entry((node.0, name)).or_default() += count);
    }

    fn of(&self, slot: &'a str, node: Term) -> [i32; 2] {
        [channel_of(slot), ""].map(|name| self.0.get(&(node.0, name)).copied().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const SLOTS: [&str; 6] = ["a/1", "a/2", "a/3", "b/1", "b/2", "c/1"];

    fn cluster(wants: &[&[&str]], leases: &[(&str, i64)]) -> Cluster {
        let node = |(at, wants): (usize, &&[&str])| Node {
            term: Term(at as i64),
            joined_at: Time(0),
            clock_ahead: 0,
            presence: Presence { wants: wants.iter().map(|&slot| slot.into()).collect(), ..Presence::default() },
        };
        let lease = |&(slot, node): &(&str, i64)| Lease { slot: slot.into(), term: Term(0), node: Term(node) };
        Cluster { nodes: wants.iter().enumerate().map(node).collect(), leases: leases.iter().map(lease).collect() }
    }

    fn owners(wants: &[&[&str]], leases: &[(&str, i64)]) -> Vec<i64> {
        cluster(wants, leases).owners().into_values().map(|term| term.0).collect()
    }

    #[test]
    fn each_channel_and_the_whole_are_spread() {
        assert_eq!(owners(&[&SLOTS, &SLOTS, &SLOTS], &[]), [0, 1, 2, 0, 1, 2]);
    }

    #[test]
    fn a_link_moves_only_to_even_things_out() {
        let two = &SLOTS[..2];
        assert_eq!(owners(&[two, two, two], &[("a/1", 2), ("a/2", 1)]), [2, 1]);
        assert_eq!(owners(&[two, two], &[("a/1", 0), ("a/2", 0)]), [1, 0]);
        assert_eq!(owners(&[two, two], &[("a/2", 0)]), [1, 0]);
    }

    #[test]
    fn a_slot_goes_only_to_a_node_that_wants_it() {
        assert_eq!(owners(&[&[], &["a/1"], &["b/1"]], &[("a/1", 0), ("c/1", 0)]), [1, 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Nodes act one at a time, each on what it sees then.
        #[test]
        fn nodes_that_follow_the_answer_come_to_rest(
            wants in prop::collection::vec(prop::sample::subsequence(SLOTS.to_vec(), 0..=6), 1..5),
            held in prop::collection::vec(0..5i64, 6),
            order in prop::collection::vec(0..6usize, 300),
        ) {
            let wants: Vec<_> = wants.iter().map(Vec::as_slice).collect();
            let mut leases: BTreeMap<_, _> = SLOTS.into_iter().zip(held).filter(|(_, node)| (*node as usize) < wants.len()).collect();
            let view = |leases: &BTreeMap<&str, i64>| cluster(&wants, &leases.iter().map(|(&slot, &node)| (slot, node)).collect::<Vec<_>>());
            for slot in order.into_iter().map(|at| SLOTS[at]) {
                match (leases.get(slot).copied(), view(&leases).owners().get(slot).map(|term| term.0)) {
                    (None, Some(owner)) => drop(leases.insert(slot, owner)),
                    (holder, owner) if holder != owner => drop(leases.remove(slot)),
                    _ => {}
                }
            }
            let settled = view(&leases);
            prop_assert!(settled.owners().into_iter().map(|(slot, node)| (slot, node.0)).eq(leases));
        }
    }
}
