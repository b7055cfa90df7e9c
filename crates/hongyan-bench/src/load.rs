//! The benchmark's side of the traffic: the application that sends and hears back, and the phones.

use crate::gateway::Gateway;
use crate::gateway::SENDER;
use crate::http::Connection;
use crate::inputs::Inputs;
use crate::tally::Tally;
use anyhow::{Context, Result, bail, ensure};
use hongyan_core::Name;
use hongyan_sim::Simulator;
use hongyan_sim::mmsc::Mmsc;
use hongyan_sim::modem::Modem;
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
    /// Of those that are being sent now.
    first: AtomicUsize,
    next: AtomicUsize,
    end: AtomicUsize,
}

impl Load {
    pub(crate) fn new(gateway: Box<dyn Gateway>, seed: u64, parts: usize, messages: usize) -> Self {
        let inputs = Arc::new(Inputs::new(seed, parts));
        let tally = Mutex::new(Tally::new(inputs.clone(), parts, messages));
        Self { gateway, tally, inputs, first: 0.into(), next: 0.into(), end: messages.into() }
    }

    /// All the messages that will be sent.
    pub(crate) fn total(&self) -> usize {
        self.end.load(Relaxed)
    }

    /// Sends no more than the connections have already taken on.
    pub(crate) fn cut_short(&self) {
        self.end.fetch_min(self.next.load(Relaxed), Relaxed);
    }

    /// Call only when all before them have been sent.
    pub(crate) fn send_next(&self, messages: usize) {
        let sent = self.tally.lock().sent;
        self.first.store(sent, Relaxed);
        self.next.store(sent, Relaxed);
        self.end.store(sent + messages, Relaxed);
    }

    pub(crate) fn take(&self, batch: usize) -> Option<Range<usize>> {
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
                Some(rate) => {
                    wait_for_turn(start + Duration::from_secs((indexes.start - self.first.load(Relaxed)) as u64) / rate)
                        .await
                }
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
            self.arrive_whole(from.into(), to.to_string().into(), text)?;
        }
    }

    /// The MMS centre lives as long as this.
    pub(crate) async fn watch_mmsc(self: Arc<Self>, mmsc: Mmsc, media_bytes: usize) -> Result<()> {
        let mut messages = mmsc.watch();
        loop {
            let request = tokio::task::unconstrained(messages.recv()).await?.request;
            let [_, picture, text] = &request.mms.attachments[..] else { bail!("an MMS has other than three parts") };
            ensure!(picture.bytes.len() == media_bytes, "a picture was garbled");
            self.arrive_whole(Name::default(), request.recipient.clone(), str::from_utf8(&text.bytes)?.into())?;
        }
    }

    /// The modem lives as long as this.
    pub(crate) async fn watch_modem(self: Arc<Self>, modem: Modem) -> Result<()> {
        let mut texts = modem.watch();
        loop {
            let text = texts.recv().await?;
            self.arrive_whole(text.from, text.to, text.text)?;
        }
    }

    fn arrive_whole(&self, from: Name, to: Name, text: String) -> Result<()> {
        let (at, service, fee) = (std::time::SystemTime::now(), Default::default(), Default::default());
        let received =
            Received { from, to, text, parts: 1, at, validity: None, link_id: None, binary: None, service, fee };
        self.tally.lock().arrive(0, &received, Instant::now())
    }

    /// The carrier's own window holds them back.
    pub(crate) fn send_from_phones(&self, carrier: &Simulator, now: Instant) {
        for index in self.take(self.total()).into_iter().flatten() {
            carrier.send_text(&format!("+{}", self.inputs.number(index)), SENDER, &self.inputs.text(index).plain);
            let mut tally = self.tally.lock();
            tally.send(index, now);
            tally.accept(index, now);
            tally.bypass_carrier(index, now);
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
