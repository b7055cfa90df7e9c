//! Campaigns and running totals, in SQL that both back ends take.

use hongyan_core::campaign::Campaign;
use hongyan_core::{CampaignId, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, PartialEq)]
pub struct CampaignChange {
    pub campaign: Campaign,
    /// Absent: it is live.
    pub kept_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceKind {
    Valid,
    Rejected,
    Fates,
}

/// A list of a campaign's rows, or of what became of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub campaign: CampaignId,
    /// Its kind, and the place of its first item among all of that kind.
    pub place: i64,
    pub bytes: Vec<u8>,
}

impl PieceKind {
    pub fn place(self, first: u32) -> i64 {
        (self as i64) << 32 | i64::from(first)
    }
}

impl Piece {
    pub fn new(campaign: CampaignId, kind: PieceKind, first: u32, items: &[impl Serialize]) -> Self {
        Self { campaign, place: kind.place(first), bytes: postcard::to_stdvec(items).expect("plain data") }
    }

    pub fn items<T: DeserializeOwned>(&self) -> crate::Result<Vec<T>> {
        Ok(postcard::from_bytes(&self.bytes)?)
    }
}

/// A sum, or in a commit what is added to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Total {
    pub book: String,
    pub line: String,
    pub value: i64,
}

/// Pieces that one step of retention deletes.
pub(crate) const PURGED_AT_ONCE: i64 = 64;

// SQLite numbers parameters in the order in which they first appear.
pub(crate) const PUT_CAMPAIGN: &str = "INSERT INTO campaigns VALUES ($1, $2, $3, $4)
    ON CONFLICT (id) DO UPDATE SET kept_until = excluded.kept_until, state = excluded.state";
pub(crate) const CAMPAIGNS: &str =
    "SELECT state FROM campaigns WHERE tenant = $1 AND id <= $2 ORDER BY id DESC LIMIT $3";
pub(crate) const PUT_PIECE: &str = "INSERT INTO pieces (campaign, place, bytes) VALUES ($1, $2, $3)
    ON CONFLICT (campaign, place) DO UPDATE SET bytes = excluded.bytes";
pub(crate) const PIECE: &str = "SELECT bytes FROM pieces WHERE campaign = $1 AND place = $2";
pub(crate) const ADD_TOTAL: &str = "INSERT INTO totals VALUES ($1, $2, $3, $4)
    ON CONFLICT (book, line, node) DO UPDATE SET value = totals.value + excluded.value";
pub(crate) const TOTALS: &str = "SELECT book, line, CAST(sum(value) AS bigint) FROM totals WHERE book BETWEEN $1 AND $2 GROUP BY 1, 2 ORDER BY 1, 2";
pub(crate) const OUTDATED: &str = "SELECT id FROM campaigns WHERE kept_until < $1 LIMIT 1";
pub(crate) const DELETE_PIECES: &str = "DELETE FROM pieces WHERE campaign = $1
    AND place IN (SELECT place FROM pieces WHERE campaign = $1 ORDER BY place LIMIT $2) RETURNING place";
pub(crate) const DELETE_CAMPAIGN: &str = "DELETE FROM campaigns WHERE id = $1";
/// A campaign's book has its id as its name.
pub(crate) const DELETE_BOOK: &str = "DELETE FROM totals WHERE book = $1";
