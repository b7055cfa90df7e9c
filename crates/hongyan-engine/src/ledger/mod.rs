//! The thread that makes every change to the store.
//!
//! Each turn commits whatever arrived during the last one, so the cost of a sync is shared under
//! load and no timer delays a message when the gateway is idle. Nothing is answered, written to a
//! carrier or posted before the commit that records it.

mod batch;
mod courier;
mod desk;
mod dispatch;
mod inbound;
mod lanes;
mod log;
mod news;
mod outbox;
mod outlets;
mod receipts;
mod requests;
mod transaction;

pub(crate) use desk::{Action, Change, Decisions, Desk, Messages};
pub(crate) use news::{Credit, Delivery, LinkState, Orders, Outgoing, Reply, Report, SlotNews};

use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::{Health, StoreHealth};
use courier::{Courier, Effects};
use desk::{Course, Work};
use hongyan_core::Time;
use hongyan_core::id::IdSource;
use hongyan_core::time::MINUTE;
use hongyan_core::traffic::Outcome;
use hongyan_store::{Error, Key, Result, Tallies, Writer};
use outlets::{Link, Outlet, Outlets};
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, watch};
use transaction::{Answered, Delivered};

/// How much of any bulk work one transaction does.
pub(crate) const SLICE: usize = 512;
/// How often timers are looked at, and a failing store is tried.
const TICK: Duration = Duration::from_millis(500);

struct Ledger {
    plan: Arc<Plan>,
    desk: Arc<Desk>,
    metrics: Arc<Metrics>,
    courier: mpsc::UnboundedSender<Effects>,
    writer: Box<dyn Writer>,
    ids: IdSource,
    lanes: lanes::Lanes,
    outlets: Outlets,
    dispatcher: dispatch::Dispatcher,
    outbox: outbox::Outbox,
    /// Kept until they are on disk, through any number of failed commits.
    answers: Vec<Answered>,
    next_parked: Option<Time>,
    schedule: Schedule,
    tallies: Tallies,
    /// Why the last transaction failed.
    failure: Option<String>,
}

struct Schedule {
    next_tick: Instant,
    next_purge: Instant,
    more_timers: bool,
    more_to_purge: bool,
}

/// What a transaction does besides its input.
#[derive(Clone, Copy)]
struct Chores {
    survey: bool,
    timers: bool,
    purge: bool,
}

/// Makes the first transaction, so that a store that cannot be used is refused at once.
pub(crate) fn start(plan: Arc<Plan>, mut writer: Box<dyn Writer>, metrics: Arc<Metrics>) -> Result<Arc<Desk>> {
    let (running, observer) = watch::channel(());
    let (desk, (courier, commits)) = (Arc::new(Desk::new(observer)), mpsc::unbounded_channel());
    let now = Instant::now();
    let mut ledger = Ledger {
        outlets: Outlets(plan.settings.channels.iter().map(|channel| Outlet::new(channel, &metrics)).collect()),
        ids: writer.ids()?,
        plan: plan.clone(),
        desk: desk.clone(),
        metrics: metrics.clone(),
        courier,
        writer,
        lanes: lanes::Lanes::default(),
        dispatcher: dispatch::Dispatcher::new(),
        outbox: outbox::Outbox::default(),
        answers: Vec::new(),
        next_parked: None,
        schedule: Schedule { next_tick: now, next_purge: now, more_timers: false, more_to_purge: false },
        tallies: Tallies::default(),
        failure: None,
    };
    ledger.turn(Work::default());
    if let Some(failure) = ledger.failure {
        return Err(Error::Failed(failure.into()));
    }
    tokio::spawn(Arc::new(Courier { plan, desk: desk.clone(), metrics, poster: Default::default() }).run(commits));
    let thread = std::thread::Builder::new().name("ledger".into()).spawn(move || {
        let _running = running;
        ledger.run();
    });
    thread.map(|_| desk).map_err(|error| Error::Failed(error.into()))
}

impl Ledger {
    fn run(mut self) {
        loop {
            let wait = self.time_to_spare();
            let work = self.desk.take(wait);
            let course = work.course;
            if course == Course::Halt {
                return;
            }
            self.outbox.is_closed = course == Course::WindDown;
            self.turn(work);
            if course == Course::WindDown && self.outbox.is_idle() && self.answers.is_empty() {
                return;
            }
        }
    }

    /// Until there is something to do that nobody will ring for.
    fn time_to_spare(&mut self) -> Duration {
        let (to_tick, now) = (self.schedule.next_tick.saturating_duration_since(Instant::now()), crate::now());
        if self.failure.is_some() {
            return to_tick;
        }
        if self.schedule.more_timers || self.schedule.more_to_purge || self.writer.has_chores() {
            return Duration::ZERO;
        }
        let dues =
            [dispatch::next_claim(&self.lanes, &mut self.outlets, now), self.outbox.next_post(), self.next_parked];
        dues.into_iter().flatten().map(|due| due.since(now)).fold(to_tick, Duration::min)
    }

