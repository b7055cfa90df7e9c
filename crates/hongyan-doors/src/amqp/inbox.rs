//! One queue's consumer. A delivery is acknowledged only once its message is on our disk, or a copy of it is on the
//! broker's. None is ever rejected or requeued, since that would count towards the queue's delivery limit.

use super::Shared;
use super::duty::{Duty, Fault, answer};
use super::letter::Letter;
use super::publish::{Fate, publish};
use super::topology::Queue;
use crate::Problem;
use futures_util::{FutureExt, StreamExt};
use hongyan_core::Name;
use hongyan_core::guard::Limit;
use hongyan_core::time::MINUTE;
use hongyan_engine::{Code, Refusal, limits};
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::{Channel, Connection, Consumer};
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

const SECOND: Duration = Duration::from_secs(1);

struct Held {
    letter: Letter,
    since: Instant,
}

/// On its way to the dead letters with its problem, or else to the back of its own queue.
type Leaving = (Held, Option<Problem>);

struct Inbox {
    shared: Arc<Shared>,
    tenant: Name,
    queue: Queue,
    channel: Channel,
    /// The tags of all that are not acknowledged.
    unsettled: BTreeSet<u64>,
    waiting: VecDeque<Held>,
    leaving: Vec<Leaving>,
    /// At most one. It is a task of its own, so that good messages pass while the broker blocks publishing.
    moving: JoinSet<Vec<(Leaving, bool)>>,
    paused_until: Option<Instant>,
    /// How many to offer next. After a pause one goes ahead, since each refusal may cost a write.
    helping: usize,
}

/// How long to pause, if the refusal passes and says nothing of this message. To wait for a limit on one number
/// would hold up all the others.
fn pause_for(refusal: &Refusal) -> Option<Duration> {
    match (refusal.code, refusal.limit) {
        (Code::Unavailable | Code::BacklogFull, _) => Some(SECOND / 2),
        (_, Some(Limit::Rate)) => Some(SECOND / 10),
        (_, Some(Limit::DailyParts | Limit::DailySpend)) => {
            Some(refusal.retry_after.map_or(MINUTE, |seconds| MINUTE.min(seconds * SECOND)))
        }
        _ => None,
    }
}

pub(super) async fn keep(tenant: Name, queue: Queue, mut duty: Duty) {
    let shared = duty.shared.clone();
    while let Some(connection) = duty.connection(&shared.consuming).await {
        let consumed = consume(&connection, &tenant, queue, &mut duty).await;
        shared.figures.held(&tenant, queue).set(0);
        if let Err(fault) = consumed {
            duty.failed(&connection, &fault).await;
        }
    }
}

async fn consume(connection: &Connection, tenant: &Name, queue: Queue, duty: &mut Duty) -> Result<(), Fault> {
    let shared = duty.shared.clone();
    let (kind, prefetch) = (shared.settings.queue_type, shared.settings.prefetch);
    let begin = async {
        Queue::Dead.declare(connection, tenant, kind).await?;
        let (channel, _) = queue.declare(connection, tenant, kind).await?;
        Ok::<_, Fault>((queue.consume(&channel, tenant, prefetch).await?, channel))
    };
    // Nothing is held yet, so a stop need not wait for a queue that does not answer.
    let Some((mut deliveries, channel)) = duty.stop.or(begin).await.transpose()? else { return Ok(()) };
    duty.works();
    let (mut reloads, held) = (shared.engine.reloads(), shared.figures.held(tenant, queue));
    let (unsettled, waiting, leaving, moving) = Default::default();
    let (tenant, paused_until, helping) = (tenant.clone(), None, usize::MAX);
    let mut inbox =
        Inbox { shared, tenant, queue, channel, unsettled, waiting, leaving, moving, paused_until, helping };
    loop {
        held.set(inbox.unsettled.len() as i64);
        let (pause, has_work) = (inbox.paused_until, inbox.has_work());
        tokio::select! {
            biased;
            _ = duty.stop.or(std::future::pending::<()>()) => return inbox.finish(deliveries).await,
            Some(moved) = inbox.moving.join_next() => inbox.moved(moved.map_err(|error| error.to_string())?).await?,
            // The operator may have raised the limit.
            Ok(()) = reloads.changed(), if pause.is_some() => inbox.paused_until = None,
            () = async { sleep_until(pause.unwrap_or_else(Instant::now)).await }, if pause.is_some() => inbox.paused_until = None,
            delivery = deliveries.next() => inbox.receive(delivery)?,
            () = async {}, if has_work => {}
        }
        while let Some(delivery) = deliveries.next().now_or_never() {
            inbox.receive(delivery)?;
        }
        inbox.offer().await?;
    }
}

