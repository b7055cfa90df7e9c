//! The benchmark's side of the traffic: the application that sends and hears back, and the phones.

use crate::gateway::Gateway;
use crate::http::Connection;
use crate::inputs::Inputs;
use crate::tally::Tally;
use anyhow::{Context, Result, bail, ensure};
use hongyan_sim::{Received, providers};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::task::JoinSet;

pub(crate) const CONNECTIONS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// Messages in each request.
    pub(crate) batch: usize,
    /// Without one, each connection sends again as soon as it is answered.
    pub(crate) per_second: Option<u32>,
}

pub(crate) struct Load {
    pub(crate) gateway: Box<dyn Gateway>,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) inputs: Arc<Inputs>,
    next: AtomicUsize,
    end: AtomicUsize,
}

impl Load {
    pub(crate) fn new(gateway: Box<dyn Gateway>, seed: u64, parts: usize, messages: usize) -> Self {
        let inputs = Arc::new(Inputs::new(seed, parts));
        let tally = Mutex::new(Tally::new(inputs.clone(), parts, messages));
        Self { gateway, tally, inputs, next: 0.into(), end: messages.into() }
    }

    /// All the messages that will be sent.
    pub(crate) fn total(&self) -> usize {
        self.end.load(Relaxed)
    }

    /// Sends no more than the connections have already taken on.
    pub(crate) fn cut_short(&self) {
        self.end.fetch_min(self.next.load(Relaxed), Relaxed);
    }

    fn take(&self, batch: usize) -> Option<Range<usize>> {
        let first = self.next.fetch_add(batch, Relaxed);
        Some(first..self.total().min(first + batch)).filter(|indexes| !indexes.is_empty())
    }

    /// No request is tried twice, so a refusal fails the run.
    pub(crate) async fn send(self: Arc<Self>, mut connection: Connection, pace: Pace, start: Instant) -> Result<()> {
        let (mut scratch, mut request) = (String::new(), String::new());
        while let Some(indexes) = self.take(pace.batch) {
            scratch.clear();
            request.clear();
            self.gateway.request(&self.inputs, indexes.clone(), &mut scratch, &mut request)?;
            let sent_at = match pace.per_second {
                Some(rate) => wait_for_turn(start + Duration::from_secs(indexes.start as u64) / rate).await,
                None => Instant::now(),
            };
            indexes.clone().for_each(|index| self.tally.lock().send(index, sent_at));
            let answer = connection.ask(&request).await?;
            // A batch succeeds as a whole even if some of it is refused.
            ensure!(answer.is_success() && !answer.body.contains(r#""error""#), "a request was refused: {answer:?}");
            let now = Instant::now();
            indexes.for_each(|index| self.tally.lock().accept(index, now));
        }
        Ok(())
    }

    pub(crate) async fn take_callbacks(self: Arc<Self>, listener: TcpListener) -> Result<()> {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => {
                    connections.spawn(self.clone().answer_callbacks(Connection::new(accepted?.0)?));
                }
                Some(ended) = connections.join_next() => ended??,
            }
        }
    }

    async fn answer_callbacks(self: Arc<Self>, mut connection: Connection) -> Result<()> {
        while let Some(callback) = connection.read().await? {
            let number = self.gateway.delivered_to(&callback);
            let number = number.with_context(|| format!("a callback reports no delivery: {callback:?}"))?;
            self.tally.lock().report(number, Instant::now())?;
            connection.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await?;
        }
        Ok(())
    }

    /// The provider lives as long as this.
    pub(crate) async fn watch_provider(self: Arc<Self>, provider: providers::Simulator) -> Result<()> {
        let mut texts = provider.watch();
        loop {
            let providers::Sent { from, to, text, .. } = tokio::task::unconstrained(texts.recv()).await?;
            let received = Received {
                from: from.into(),
                to: to.to_string().into(),
                text,
                parts: 1,
                at: std::time::SystemTime::now(),
                validity: None,
                link_id: None,
            };
            self.tally.lock().arrive(0, &received, Instant::now())?;
        }
    }

    pub(crate) async fn watch_phones(self: Arc<Self>, carrier: usize, mut texts: Receiver<Received>) -> Result<()> {
        loop {
            // Made to take turns, this task would fall behind a carrier that reads many texts in each of its own.
            match tokio::task::unconstrained(texts.recv()).await {
                Ok(text) => self.tally.lock().arrive(carrier, &text, Instant::now())?,
                Err(RecvError::Lagged(missed)) => bail!("the benchmark itself missed {missed} texts"),
                Err(RecvError::Closed) => return Ok(()),
            }
        }
    }
}

/// Returns when a message's latency starts. If every connection was busy when it fell due, that wait is
/// the gateway's doing and counts. The lateness of our own timer does not.
async fn wait_for_turn(due: Instant) -> Instant {
    if due <= Instant::now() {
        return due;
    }
    tokio::time::sleep_until(due.into()).await;
    Instant::now()
}
