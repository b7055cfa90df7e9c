//! Writes one run over many commits, from pairs in memory or by merging other runs.

use super::super::Sql;
use super::filter::{Filter, KEYS_PER_WORD};
use super::{Pair, Run, Runs, decode, encode, rows_of};
use crate::Result;
use hongyan_core::Time;
use rusqlite::{Connection, params};
use std::time::SystemTime;

/// As many as fit in one page of 4 KiB.
const CHUNK_PAIRS: usize = 250;
const LEAST_CHUNKS: usize = 8;

struct Source {
    /// In falling order, to be taken from the end.
    pairs: Vec<Pair>,
    /// The run that it reads, and its next row.
    stored: Option<(i64, i64)>,
}

impl Source {
    fn refill(&mut self, db: &Connection) -> Result<()> {
        if let Some((_, row)) = self.stored.as_mut().filter(|_| self.pairs.is_empty()) {
            db.first("SELECT pairs FROM run_chunks WHERE id = ?", [*row], |chunk| {
                self.pairs.extend(chunk.get_ref(0)?.as_blob()?.as_chunks().0.iter().rev().map(decode));
                Ok(())
            })?;
            *row += 1;
        }
        Ok(())
    }
}

pub(in super::super) struct Builder {
    id: i64,
    level: u8,
    written_at: Time,
    ids: (i64, i64),
    sources: Vec<Source>,
    filter: Filter,
    filter_words: usize,
    chunks: i64,
    pieces: u32,
}

impl Builder {
    pub(in super::super) fn of_pairs(db: &Connection, mut pairs: Vec<Pair>) -> Result<Self> {
        pairs.sort_unstable_by(|a, b| b.cmp(a));
        let filtered = pairs.iter().filter(|pair| pair.0.horizon().is_some()).count();
        let sources = vec![Source { pairs, stored: None }];
        Self::new(db, 0, SystemTime::now().into(), filtered.div_ceil(KEYS_PER_WORD), sources)
    }

    /// `runs` are newest first.
    pub(super) fn of_runs(db: &Connection, runs: &[Run]) -> Result<Self> {
        let source = |run: &Run| Source { pairs: Vec::new(), stored: Some((run.id, *rows_of(run.id).start())) };
        let filter_words = runs.iter().map(|run| run.filter_words).sum();
        Self::new(db, runs[0].level + 1, runs[0].written_at, filter_words, runs.iter().map(source).collect())
    }

    fn new(
        db: &Connection,
        level: u8,
        written_at: Time,
        filter_words: usize,
        mut sources: Vec<Source>,
    ) -> Result<Self> {
        db.run("INSERT INTO runs DEFAULT VALUES", [])?;
        let id = db.last_insert_rowid();
        sources.iter_mut().try_for_each(|source| source.refill(db))?;
        let filter = Filter::new(filter_words);
        Ok(Self { id, level, written_at, ids: (i64::MAX, 0), sources, filter, filter_words, chunks: 0, pieces: 0 })
    }

    /// Writes a slice, sized to outpace `arrived` new rows. Returns whether the run has gone live,
    /// in place of those that it merges.
    pub(in super::super) fn step(&mut self, db: &Connection, runs: &mut Runs, arrived: usize) -> Result<bool> {
        let first_row = *rows_of(self.id).start();
        for _ in 0..LEAST_CHUNKS + arrived / 8 {
            let chunk = self.next_chunk(db)?;
            let Some((last_key, last_value)) = chunk.last().map(decode) else {
                self.pieces += 1;
                let ended = !self.filter.save_piece(db, first_row, self.pieces - 1)?;
                return if ended { self.finish(db, runs).map(|()| true) } else { Ok(false) };
            };
            let row = params![first_row + self.chunks, self.id, last_key.0, last_value, chunk.as_flattened()];
            db.run("INSERT INTO run_chunks VALUES (?, ?, ?, ?, ?)", row)?;
            self.chunks += 1;
        }
        Ok(false)
    }

    fn next_chunk(&mut self, db: &Connection) -> Result<Vec<[u8; 16]>> {
        let mut chunk = Vec::with_capacity(CHUNK_PAIRS);
        while chunk.len() < CHUNK_PAIRS {
            let heads = self.sources.iter_mut().filter_map(|source| Some((*source.pairs.last()?, source)));
            let Some(((key, value), source)) = heads.min_by_key(|(pair, _)| *pair) else {
                break;
            };
            source.pairs.pop();
            source.refill(db)?;
            if key.horizon().is_some() {
                self.filter.insert(key);
            }
            let id = value.max(!value);
            self.ids = (self.ids.0.min(id), self.ids.1.max(id));
            chunk.push(encode((key, value)));
        }
        Ok(chunk)
    }

    fn finish(&mut self, db: &Connection, runs: &mut Runs) -> Result<()> {
        for (input, _) in self.sources.iter().filter_map(|source| source.stored) {
            runs.discard(db, input)?;
        }
        let Self { id, level, filter_words, written_at, ids: (first_id, last_id), .. } = *self;
        let filter = Some(std::mem::take(&mut self.filter));
        runs.add(db, Run { id, level, filter_words, first_id, last_id, written_at, filter })
    }
}
