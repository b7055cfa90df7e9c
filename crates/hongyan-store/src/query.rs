//! Questions to a reader, and its answers.

use crate::{Event, Post, Result};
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

/// A search looks at no more messages than this for one page.
const MOST_EXAMINED: usize = 50_000;
const MOST_AT_ONCE: usize = 4096;

/// What a search needs of a back end.
pub(crate) trait Index {
    /// The highest ids that may match, in falling order.
    fn candidates(&mut self, search: &Search, ids: &Range<i64>, limit: usize) -> Result<Vec<i64>>;

    /// In the order asked for.
    fn records(&mut self, ids: &[i64]) -> Result<Vec<Record>>;
}

impl Search {
    pub(crate) fn run(&self, index: &mut impl Index) -> Result<Page<Record>> {
        let (mut found, mut ids) = (Vec::new(), self.ids.clone());
        let (mut examined, mut batch) = (0, self.limit + 1);
        while !ids.is_empty() && found.len() <= self.limit {
            if examined >= MOST_EXAMINED {
                return Ok(Page { items: found, next: Some(ids.end) });
            }
            let candidates = index.candidates(self, &ids, batch)?;
            found.extend(index.records(&candidates)?.into_iter().filter(|record| self.matches(record)));
            ids.end = candidates.get(batch - 1).copied().unwrap_or(ids.start);
            examined += batch;
            batch = (batch * 4).min(MOST_AT_ONCE);
        }
        Ok(Page::cut(found, self.limit, |record| record.message.id.0))
    }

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
