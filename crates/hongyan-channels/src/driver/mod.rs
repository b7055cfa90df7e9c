//! Runs the link state machine over real connections, for any carrier protocol.
//!
//! There is no task here: everything happens inside the caller's `poll_event`.

mod alarm;
mod backoff;
mod connection;
mod dial;
mod pair;

pub(crate) use dial::{Dialler, Tls};
pub(crate) use pair::Pair;

use crate::{DeliveryId, Link, LinkEvent};
use alarm::Alarm;
use backoff::Backoff;
use connection::Connection;
use dial::Stream;
use hongyan_core::traffic::{Outcome, Submit};
use hongyan_wire::link::{Delivery, Dialling, Ending, Event, Limits, Protocol, RequestId, Session, State};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

/// A delivery's id is the session's id for it, under the serial number of the connection. The top
/// bit is left to [`Pair`].
const REQUEST_BITS: u32 = 48;
const SERIALS: u64 = 1 << 15;

/// A protocol in which we are a carrier's client.
pub(crate) trait ClientProtocol:
    Send
    + Dialling<Answer = Outcome, PeerRequest = Delivery, Note: Send, ReplyTo: Send, Login: Send>
    + for<'a> Protocol<Request<'a> = &'a Submit, Reply<'a> = bool>
{
}

/// A link of one connection at a time.
pub(crate) struct Driver<P: Protocol> {
    dialler: Arc<Dialler>,
    limits: Limits,
    new_protocol: Box<dyn Fn() -> P + Send>,
    phase: Phase<P>,
    alarm: Alarm,
    backoff: Backoff,
    serial: u64,
    closing: bool,
    /// Tickets that no session took.
    unsent: VecDeque<u64>,
    /// `Down` or `Closed`, which waits for `unsent` to be reported.
    last_word: Option<LinkEvent>,
    /// A bad frame was logged on this connection, so the next need not be.
    warned: bool,
}

enum Phase<P: Protocol> {
    Waiting { until: Instant },
    Dialling(Pin<Box<dyn Future<Output = Result<Stream, String>> + Send>>),
    Connected(Box<Connection<P>>),
    Closed,
}

impl<P: ClientProtocol> Driver<P> {
    pub(crate) fn new(dialler: Arc<Dialler>, limits: Limits, new_protocol: impl Fn() -> P + Send + 'static) -> Self {
        Self {
            phase: Self::dial(&dialler),
            dialler,
            limits,
            new_protocol: Box::new(new_protocol),
            alarm: Alarm::default(),
            backoff: Backoff::default(),
            serial: fastrand::u64(..SERIALS),
            closing: false,
            unsent: VecDeque::new(),
            last_word: None,
            warned: false,
        }
    }

    /// Logs in and out once, or says why that failed. Deliveries are left for the peer to repeat.
    pub(crate) async fn check_login(mut self) -> Result<(), String> {
        loop {
            match poll_fn(|context| self.poll_event(context)).await {
                LinkEvent::Up => self.close(),
                LinkEvent::Down { reason } => return Err(reason),
                LinkEvent::Closed => return Ok(()),
                _ => {}
            }
        }
    }

    fn dial(dialler: &Arc<Dialler>) -> Phase<P> {
        let dialler = dialler.clone();
        Phase::Dialling(Box::pin(async move { dialler.connect().await }))
    }

    fn session(&mut self) -> Option<&mut Session<P>> {
        match &mut self.phase {
            Phase::Connected(connection) => Some(&mut connection.session),
            _ => None,
        }
    }

    /// Until it hears `Down`, the caller would answer each `Unsent` by submitting the part again.
    fn is_going_down(&mut self) -> bool {
        self.session().is_some_and(|session| !matches!(session.state(), State::Open | State::LoggingIn))
    }

    fn connected(&mut self, stream: Stream) {
        tracing::debug!(address = self.dialler.address(), "connected, logging in");
        let session = Session::dial((self.new_protocol)(), self.limits, Instant::now());
        self.phase = Phase::Connected(Box::new(Connection::new(stream, session)));
        (self.serial, self.warned) = ((self.serial + 1) % SERIALS, false);
    }