impl Inbox {
    fn has_work(&self) -> bool {
        self.paused_until.is_none() && !self.waiting.is_empty()
    }

    fn receive(&mut self, delivery: Option<lapin::Result<Delivery>>) -> Result<(), Fault> {
        let delivery = delivery.ok_or("the broker cancelled the consumer, as it does when a queue is deleted")?;
        let letter = Letter::from(delivery.map_err(|error| error.to_string())?);
        self.unsettled.insert(letter.tag);
        self.waiting.push_back(Held { letter, since: Instant::now() });
        Ok(())
    }

    /// Offers one batch to the engine, unless the queue is paused.
    async fn offer(&mut self) -> Result<(), Fault> {
        if !self.has_work() {
            return Ok(());
        }
        // The broker delivers one half of the prefetch while we commit the other.
        let most = usize::from(self.shared.settings.prefetch).div_ceil(2).min(limits::BATCH).min(self.helping);
        let batch: Vec<_> = self.waiting.drain(..most.min(self.waiting.len())).collect();
        let read = |held: &Held| match held.letter.request(self.queue) {
            Ok(request) => (Ok(request), None),
            Err(problem) => (Err(Refusal::new(Code::InvalidRequest, "")), Some(problem)),
        };
        let (requests, unreadable): (Vec<_>, Vec<_>) = batch.iter().map(read).unzip();
        let answers = match self.shared.engine.tenant(&self.tenant) {
            Some(tenant) => self.shared.engine.send_batch(&tenant, requests).await,
            None => Err(Refusal::new(Code::Unavailable, "the tenant is no longer configured")),
        };
        let answers = answers.unwrap_or_else(|refusal| vec![Err(refusal); batch.len()]);

        let (mut accepted, mut refused, mut pause) = (Vec::new(), Vec::new(), None);
        for ((held, unreadable), answer) in batch.into_iter().zip(unreadable).zip(answers) {
            match (unreadable, answer) {
                (None, Ok(_)) => accepted.push(held.letter.tag),
                (None, Err(refusal)) => match pause_for(&refusal) {
                    Some(length) => {
                        pause.get_or_insert(length);
                        refused.push(held);
                    }
                    None => self.leaving.push((held, Some(refusal.into()))),
                },
                (problem, _) => self.leaving.push((held, problem)),
            }
        }
        // What went ahead alone goes to the back, since another may be of a class, or a size, that there is room for.
        match self.helping {
            1 if pause > Some(SECOND / 10) => self.waiting.extend(refused),
            _ => refused.into_iter().rev().for_each(|held| self.waiting.push_front(held)),
        }
        self.helping = self.helping.saturating_mul(4);
        if let Some(length) = pause {
            self.pause(length);
        }
        self.start_moving();
        self.shared.figures.messages(&self.tenant, "accepted").inc_by(accepted.len() as u64);
        self.acknowledge(accepted).await
    }

    /// The broker closes a channel that keeps a delivery too long, and counts that against the message. So those
    /// that we have held long are published anew.
    fn pause(&mut self, length: Duration) {
        let (now, hold) = (Instant::now(), self.shared.settings.hold);
        let (overdue, kept): (VecDeque<_>, _) = self.waiting.drain(..).partition(|held| held.since + hold <= now);
        self.leaving.extend(overdue.into_iter().map(|held| (held, None)));
        self.waiting = kept;
        let next_overdue = self.waiting.iter().map(|held| held.since).min().unwrap_or(now) + hold;
        (self.paused_until, self.helping) = (Some(next_overdue.min(now + length)), 1);
    }

