//! Reading, on connections of its own so that it never holds up a commit.

use crate::{Code, Engine, Refusal, Scope, Tenant};
use hongyan_core::guard::Limit;
use hongyan_core::{MessageId, Number, Record, Time};
use hongyan_store::{DeadEvent, Event, EventPage, Page, Reader, Search, Store, Unmatched};
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::Semaphore;

const READERS: usize = 4;

pub(crate) struct Readers {
    store: Arc<dyn Store>,
    idle: Arc<Mutex<Vec<Box<dyn Reader>>>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, idle: Arc::default(), turns: Semaphore::new(READERS).into() }
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut dyn Reader) -> hongyan_store::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (turn, store, idle) = (self.turns.clone().acquire_owned().await, self.store.clone(), self.idle.clone());
        let work = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let reader = idle.lock().pop();
            let mut reader = reader.map_or_else(|| store.reader(), Ok)?;
            // A reader that failed is dropped, in case its connection is what broke.
            read(&mut *reader).inspect(|_| idle.lock().push(reader))
        });
        let answer = work.await.map_err(|_| Refusal::store_failed())?;
        answer
            .inspect_err(|error| tracing::warn!(%error, "a read of the store failed"))
            .map_err(|_| Refusal::store_failed())
    }
}

impl Engine {
    pub async fn message(&self, scope: Scope<'_>, id: MessageId) -> Result<Record, Refusal> {
        let record = self.readers.read(move |reader| reader.message(id)).await?;
        let in_scope = |record: &Record| scope.tenant().is_none_or(|tenant| tenant == record.message.tenant);
        record.filter(in_scope).ok_or_else(Refusal::no_such_message)
    }

    /// A tenant's scope overrides `search.tenant`.
    pub async fn search(&self, scope: Scope<'_>, mut search: Search) -> Result<Page<Record>, Refusal> {
        search.tenant = scope.tenant().or(search.tenant);
        self.readers.read(move |reader| reader.search(&search)).await
    }

    /// The latest codes to a number that the abuse limits refused, oldest first.
    pub async fn refusals(&self, tenant: &Tenant, to: Number) -> Result<Vec<(Time, Limit)>, Refusal> {
        let key = self.desk.plan().number_key(&tenant.name, to);
        Ok(self
            .readers
            .read(move |reader| reader.guard(key))
            .await?
            .unwrap_or_default()
            .refusals(crate::now())
            .collect())
    }

    /// Oldest first, each with its cursor.
    pub async fn events(
        &self,
        tenant: &Tenant,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, Event)>, Refusal> {
        let tenant = tenant.name.clone();
        match self.readers.read(move |reader| reader.events(&tenant, after, limit)).await? {
            EventPage::Events(events) => Ok(events),
            EventPage::Gone => Err(Refusal::of_field(
                Code::CursorExpired,
                "after",
                "events after this cursor have passed retention; start again without it",
            )),
        }
    }

    /// Newest first, from below the id `before`.
    pub async fn dead_events(&self, scope: Scope<'_>, before: i64, limit: usize) -> Result<Page<DeadEvent>, Refusal> {
        let tenant = scope.tenant();
        self.readers.read(move |reader| reader.dead_events(tenant.as_ref(), before, limit)).await
    }

    /// For the operator. Newest first, from below the id `before`.
    pub async fn unmatched_receipts(&self, before: i64, limit: usize) -> Result<Page<Unmatched>, Refusal> {
        self.readers.read(move |reader| reader.unmatched(before, limit)).await
    }
}
