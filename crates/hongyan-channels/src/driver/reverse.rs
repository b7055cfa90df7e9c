//! The receiving half of a link whose carrier connects to us to bring receipts and inbound texts.

use super::alarm::Alarm;
use super::connection::Connection;
use super::{ClientProtocol, Serial};
use crate::{DeliveryId, Link, LinkEvent};
use hongyan_core::traffic::{Outcome, Submit};
use hongyan_wire::link::{Event, Listening, Protocol, Session};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

/// A listening port. It stays open as long as this lives.
pub(crate) trait Door: Send + Sync + 'static {
    type Protocol: ClientProtocol + Listening;

    /// The next connection that may try to log in.
    fn next_caller(&self) -> impl Future<Output = Caller<Self::Protocol>> + Send;

    fn check_login(
        &self,
        login: <Self::Protocol as Protocol>::Login,
    ) -> Result<<Self::Protocol as Listening>::Welcome, <Self::Protocol as Listening>::Denial>;
}

pub(crate) struct Caller<P: Protocol> {
    connection: Connection<P>,
    alarm: Alarm,
    _place: OwnedSemaphorePermit,
}

impl<P: Protocol> Caller<P> {
    pub(crate) fn new(socket: TcpStream, session: Session<P>, place: OwnedSemaphorePermit) -> Self {
        // A socket that refuses this is broken, which its first read will tell.
        let _ = socket.set_nodelay(true);
        Self { connection: Connection::new(Box::pin(socket), session), alarm: Alarm::default(), _place: place }
    }
}

type NextCaller<P> = Pin<Box<dyn Future<Output = Caller<P>> + Send>>;

/// It serves the connections that it happens to accept, so the owner's pace holds them back too.
pub(crate) struct Reverse<D: Door> {
    /// Absent once it is closing.
    open: Option<(Arc<D>, NextCaller<D::Protocol>)>,
    callers: Vec<(Serial, Caller<D::Protocol>)>,
    serial: Serial,
    unsent: Vec<u64>,
    tracing: bool,
    has_closed: bool,
}

fn next_caller<D: Door>(door: Arc<D>) -> NextCaller<D::Protocol> {
    Box::pin(async move { door.next_caller().await })
}

impl<D: Door> Reverse<D> {
    pub(crate) fn new(door: D) -> Self {
        let door = Arc::new(door);
        let open = Some((door.clone(), next_caller(door)));
        Self { open, callers: Vec::new(), serial: Serial::any(), unsent: Vec::new(), tracing: false, has_closed: false }
    }

    fn sessions(&mut self) -> impl Iterator<Item = &mut Session<D::Protocol>> {
        self.callers.iter_mut().map(|(_, caller)| &mut caller.connection.session)
    }

    fn poll_callers(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent> {
        let mut place = 0;
        while let Some((serial, Caller { connection, alarm, .. })) = self.callers.get_mut(place) {
            match connection.poll_event(alarm, context) {
                Poll::Pending => place += 1,
                Poll::Ready(Event::Request { id, request }) => return Poll::Ready(serial.announce(id, request)),
                Poll::Ready(Event::Trace(line)) => return Poll::Ready(LinkEvent::Trace(line)),
                Poll::Ready(Event::Login(login)) => {
                    if let Some((door, _)) = &self.open {
                        connection.session.answer_login(Instant::now(), door.check_login(login));
                    }
                }
                Poll::Ready(Event::Refused(refusal)) => tracing::debug!(?refusal, "refused a frame from a caller"),
                Poll::Ready(Event::Closed(_)) => drop(self.callers.swap_remove(place)),
                Poll::Ready(Event::Open | Event::Answer { .. } | Event::Unanswered { .. }) => {}
            }
        }
        Poll::Pending
    }

    fn admit(&mut self, mut caller: Caller<D::Protocol>) {
        caller.connection.session.trace(self.tracing);
        self.serial.advance();
        while self.callers.iter().any(|(serial, _)| *serial == self.serial) {
            self.serial.advance();
        }
        self.callers.push((self.serial, caller));
    }
}

impl<D: Door> Link for Reverse<D> {
    /// Nothing can be sent this way.
    fn submit(&mut self, ticket: u64, _: &Submit) {
        self.unsent.push(ticket);
    }

    fn acknowledge(&mut self, delivery: DeliveryId, stored: bool) {
        for (serial, caller) in &mut self.callers {
            if let Some(id) = serial.request(delivery) {
                caller.connection.session.reply(Instant::now(), id, stored);
            }
        }
    }

    fn close(&mut self) {
        self.open = None;
        self.sessions().for_each(|session| session.close(Instant::now()));
    }

    fn trace(&mut self, on: bool) {
        self.tracing = on;
        self.sessions().for_each(|session| session.trace(on));
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent> {
        if let Some(ticket) = self.unsent.pop() {
            return Poll::Ready(LinkEvent::Outcome { ticket, outcome: Outcome::Unsent });
        }
        loop {
            if let Poll::Ready(event) = self.poll_callers(context) {
                return Poll::Ready(event);
            }
            let Some((door, next)) = &mut self.open else {
                let is_last_word = self.callers.is_empty() && !std::mem::replace(&mut self.has_closed, true);
                return if is_last_word { Poll::Ready(LinkEvent::Closed) } else { Poll::Pending };
            };
            let caller = ready!(next.as_mut().poll(context));
            *next = next_caller(door.clone());
            self.admit(caller);
        }
    }
}
