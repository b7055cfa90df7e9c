//! Listing, replaying and deleting dead letters. A queue can be read only from its head, so each call takes
//! deliveries on a connection of its own, and those that it does not acknowledge go back.

use super::Amqp;
use super::broker::goodbye;
use super::duty::{Fault, answer};
use super::letter::{self, Letter};
use super::publish::{Fate, publish};
use super::topology::Queue;
use futures_util::StreamExt;
use hongyan_core::Name;
use hongyan_engine::{Code, Refusal, Tenant};
use lapin::protocol::constants::REPLY_SUCCESS;
use lapin::{Channel, Connection, Consumer};
use parking_lot::Mutex;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

/// How far from the head a letter can be listed or found by its id. Each call holds so many.
const REACH: usize = super::AmqpSettings::HIGHEST_PREFETCH as usize;
const REPLAYED_AT_ONCE: usize = 200;
const LONGEST_REPLAY: Duration = Duration::from_secs(20);
/// For a turn to read, for a letter that another reader may have taken, and for letters to be back in their queue.
const WAIT: Duration = Duration::from_secs(5);
const SHOWN_BYTES: usize = 4096;

/// One that someone else put in the queue has no id, code, detail or time.
#[derive(Debug, Serialize, ToSchema)]
pub struct DeadLetter {
    pub id: Option<String>,
    pub message_id: String,
    /// `send` or `otp`: where it came from, and where a replay puts it.
    pub queue: &'static str,
    /// As the API would have refused it.
    pub code: Option<String>,
    pub detail: Option<String>,
    #[schema(format = DateTime)]
    pub refused_at: Option<String>,
    /// The first 4,096 bytes. Null if it came as a code, or has `params`, which may hold one.
    pub body: Option<String>,
}

pub struct DeadLetters {
    /// Oldest first.
    pub items: Vec<DeadLetter>,
    pub total: usize,
    /// How many to skip for the next page.
    pub next: Option<usize>,
}

/// Two readers of a queue would each see a part of it.
#[derive(Default)]
pub(super) struct Readers(Mutex<HashMap<Name, Arc<tokio::sync::Mutex<()>>>>);

struct Reading<'a> {
    tenant: &'a str,
    connection: Connection,
    channel: Channel,
    letters: Consumer,
    /// Those that were in the queue at the start.
    total: usize,
    seen: usize,
    removed: usize,
    _turn: OwnedMutexGuard<()>,
}

fn unavailable(fault: Fault) -> Refusal {
    Refusal::new(Code::Unavailable, fault)
}

fn origin(letter: &Letter) -> Queue {
    if letter.text_of(letter::QUEUE) == Some(Queue::Otp.word()) { Queue::Otp } else { Queue::Send }
}

impl From<Letter> for DeadLetter {
    fn from(letter: Letter) -> Self {
        let [id, code, detail, refused_at] = [letter::ID, letter::CODE, letter::REASON, letter::DIED_AT]
            .map(|name| letter.text_of(name).map(Into::into));
        // The body may be no JSON at all, and a template may be of that class.
        let has = |word: &[u8]| letter.body.windows(word.len()).any(|it| it == word);
        let is_code = origin(&letter) == Queue::Otp || has(b"\"otp\"") || has(b"\"params\"");
        let body =
            (!is_code).then(|| String::from_utf8_lossy(&letter.body[..letter.body.len().min(SHOWN_BYTES)]).into());
        Self { id, queue: origin(&letter).word(), message_id: letter.id.into(), code, detail, refused_at, body }
    }
}