    /// Replacing the phase is what closes the socket.
    fn disconnected(&mut self, reason: String, credentials: bool) {
        if self.closing {
            (self.phase, self.last_word) = (Phase::Closed, Some(LinkEvent::Closed));
            return;
        }
        let now = Instant::now();
        let pause = self.backoff.pause(now, credentials);
        tracing::debug!(address = self.dialler.address(), reason, ?pause, "connecting again after a pause");
        self.phase = Phase::Waiting { until: now + pause };
        self.last_word = Some(LinkEvent::Down { reason });
    }

    fn translate(&mut self, event: Event<P>) -> Option<LinkEvent> {
        match event {
            Event::Answer { ticket, answer: outcome } => {
                if matches!(outcome, Outcome::Accepted { .. }) {
                    self.backoff.reset();
                }
                Some(LinkEvent::Outcome { ticket, outcome })
            }
            Event::Unanswered { ticket, written } => {
                let outcome = if written { Outcome::InDoubt } else { Outcome::Unsent };
                Some(LinkEvent::Outcome { ticket, outcome })
            }
            Event::Request { id, request } => {
                let delivery = DeliveryId(self.serial << REQUEST_BITS | id.0);
                Some(match request {
                    Delivery::Receipt(receipt) => LinkEvent::Receipt { delivery, receipt },
                    Delivery::Inbound(part) => LinkEvent::Inbound { delivery, part },
                })
            }
            Event::Open => {
                self.backoff.logged_in(Instant::now());
                (!self.closing).then_some(LinkEvent::Up)
            }
            Event::Refused(refusal) => {
                let address = self.dialler.address();
                if std::mem::replace(&mut self.warned, true) {
                    tracing::debug!(address, ?refusal, "refused a frame from the carrier");
                } else {
                    tracing::warn!(address, ?refusal, "refused a frame from the carrier; more are logged at debug");
                }
                None
            }
            Event::Closed(ending) => {
                let credentials = matches!(&ending, Ending::LoginRefused(refusal) if refusal.credentials);
                self.disconnected(ending.to_string(), credentials);
                None
            }
            Event::Login(_) => None,
        }
    }
}

impl<P: ClientProtocol> Link for Driver<P> {
    fn submit(&mut self, ticket: u64, part: &Submit) {
        if self.session().is_none_or(|session| session.send(Instant::now(), ticket, part).is_err()) {
            self.unsent.push_back(ticket);
        }
    }

    fn acknowledge(&mut self, delivery: DeliveryId, stored: bool) {
        if delivery.0 >> REQUEST_BITS == self.serial
            && let Some(session) = self.session()
        {
            session.reply(Instant::now(), RequestId(delivery.0 % (1 << REQUEST_BITS)), stored);
        }
    }

    fn close(&mut self) {
        if std::mem::replace(&mut self.closing, true) {
            return;
        }
        match self.session() {
            Some(session) => session.close(Instant::now()),
            None => self.disconnected(String::new(), false),
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent> {
        loop {
            if !self.is_going_down()
                && let Some(ticket) = self.unsent.pop_front()
            {
                return Poll::Ready(LinkEvent::Outcome { ticket, outcome: Outcome::Unsent });
            }
            if let Some(event) = self.last_word.take() {
                return Poll::Ready(event);
            }
            match &mut self.phase {
                Phase::Connected(connection) => {
                    let event = ready!(connection.poll_event(&mut self.alarm, context));
                    if let Some(event) = self.translate(event) {
                        return Poll::Ready(event);
                    }
                }
                Phase::Waiting { until } => {
                    ready!(self.alarm.poll_until(*until, context));
                    self.phase = Self::dial(&self.dialler);
                }
                Phase::Dialling(connecting) => match ready!(connecting.as_mut().poll(context)) {
                    Ok(stream) => self.connected(stream),
                    Err(reason) => self.disconnected(reason, false),
                },
                Phase::Closed => return Poll::Pending,
            }
        }
    }
}
