//! Lists, their cursors and their lengths.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const USUAL_LIMIT: usize = 100;
const HIGHEST_LIMIT: usize = 1000;

#[derive(Serialize, ToSchema)]
pub(super) struct List<T> {
    data: Vec<T>,
    /// The cursor from which the list goes on.
    next: Option<String>,
}

impl<T> List<T> {
    pub(super) fn new(items: impl IntoIterator<Item = T>, next: Option<i64>) -> Self {
        Self { data: items.into_iter().collect(), next: next.map(|place| format!("c{place:016x}")) }
    }
}

/// Absent or empty for the start of a list.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Cursor(pub Option<i64>);

impl Cursor {
    /// In a list that has the newest first.
    pub(super) fn before(self) -> i64 {
        self.0.unwrap_or(i64::MAX)
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let hex = text.strip_prefix('c').filter(|hex| hex.len() == 16);
        let place = hex.and_then(|hex| i64::from_str_radix(hex, 16).ok()).filter(|place| *place >= 0);
        (place.is_some() || text.is_empty()).then_some(Self(place)).ok_or("expected the `next` of an earlier answer")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(USUAL_LIMIT)
    }
}

impl TryFrom<String> for Limit {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let limit = text.parse().ok().filter(|limit| (1..=HIGHEST_LIMIT).contains(limit));
        limit.map(Self).ok_or_else(|| format!("expected a number from 1 to {HIGHEST_LIMIT}"))
    }
}
