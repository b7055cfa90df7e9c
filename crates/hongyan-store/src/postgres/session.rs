//! One connection behind a blocking interface. It is made when first needed, and again after any failure.

use super::Shared;
use super::target::Connected;
use crate::{Error, Result};
use foldhash::HashMap;
use futures_util::future::join_all;
use std::sync::Arc;
use std::time::Duration;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, Statement};

/// Longer than a frozen node can hold a lock.
pub(super) const ORDINARY: Duration = Duration::from_secs(15);

pub(super) struct Call<'a> {
    pub sql: &'static str,
    pub params: Vec<Box<dyn ToSql + Sync + 'a>>,
}

macro_rules! call {
    ($sql:expr $(, $param:expr)* $(,)?) => {
        $crate::postgres::session::Call { sql: $sql, params: vec![$(Box::new($param)),*] }
    };
}
pub(super) use call;

struct Open {
    connected: Connected,
    statements: HashMap<&'static str, Statement>,
}

pub(super) struct Session {
    open: Option<Open>,
    pub shared: Arc<Shared>,
    name: String,
    limit: Duration,
}

impl Session {
    pub(super) fn new(shared: &Arc<Shared>, name: String, limit: Duration) -> Self {
        Self { open: None, shared: shared.clone(), name, limit }
    }

    /// For migrations and imports, which take as long as they take.
    pub(super) fn patient(shared: &Arc<Shared>) -> Self {
        Self::new(shared, "hongyan".into(), Duration::from_secs(u32::MAX.into()))
    }

    pub(super) fn is_connected(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn close(&mut self) {
        self.open = None;
    }

    /// Forgets a connection that the server has closed. Not for use inside a transaction.
    pub(super) fn freshen(&mut self) {
        self.open.take_if(|open| open.connected.client.is_closed());
    }

    fn with<T>(&mut self, work: impl AsyncFnOnce(&mut Open) -> Result<T>) -> Result<T> {
        let Self { open, shared, name, limit } = self;
        let result = shared.handle.block_on(async {
            let open = match open {
                Some(open) => open,
                None => {
                    open.insert(Open { connected: shared.target.connect(name).await?, statements: HashMap::default() })
                }
            };
            let late = |_| Error::Failed(format!("PostgreSQL did not answer in {limit:?}").into());
            tokio::time::timeout(*limit, work(open)).await.map_err(late)?
        });
        if matches!(result, Err(Error::Failed(_))) {
            self.close();
        }
        result
    }

    /// Sends them all before it waits for any, and returns the rows of each.
    pub(super) fn run(&mut self, calls: &[Call]) -> Result<Vec<Vec<Row>>> {
        self.with(async |Open { connected, statements }| {
            for call in calls {
                if !statements.contains_key(call.sql) {
                    statements.insert(call.sql, connected.client.prepare(call.sql).await?);
                }
            }
            let query = async |call: &Call| {
                let params: Vec<_> = call.params.iter().map(|param| &**param as _).collect();
                connected.client.query(&statements[call.sql], &params).await
            };
            // All are awaited so that the first error is the one returned, and not its echoes.
            Ok(join_all(calls.iter().map(query)).await.into_iter().collect::<std::result::Result<_, _>>()?)
        })
    }

    pub(super) fn query(&mut self, call: Call) -> Result<Vec<Row>> {
        Ok(self.run(&[call])?.remove(0))
    }

    pub(super) fn script(&mut self, sql: &str) -> Result<()> {
        self.with(async |open| Ok(open.connected.client.batch_execute(sql).await?))
    }
}
