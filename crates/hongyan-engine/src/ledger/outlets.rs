//! The ledger's view of the channels and their links: which of them may be given work now.

use super::news::{Credit, LinkState, Orders};
use crate::metrics::{ChannelMetrics, Metrics};
use crate::plan::{Bound, Plan};
use crate::{ChannelHealth, ChannelState};
use hongyan_core::breaker::Breaker;
use hongyan_core::cluster::{Cluster, Lease, Links};
use hongyan_core::progress::Term;
use hongyan_core::{Class, Name, Time};
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedSender;

pub(super) struct Link {
    pub lease: Lease,
    /// As it was when the link was opened. A reload may have changed the channel since.
    pub channel: Arc<Bound>,
    pub state: LinkState,
    pub given: Credit,
    /// What it will be told after the next commit.
    pub orders: Orders,
    pub worker: UnboundedSender<Orders>,
    /// Its lease was lost with the node's.
    pub is_stale: bool,
}

impl Link {
    /// Parts that it can still take.
    pub(super) fn room(&self) -> Credit {
        match self.state {
            LinkState::Up(credit) if !self.is_stale => Credit {
                shared: (credit.shared - self.given.shared).max(0),
                codes: (credit.codes - self.given.codes).max(0),
            },
            _ => Credit::default(),
        }
    }
}

impl Credit {
    pub(super) fn open_to(self, class: Class) -> i64 {
        self.shared + if class == Class::Otp { self.codes } else { 0 }
    }
}

pub(super) struct Outlet {
    pub channel: Arc<Bound>,
    pub breaker: Breaker,
    pub metrics: ChannelMetrics,
    pub advice: Option<Name>,
    pub links: Vec<Link>,
    elsewhere: Option<Links>,
    /// Whether any node is willing to link to it.
    is_served: bool,
}

impl Outlet {
    fn new(channel: &Arc<Bound>, metrics: &Metrics) -> Self {
        let (breaker, metrics) = (Breaker::default(), metrics.channel(&channel.settings.name));
        Self {
            channel: channel.clone(),
            breaker,
            metrics,
            advice: None,
            links: Vec::new(),
            elsewhere: None,
            is_served: true,
        }
    }

    pub(super) fn name(&self) -> &Name {
        &self.channel.settings.name
    }

    /// This node's links.
    fn here(&self) -> Option<Links> {
        let each = self.links.iter().map(|link| match &link.state {
            LinkState::Connecting => Links::none(ChannelState::Connecting),
            LinkState::Up(_) if self.breaker.is_open() => {
                let now = crate::now();
                let awaits_probe = link.room().shared > 0 && self.breaker.probe_at(now) <= now;
                Links { up: 1, awaits_probe, ..Links::none(ChannelState::Failing) }
            }
            LinkState::Up(_) => Links { up: 1, ..Links::none(ChannelState::Up) },
            LinkState::Down(reason) => Links { error: Some(reason.clone()), ..Links::none(ChannelState::Down) },
            LinkState::Draining => {
                Links { error: Some(Name::new_static("stopping")), ..Links::none(ChannelState::Connecting) }
            }
        });
        each.reduce(|all, link| all.and(&link))
    }

    /// The whole cluster's. A channel between two links, as in a hand-over, has not failed.
    fn everywhere(&self) -> Links {
        let known = self.here().into_iter().chain(self.elsewhere.clone()).reduce(|all, links| all.and(&links));
        known.unwrap_or(Links::none(if self.is_served { ChannelState::Connecting } else { ChannelState::Down }))
    }

    /// When it can next take a message of the class here, as things stand.
    pub(super) fn open_at(&self, class: Class, now: Time) -> Option<Time> {
        let has_room = self.links.iter().any(|link| link.room().open_to(class) > 0);
        has_room.then(|| if self.breaker.is_open() { self.breaker.probe_at(now) } else { now })
    }

    fn health(&self) -> ChannelHealth {
        let Links { state, up, error, .. } = self.everywhere();
        let error = error
            .or_else(|| (state == ChannelState::Down).then(|| Name::new_static("no node has the role to link to it")));
        let (name, connections) = (self.name().clone(), self.channel.settings.connections);
        ChannelHealth { name, state, connections, links_up: up, error, advice: self.advice.clone() }
    }
}

#[derive(Default)]
pub(super) struct Outlets {
    /// The configured ones in the order in which they serve, then any that are gone from the
    /// configuration and whose links are still closing.
    all: Vec<Outlet>,
    configured: usize,
}

impl Outlets {
    pub(super) fn follow(&mut self, plan: &Plan, metrics: &Metrics) {
        let mut old = std::mem::take(&mut self.all);
        for channel in &plan.channels {
            let was =
                old.iter().position(|outlet| *outlet.name() == channel.settings.name).map(|place| old.remove(place));
            self.all.push(match was {
                Some(same) if Arc::ptr_eq(&same.channel, channel) => same,
                Some(Outlet { links, elsewhere, .. }) => Outlet { links, elsewhere, ..Outlet::new(channel, metrics) },
                None => Outlet::new(channel, metrics),
            });
        }
        self.configured = self.all.len();
        self.all.extend(old.into_iter().filter(|outlet| !outlet.links.is_empty()));
    }

    pub(super) fn see(&mut self, cluster: &Cluster, me: Term) {
        for outlet in &mut self.all {
            (outlet.elsewhere, outlet.is_served) =
                (cluster.links_elsewhere(outlet.name(), me), cluster.serves(outlet.name()));
        }
    }

    pub(super) fn add(&mut self, link: Link, metrics: &Metrics) {
        match self.named(&link.channel.settings.name) {
            Some(outlet) => outlet.links.push(link),
            None => {
                let outlet = Outlet::new(&link.channel, metrics);
                self.all.push(Outlet { links: vec![link], ..outlet });
            }
        }
    }

    pub(super) fn named(&mut self, name: &str) -> Option<&mut Outlet> {
        self.all.iter_mut().find(|outlet| outlet.name() == name)
    }

    /// The outlet that has this link, and the link's place in it.
    pub(super) fn with_term(&mut self, term: Term) -> Option<(&mut Outlet, usize)> {
        self.all.iter_mut().find_map(|outlet| {
            outlet.links.iter().position(|link| link.lease.term == term).map(|place| (outlet, place))
        })
    }

    pub(super) fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        self.all.iter_mut().flat_map(|outlet| &mut outlet.links)
    }

    /// The first channel that works, and before it those that are only probed. A later channel
    /// stands in for a failure, and never takes the overflow of one that is merely full.
    pub(super) fn in_play(&mut self) -> &mut [Outlet] {
        let configured = &mut self.all[..self.configured];
        // If this node sent everything by a later channel, another's probe would never find a message.
        let works = |outlet: &Outlet| {
            outlet.everywhere().state <= ChannelState::Connecting
                || outlet.elsewhere.as_ref().is_some_and(|links| links.awaits_probe)
        };
        let count = configured.iter().position(works).map_or(configured.len(), |first| first + 1);
        &mut configured[..count]
    }

    pub(super) fn here(&self) -> BTreeMap<Name, Links> {
        self.all.iter().filter_map(|outlet| Some((outlet.name().clone(), outlet.here()?))).collect()
    }

    pub(super) fn health(&self) -> Vec<ChannelHealth> {
        self.all[..self.configured].iter().map(Outlet::health).collect()
    }
}
