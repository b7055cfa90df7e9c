//! What nodes count for the rules about rates. Each adds its own to the cluster's, a check at a time.

use hongyan_core::progress::Attempt;
use hongyan_core::traffic::{Outcome, Rejection};
use hongyan_core::{Name, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// On each channel. A refused signature fails every template, and a few of them tell the story.
pub(super) const MOST_TEMPLATES: usize = 10;
const SLICES: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChannelCounts {
    /// Attempts that were written, other than throttled ones, and the sum of their times.
    pub attempts: u64,
    pub millis: u64,
    pub errors: u64,
    pub last_error: Option<Name>,
    /// Accepted, with a receipt to come.
    pub awaited: u64,
    pub delivered: u64,
    /// The provider's code, by template. The empty name is for free text.
    pub refused: BTreeMap<Name, Name>,
}

impl ChannelCounts {
    pub(crate) fn attempted(&mut self, attempt: &Attempt, millis: u32, template: &str) {
        match attempt.outcome() {
            // Being throttled is how a link finds its rate.
            None | Some(Outcome::Unsent | Outcome::Throttled { .. }) => return,
            Some(Outcome::Accepted { .. }) => self.awaited += u64::from(attempt.receipts.is_some()),
            Some(Outcome::Rejected { cause: Rejection::Template, raw }) => self.refuse(template, raw),
            // A channel that can tell a bad number from a good one is working.
            Some(Outcome::Rejected {
                cause: Rejection::Destination | Rejection::OptedOut | Rejection::RecipientLimit,
                ..
            }) => {}
            Some(outcome) => {
                self.errors += 1;
                self.last_error = Some(attempt.raw().cloned().unwrap_or_else(|| outcome.verdict().as_str().into()));
            }
        }
        self.attempts += 1;
        self.millis += u64::from(millis);
    }

    fn refuse(&mut self, template: &str, raw: &Name) {
        if self.refused.len() < MOST_TEMPLATES {
            self.refused.insert(template.into(), raw.clone());
        }
    }

    fn add(&mut self, later: &Self) {
        self.attempts += later.attempts;
        self.millis += later.millis;
        self.errors += later.errors;
        self.last_error = later.last_error.clone().or(self.last_error.take());
        self.awaited += later.awaited;
        self.delivered += later.delivered;
        later.refused.iter().for_each(|(template, raw)| self.refuse(template, raw));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Counts {
    /// Only those on which something happened.
    pub channels: BTreeMap<Name, ChannelCounts>,
    pub dead_letters: u64,
    pub dead_events: u64,
}

impl Counts {
    fn add(&mut self, later: &Self) {
        later.channels.iter().for_each(|(name, counts)| self.channels.entry(name.clone()).or_default().add(counts));
        self.dead_letters += later.dead_letters;
        self.dead_events += later.dead_events;
    }
}

/// The cluster's counts in slices of time, oldest first, each with its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Recent(Vec<(Time, Counts)>);

impl Recent {
    pub(super) fn add(&mut self, counts: &Counts, window: Duration, now: Time) {
        self.0.retain(|(start, _)| now.since(*start) < window && start.since(now) < window);
        match self.0.last_mut() {
            _ if *counts == Counts::default() => {}
            Some((start, slice)) if now.since(*start) < window / SLICES => slice.add(counts),
            _ => self.0.push((now, counts.clone())),
        }
    }

    pub(super) fn forget_rates(&mut self, channel: &str) {
        for counts in self.0.iter_mut().filter_map(|(_, slice)| slice.channels.get_mut(channel)) {
            let ChannelCounts { last_error, refused, .. } = std::mem::take(counts);
            *counts = ChannelCounts { last_error, refused, ..ChannelCounts::default() };
        }
    }

    pub(super) fn sum(&self) -> Counts {
        let mut sum = Counts::default();
        self.0.iter().for_each(|(_, counts)| sum.add(counts));
        sum
    }
}
