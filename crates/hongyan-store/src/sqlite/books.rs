//! Rows of `campaigns`, `pieces` and `totals`.

use super::{Sql, decoded};
use crate::books::*;
use crate::{Changes, Result};
use hongyan_core::campaign::Campaign;
use hongyan_core::{CampaignId, Time};
use rusqlite::{Connection, Row, params};

pub(super) fn write(db: &Connection, changes: &Changes) -> Result<()> {
    for CampaignChange { campaign, kept_until } in &changes.campaigns {
        let state = postcard::to_stdvec(campaign)?;
        db.run(PUT_CAMPAIGN, params![campaign.id.0, campaign.tenant.as_str(), kept_until.map(|at| at.0), state])?;
    }
    for Piece { campaign, place, bytes } in &changes.pieces {
        db.run(PUT_PIECE, params![campaign.0, place, bytes])?;
    }
    for Total { book, line, value } in &changes.totals {
        db.run(ADD_TOTAL, params![book, line, 0, value])?;
    }
    Ok(())
}

pub(super) fn campaign(db: &Connection, id: CampaignId) -> Result<Option<Campaign>> {
    db.first("SELECT state FROM campaigns WHERE id = ?", [id.0], |row| decoded(row, 0))
}

pub(super) fn piece(db: &Connection, campaign: CampaignId, place: i64) -> Result<Option<Piece>> {
    db.first(PIECE, [campaign.0, place], |row| Ok(Piece { campaign, place, bytes: row.get(0)? }))
}

pub(super) fn total(row: &Row) -> rusqlite::Result<Total> {
    Ok(Total { book: row.get("book")?, line: row.get("line")?, value: row.get(2)? })
}

/// Returns whether there was anything to delete.
pub(super) fn purge(db: &Connection, now: Time) -> Result<bool> {
    let Some(id) = db.first(OUTDATED, [now.0], |row| row.get(0))? else {
        return Ok(false);
    };
    if db.all(DELETE_PIECES, [id, PURGED_AT_ONCE], |_| Ok(()))?.is_empty() {
        db.run(DELETE_BOOK, [CampaignId(id).to_string()])?;
        db.run(DELETE_CAMPAIGN, [id])?;
    }
    Ok(true)
}