    fn turn(&mut self, Work { requests, news, posted, .. }: Work) {
        let mut deliveries = Vec::new();
        news.into_iter().for_each(|news| self.hear(news, &mut deliveries));
        posted.into_iter().for_each(|posted| self.outbox.hear(posted));
        let started = Instant::now();
        let chores = self.chores(started);
        let effects = if self.failure.is_some() && !chores.survey {
            self.refuse()
        } else {
            match self.transact(requests, deliveries, chores) {
                Ok(effects) => self.succeed(effects),
                Err(error) => self.fail(&error),
            }
        };
        self.metrics.commits.observe(started.elapsed().as_secs_f64());
        self.desk.publish(self.health());
        if !effects.is_empty() {
            let _ = self.courier.send(effects);
        }
    }

    fn chores(&mut self, now: Instant) -> Chores {
        let schedule = &mut self.schedule;
        let is_tick = now >= schedule.next_tick;
        if is_tick {
            schedule.next_tick = now + TICK;
        }
        if now >= schedule.next_purge {
            schedule.next_purge = now + (self.plan.settings.retention / 10).clamp(TICK, MINUTE);
            schedule.more_to_purge = true;
        }
        Chores { survey: is_tick, timers: is_tick || schedule.more_timers, purge: schedule.more_to_purge }
    }

    fn hear(&mut self, news: SlotNews, deliveries: &mut Vec<Delivered>) {
        match news {
            SlotNews::Opened { term, channel, orders: worker } => {
                let link = Link {
                    term,
                    state: LinkState::Connecting,
                    given: Credit::default(),
                    orders: Orders::default(),
                    worker,
                };
                self.outlets
                    .named(&channel.name)
                    .into_iter()
                    .zip([link])
                    .for_each(|(outlet, link)| outlet.links.push(link));
            }
            SlotNews::Closed { term } => {
                if let Some((outlet, place)) = self.outlets.with_term(term) {
                    outlet.links.remove(place);
                    outlet.is_untried = false;
                }
                self.schedule.more_timers = true;
            }
            SlotNews::Report(Report { term, state, replies, deliveries: delivered }) => {
                let Some((outlet, place)) = self.outlets.with_term(term) else {
                    return;
                };
                let (link, channel, was_failing) =
                    (&mut outlet.links[place], &outlet.settings.name, outlet.breaker.is_open());
                outlet.is_untried &= state == LinkState::Connecting;
                link.state = state;
                link.orders.reports += 1;
                for reply in replies {
                    link.orders.written += usize::from(reply.written);
                    outlet.breaker.record(reply.id, reply.answer.outcome.verdict());
                    let key = match &reply.answer.outcome {
                        Outcome::Accepted { carrier_id }
                            if outlet.settings.receipts.is_some() && !carrier_id.is_empty() =>
                        {
                            Some(Key::carrier_id(&outlet.account, carrier_id))
                        }
                        _ => None,
                    };
                    self.answers.push(Answered { channel: channel.clone(), key, reply });
                }
                for (id, delivery) in delivered {
                    if let Delivery::Receipt(receipt) = &delivery {
                        self.metrics.receipt(receipt.state);
                    }
                    link.orders.deliveries.push(id);
                    deliveries.push((channel.clone(), outlet.account.clone(), delivery));
                }
                match (was_failing, outlet.breaker.is_open()) {
                    (false, true) => {
                        tracing::warn!(%channel, "the channel is failing as a whole; it gets only probes until one succeeds")
                    }
                    (true, false) => tracing::info!(%channel, "the channel is working again"),
                    _ => {}
                }
            }
        }
    }

    fn succeed(&mut self, mut effects: Effects) -> Effects {
        if self.failure.take().is_some() {
            tracing::info!("the store is working again");
        }
        self.answers.clear();
        self.outbox.committed();
        effects.posts = mem::take(&mut self.outbox.started);
        for link in self.outlets.links().filter(|link| link.orders.reports > 0 || !link.orders.parts.is_empty()) {
            effects.orders.push((link.worker.clone(), Orders { stored: true, ..mem::take(&mut link.orders) }));
        }
        effects
    }

    fn fail(&mut self, error: &Error) -> Effects {
        self.writer.abort();
        if self.failure.replace(error.to_string()).is_none() {
            tracing::error!(%error, "the store is failing; requests are refused until it works again");
        }
        // The commit may have taken effect after all, so its claims are released as if it had.
        for outlet in &mut self.outlets.0 {
            for link in &mut outlet.links {
                for part in link.orders.parts.drain(..) {
                    *link.given.of(part.on_code_credit) -= 1;
                    self.answers.push(Answered {
                        channel: outlet.settings.name.clone(),
                        key: None,
                        reply: part.reply(Outcome::Unsent, None),
                    });
                }
            }
        }
        self.outbox.failed();
        self.refuse()
    }

    /// Has carriers send again what could not be stored.
    fn refuse(&mut self) -> Effects {
        let links = self.outlets.links().filter(|link| !link.orders.deliveries.is_empty());
        let refusal = |link: &mut Link| {
            (link.worker.clone(), Orders { deliveries: mem::take(&mut link.orders.deliveries), ..Orders::default() })
        };
        Effects { orders: links.map(refusal).collect(), ..Effects::default() }
    }

    fn health(&self) -> Health {
        let Tallies { awaiting_retry, failed, waiting_events, dead_events, unmatched_receipts } = self.tallies;
        Health {
            store: StoreHealth { ok: self.failure.is_none(), error: self.failure.clone() },
            channels: self.outlets.0.iter().map(Outlet::health).collect(),
            backlog: self.lanes.health(crate::now()),
            awaiting_retry,
            failed,
            waiting_events,
            dead_events,
            unmatched_receipts,
        }
    }
}
