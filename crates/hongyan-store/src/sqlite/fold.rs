//! Writes a frozen generation of the journal to the tables, a slice in each commit.
//!
//! In order of id, a generation's rows share pages; and a message that changed three times is
//! written once. A crash in the middle is harmless, since the journal goes only at the end.

use super::Sql;
use super::recent::Recent;
use super::runs::{Builder, Runs};
use crate::Result;
use foldhash::HashSet;
use hongyan_core::MessageId;
use rusqlite::{Connection, params};

const LEAST_ROWS: usize = 192;
/// A slice dirties a page of the index by status for each tenant in it, which only a long slice makes up for.
const ROWS_PER_TENANT: usize = 8;
const MOST_TENANTS: usize = 500;

pub(super) struct Fold {
    ids: std::vec::IntoIter<MessageId>,
    guards: std::vec::IntoIter<i64>,
    run: Builder,
    least_rows: usize,
}

impl Fold {
    pub(super) fn new(db: &Connection, recent: &Recent) -> Result<Self> {
        let mut ids: Vec<_> = recent.frozen.progress.keys().copied().collect();
        ids.sort_unstable();
        let mut guards: Vec<_> = recent.frozen.guards.keys().copied().collect();
        guards.sort_unstable();
        let tenants = HashSet::from_iter(recent.frozen.progress.values().map(|filed| &filed.tenant)).len();
        Ok(Self {
            least_rows: LEAST_ROWS.max(ROWS_PER_TENANT * tenants.min(MOST_TENANTS)),
            ids: ids.into_iter(),
            guards: guards.into_iter(),
            run: Builder::of_pairs(db, recent.frozen.pairs.clone())?,
        })
    }

    /// Does more than `arrived` new rows will need, so that it ends before the next generation is
    /// full. Returns whether it has ended.
    pub(super) fn step(&mut self, db: &Connection, recent: &Recent, runs: &mut Runs, arrived: usize) -> Result<bool> {
        if self.guards.len() > 0 {
            let mut upsert = db.prepare_cached("INSERT OR REPLACE INTO guards VALUES (?, ?, ?)")?;
            for key in self.guards.by_ref().take(LEAST_ROWS + 2 * arrived) {
                let filed = &recent.frozen.guards[&key];
                upsert.execute(params![key, filed.until, filed.guard])?;
            }
            return Ok(false);
        }
        if self.ids.len() == 0 {
            let ended = self.run.step(db, runs, arrived)?;
            if ended {
                for ((book, line), sum) in &recent.frozen.totals {
                    db.run("INSERT OR REPLACE INTO totals VALUES (?, ?, 0, ?)", params![book, line, sum])?;
                }
                db.run("DELETE FROM journal WHERE position <= ?", [recent.frozen.through])?;
            }
            return Ok(ended);
        }
        // With indexes, `OR REPLACE` would copy each page that a row touches into a statement journal.
        let mut upsert = db.prepare_cached(
            "INSERT INTO progress VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET status = ?3, wake = ?4, state = ?5",
        )?;
        for id in self.ids.by_ref().take(self.least_rows + 2 * arrived) {
            if !recent.active.progress.contains_key(&id) {
                let filed = &recent.frozen.progress[&id];
                upsert.execute(params![id.0, filed.tenant.as_str(), filed.status as u8, filed.wake, filed.state])?;
            }
        }
        Ok(false)
    }
}
