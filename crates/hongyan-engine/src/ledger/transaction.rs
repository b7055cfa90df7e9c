//! One transaction, from what has arrived to what is committed.

use super::batch::Batch;
use super::courier::Effects;
use super::desk::Requests;
use super::hearing::{Answered, Delivered};
use super::inbound::{self, Arrival};
use super::news::Delivery;
use super::outlets::Outlets;
use super::receipts::{self, Pending};
use super::requests::{self, Acceptor};
use super::{Chores, Ledger, SLICE, log};
use foldhash::HashMap;
use hongyan_core::progress::{Attempt, Stage, Term};
use hongyan_core::traffic::Outcome;
use hongyan_core::{Lane, Record, Time};
use hongyan_store::{Candidates, Changes, Heard, Key, ParkedItem, PostChange, PostState, Result, Signal};

impl Ledger {
    /// After an error nothing has been answered, and all of the input is still there.
    pub(super) fn transact(
        &mut self,
        requests: &mut Requests,
        deliveries: &[Delivered],
        chores: Chores,
    ) -> Result<Effects> {
        let node = self.writer.begin()?;
        let ids = match &mut self.ids {
            Some((term, ids)) if *term == node => ids,
            ids => &mut ids.insert((node, self.writer.ids()?)).1,
        };
        self.outlets.links().for_each(|link| link.is_stale = link.lease.node != node);
        let expected = requests.accepts.len() + self.answers.len() + deliveries.len();
        let mut batch = Batch::new(crate::now(), &self.plan, &mut *self.writer, ids, expected);
        let now = batch.now;
        // First, so that nothing it deletes has been read already.
        if chores.purge {
            self.schedule.more_to_purge = batch.writer.purge(now - self.plan.settings.retention)?;
        }
        if chores.survey {
            let survey = batch.writer.survey()?;
            // While nodes differ, a lane that this one does not know may be well known to another.
            let is_ours = |(lane, _): &(Lane, _)| !self.company.is_mixed || self.plan.knows(lane);
            self.lanes.reset(survey.lanes.into_iter().filter(is_ours));
            self.outbox.reset(survey.endpoints);
            self.tallies = survey.tallies;
        }

        let (mut receipts, mut arrivals) = (Vec::with_capacity(deliveries.len()), Vec::new());
        let roles = &self.plan.settings.roles;
        if roles.takes_work() && (chores.timers || self.next_parked.is_some_and(|due| due <= now)) {
            self.next_parked = unpark(&mut batch, &mut receipts)?;
        }
        for (by, delivery) in deliveries {
            let (channel, account) = (by.settings.name.clone(), by.account.clone());
            match delivery.clone() {
                Delivery::Receipt(receipt) => {
                    receipts.push(Pending::new(Heard { channel, account, at: now, receipt }, false))
                }
                Delivery::Inbound(part) => arrivals.push(Arrival { channel, account, part }),
            }
        }
        inbound::receive(&mut batch, arrivals)?;

        let mut known = read(&mut batch, requests, &self.answers, &receipts)?;
        let attempts = record_answers(&mut batch, &self.answers, node, &mut self.outlets);
        let stray = receipts::apply(&mut batch, receipts, &known);
        if let Some(heard) = stray
            && let Some(outlet) = self.outlets.named(&heard.channel)
            && outlet.advice.is_none()
        {
            outlet.advice = receipts::advise(&mut batch, &heard)?;
        }
        self.next_parked = batch.changes.parked.iter().map(|parked| parked.due).chain(self.next_parked).min();

        let mut acceptor = Acceptor::new(&self.lanes, &mut known);
        let accepts: Vec<_> =
            requests.accepts.iter_mut().map(|(messages, _)| acceptor.accept_all(&mut batch, messages)).collect();
        let changes: Vec<_> =
            requests.changes.iter().map(|(change, _)| requests::change(&mut batch, change.clone())).collect();
        if chores.timers {
            self.schedule.more_timers = roles.takes_work() && run_timers(&mut batch)?;
        }
        self.dispatcher.dispatch(&mut batch, &mut self.lanes, &mut self.outlets)?;

        let marks = batch.seal();
        self.outbox.resume(&mut batch)?;
        let mut revivals = Vec::new();
        for (tenant, only, _) in &requests.revivals {
            let mut dead = batch.writer.dead(tenant, *only, SLICE)?;
            dead.retain(|post| batch.changes.posts.iter().all(|change| change.post.event.id != post.event.id));
            revivals.push(dead.len());
            self.outbox.revive(&mut batch, dead);
        }
        self.outbox.update(&mut batch);
        batch.changes.released.clone_from(&self.released);
        batch.changes.probe = self.failure.is_some();
        batch.writer.commit(&batch.changes)?;

        log::committed(&batch.changes, &marks, &self.metrics);
        for attempt in &attempts {
            if let Some((outlet, outcome)) = self.outlets.named(&attempt.channel).zip(attempt.outcome()) {
                outlet.metrics.attempted(attempt, outcome.verdict());
            }
        }
        self.lanes.committed(&batch.changes.messages);
        if self.company.cluster.nodes.len() > 1 && leaves_work(&batch.changes, self.outbox.is_closed) {
            self.store.signal(Signal::Work);
        }
        Ok(Effects {
            accepts: requests.accepts.drain(..).map(|(_, caller)| caller).zip(accepts).collect(),
            changes: requests.changes.drain(..).map(|(_, caller)| caller).zip(changes).collect(),
            revivals: requests.revivals.drain(..).map(|(.., caller)| caller).zip(revivals).collect(),
            ..Effects::default()
        })
    }
}

