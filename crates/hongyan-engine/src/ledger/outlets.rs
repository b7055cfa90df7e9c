//! The ledger's view of the channels and their links: which of them may be given work now.

use super::news::{Credit, LinkState, Orders};
use crate::metrics::{ChannelMetrics, Metrics};
use crate::{ChannelHealth, ChannelSettings, ChannelState};
use hongyan_core::breaker::Breaker;
use hongyan_core::progress::Term;
use hongyan_core::text::TextFormat;
use hongyan_core::{Class, Name, Time};
use tokio::sync::mpsc::UnboundedSender;

pub(super) struct Link {
    pub term: Term,
    pub state: LinkState,
    pub given: Credit,
    /// What it will be told after the next commit.
    pub orders: Orders,
    pub worker: UnboundedSender<Orders>,
}

impl Link {
    /// Parts that it can still take.
    pub(super) fn room(&self) -> Credit {
        match self.state {
            LinkState::Up(credit) => Credit {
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
    pub settings: ChannelSettings,
    pub account: Name,
    pub format: TextFormat,
    pub breaker: Breaker,
    pub metrics: ChannelMetrics,
    pub advice: Option<Name>,
    pub links: Vec<Link>,
    /// Until then, the channels after it do not serve in its place.
    pub is_untried: bool,
}

impl Outlet {
    pub(super) fn new(settings: &ChannelSettings, metrics: &Metrics) -> Self {
        Self {
            settings: settings.clone(),
            account: settings.channel.account(),
            format: settings.channel.text_format(),
            breaker: Breaker::default(),
            metrics: metrics.channel(&settings.name),
            advice: None,
            links: Vec::new(),
            is_untried: true,
        }
    }

    fn links_up(&self) -> usize {
        self.links.iter().filter(|link| matches!(link.state, LinkState::Up(_))).count()
    }

    pub(super) fn state(&self) -> ChannelState {
        match self.links_up() {
            0 if self.is_untried => ChannelState::Connecting,
            0 => ChannelState::Down,
            _ if self.breaker.is_open() => ChannelState::Failing,
            _ => ChannelState::Up,
        }
    }

    /// When it can next take a message of the class, as things stand.
    pub(super) fn open_at(&self, class: Class, now: Time) -> Option<Time> {
        let has_room = self.links.iter().any(|link| link.room().open_to(class) > 0);
        has_room.then(|| if self.breaker.is_open() { self.breaker.probe_at(now) } else { now })
    }

    pub(super) fn health(&self) -> ChannelHealth {
        let error = self.links.iter().find_map(|link| match &link.state {
            LinkState::Down(reason) => Some(reason.clone()),
            _ => None,
        });
        let ChannelSettings { name, connections, .. } = &self.settings;
        ChannelHealth {
            name: name.clone(),
            state: self.state(),
            connections: *connections,
            links_up: self.links_up(),
            error,
            advice: self.advice.clone(),
        }
    }
}

/// In the order in which they serve.
pub(super) struct Outlets(pub Vec<Outlet>);

impl Outlets {
    pub(super) fn named(&mut self, name: &str) -> Option<&mut Outlet> {
        self.0.iter_mut().find(|outlet| outlet.settings.name == name)
    }

    /// The outlet that has this link, and the link's place in it.
    pub(super) fn with_term(&mut self, term: Term) -> Option<(&mut Outlet, usize)> {
        self.0
            .iter_mut()
            .find_map(|outlet| outlet.links.iter().position(|link| link.term == term).map(|place| (outlet, place)))
    }

    pub(super) fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        self.0.iter_mut().flat_map(|outlet| &mut outlet.links)
    }

    /// The first channel that works, and before it those that are only probed. A later channel
    /// stands in for a failure, and never takes the overflow of one that is merely full.
    pub(super) fn in_play(&mut self) -> &mut [Outlet] {
        let works = |outlet: &Outlet| matches!(outlet.state(), ChannelState::Up | ChannelState::Connecting);
        let count = self.0.iter().position(works).map_or(self.0.len(), |first| first + 1);
        &mut self.0[..count]
    }
}
