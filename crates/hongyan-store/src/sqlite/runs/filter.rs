//! A Bloom filter that touches one word for each key, and errs about once in 200 at two bytes a key.
//!
//! Its bits are stored, so it cannot come from a library that is free to change them.

use super::super::Sql;
use crate::{Key, Result};
use rusqlite::{Connection, params};
use std::ops::RangeInclusive;

pub(super) const KEYS_PER_WORD: usize = 4;
const PIECE_WORDS: usize = 8192;

#[derive(Default)]
pub(super) struct Filter(Vec<[u8; 8]>);

impl Filter {
    pub(super) fn new(words: usize) -> Self {
        Self(vec![[0; 8]; words])
    }

    /// A key is a hash already: its high bits choose the word, and six groups of low bits the mask.
    fn place(&self, key: Key) -> (usize, u64) {
        let hash = key.0.cast_unsigned();
        let word = (u128::from(hash) * self.0.len() as u128) >> 64;
        (word as usize, (0..6).fold(0, |mask, group| mask | 1 << (hash >> (2 + 6 * group) & 63)))
    }

    pub(super) fn insert(&mut self, key: Key) {
        let (word, mask) = self.place(key);
        self.0[word] = (u64::from_le_bytes(self.0[word]) | mask).to_le_bytes();
    }

    pub(super) fn may_hold(&self, key: Key) -> bool {
        let (word, mask) = self.place(key);
        self.0.get(word).is_some_and(|word| u64::from_le_bytes(*word) & mask == mask)
    }

    /// Returns whether there was such a piece.
    pub(super) fn save_piece(&self, db: &Connection, first_row: i64, piece: u32) -> Result<bool> {
        let Some(words) = self.0.chunks(PIECE_WORDS).nth(piece as usize) else {
            return Ok(false);
        };
        db.run("INSERT INTO run_filters VALUES (?, ?)", params![first_row + i64::from(piece), words.as_flattened()])?;
        Ok(true)
    }

    pub(super) fn load(db: &Connection, rows: RangeInclusive<i64>, words: usize) -> Result<Self> {
        let mut filter = Vec::with_capacity(words);
        db.all("SELECT words FROM run_filters WHERE id BETWEEN ? AND ? ORDER BY id", rows.into_inner(), |row| {
            filter.extend_from_slice(row.get_ref(0)?.as_blob()?.as_chunks().0);
            Ok(())
        })?;
        Ok(Self(filter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_was_put_in_and_little_else() {
        let key = |n: usize| Key::idempotency("shop", &n.to_string());
        let mut filter = Filter::new(40_000 / KEYS_PER_WORD);
        (0..40_000).for_each(|n| filter.insert(key(n)));
        assert!((0..40_000).all(|n| filter.may_hold(key(n))));
        assert!((40_000..80_000).filter(|&n| filter.may_hold(key(n))).count() < 250);
        assert!(!Filter::new(0).may_hold(key(0)));
    }
}