impl Amqp {
    async fn read<'a>(&self, tenant: &'a Tenant) -> Result<Reading<'a>, Refusal> {
        if !tenant.amqp {
            return Err(Refusal::new(Code::NotFound, "this tenant has amqp = false"));
        }
        let (settings, tenant) = (&self.shared.settings, &tenant.name);
        let turn = self.readers.0.lock().entry(tenant.clone()).or_default().clone();
        let busy = |_| unavailable("another request is reading these dead letters; try again".into());
        let _turn = timeout(WAIT, turn.lock_owned()).await.map_err(busy)?;
        let open = async {
            let connection = settings.broker.connect("dead letters").await?;
            let (channel, queue) = Queue::Dead.declare(&connection, tenant, settings.queue_type).await?;
            let total = queue.message_count() as usize;
            // No more than were counted: one that is on its way at the cancel would go back ahead of all the others.
            let letters = Queue::Dead.consume(&channel, tenant, total.clamp(1, REACH) as u16).await?;
            answer(channel.confirm_select(Default::default())).await?;
            Ok(Reading { tenant, connection, channel, letters, total, seen: 0, removed: 0, _turn })
        };
        open.await.map_err(unavailable)
    }

    pub async fn dead_letters(&self, tenant: &Tenant, skip: usize, limit: usize) -> Result<DeadLetters, Refusal> {
        let end = skip.saturating_add(limit).min(REACH);
        let (mut reading, mut items) = (self.read(tenant).await?, Vec::new());
        while let Some(letter) = reading.next(end).await? {
            items.extend((reading.seen > skip).then(|| letter.into()));
        }
        let total = reading.total;
        reading.close().await;
        Ok(DeadLetters { items, total, next: (end < total.min(REACH)).then_some(end) })
    }

    /// Puts one, or all, back in the queues that they came from. Returns how many: after 20 s it leaves the rest.
    pub async fn replay_dead_letters(&self, tenant: &Tenant, only: Option<&str>) -> Result<usize, Refusal> {
        if self.shared.publishing.is_blocked() {
            return Err(unavailable("the broker has blocked publishing; try again once it has room".into()));
        }
        let mut reading = self.read(tenant).await?;
        let replayed = match only {
            Some(id) => match reading.find(id).await {
                Ok(letter) => reading.replay(&[letter]).await,
                Err(refusal) => Err(refusal),
            },
            None => reading.replay_all().await,
        };
        let count = reading.removed;
        reading.close().await;
        replayed.map(|()| count)
    }

    pub async fn delete_dead_letter(&self, tenant: &Tenant, id: &str) -> Result<(), Refusal> {
        let mut reading = self.read(tenant).await?;
        let deleted = async {
            let letter = reading.find(id).await?;
            reading.remove(&letter).await
        };
        let deleted = deleted.await;
        reading.close().await;
        deleted
    }
}

impl Reading<'_> {
    /// It stops at those that were there at the start, so letters that die again at once do not keep it going.
    async fn next(&mut self, end: usize) -> Result<Option<Letter>, Refusal> {
        if self.seen >= end.min(self.total) {
            return Ok(None);
        }
        let Ok(Some(delivery)) = timeout(WAIT, self.letters.next()).await else {
            self.total = self.seen;
            return Ok(None);
        };
        self.seen += 1;
        delivery.map(|delivery| Some(delivery.into())).map_err(|error| unavailable(error.to_string()))
    }

    async fn find(&mut self, id: &str) -> Result<Letter, Refusal> {
        while let Some(letter) = self.next(REACH).await? {
            if letter.text_of(letter::ID) == Some(id) {
                return Ok(letter);
            }
        }
        Err(Refusal::new(Code::NotFound, format!("there is no such dead letter among the oldest {REACH}")))
    }

    async fn remove(&mut self, letter: &Letter) -> Result<(), Refusal> {
        self.removed += 1;
        answer(self.channel.basic_ack(letter.tag, Default::default())).await.map_err(unavailable)
    }

    async fn replay(&mut self, letters: &[Letter]) -> Result<(), Refusal> {
        let copies = letters.iter().map(|letter| letter.again(self.tenant, origin(letter))).collect();
        let fates = answer(publish(&self.channel, &"".into(), copies)).await.map_err(unavailable)?;
        let mut outcome = Ok(());
        for (letter, fate) in letters.iter().zip(fates) {
            if fate == Fate::Confirmed {
                self.remove(letter).await?;
            } else {
                let queue = origin(letter).of(self.tenant);
                outcome = Err(unavailable(format!("the queue {queue} is full or missing; what it refused stays dead")));
            }
        }
        outcome
    }

    async fn replay_all(&mut self) -> Result<(), Refusal> {
        let began = Instant::now();
        while self.seen < self.total && began.elapsed() < LONGEST_REPLAY {
            let (end, mut letters) = (self.seen + REPLAYED_AT_ONCE, Vec::new());
            while let Some(letter) = self.next(end).await? {
                letters.push(letter);
            }
            self.replay(&letters).await?;
        }
        Ok(())
    }

    /// The broker takes the letters back in its own time, and the next reader must find them there.
    async fn close(mut self) {
        // A quorum queue puts what comes back behind what came back before, so only taking all keeps the order.
        while let Ok(Some(_)) = self.next(REACH).await {}
        let taken_back = async {
            // A channel holds back acknowledgements that a quorum queue is behind with, and drops them if it closes.
            // The queue answers a cancel only once it has caught up.
            answer(self.channel.basic_cancel(self.letters.tag(), Default::default())).await?;
            answer(self.channel.close(REPLY_SUCCESS, "".into())).await?;
            let channel = answer(self.connection.create_channel()).await?;
            loop {
                let queue = Queue::Dead.measure(&channel, self.tenant).await?;
                if queue.message_count() as usize + self.removed >= self.total {
                    return Ok::<_, Fault>(());
                }
                sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = timeout(WAIT, taken_back).await;
        goodbye(&self.connection).await;
    }
}
