//! This node's lease, and the leases on slots that hang from it.

use super::session::{Call, Session, call};
use super::{Me, Shared};
use crate::{Error, Membership, Result};
use hongyan_core::Time;
use hongyan_core::cluster::{Cluster, Lease, Node, Presence};
use hongyan_core::progress::Term;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use tokio_postgres::Row;

const LEASE: Duration = Duration::from_secs(6);
/// The node stops using its lease this much early, which is its time to close its links.
const MARGIN: Duration = Duration::from_secs(1);
const CALL_LIMIT: Duration = Duration::from_secs(3);

const NODES: &str = "SELECT term, (extract(epoch FROM joined_at) * 1000)::bigint, clock_ahead, presence,
    expires_at < clock_timestamp() FROM nodes ORDER BY term";

/// By which other nodes find and end the writer's connection once its lease has run out.
pub(super) fn writer_name(term: Term) -> String {
    format!("hongyan writer {}", term.0)
}

/// Ends every other connection of a node's writer, and gives each 2 s to be gone.
pub(super) fn end_writer(term: Term) -> Call<'static> {
    let sql = "SELECT pg_terminate_backend(pid, 2000) FROM pg_stat_activity
        WHERE application_name = $1 AND datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()";
    call!(sql, writer_name(term))
}

pub(super) struct Members {
    session: Session,
    /// When the database was last out of reach.
    failed_at: Option<Instant>,
}

fn node(row: &Row) -> Node {
    let presence = serde_json::from_str(row.get(3)).unwrap_or_default();
    Node { term: Term(row.get(0)), joined_at: Time(row.get(1)), clock_ahead: row.get(2), presence }
}

fn has_expired(row: &&Row) -> bool {
    row.get(4)
}

impl Members {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        Self { session: Session::new(shared, "hongyan lease".into(), CALL_LIMIT), failed_at: None }
    }

    pub(super) fn renew(&mut self, presence: &Presence) -> Result<Membership> {
        let presence = serde_json::to_string(presence).map_err(|error| Error::Failed(error.into()))?;
        self.try_renew(&presence).inspect_err(|_| self.failed_at = Some(Instant::now()))
    }

    fn try_renew(&mut self, presence: &str) -> Result<Membership> {
        let mut may_clear = self.failed_at.is_none_or(|at| at.elapsed() > LEASE);
        loop {
            let known = *self.session.shared.me.lock();
            let me = known.map_or_else(|| self.join(presence), Ok)?;
            let renewal = "UPDATE nodes SET expires_at = clock_timestamp() + make_interval(secs => $2), presence = $3,
                clock_ahead = $4 - (extract(epoch FROM clock_timestamp()) * 1000)::bigint WHERE term = $1";
            let answers = self.session.run(&[
                call!(renewal, me.term.0, LEASE.as_secs_f64(), presence, Time::from(SystemTime::now()).0),
                call!(NODES),
                call!("SELECT slot, term, node FROM leases"),
            ])?;
            let (nodes, leases) = (&answers[1], &answers[2]);
            if nodes.iter().all(|row| node(row).term != me.term) {
                *self.session.shared.me.lock() = None;
                continue;
            }
            // After an outage every lease has run out. Those who come back first leave the others
            // time to return and record what their carriers answered.
            let expired: Vec<_> = nodes.iter().filter(has_expired).map(node).collect();
            if std::mem::take(&mut may_clear) && !expired.is_empty() {
                expired.iter().try_for_each(|node| self.clear_away(node))?;
                continue;
            }
            let lease = |row: &Row| Lease {
                slot: row.get::<_, &str>(0).into(),
                term: Term(row.get(1)),
                node: Term(row.get(2)),
            };
            let cluster =
                Cluster { nodes: nodes.iter().map(node).collect(), leases: leases.iter().map(lease).collect() };
            return Ok(Membership { me: me.term, lasts: Some(LEASE - MARGIN), cluster });
        }
    }

    fn join(&mut self, presence: &str) -> Result<Me> {
        let sql = "INSERT INTO nodes (number, expires_at, presence)
            SELECT min(free), clock_timestamp() + make_interval(secs => $1), $2
            FROM generate_series(0, 1023) free WHERE free NOT IN (SELECT number FROM nodes)
            ON CONFLICT DO NOTHING RETURNING term, number";
        loop {
            // No row: another node took the same number at the same moment.
            if let Some(row) = self.session.query(call!(sql, LEASE.as_secs_f64(), presence))?.first() {
                return Ok(*self.session.shared.me.lock().insert(Me { term: Term(row.get(0)), number: row.get(1) }));
            }
        }
    }

    /// A node that froze in the middle of a statement is not idle in its transaction, so no
    /// timeout of the server's would take its locks away.
    fn clear_away(&mut self, node: &Node) -> Result<()> {
        tracing::warn!(node = node.presence.name, "a node's lease has run out; its links and its work are taken over");
        self.session.run(&[end_writer(node.term), call!("SELECT clear_away($1, true)", node.term.0)]).map(drop)
    }

    pub(super) fn acquire(&mut self, slot: &str) -> Result<Option<Term>> {
        let sql = "INSERT INTO leases (slot, node) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING term";
        let me = self.session.shared.me()?;
        Ok(self.session.query(call!(sql, slot, me.term.0))?.first().map(|row| Term(row.get(0))))
    }

    pub(super) fn leave(&mut self) -> Result<()> {
        let Some(me) = self.session.shared.me.lock().take() else {
            return Ok(());
        };
        self.session
            .run(&[call!("SELECT clear_away($1, false)", me.term.0), call!(super::signals::NOTIFY, "cluster")])
            .map(drop)
    }
}
