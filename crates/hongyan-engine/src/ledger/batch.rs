//! One transaction's working set: the records that it has read, and what it will write.

use super::totals::Totals;
use crate::catalog::Catalog;
use crate::plan::Plan;
use foldhash::HashMap;
use hongyan_core::id::IdSource;
use hongyan_core::progress::Circumstances;
use hongyan_core::{Class, Message, MessageId, Record, Time};
use hongyan_store::{Changed, Changes, Event, Result, Standing, Writer};

pub(super) struct Batch<'a> {
    pub now: Time,
    pub plan: &'a Plan,
    pub catalog: &'a Catalog,
    pub writer: &'a mut dyn Writer,
    pub ids: &'a mut IdSource,
    /// All but the messages, which [`Batch::seal`] adds.
    pub changes: Changes,
    /// Events, each with its `callback_url`, that have a webhook to go to.
    pub to_post: Vec<(Event, Option<String>)>,
    totals: Totals,
    records: Vec<Changed>,
    /// For each of `records`.
    marks: Vec<Mark>,
    places: HashMap<MessageId, usize>,
}

/// How far a record had come before this transaction.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub version: u32,
    pub entries: usize,
    is_touched: bool,
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        now: Time,
        plan: &'a Plan,
        catalog: &'a Catalog,
        writer: &'a mut dyn Writer,
        ids: &'a mut IdSource,
        expected: usize,
    ) -> Self {
        Self {
            now,
            plan,
            catalog,
            totals: Totals::default(),
            writer,
            ids,
            changes: Changes::default(),
            to_post: Vec::new(),
            records: Vec::with_capacity(expected),
            marks: Vec::with_capacity(expected),
            places: HashMap::with_capacity_and_hasher(expected, Default::default()),
        }
    }

    /// Reads those that it does not have yet.
    pub(super) fn load(&mut self, ids: impl IntoIterator<Item = MessageId>) -> Result<()> {
        let mut ids: Vec<_> = ids.into_iter().filter(|id| !self.places.contains_key(id)).collect();
        ids.sort_unstable();
        ids.dedup();
        if !ids.is_empty() {
            for record in self.writer.load(&ids)? {
                let mark = Mark {
                    version: record.progress.version(),
                    entries: record.progress.timeline().len(),
                    is_touched: false,
                };
                self.put(Changed { before: Some(Standing::of(&record)), ..Changed::new(record) }, mark);
            }
        }
        Ok(())
    }

    /// For messages that the store itself has offered. One that it cannot read would be offered for ever.
    pub(super) fn load_or_set_aside(&mut self, ids: impl Iterator<Item = MessageId> + Clone) -> Result<()> {
        self.load(ids.clone())?;
        self.changes.set_aside.extend(ids.filter(|id| !self.places.contains_key(id)));
        Ok(())
    }

    pub(super) fn insert(&mut self, record: Record) {
        self.put(Changed::new(record), Mark { version: 0, entries: 0, is_touched: true });
    }

    fn put(&mut self, changed: Changed, mark: Mark) {
        self.places.insert(changed.record.message.id, self.records.len());
        self.records.push(changed);
        self.marks.push(mark);
    }

    pub(super) fn get(&self, id: MessageId) -> Option<&Record> {
        self.places.get(&id).map(|&place| &self.records[place].record)
    }

    /// The record will be written.
    pub(super) fn edit(&mut self, id: MessageId) -> Option<&mut Changed> {
        let &place = self.places.get(&id)?;
        if !std::mem::replace(&mut self.marks[place].is_touched, true) {
            self.totals.add(&self.records[place].record, -1, &self.plan.settings.zone);
        }
        Some(&mut self.records[place])
    }

    pub(super) fn touched(&self) -> impl Iterator<Item = &Changed> {
        self.records.iter().zip(&self.marks).filter(|(_, mark)| mark.is_touched).map(|(changed, _)| changed)
    }

    /// With no outage, and no other channel to move to.
    pub(super) fn circumstances(plan: &Plan, now: Time, class: Class) -> Circumstances<'_> {
        Circumstances {
            now,
            policy: plan.policy(class),
            outage: false,
            can_move: false,
            is_newly_approved: false,
            chance: fastrand::f64(),
        }
    }

    pub(super) fn add_event(&mut self, tenant: &hongyan_core::Name, body: String, callback_url: Option<&String>) {
        let event =
            Event { id: hongyan_core::EventId(self.ids.make(self.now)), tenant: tenant.clone(), body: body.into() };
        // A tenant that this node does not know may have a webhook on another.
        if callback_url.is_some() || self.plan.tenant(tenant).is_none_or(|tenant| tenant.webhook_url.is_some()) {
            self.to_post.push((event.clone(), callback_url.cloned()));
        }
        self.changes.events.push(event);
    }

    /// Ends the work on records: makes the events for their changes of status, and moves them into
    /// the changes. Returns their marks, in the same order.
    pub(super) fn seal(&mut self) -> Vec<Mark> {
        let (mut records, mut marks) = (std::mem::take(&mut self.records), std::mem::take(&mut self.marks));
        let mut is_touched = marks.iter().map(|mark| mark.is_touched);
        records.retain(|_| is_touched.next() == Some(true));
        marks.retain(|mark| mark.is_touched);
        for (Changed { record, .. }, mark) in records.iter().zip(&marks) {
            self.totals.add(record, 1, &self.plan.settings.zone);
            let Message { tenant, callback_url, .. } = &*record.message;
            let wants_all = || self.plan.tenant(tenant).is_some_and(|tenant| tenant.events == crate::Posted::All);
            // The first version is the answer to the request.
            let mut changes = record.progress.changes_after(mark.version.max(1)).peekable();
            let wants_all = changes.peek().is_some() && wants_all();
            for change in changes.filter(|change| change.is_final || wants_all) {
                self.add_event(tenant, hongyan_core::event::status_changed(record, change), callback_url.as_ref());
            }
        }
        (self.changes.messages, self.changes.totals) = (records, std::mem::take(&mut self.totals).into_changes());
        marks
    }
}