    fn start_moving(&mut self) {
        if self.leaving.is_empty() || !self.moving.is_empty() {
            return;
        }
        let (shared, tenant, queue) = (self.shared.clone(), self.tenant.clone(), self.queue);
        let leaving = std::mem::take(&mut self.leaving);
        self.moving.spawn(async move {
            let fates = copy(&shared, &tenant, queue, &leaving).await;
            let has_left = |place: usize| fates.as_ref().is_ok_and(|fates| fates[place] == Fate::Confirmed);
            if !(0..leaving.len()).all(has_left) {
                let fault = fates.as_ref().err().map_or("the broker refused them; a queue may be full", String::as_str);
                tracing::warn!(queue = %queue.of(&tenant), fault, "cannot set messages aside; they are kept");
                sleep(5 * SECOND).await;
            }
            leaving.into_iter().enumerate().map(|(place, leaving)| (leaving, has_left(place))).collect()
        });
    }

    /// Those that could not be moved are offered again.
    async fn moved(&mut self, moved: Vec<(Leaving, bool)>) -> Result<(), Fault> {
        let (mut gone, mut dead) = (Vec::new(), 0);
        for ((held, problem), has_left) in moved {
            if has_left {
                gone.push(held.letter.tag);
                dead += u64::from(problem.is_some());
            } else {
                self.waiting.push_back(held);
            }
        }
        if dead > 0 {
            tracing::info!(queue = %self.queue.of(&self.tenant), count = dead, "refused messages went to the dead letters");
        }
        self.shared.figures.messages(&self.tenant, "dead").inc_by(dead);
        self.shared.figures.messages(&self.tenant, "put_back").inc_by(gone.len() as u64 - dead);
        self.start_moving();
        self.acknowledge(gone).await
    }

    /// One frame answers all those before the first that is still held.
    async fn acknowledge(&mut self, mut tags: Vec<u64>) -> Result<(), Fault> {
        tags.iter().for_each(|tag| _ = self.unsettled.remove(tag));
        tags.sort_unstable();
        let first_held = self.unsettled.first().copied().unwrap_or(u64::MAX);
        let (run, rest) = tags.split_at(tags.partition_point(|&tag| tag < first_held));
        let mut acks = Vec::new();
        for &tag in run.last().into_iter().chain(rest) {
            acks.push(self.channel.basic_ack(tag, BasicAckOptions { multiple: tag < first_held }));
        }
        answer(futures_util::future::try_join_all(acks)).await.map(drop)
    }

    /// Settles what has been delivered, so that a stop makes no redeliveries unless the queue is paused.
    async fn finish(mut self, mut deliveries: Consumer) -> Result<(), Fault> {
        answer(self.channel.basic_cancel(deliveries.tag(), Default::default())).await?;
        while let Some(delivery) = deliveries.next().await {
            self.receive(Some(delivery))?;
        }
        while self.has_work() {
            self.offer().await?;
        }
        let has_held_some = !self.unsettled.is_empty();
        while let Ok(Some(Ok(moved))) = timeout(2 * SECOND, self.moving.join_next()).await {
            self.moved(moved).await?;
        }
        // Behind one that is held each acknowledgement is a frame of its own. A quorum queue falls behind with many,
        // and a channel that closes then drops them. With the consumer cancelled, nothing tells when it has caught up.
        if has_held_some {
            sleep(SECOND).await;
        }
        answer(self.channel.close(REPLY_SUCCESS, "".into())).await
    }
}

/// It waits for as long as the broker blocks publishing: giving up would not take the copies back.
async fn copy(shared: &Shared, tenant: &str, queue: Queue, leaving: &[Leaving]) -> Result<Vec<Fate>, Fault> {
    let connection = shared.publishing.usable().await;
    let (channel, _) = Queue::Dead.declare(&connection, tenant, shared.settings.queue_type).await?;
    answer(channel.confirm_select(Default::default())).await?;
    let copies = leaving.iter().map(|(held, problem)| match problem {
        Some(problem) => held.letter.dead(tenant, queue, problem),
        None => held.letter.again(tenant, queue),
    });
    publish(&channel, &"".into(), copies.collect()).await.map_err(|error| error.to_string())
}
