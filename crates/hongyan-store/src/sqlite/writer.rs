//! The one connection that writes.

use super::books;
use super::fold::Fold;
use super::queue::Queue;
use super::recent::{Entry, FiledGuard, Recent};
use super::retention::{GuardSweep, Sweep};
use super::runs;
use super::runs::Runs;
use super::{Shared, Sql, count, decoded, messages, outbox};
use crate::books::{Piece, Total};
use crate::filed::Filed;
use crate::{Note, NoteKey};
use hongyan_core::CampaignId;
use hongyan_core::Number;
use hongyan_core::campaign::Campaign;

use crate::{
    Candidates, Changes, Document, GuardChange, Key, MOST_CANDIDATES, Parked, Post, Queued, Received, Result, Survey,
    Tallies, Writer,
};
use hongyan_core::callback::Endpoint;
use hongyan_core::guard::Guard;
use hongyan_core::id::{IdSource, first_id_at};
use hongyan_core::progress::{Progress, Stage, Term};
use hongyan_core::{EventId, Lane, Message, MessageId, Record, Status, Time};
use rusqlite::{Connection, Row, params};
use std::mem;
use std::sync::Arc;

/// A generation is also full at this many keys, or bytes, for each message that it may hold.
const KEYS_PER_MESSAGE: usize = 4;
const BYTES_PER_MESSAGE: usize = 512;
/// Receipts that come late and in no order are for rows all over the table, which share pages only in a large generation.
/// So each that is far from the one before makes room for more messages, up to a multiple of the usual size.
const FAR_MILLIS: u64 = 50;
const ROOM_PER_SCATTERED: usize = 6;
const MOST_GROWTH: usize = 5;
const CACHED_MESSAGES: usize = 4096;
const PROBE_BYTES: i64 = 256 << 10;
/// Past this many outdated timers in the table, a fold is cheaper than stepping over them again.
const MOST_STALE_TIMERS: usize = 1000;

pub(super) struct SqliteWriter {
    pub(super) db: Connection,
    shared: Arc<Shared>,
    /// `None` after a failed transaction, which leaves it unknown what memory should hold.
    state: Option<State>,
}

#[derive(Default)]
struct State {
    queue: Queue,
    runs: Runs,
    fold: Option<Fold>,
    wants_fold: bool,
    /// How many such receipts this generation has had, and when the message of the last late one was accepted.
    scattered: usize,
    last_late: i64,
    sweep: Sweep,
    guard_sweep: GuardSweep,
    /// Where [`Writer::overdue`] goes on.
    after_timer: (i64, i64),
    /// By how much this transaction moves the tallies.
    tallies: Tallies,
    /// Messages on their way, whose answers and receipts are about to come.
    cache: Vec<Option<Arc<Message>>>,
    scratch: Vec<u8>,
}