/// Whether other nodes should look at the store before their next tick.
fn leaves_work(changes: &Changes, posts_nothing: bool) -> bool {
    let waits = |change: &PostChange| matches!(change.after, Some(PostState::Waiting(_)));
    changes.messages.iter().any(|changed| changed.movement().1.is_some())
        || (posts_nothing && changes.posts.iter().any(waits))
}

/// Takes out what is due, and returns when the next will be.
fn unpark(batch: &mut Batch, receipts: &mut Vec<Pending>) -> Result<Option<Time>> {
    let first = batch.writer.first_parked(1)?.first().map(|parked| parked.due);
    if first.is_none_or(|due| due > batch.now) {
        return Ok(first);
    }
    for (place, parked) in batch.writer.first_parked(SLICE + 1)?.into_iter().enumerate() {
        if parked.due > batch.now || place == SLICE {
            return Ok(Some(parked.due));
        }
        batch.changes.unparked.push(parked.key);
        match parked.item {
            ParkedItem::Receipt { heard, is_repeat } => receipts.push(Pending::new(heard, is_repeat)),
            ParkedItem::Parts { channel, assembly } => {
                assembly.release().into_iter().for_each(|rest| inbound::keep(batch, channel.clone(), rest))
            }
        }
    }
    Ok(None)
}

/// Loads every record that the batch's input may touch, and returns those that may hold each key.
fn read(
    batch: &mut Batch,
    requests: &Requests,
    answers: &[Answered],
    receipts: &[Pending],
) -> Result<HashMap<Key, Candidates>> {
    let mut known = HashMap::<Key, Candidates>::default();
    if !receipts.is_empty() {
        for Answered { key, reply, .. } in answers {
            key.iter().for_each(|&key| known.entry(key).or_default().push(reply.id));
        }
    }
    // A fresh receipt for an id given in this very batch needs no search. Should it be for an
    // older message after all, it is parked and searched for then.
    let unknown =
        receipts.iter().filter(|it| it.heard.at != batch.now || !known.contains_key(&it.key)).map(|it| it.key);
    let messages = requests.accepts.iter().flat_map(|(messages, _)| messages);
    let keys: Vec<_> = unknown.chain(messages.filter_map(|message| Key::of_request(message))).collect();
    if !keys.is_empty() {
        for (key, found) in keys.iter().zip(batch.writer.find(&keys, batch.now)?).filter(|(_, found)| !found.is_empty())
        {
            known.entry(*key).or_default().extend(found);
        }
    }
    let named = answers.iter().map(|it| it.reply.id).chain(requests.changes.iter().map(|(change, _)| change.id));
    batch.load(named.chain(known.values().flatten().copied()))?;
    Ok(known)
}

/// Returns the attempts that have ended.
fn record_answers(batch: &mut Batch, answers: &[Answered], node: Term, outlets: &mut Outlets) -> Vec<Attempt> {
    let (plan, now) = (batch.plan, batch.now);
    let record = |Answered { channel, node: heard_by, term, key, reply }: &Answered| {
        let changed = batch.edit(reply.id)?;
        if *heard_by != node {
            changed.record.progress.note_late(&reply.answer, now);
            return None;
        }
        // After a claim was rolled back, another node may have made its own under the same number.
        if matches!(changed.record.progress.stage(), Stage::Claimed { term: holder } if holder != *term) {
            return None;
        }
        changed.keys.extend(*key);
        let outage = outlets.named(channel).is_some_and(|outlet| outlet.breaker.is_open());
        let Record { message, progress } = &mut changed.record;
        progress.answer(reply.answer.clone(), &Batch::circumstances(plan, now, message.class, outage))
    };
    answers.iter().filter_map(record).collect()
}

/// Takes back the claims of ended leases, and lets time pass. Returns whether there is more to do.
fn run_timers(batch: &mut Batch) -> Result<bool> {
    let (plan, now) = (batch.plan, batch.now);
    let (orphans, overdue) = (batch.writer.orphans(SLICE)?, batch.writer.overdue(now, SLICE)?);
    batch.load_or_set_aside(orphans.iter().chain(&overdue).copied())?;
    for &id in &orphans {
        if let Some(Record { message, progress }) = batch.edit(id).map(|changed| &mut changed.record) {
            progress.take_back(&Outcome::InDoubt, &Batch::circumstances(plan, now, message.class, false));
        }
    }
    for &id in &overdue {
        batch.edit(id).into_iter().for_each(|changed| changed.record.progress.wake(now));
    }
    Ok(orphans.len() == SLICE || overdue.len() == SLICE)
}
