//! The SQLite back end: one process, one writer, and no random writes on the hot path.
//!
//! A message's progress and its look-up keys are appended to a journal and held in memory
//! ([`recent`]); they reach their tables later, sorted and in slices ([`fold`], [`runs`]).

mod backup;
mod books;
mod export;
mod fold;
mod messages;
mod outbox;
mod queue;
mod reader;
mod recent;
mod retention;
mod runs;
mod writer;

pub(crate) use export::Export;

use crate::{Error, Membership, Reader, Result, Store, Writer};
use hongyan_core::cluster::{Cluster, Lease, Node, Presence};
use hongyan_core::progress::Term;
use parking_lot::{Mutex, RwLock};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row};
use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Applied in order. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_start.sql")];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"hyan");

const THE_NODE: Term = Term(1);

pub struct Sqlite(Arc<Shared>);

struct Shared {
    path: PathBuf,
    opened_at: hongyan_core::Time,
    /// Messages or keys in a generation of the journal. Tests make it small.
    generation_size: usize,
    recent: RwLock<recent::Recent>,
    /// The file lock makes this the only node, so its leases need not outlive it.
    leases: Mutex<HashMap<String, Term>>,
    lock: File,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between its fork and its exec, has the file too.
        let _ = self.lock.unlock();
    }
}

impl Sqlite {
    /// Opens the store, creating it and its folder if need be.
    pub fn open(path: &Path) -> Result<Self> {
        Self::with_generation_size(path, 32_768)
    }

    /// Whether this program can use the file. Unlike taking the writer, it migrates nothing.
    pub fn check(&self) -> Result<()> {
        version(&self.0.connect()?).map(drop)
    }

    fn open_writer(&self) -> Result<writer::SqliteWriter> {
        let mut db = self.0.connect()?;
        migrate(&mut db)?;
        db.execute_batch(
            "PRAGMA cache_size = -16384;
             PRAGMA wal_autocheckpoint = 4096;
             PRAGMA journal_size_limit = 67108864;
             PRAGMA secure_delete = FAST;",
        )?;
        // Otherwise a statement with a bound LIMIT is parsed anew each time that it runs.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        writer::SqliteWriter::open(db, self.0.clone())
    }

    /// The documents in a store that may be in use, read without changing anything.
    pub fn documents(path: &Path) -> Result<Vec<crate::Document>> {
        let db = Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // A first start that fails early leaves a file without tables.
        if version(&db)? == 0 {
            return Ok(Vec::new());
        }
        db.all("SELECT * FROM documents", [], writer::document)
    }

    pub(crate) fn with_generation_size(path: &Path, generation_size: usize) -> Result<Self> {
        let in_file = |source| Error::File { path: path.into(), source };
        let create = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
        if !path.exists() {
            path.parent().map_or(Ok(()), fs::create_dir_all).map_err(in_file)?;
            // SQLite gives its other files the mode of this one.
            create(path).map_err(in_file)?;
        }
        let path = path.canonicalize().map_err(in_file)?;
        let lock = create(&path.with_added_extension("lock")).map_err(in_file)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.clone()),
            TryLockError::Error(error) => in_file(error),
        })?;
        let shared = Shared {
            path,
            opened_at: std::time::SystemTime::now().into(),
            generation_size,
            recent: RwLock::default(),
            leases: Mutex::default(),
            lock,
        };
        Ok(Self(Arc::new(shared)))
    }
}

impl Store for Sqlite {
    fn writer(&self) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.open_writer()?))
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        let db = self.0.connect()?;
        db.pragma_update(None, "query_only", true)?;
        Ok(Box::new(reader::SqliteReader { db, shared: self.0.clone() }))
    }

    fn renew(&self, presence: &Presence) -> Result<Membership> {
        let node = Node { term: THE_NODE, joined_at: self.0.opened_at, clock_ahead: 0, presence: presence.clone() };
        let lease = |(slot, &term): (&String, _)| Lease { slot: slot.into(), term, node: THE_NODE };
        let cluster = Cluster { nodes: vec![node], leases: self.0.leases.lock().iter().map(lease).collect() };
        Ok(Membership { me: THE_NODE, lasts: None, cluster })
    }

    fn acquire(&self, slot: &str) -> Result<Option<Term>> {
        let mut leases = self.0.leases.lock();
        if leases.contains_key(slot) {
            return Ok(None);
        }
        // Random, so that taking a lease needs no write and works on a full disk.
        let term = Term(fastrand::i64(1..));
        leases.insert(slot.into(), term);
        Ok(Some(term))
    }

    fn leave(&self) -> Result<()> {
        self.0.leases.lock().clear();
        Ok(())
    }
}

impl Shared {
    fn connect(&self) -> Result<Connection> {
        let db = Connection::open(&self.path)?;
        db.set_prepared_statement_cache_capacity(128);
        db.pragma_update(None, "synchronous", "FULL")?;
        Ok(db)
    }
}

/// How many migrations the store has had.
fn version(db: &Connection) -> Result<usize> {
    let number = |sql| db.query_row(sql, [], |row| row.get::<_, i32>(0));
    if number("PRAGMA application_id")? != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0 {
        return Err(Error::Foreign);
    }
    let found = number("PRAGMA user_version")?.unsigned_abs() as usize;
    let known = MIGRATIONS.len();
    if found > known {
        return Err(Error::TooNew { found, known });
    }
    Ok(found)
}

fn migrate(db: &mut Connection) -> Result<()> {
    let found = version(db)?;
    db.pragma_update(None, "journal_mode", "WAL")?;
    for (version, migration) in (1..).zip(MIGRATIONS).skip(found) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Cached statements in one call.
trait Sql {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>>;
    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query(params)?.next()?.map(read).transpose()?)
    }
}

/// A count as SQL takes it.
fn count(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn name(row: &Row, column: usize) -> rusqlite::Result<hongyan_core::Name> {
    Ok(row.get_ref(column)?.as_str()?.into())
}

/// For a column whose content makes no sense.
fn garbled(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::types::FromSqlError::Other(error.into()).into()
}

fn decoded<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    postcard::from_bytes(row.get_ref(column)?.as_blob()?).map_err(garbled)
}

#[cfg(test)]
mod tests;