fn cache_place(id: MessageId) -> usize {
    (id.0.cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % CACHED_MESSAGES
}

pub(super) fn parked(row: &Row) -> rusqlite::Result<Parked> {
    Ok(Parked { key: row.get(0)?, due: Time(row.get(1)?), item: decoded(row, 2)? })
}

pub(super) fn document(row: &Row) -> rusqlite::Result<Document> {
    Ok(Document { name: row.get("name")?, body: row.get("body")? })
}

impl SqliteWriter {
    pub(super) fn open(db: Connection, shared: Arc<Shared>) -> Result<Self> {
        let mut writer = Self { db, shared, state: None };
        writer.begin()?;
        let (db, _, state) = writer.parts();
        state.tallies.waiting_events += outbox::take_back(db)?;
        writer.commit(&Changes::default())?;
        Ok(writer)
    }

    /// Empties the journal into the tables.
    pub(super) fn fold_all(&mut self) -> Result<()> {
        self.parts().2.wants_fold = true;
        while self.has_chores() {
            self.begin()?;
            self.commit(&Changes::default())?;
        }
        Ok(())
    }

    fn recover(&self) -> Result<State> {
        let mut recent = Recent::default();
        self.db.all("SELECT position, entry FROM journal ORDER BY position", [], |row| {
            recent.active.absorb(row.get(0)?, row.get_ref(1)?.as_blob()?.len(), decoded(row, 1)?);
            Ok(())
        })?;
        *self.shared.recent.write() = recent;
        let (queue, runs) = (Queue::load(&self.db)?, Runs::load(&self.db)?);
        Ok(State { queue, runs, cache: vec![None; CACHED_MESSAGES], ..State::default() })
    }

    fn parts(&mut self) -> (&Connection, &Shared, &mut State) {
        (&self.db, &self.shared, self.state.as_mut().expect("a transaction has begun"))
    }

    /// Returns what belongs in the journal.
    fn write(&mut self, changes: &Changes) -> Result<Entry> {
        let (db, shared, state) = self.parts();
        let totals = books::add_up(db, &shared.recent.read(), &changes.totals)?;
        let mut entry = Entry { progress: Vec::with_capacity(changes.messages.len()), totals, ..Entry::default() };
        for GuardChange { key, guard, .. } in &changes.guards {
            entry.guards.push((*key, FiledGuard { until: guard.needed_until().0, guard: postcard::to_stdvec(guard)? }));
        }
        let mut inserter = messages::Inserter::new(db)?;
        for changed in &changes.messages {
            let Record { message, progress } = &changed.record;
            let value = !message.id.0;
            if changed.before.is_none() || changed.amended {
                inserter.insert(message)?;
                entry.pairs.extend(Key::of(message).map(|key| (key, value)));
            }
            if changed.erases_text() {
                db.run("DELETE FROM codes WHERE id = ?", [message.id.0])?;
            }
            entry.pairs.extend(changed.keys.iter().map(|&key| (key, value)));
            entry.progress.push((message.id, Filed::new(&changed.record, &mut state.scratch)?));
            let cached = &mut state.cache[cache_place(message.id)];
            if progress.stage() != Stage::Ended {
                *cached = Some(message.clone());
            } else {
                cached.take_if(|cached| cached.id == message.id);
            }
        }
        state.queue.apply(db, &changes.messages)?;

        let mut insert_event = db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?;
        for event in &changes.events {
            insert_event.execute(params![event.id.0, event.tenant.as_str(), event.body, true])?;
            entry.pairs.push((Key::events(&event.tenant), event.id.0));
        }
        for event in &changes.unlisted {
            insert_event.execute(params![event.id.0, event.tenant.as_str(), event.body, false])?;
        }
        outbox::apply(db, &changes.posts, &mut state.tallies)?;
        books::write(db, changes)?;
        Ok(entry)
    }

    /// What few commits have.
    fn write_rare(&mut self, changes: &Changes, entry: &mut Entry) -> Result<()> {
        let (db, shared, state) = self.parts();
        for &id in &changes.set_aside {
            state.queue.remove(db, id)?;
            db.run("DELETE FROM codes WHERE id = ?", [id.0])?;
            db.run("UPDATE progress SET wake = NULL WHERE id = ?", [id.0])?;
            entry
                .progress
                .extend(shared.recent.read().progress(id).map(|filed| (id, Filed { wake: None, ..filed.clone() })));
        }
        for key in &changes.unparked {
            db.run("DELETE FROM parked WHERE key = ?", [key])?;
        }
        for Parked { key, due, item } in &changes.parked {
            db.run("INSERT OR REPLACE INTO parked VALUES (?, ?, ?)", params![key, due.0, postcard::to_stdvec(item)?])?;
        }
        for received @ Received { id, tenant, inbound, .. } in &changes.inbound {
            let tenant = tenant.as_deref().unwrap_or_default();
            db.run("INSERT INTO inbound VALUES (?, ?, ?)", params![id.0, tenant, postcard::to_stdvec(received)?])?;
            entry.pairs.push((Key::sender(&inbound.from), !id.0));
        }
        for unmatched in &changes.unmatched {
            db.run(
                "INSERT INTO unmatched VALUES (?, ?)",
                params![unmatched.id, postcard::to_stdvec(&unmatched.heard)?],
            )?;
        }
        for Document { name, body } in &changes.documents {
            db.run("INSERT OR REPLACE INTO documents (name, body) VALUES (?, ?)", params![name, body])?;
        }
        if changes.probe {
            db.run("INSERT OR REPLACE INTO probe VALUES (1, randomblob(?))", [PROBE_BYTES])?;
        }
        for moved in
            [mem::take(&mut state.tallies), changes.tallies()].into_iter().filter(|it| *it != Tallies::default())
        {
            db.run(
                "UPDATE tallies SET awaiting_retry = awaiting_retry + ?, failed = failed + ?, waiting_events = waiting_events + ?,
                     dead_events = dead_events + ?, unmatched_receipts = unmatched_receipts + ?",
                moved.to_array(),
            )?;
        }
        Ok(())
    }

    fn fold_is_due(&self, state: &State) -> bool {
        let (usual, active) = (self.shared.generation_size, &self.shared.recent.read().active);
        let size = (usual + ROOM_PER_SCATTERED * state.scattered).min(usual * MOST_GROWTH);
        let is_full = active.progress.len().max(active.guards.len()) >= size
            || active.pairs.len() >= size * KEYS_PER_MESSAGE
            || active.bytes >= size * BYTES_PER_MESSAGE;
        state.fold.is_none() && (is_full || (state.wants_fold && active.bytes > 0))
    }

    /// Returns whether the frozen generation is all in the tables once this commits.
    fn do_chores(&mut self, arrived: usize) -> Result<bool> {
        let fold_is_due = self.state.as_ref().is_some_and(|state| self.fold_is_due(state));
        let (db, shared, state) = self.parts();
        if fold_is_due {
            let recent = &mut *shared.recent.write();
            mem::swap(&mut recent.active, &mut recent.frozen);
        }
        let recent = shared.recent.read();
        if fold_is_due {
            (state.fold, state.wants_fold, state.scattered) = (Some(Fold::new(db, &recent)?), false, 0);
        }
        let Some(fold) = &mut state.fold else {
            return state.runs.step(db, arrived).map(|()| false);
        };
        fold.step(db, &recent, &mut state.runs, arrived)
    }
}

impl Writer for SqliteWriter {
    fn ids(&mut self) -> Result<IdSource> {
        let sql = "SELECT coalesce(max(id), 0) FROM (
            SELECT max(id) AS id FROM messages UNION ALL SELECT max(id) FROM events UNION ALL SELECT max(id) FROM inbound
            UNION ALL SELECT max(id) FROM campaigns
            UNION ALL SELECT max(id) FROM unmatched UNION ALL SELECT max(key) FROM parked UNION ALL SELECT max(last) FROM purged_events)";
        Ok(IdSource::new(self.db.first(sql, [], |row| row.get(0))?.unwrap_or(0), 0))
    }

    fn begin(&mut self) -> Result<Term> {
        self.db.run("BEGIN IMMEDIATE", [])?;
        if self.state.is_none() {
            self.state = Some(self.recover()?);
        }
        Ok(super::THE_NODE)
    }

    fn find(&mut self, keys: &[Key], now: Time) -> Result<Vec<Candidates>> {
        let (db, shared, state) = self.parts();
        let (recent, mut values) = (shared.recent.read(), Vec::new());
        let find = |&key: &Key| {
            values.extend(recent.look_up(key).take(MOST_CANDIDATES));
            state.runs.look_up(db, key, now, MOST_CANDIDATES, &mut values)?;
            Ok(values.drain(..).map(|value| MessageId(!value)).collect())
        };
        keys.iter().map(find).collect()
    }

    fn load(&mut self, ids: &[MessageId]) -> Result<Vec<Record>> {
        let (db, shared, state) = self.parts();
        let (recent, mut records) = (shared.recent.read(), Vec::with_capacity(ids.len()));
        for &id in ids {
            let message = match &state.cache[cache_place(id)] {
                Some(message) if message.id == id => Some(message.clone()),
                _ => messages::message(db, id)?.map(Arc::new),
            };
            let held = recent.progress(id).map(|filed| &*filed.state);
            let progress = messages::progress(db, id, held)?;
            if let (None, Some(Status::Submitted), Some(message)) =
                (held, progress.as_ref().map(Progress::status), &message)
            {
                let before = mem::replace(&mut state.last_late, message.created_at.0);
                state.scattered += usize::from(before.abs_diff(state.last_late) > FAR_MILLIS);
            }
            records.extend(message.zip(progress).map(|(message, progress)| Record { message, progress }));
        }
        Ok(records)
    }

    fn heads(&mut self, lanes: &[(Lane, usize)]) -> Result<Vec<Vec<Queued>>> {
        let (db, _, state) = self.parts();
        lanes.iter().map(|(lane, limit)| state.queue.head(db, lane, *limit)).collect()
    }

    fn overdue(&mut self, now: Time, limit: usize) -> Result<Vec<MessageId>> {
        let (db, shared, state) = self.parts();
        let recent = shared.recent.read();
        let is_due = |_, filed: &Filed| filed.wake.is_some_and(|at| (0..=now.0).contains(&at));
        let mut ids: Vec<_> = recent.select(is_due).take(limit).collect();
        // Two ranges, since SQLite would seek on the time alone, and a campaign shares one time.
        let mut statement = db.prepare_cached(
            "SELECT wake, id FROM progress WHERE wake = ?1 AND id > ?2 AND wake <= ?3
             UNION ALL SELECT wake, id FROM progress WHERE wake > ?1 AND wake <= ?3 ORDER BY 1, 2",
        )?;
        let mut rows = statement.query([state.after_timer.0, state.after_timer.1, now.0])?;
        let mut stale = 0;
        while ids.len() < limit {
            let Some(row) = rows.next()? else {
                state.after_timer = (0, 0);
                break;
            };
            state.after_timer = (row.get(0)?, row.get(1)?);
            let id = MessageId(state.after_timer.1);
            match recent.progress(id) {
                Some(_) => stale += 1,
                None => ids.push(id),
            }
        }
        state.wants_fold |= stale > MOST_STALE_TIMERS && state.fold.is_none();
        Ok(ids)
    }

    fn orphans(&mut self, limit: usize) -> Result<Vec<MessageId>> {
        let (db, shared, _) = self.parts();
        let leases = shared.leases.lock();
        let is_orphan = |wake: i64| wake < 0 && leases.values().all(|term| term.0 != -wake);
        let recent = shared.recent.read();
        let stored = db
            .all("SELECT id, wake FROM progress WHERE wake < 0", [], |row| Ok((MessageId(row.get(0)?), row.get(1)?)))?;
        let stored = stored.into_iter().filter(|&(id, wake)| is_orphan(wake) && recent.progress(id).is_none());
        Ok(recent
            .select(|_, filed| filed.wake.is_some_and(is_orphan))
            .chain(stored.map(|(id, _)| id))
            .take(limit)
            .collect())
    }

    fn guards(&mut self, keys: &[i64]) -> Result<Vec<(i64, Guard)>> {
        let recent = self.shared.recent.read();
        keys.iter()
            .filter_map(|&key| messages::guard(&self.db, key, recent.guard(key)).map(|it| Some((key, it?))).transpose())
            .collect()
    }

    fn campaign(&mut self, id: CampaignId, _: bool) -> Result<Option<Campaign>> {
        books::campaign(&self.db, id)
    }

    fn piece(&mut self, campaign: CampaignId, place: i64) -> Result<Option<Piece>> {
        books::piece(&self.db, campaign, place)
    }

    fn totals(&mut self, book: &str) -> Result<Vec<Total>> {
        books::totals(&self.db, book, book, self.shared.recent.read().totals(book, book))
    }

    fn notes(&mut self, keys: &[NoteKey]) -> Result<Vec<Note>> {
        let sql = "SELECT * FROM notes WHERE book = ? AND key = ?";
        keys.iter().filter_map(|(book, key)| self.db.first(sql, params![book, key], books::note).transpose()).collect()
    }

    fn written_to(&mut self, numbers: &[Number]) -> Result<Vec<Record>> {
        let (mut recent, mut ids) =
            (numbers.iter().map(|&number| (Key::recipient(number), Vec::new())).collect(), Vec::new());
        self.shared.recent.read().scan_all(&mut recent);
        for (key, values) in recent {
            let values = runs::search(&self.db, key, i64::MIN..=-1, MOST_CANDIDATES, values)?;
            ids.extend(values.into_iter().map(|value| MessageId(!value)));
        }
        self.load(&ids)
    }

    fn first_due_at(&mut self, endpoint: Endpoint, due: Time) -> Result<Option<Post>> {
        outbox::first_due_at(&self.db, endpoint, due)
    }

    fn parked(&mut self, keys: &[i64]) -> Result<Vec<Parked>> {
        keys.iter()
            .filter_map(|key| self.db.first("SELECT * FROM parked WHERE key = ?", [key], parked).transpose())
            .collect()
    }

    fn first_parked(&mut self, limit: usize) -> Result<Vec<Parked>> {
        self.db.all("SELECT * FROM parked ORDER BY due LIMIT ?", [count(limit)], parked)
    }

    fn outbox(&mut self, endpoints: &[(Endpoint, usize)]) -> Result<Vec<Vec<(Time, Post)>>> {
        endpoints.iter().map(|&(endpoint, limit)| outbox::head(&self.db, endpoint, limit)).collect()
    }

    fn dead(&mut self, tenant: &str, only: Option<EventId>, limit: usize) -> Result<Vec<Post>> {
        outbox::oldest_dead(&self.db, tenant, only.map_or(0..=i64::MAX, |id| id.0..=id.0), limit)
    }

    fn purge(&mut self, cutoff: Time, now: Time) -> Result<bool> {
        let (db, shared, state) = self.parts();
        let more = state.sweep.step(db, &shared.recent.read(), first_id_at(cutoff), &mut state.tallies)?;
        let more = more
            || state.guard_sweep.step(db, now)?
            || books::purge(db, &shared.recent.read(), now, &mut state.wants_fold)?;
        state.wants_fold |= mem::take(&mut state.sweep.wants_fold);
        if !more {
            state.runs.expire(db)?;
            state.queue.drop_empty_lanes(db)?;
        }
        Ok(more)
    }

    fn documents(&mut self, after: i64) -> Result<Vec<(i64, Document)>> {
        self.db.all("SELECT * FROM documents WHERE revision > ? ORDER BY revision", [after], |row| {
            Ok((row.get(2)?, document(row)?))
        })
    }

    fn survey(&mut self) -> Result<Survey> {
        let (db, _, state) = self.parts();
        let read = |row: &Row| <(_, _, _, _, _)>::try_from(row).map(|counts| Tallies::from_array(counts.into()));
        let tallies = db.first("SELECT * FROM tallies", [], read)?;
        Ok(Survey {
            lanes: state.queue.survey(db)?,
            endpoints: outbox::survey(db)?,
            tallies: tallies.unwrap_or_default(),
        })
    }

    fn commit(&mut self, changes: &Changes) -> Result<()> {
        let mut entry = self.write(changes)?;
        self.write_rare(changes, &mut entry)?;
        let folded =
            self.do_chores(entry.progress.len() + entry.guards.len() + entry.pairs.len() / KEYS_PER_MESSAGE)?;
        let (db, shared, state) = self.parts();
        let mut position = None;
        if !entry.is_empty() {
            state.scratch.clear();
            state.scratch = postcard::to_extend(&entry, mem::take(&mut state.scratch))?;
            db.run("INSERT INTO journal (entry) VALUES (?)", [&state.scratch])?;
            position = Some(db.last_insert_rowid());
        }
        db.run("COMMIT", [])?;

        if !changes.released.is_empty() {
            shared.leases.lock().retain(|_, term| !changes.released.contains(term));
        }
        let mut recent = shared.recent.write();
        if let Some(position) = position {
            recent.active.absorb(position, state.scratch.len(), entry);
        }
        if folded {
            state.fold = None;
            recent.frozen.clear();
        }
        Ok(())
    }

    fn abort(&mut self) {
        // SQLite rolls back by itself after some errors, and then has nothing to roll back here.
        let _ = self.db.execute_batch("ROLLBACK");
        self.state = None;
    }

    fn has_chores(&self) -> bool {
        self.state
            .as_ref()
            .is_some_and(|state| state.fold.is_some() || state.runs.has_chores() || self.fold_is_due(state))
    }
}
