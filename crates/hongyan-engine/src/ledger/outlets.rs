//! The ledger's view of the channels and their links: which of them may be given work now.

use super::news::{Credit, LinkState, Orders};
use super::sampling::{Sampler, Sign};
use crate::catalog::{Catalog, Entry, Trace};
use crate::metrics::{ChannelMetrics, Metrics};
use crate::plan::{Bound, Plan};
use crate::{ChannelHealth, ChannelState};
use hongyan_core::breaker::Breaker;
use hongyan_core::cluster::{Cluster, Lease, Links};
use hongyan_core::progress::Term;
use hongyan_core::routing::{Fitness, Way};
use hongyan_core::{Class, Name, Time};
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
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
    pub is_traced: bool,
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
    pub sampler: Sampler,
    is_paused: bool,
    trace: Option<Trace>,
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
            sampler: Sampler::default(),
            is_paused: false,
            trace: None,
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
            .map(|links| Links { trust: self.sampler.distrusted().collect(), ..links })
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

    /// The parts of the class that it can take now.
    pub(super) fn room(&self, class: Class, now: Time) -> usize {
        match self.open_at(class, now) {
            Some(at) if at <= now && self.breaker.is_open() => 1,
            Some(at) if at <= now => self.links.iter().map(|link| link.room().open_to(class) as usize).sum(),
            _ => 0,
        }
    }

    pub(super) fn awaits_probe_elsewhere(&self) -> bool {
        self.elsewhere.as_ref().is_some_and(|links| links.awaits_probe)
    }

    /// Has each link told if its trace is to start or end.
    pub(super) fn order_traces(&mut self, now: Time) {
        for link in &mut self.links {
            let number = || link.lease.slot.rsplit('/').next().and_then(|number| number.parse().ok());
            let is_on = self
                .trace
                .is_some_and(|trace| now < trace.until && trace.link.is_none_or(|only| Some(only) == number()));
            if std::mem::replace(&mut link.is_traced, is_on) != is_on {
                link.orders.trace = Some(is_on);
            }
        }
    }

    fn health(&self) -> ChannelHealth {
        let Links { state, up, error, trust, .. } = self.everywhere();
        let error = error
            .or_else(|| (state == ChannelState::Down).then(|| Name::new_static("no node has the role to link to it")));
        let (name, connections) = (self.name().clone(), self.channel.settings.connections);
        ChannelHealth {
            name,
            state,
            connections,
            links_up: up,
            paused: self.is_paused,
            trust,
            delivered: self.sampler.shares(Sign::Receipt),
            entered: self.sampler.shares(Sign::Entry),
            error,
            advice: self.advice.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct Outlets {
    /// The configured ones, then any that are gone from the
    /// configuration and whose links are still closing.
    all: Vec<Outlet>,
    configured: usize,
}

impl Deref for Outlets {
    type Target = [Outlet];

    fn deref(&self) -> &[Outlet] {
        &self.all
    }
}

impl DerefMut for Outlets {
    fn deref_mut(&mut self) -> &mut [Outlet] {
        &mut self.all
    }
}

impl Outlets {
    pub(super) fn follow(&mut self, plan: &Plan, catalog: &Catalog, metrics: &Metrics) {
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
        for outlet in &mut self.all {
            let channel = outlet.channel.settings.name.as_str();
            outlet.is_paused = catalog.get(Entry::Pause { channel }).unwrap_or(false);
            outlet.trace = catalog.get(Entry::Trace { channel });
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

    pub(super) fn place(&self, name: &str) -> Option<usize> {
        self.all[..self.configured].iter().position(|outlet| outlet.name() == name)
    }

    /// The percentage of its share that a channel gets of the messages to a network.
    pub(super) fn trust(&self, name: &str, network: &str) -> u8 {
        self.place(name).map_or(100, |place| {
            let Outlet { sampler, elsewhere, .. } = &self.all[place];
            sampler
                .percent(network)
                .min(elsewhere.as_ref().and_then(|links| links.trust.get(network).copied()).unwrap_or(100))
        })
    }

    pub(super) fn any_distrusted(&self) -> bool {
        let elsewhere = |outlet: &Outlet| outlet.elsewhere.as_ref().is_some_and(|links| !links.trust.is_empty());
        self.all.iter().any(|outlet| elsewhere(outlet) || outlet.sampler.distrusted().next().is_some())
    }

    pub(super) fn fitness(&self, name: &str, way: &Way, tenant: &str, catalog: &Catalog) -> Fitness {
        let outlet = self.place(name).map(|place| &self.all[place]);
        let state = outlet.map_or(ChannelState::Down, |outlet| outlet.everywhere().state);
        Fitness {
            state,
            is_paused: outlet.is_some_and(|outlet| outlet.is_paused),
            is_unable: outlet.is_some_and(|outlet| !catalog.can_carry(&outlet.channel, tenant, &way.template)),
            is_poor: self.trust(name, &way.network) == 0,
        }
    }

    pub(super) fn here(&self) -> BTreeMap<Name, Links> {
        self.all.iter().filter_map(|outlet| Some((outlet.name().clone(), outlet.here()?))).collect()
    }

    pub(super) fn health(&self) -> Vec<ChannelHealth> {
        self.all[..self.configured].iter().map(Outlet::health).collect()
    }
}
