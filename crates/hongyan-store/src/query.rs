//! Questions to a reader, and its answers.

use crate::{Event, Post};
use hongyan_core::{Name, Number, Record, Status};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Search {
    /// Absent: every tenant.
    pub tenant: Option<Name>,
    pub to: Option<Number>,
    pub reference: Option<String>,
    pub status: Option<Status>,
    /// Ids rise with time, so this is both the period and the cursor.
    pub ids: Range<i64>,
    pub limit: usize,
}

impl Search {
    pub(crate) fn matches(&self, Record { message, progress }: &Record) -> bool {
        self.tenant.as_ref().is_none_or(|tenant| *tenant == message.tenant)
            && self.to.is_none_or(|to| to == message.to)
            && (self.reference.is_none() || self.reference == message.reference)
            && self.status.is_none_or(|status| status == progress.status())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The id below which the list goes on. A search that has looked at many messages without
    /// filling its page stops early and gives one too.
    pub next: Option<i64>,
}

impl<T> Page<T> {
    /// From up to one item more than `limit`, which tells whether the list goes on.
    pub(crate) fn cut(mut items: Vec<T>, limit: usize, id: impl Fn(&T) -> i64) -> Self {
        let goes_on = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| goes_on).map(id), items }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventPage {
    /// Each with its cursor.
    Events(Vec<(i64, Event)>),
    /// Retention has deleted events after the cursor.
    Gone,
}

pub type DeadEvent = Post;
