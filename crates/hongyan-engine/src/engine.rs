//! The handle that doors hold, and the order in which the engine starts and stops.

use crate::intake::{Intake, limits};
use crate::ledger::{self, Action, Change, Decisions, Desk, Messages};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queries::Readers;
use crate::{Accepted, Amendment, Code, Health, Refusal, Request, Settings, Tenant, WebhookKey, now, worker};
use hongyan_core::{Class, EventId, Message, MessageId, Name, Number, Record};
use hongyan_store::Store;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

/// The part of the time for stopping that is kept for the last commits and goodbyes.
const CLOSING_SHARE: f64 = 0.1;

/// Whose data a caller may see and change.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Tenant(&'a Tenant),
    Operator,
}

impl Scope<'_> {
    pub(crate) fn tenant(self) -> Option<Name> {
        match self {
            Self::Tenant(tenant) => Some(tenant.name.clone()),
            Self::Operator => None,
        }
    }
}

pub struct Engine {
    pub(crate) plan: Arc<Plan>,
    pub(crate) readers: Readers,
    desk: Arc<Desk>,
    metrics: Arc<Metrics>,
    stopping: AtomicBool,
    /// Set to the time by which links must give up waiting for answers.
    drain: watch::Sender<Option<Instant>>,
    workers: Mutex<JoinSet<()>>,
}

impl Engine {
    /// Recovers the store, then starts sending. It blocks meanwhile, and needs a tokio runtime.
    pub fn start(settings: Settings, store: Arc<dyn Store>) -> hongyan_store::Result<Arc<Self>> {
        let (plan, metrics) = (Arc::new(Plan::new(settings)), Arc::new(Metrics::new()));
        let desk = ledger::start(plan.clone(), store.writer()?, metrics.clone())?;
        let (drain, mut workers) = (watch::Sender::new(None), JoinSet::new());
        for channel in plan.settings.channels.iter().cloned().map(Arc::new) {
            for number in 1..=channel.connections {
                let slot =
                    worker::Slot { channel: channel.clone(), number, desk: desk.clone(), drain: drain.subscribe() };
                workers.spawn(slot.supervise(store.clone(), metrics.clone()));
            }
        }
        let (readers, workers) = (Readers::new(store), Mutex::new(workers));
        Ok(Arc::new(Self { plan, readers, desk, metrics, stopping: false.into(), drain, workers }))
    }

    pub fn authenticate(&self, api_key: &[u8]) -> Option<Arc<Tenant>> {
        self.plan.authenticate(api_key).cloned()
    }

    pub fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.plan.tenant(name).cloned()
    }

    pub fn tenants(&self) -> &[Tenant] {
        &self.plan.settings.tenants
    }

    pub fn webhook_key(&self, tenant: &str) -> Option<WebhookKey> {
        self.plan.webhook_key(tenant).cloned()
    }

    /// Reads a number as a request's `to` is read.
    pub fn recipient(&self, to: &str) -> Result<Number, Refusal> {
        self.plan.recipient(to)
    }

    /// Returns once the message is on disk.
    pub async fn send(&self, tenant: &Tenant, request: Request) -> Result<Accepted, Refusal> {
        let message = Intake { plan: &self.plan, tenant }.check(request, now())?;
        self.desk.accept(Messages::from_buf([message])).await?.remove(0)
    }

    /// One answer for each request. A request that the door has refused already keeps its place.
    pub async fn send_batch(
        &self,
        tenant: &Tenant,
        requests: Vec<Result<Request, Refusal>>,
    ) -> Result<Vec<Result<Accepted, Refusal>>, Refusal> {
        if !(1..=limits::BATCH).contains(&requests.len()) {
            return Err(Refusal::of_field(
                Code::InvalidRequest,
                "messages",
                format!("must hold from 1 to {}", limits::BATCH),
            ));
        }
        let (intake, now, mut messages) = (Intake { plan: &self.plan, tenant }, now(), Messages::new());
        let check =
            |request: Result<Request, Refusal>| intake.check(request?, now).map(|message| messages.push(message));
        let checked: Vec<_> = requests.into_iter().map(check).collect();
        let mut decisions =
            if messages.is_empty() { Decisions::new() } else { self.desk.accept(messages).await? }.into_iter();
        Ok(checked
            .into_iter()
            .map(|checked| checked.and_then(|()| decisions.next().expect("one for each message")))
            .collect())
    }

    pub async fn cancel(&self, scope: Scope<'_>, id: MessageId) -> Result<Record, Refusal> {
        self.desk.change(Change { id, tenant: scope.tenant(), action: Action::Cancel }).await
    }

    pub async fn replay(&self, scope: Scope<'_>, id: MessageId, amendment: Amendment) -> Result<Record, Refusal> {
        let message = self.message(scope, id).await?.message;
        if message.class == Class::Otp {
            return Err(Refusal::new(Code::NotReplayable, "a code is erased when its message ends; send a new one"));
        }
        let Some(tenant) = self.plan.tenant(&message.tenant) else {
            return Err(Refusal::new(Code::NotReplayable, "the message's tenant is no longer configured"));
        };
        let amended = Intake { plan: &self.plan, tenant }.amend(Message::clone(&message), amendment)?;
        let action = Action::Replay((amended != *message).then(|| amended.into()));
        self.desk.change(Change { id, tenant: scope.tenant(), action }).await
    }

    /// Posts a tenant's dead events again: one, or all. Returns how many.
    pub async fn replay_events(&self, tenant: &Tenant, only: Option<EventId>) -> Result<usize, Refusal> {
        // Those that die again at once must not keep this going.
        let (mut replayed, dead) = (0, self.health().dead_events.unsigned_abs() as usize);
        loop {
            let revived = self.desk.revive(tenant.name.clone(), only).await?;
            replayed += revived;
            if revived < ledger::SLICE || replayed > dead {
                break;
            }
        }
        if only.is_some() && replayed == 0 {
            return Err(Refusal::new(Code::NotFound, "there is no such dead event"));
        }
        Ok(replayed)
    }

    pub fn health(&self) -> Health {
        self.desk.health()
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        self.metrics.render(&self.health())
    }

    /// False once the engine is broken beyond what it can mend itself.
    pub fn is_live(&self) -> bool {
        !self.desk.has_ended() || self.stopping.load(Ordering::Relaxed)
    }

    /// Whether new requests should come here. Channels have no say: what cannot be sent is queued.
    pub fn is_ready(&self) -> bool {
        self.desk.is_working() && !self.stopping.load(Ordering::Relaxed)
    }

    /// Resolves when the engine has stopped, which before [`stop`](Self::stop) means that it broke.
    pub async fn ended(&self) {
        self.desk.ended().await;
    }

    /// Fails readiness. Requests are still served.
    pub fn announce_stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    /// Call once the doors are closed. Drains the links, finishes the posts under way and commits
    /// the results. Returns whether all of that fitted in `limit`; what did not is taken back later.
    pub async fn stop(&self, limit: Duration) -> bool {
        self.announce_stop();
        let deadline = Instant::now() + limit;
        self.drain.send_replace(Some(deadline - limit.mul_f64(CLOSING_SHARE)));
        let workers = std::mem::take(&mut *self.workers.lock());
        let drained = timeout_at(deadline, workers.join_all()).await.is_ok();
        self.desk.wind_down();
        let ended = timeout_at(deadline, self.desk.ended()).await.is_ok();
        self.desk.halt();
        drained && ended
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.desk.halt();
    }
}
