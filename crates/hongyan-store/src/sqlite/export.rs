//! Everything in the store, as the changes that would have made it.

use super::reader::SqliteReader;
use super::{Sql, Sqlite, decoded, name, outbox, writer};
use crate::copy::{Counts, TABLES};
use crate::query::Index;
use crate::{
    CampaignChange, Changed, Changes, Event, GuardChange, Key, Piece, PostChange, PostState, Received, Result,
    Unmatched,
};
use hongyan_core::inbound::Inbound;
use hongyan_core::{CampaignId, EventId, InboundId, Name, Time};
use rusqlite::Row;

const SLICE: i64 = 2000;

pub(crate) struct Export(SqliteReader);

impl Export {
    pub(crate) fn new(store: &Sqlite) -> Result<Self> {
        store.open_writer()?.fold_all()?;
        Ok(Self(SqliteReader { db: store.0.connect()?, shared: store.0.clone() }))
    }

    pub(crate) fn counts(&self) -> Result<Counts> {
        let count =
            |table| Ok((table, self.0.db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))?));
        TABLES.into_iter().map(count).collect::<Result<_>>().map(Counts)
    }

    /// For each tenant, the cursor of the last event that retention has deleted.
    pub(crate) fn purged_events(&self) -> Result<Vec<(Name, i64)>> {
        self.0.db.all("SELECT tenant, last FROM purged_events", [], |row| Ok((name(row, 0)?, row.get(1)?)))
    }

    pub(crate) fn each(&mut self, mut take: impl FnMut(Changes) -> Result<()>) -> Result<()> {
        self.slices(
            "SELECT id FROM messages",
            |row| row.get(0),
            |this, ids| {
                let changed = |record: hongyan_core::Record| Changed {
                    keys: Key::of_parts(&record.progress).collect(),
                    ..Changed::new(record)
                };
                take(Changes {
                    messages: this.0.records(&ids)?.into_iter().map(changed).collect(),
                    ..Changes::default()
                })
            },
        )?;
        let event = |row: &Row| Ok(Event { id: EventId(row.get(0)?), tenant: name(row, 1)?, body: row.get(2)? });
        self.slices("SELECT * FROM events", event, |this, events| {
            let change = |(due, post): (Option<i64>, _)| {
                let after = if due == PostState::Dead.due() {
                    PostState::Dead
                } else {
                    PostState::Waiting(Time(due.unwrap_or(0)))
                };
                PostChange { post, before: None, after: Some(after) }
            };
            let posts = outbox::between(&this.0.db, events[0].id.0..=events[events.len() - 1].id.0)?;
            take(Changes { events, posts: posts.into_iter().map(change).collect(), ..Changes::default() })
        })?;
        self.slices("SELECT * FROM inbound", received, |_, inbound| take(Changes { inbound, ..Changes::default() }))?;
        let unmatched = |row: &Row| Ok(Unmatched { id: row.get(0)?, heard: decoded(row, 1)? });
        self.slices("SELECT * FROM unmatched", unmatched, |_, unmatched| {
            take(Changes { unmatched, ..Changes::default() })
        })?;
        self.slices("SELECT revision, * FROM documents", writer::document, |_, documents| {
            take(Changes { documents, ..Changes::default() })
        })?;
        let guard = |row: &Row| Ok(GuardChange { key: row.get(0)?, guard: decoded(row, 2)?, is_new: true });
        self.slices("SELECT * FROM guards", guard, |_, guards| take(Changes { guards, ..Changes::default() }))?;
        let campaign = |row: &Row| {
            Ok(CampaignChange { campaign: decoded(row, 3)?, kept_until: row.get::<_, Option<i64>>(2)?.map(Time) })
        };
        self.slices("SELECT * FROM campaigns", campaign, |_, campaigns| {
            take(Changes { campaigns, ..Changes::default() })
        })?;
        let piece = |row: &Row| Ok(Piece { campaign: CampaignId(row.get(1)?), place: row.get(2)?, bytes: row.get(3)? });
        self.slices("SELECT rowid, * FROM pieces", piece, |_, pieces| take(Changes { pieces, ..Changes::default() }))?;
        for totals in
            self.0.db.all("SELECT book, line, value FROM totals", [], super::books::total)?.chunks(SLICE as usize)
        {
            take(Changes { totals: totals.into(), ..Changes::default() })?;
        }
        self.slices("SELECT * FROM parked", writer::parked, |_, parked| take(Changes { parked, ..Changes::default() }))
    }

    /// The first column of `select` is the table's rowid.
    fn slices<T>(
        &mut self,
        select: &str,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
        mut take: impl FnMut(&mut Self, Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let (sql, mut from) = (format!("{select} WHERE rowid >= ? ORDER BY rowid LIMIT {SLICE}"), i64::MIN);
        loop {
            let rows = self.0.db.all(&sql, [from], |row| {
                from = row.get::<_, i64>(0)? + 1;
                read(row)
            })?;
            if rows.is_empty() {
                return Ok(());
            }
            take(self, rows)?;
        }
    }
}

fn received(row: &Row) -> rusqlite::Result<Received> {
    let (from, to) = (name(row, 3)?, name(row, 4)?);
    let inbound = Inbound {
        from,
        to,
        text: row.get(5)?,
        binary: row.get(6)?,
        parts: row.get(7)?,
        incomplete: row.get(8)?,
        link_id: row.get_ref(10)?.as_str_or_null()?.map(Name::from),
    };
    let tenant = row.get_ref(1)?.as_str_or_null()?.map(Name::from);
    Ok(Received { id: InboundId(row.get(0)?), tenant, channel: name(row, 2)?, at: Time(row.get(9)?), inbound })
}
