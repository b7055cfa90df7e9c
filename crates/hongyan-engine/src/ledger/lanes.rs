//! What the ledger knows of each lane, and the heads of lanes from which it claims.
//!
//! Memory holds two numbers for a lane. Its head is read for one transaction and then forgotten,
//! so a claim can never disagree with the store.

use super::batch::Batch;
use crate::BacklogHealth;
use foldhash::HashMap;
use hongyan_core::{Class, Lane, Name, Time};
use hongyan_store::{Backlog, Changed, Queued, Result};
use std::collections::{BTreeMap, VecDeque};

const NEVER: Time = Time(i64::MAX);

#[derive(Default)]
pub(super) struct Lanes {
    stored: HashMap<Lane, Backlog>,
    /// For each class, the lane that had the last turn.
    served: [Option<Lane>; 3],
}

/// For each class, the due messages of its lanes, with the lane whose turn is next in front.
#[derive(Default)]
pub(super) struct Heads([VecDeque<(Lane, VecDeque<Queued>)>; 3]);

impl Heads {
    pub(super) fn has(&self, class: Class) -> bool {
        !self.0[class as usize].is_empty()
    }
}

impl Lanes {
    pub(super) fn reset(&mut self, lanes: impl Iterator<Item = (Lane, Backlog)>) {
        self.stored = lanes.collect();
    }

    pub(super) fn depth(&self, tenant: &Name, class: Class) -> i64 {
        let lane = Lane { route: crate::plan::ROUTE, class, tenant: tenant.clone() };
        self.stored.get(&lane).map_or(0, |backlog| backlog.depth)
    }

    pub(super) fn first_due(&self, class: Class) -> Option<Time> {
        self.stored.iter().filter(|(lane, _)| lane.class == class).map(|(_, backlog)| backlog.first_due).min()
    }

    /// Reads enough to fill `room(class)` parts. What this batch has just queued comes after what
    /// is stored; if it is claimed, it never enters the stored queue at all.
    pub(super) fn heads(&mut self, batch: &mut Batch, room: impl Fn(Class) -> i64) -> Result<Heads> {
        let now = batch.now;
        let mut due: BTreeMap<Lane, VecDeque<Queued>> = BTreeMap::new();
        for changed in batch.touched() {
            if let (_, Some((lane, at))) = changed.movement()
                && at <= now
                && room(lane.class) > 0
            {
                let message = &changed.record.message;
                due.entry(lane).or_default().push_back(Queued { due: at, id: message.id, parts: message.parts });
            }
        }
        for (lane, _) in self.stored.iter().filter(|(lane, backlog)| backlog.first_due <= now && room(lane.class) > 0) {
            due.entry(lane.clone()).or_default();
        }

        let mut heads = Heads::default();
        due.into_iter().for_each(|(lane, fresh)| heads.0[lane.class as usize].push_back((lane, fresh)));
        let (mut wanted, mut places) = (Vec::new(), Vec::new());
        for (class, lanes) in heads.0.iter_mut().enumerate() {
            let room = room(Class::ALL[class]).max(0) as usize;
            lanes.rotate_left(lanes.partition_point(|(lane, _)| Some(lane) <= self.served[class].as_ref()));
            lanes.truncate(room);
            // Twice the even share, since some lanes will have less than theirs.
            let share = (2 * room).div_ceil(lanes.len().max(1)).min(room);
            for (place, (lane, _)) in lanes.iter().enumerate() {
                if self.stored.get(lane).is_some_and(|backlog| backlog.first_due <= now) {
                    // One more, to learn when the lane is next due.
                    wanted.push((lane.clone(), share + 1));
                    places.push((class, place));
                }
            }
        }
        if !wanted.is_empty() {
            for ((stored, (lane, limit)), (class, place)) in
                batch.writer.heads(&wanted)?.into_iter().zip(wanted).zip(places)
            {
                let count = stored.partition_point(|queued| queued.due <= now).min(limit - 1);
                let next = stored.get(count).map_or(NEVER, |queued| queued.due);
                self.stored.entry(lane).and_modify(|backlog| backlog.first_due = next);
                let head = &mut heads.0[class][place].1;
                if next <= now {
                    head.clear();
                }
                stored[..count].iter().rev().for_each(|&queued| head.push_front(queued));
            }
        }
        heads.0.iter_mut().for_each(|lanes| lanes.retain(|(_, head)| !head.is_empty()));
        Ok(heads)
    }

    /// The next message of a class. Its lanes, and so its tenants, take turns.
    pub(super) fn take(&mut self, heads: &mut Heads, class: Class) -> Option<Queued> {
        let lanes = &mut heads.0[class as usize];
        let (lane, mut head) = lanes.pop_front()?;
        let queued = head.pop_front();
        self.served[class as usize] = Some(lane.clone());
        if !head.is_empty() {
            lanes.push_back((lane, head));
        }
        queued
    }

    /// Notes what was read and not taken.
    pub(super) fn put_back(&mut self, heads: Heads) {
        for (lane, head) in heads.0.into_iter().flatten() {
            if let Some((backlog, first)) = self.stored.get_mut(&lane).zip(head.front()) {
                backlog.first_due = backlog.first_due.min(first.due);
            }
        }
    }

    pub(super) fn committed(&mut self, messages: &[Changed]) {
        for (left, taken) in messages.iter().map(Changed::movement) {
            if let Some(backlog) = left.and_then(|(lane, _)| self.stored.get_mut(&lane)) {
                backlog.depth -= 1;
            }
            if let Some((lane, due)) = taken {
                let backlog = self.stored.entry(lane).or_insert(Backlog { depth: 0, first_due: NEVER });
                *backlog = Backlog { depth: backlog.depth + 1, first_due: backlog.first_due.min(due) };
            }
        }
        self.stored.retain(|_, backlog| backlog.depth > 0);
    }

    pub(super) fn health(&self, now: Time) -> Vec<BacklogHealth> {
        let mut classes: Vec<_> =
            Class::ALL.iter().map(|&class| BacklogHealth { class, depth: 0, oldest_seconds: 0.0 }).collect();
        for (lane, backlog) in &self.stored {
            let class = &mut classes[lane.class as usize];
            class.depth += backlog.depth;
            class.oldest_seconds = class.oldest_seconds.max(now.since(backlog.first_due).as_secs_f64());
        }
        classes
    }
}
