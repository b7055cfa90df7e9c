//! The PostgreSQL back end, through which any number of nodes share their work.
//!
//! Each statement takes arrays, and the statements of one step are sent together, so a transaction
//! costs a few round trips however many messages it holds.

mod books;
mod import;
mod members;
mod messages;
mod outbox;
mod reader;
mod retention;
mod session;
mod signals;
mod target;
mod writer;
mod writes;

pub(crate) use import::Import;

use crate::{Error, Membership, Reader, Result, Signal, Store, Writer};
use hongyan_core::cluster::Presence;
use hongyan_core::progress::Term;
use parking_lot::Mutex;
use session::{Session, call};
use std::sync::Arc;
use target::Target;
use tokio::runtime::{Handle, Runtime};

/// Applied in order. A released one never changes, and a new one must leave the release before it
/// working, since nodes are upgraded one at a time.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_start.sql")];

pub struct Postgres {
    shared: Arc<Shared>,
    members: Mutex<members::Members>,
    signals: Arc<signals::Signals>,
    vacuum: Arc<retention::Vacuum>,
}

struct Shared {
    target: Arc<Target>,
    me: Mutex<Option<Me>>,
    /// Drives the connections. It is the store's own, so that a busy gateway cannot starve them.
    handle: Handle,
    runtime: Option<Runtime>,
}

/// This node's row in `nodes`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Me {
    term: Term,
    number: i16,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A plain drop would block, and so panic inside another runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Shared {
    fn new(url: &str) -> Result<Arc<Self>> {
        let target = Arc::new(Target::parse(url)?);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
        let runtime = runtime.map_err(|error| Error::Failed(error.into()))?;
        let shared = Self { target, me: Mutex::default(), handle: runtime.handle().clone(), runtime: Some(runtime) };
        shared.handle.block_on(shared.target.refuse_pooling())?;
        Ok(shared.into())
    }

    fn me(&self) -> Result<Me> {
        self.me.lock().ok_or_else(|| Error::Failed("this node holds no lease".into()))
    }
}

impl Postgres {
    /// Connects, and creates or migrates the schema `hongyan`. `secret_check` is a digest of the
    /// store's secret, which must be the one that the store was first opened with.
    ///
    /// Like every call to this store, it blocks and must not be made from an async task.
    pub fn open(url: &str, secret_check: &[u8]) -> Result<Self> {
        let shared = Shared::new(url)?;
        let mut session = Session::patient(&shared);
        // The lock makes nodes that start together take turns. Looking first spares a role that
        // was given the schema from needing the right to create one.
        session.script(
            "BEGIN; SELECT pg_advisory_xact_lock(7526474278093480448);
             DO $$ BEGIN IF to_regnamespace('hongyan') IS NULL THEN CREATE SCHEMA hongyan; END IF; END $$",
        )?;
        let found = version(&mut session, secret_check)?;
        for (version, migration) in (found as i32 + 1..).zip(&MIGRATIONS[found..]) {
            session.script(migration)?;
            session.query(call!("INSERT INTO migrations (version) VALUES ($1)", version))?;
        }
        session.query(call!(
            "INSERT INTO settings SELECT $1::bytea WHERE NOT EXISTS (SELECT FROM settings)",
            secret_check
        ))?;
        session.script("COMMIT")?;
        let members = Mutex::new(members::Members::new(&shared));
        Ok(Self { shared, members, signals: Arc::default(), vacuum: Arc::default() })
    }

    /// The documents in a store that exists, read without changing anything.
    pub fn documents(url: &str) -> Result<Vec<crate::Document>> {
        let rows = Session::new(&Shared::new(url)?, "hongyan check".into(), session::ORDINARY)
            .query(call!("SELECT * FROM documents"))?;
        Ok(rows.iter().map(writer::document).collect())
    }

    /// Whether [`open`](Self::open) would succeed, found out without changing anything. Returns
    /// how many nodes are running, or `None` if the schema is yet to be made.
    pub fn check(url: &str, secret_check: &[u8]) -> Result<Option<usize>> {
        let mut session = Session::new(&Shared::new(url)?, "hongyan check".into(), session::ORDINARY);
        if version(&mut session, secret_check)? > 0 {
            return Ok(Some(session.query(call!("SELECT FROM nodes WHERE expires_at > now()"))?.len()));
        }
        let may_create = "SELECT FROM pg_database WHERE datname = current_database()
            AND coalesce(has_schema_privilege(to_regnamespace('hongyan'), 'CREATE'), has_database_privilege(oid, 'CREATE'))";
        let refusal = || Error::Url("its user may not create tables; make it the database's owner".into());
        session.query(call!(may_create))?.first().map(|_| None).ok_or_else(refusal)
    }
}

/// How many migrations the database has had, if this program can use it.
fn version(session: &mut Session, secret_check: &[u8]) -> Result<usize> {
    let sql = "SELECT current_setting('server_encoding'), current_setting('fsync'),
        EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('hongyan', 'migrations'))";
    let facts = session.query(call!(sql))?.remove(0);
    if !matches!(facts.get(0), "UTF8" | "SQL_ASCII") {
        return Err(Error::Url(
            "the database's encoding cannot hold every text; create it with ENCODING 'UTF8'".into(),
        ));
    }
    if facts.get::<_, &str>(1) == "off" {
        tracing::warn!("PostgreSQL runs with fsync off, so a power cut there loses acknowledged messages");
    }
    if !facts.get::<_, bool>(2) {
        return Ok(0);
    }
    let (found, known) = (session.query(call!("SELECT FROM migrations"))?.len(), MIGRATIONS.len());
    if found > known {
        return Err(Error::TooNew { found, known });
    }
    let others = session.query(call!("SELECT FROM settings WHERE secret_check <> $1", secret_check))?;
    if others.is_empty() { Ok(found) } else { Err(Error::OtherSecret) }
}

impl Store for Postgres {
    fn writer(&self) -> Result<Box<dyn Writer>> {
        Ok(Box::new(writer::PostgresWriter::new(&self.shared)?))
    }

    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(reader::PostgresReader(Session::new(&self.shared, "hongyan reader".into(), session::ORDINARY))))
    }

    fn renew(&self, presence: &Presence) -> Result<Membership> {
        self.members.lock().renew(presence)
    }

    fn acquire(&self, slot: &str) -> Result<Option<Term>> {
        self.members.lock().acquire(slot)
    }

    fn leave(&self) -> Result<()> {
        self.members.lock().leave()
    }

    fn signal(&self, signal: Signal) {
        self.signals.raise(signal);
    }

    fn listen(&self, hear: Box<dyn Fn(Signal) + Send>) {
        self.shared.handle.spawn(self.signals.clone().run(self.shared.target.clone(), hear));
    }

    fn tidy(&self) {
        self.shared.handle.spawn(self.vacuum.clone().run(self.shared.target.clone()));
    }
}

/// A count as SQL takes it.
fn count(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// One array parameter from one field of many items.
fn column<'a, T: 'a, U>(items: impl IntoIterator<Item = &'a T>, field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.into_iter().map(field).collect()
}

/// Sorts rows into one list for each of `lists` requests. Their first column counts the requests from 1.
fn by_request<T, L: Default + Extend<T>>(
    rows: &[tokio_postgres::Row],
    lists: usize,
    read: impl Fn(&tokio_postgres::Row) -> T,
) -> Vec<L> {
    let mut all: Vec<L> = std::iter::repeat_with(L::default).take(lists).collect();
    rows.iter().for_each(|row| all[row.get::<_, i64>(0) as usize - 1].extend([read(row)]));
    all
}
