//! One client's connection: it moves bytes between the socket, the session and the carrier.

use crate::carrier::{Carrier, Reason, Verdict};
use crate::outbox::{ConnectionId, Parcel, Way};
use crate::simulator::Shared;
use foldhash::HashMap;
use hongyan_core::Name;
use hongyan_wire::link::{Ending, Event, Limits, Listening, Protocol, RequestId, Session, State, Submitted};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;

/// The pause before a refused delivery is offered again.
const REFUSED_PAUSE: Duration = Duration::from_millis(250);
const NEVER: Duration = Duration::from_secs(86_400);

/// Translates between the carrier's words and one protocol's.
pub(crate) trait Dialect: Send + 'static {
    type Wire: Listening<PeerRequest = Submitted, Note: Send, Answer: Send, ReplyTo: Send, Login: Send> + Send;

    /// The account, and whether the client logs in to receive.
    fn caller(login: &<Self::Wire as Protocol>::Login) -> (&str, bool);
    /// `None` unless the login shows this password, if one is asked for.
    fn welcome(
        login: &<Self::Wire as Protocol>::Login,
        password: Option<&str>,
    ) -> Option<<Self::Wire as Listening>::Welcome>;
    fn denial(&self, reason: Reason) -> <Self::Wire as Listening>::Denial;
    fn reply<'a>(&self, answer: &'a Result<Name, Reason>) -> <Self::Wire as Protocol>::Reply<'a>;
    fn request<'a>(&'a mut self, parcel: &'a Parcel) -> <Self::Wire as Protocol>::Request<'a>;
    fn is_acknowledgement(answer: &<Self::Wire as Protocol>::Answer) -> bool;
}

pub(crate) struct Connection<D: Dialect> {
    shared: Arc<Shared>,
    id: ConnectionId,
    wake: Arc<Notify>,
    dialect: D,
    session: Session<D::Wire>,
    /// A connection that we made is for deliveries; on any other the login says.
    receives: bool,
    delayed: BTreeMap<(Instant, RequestId), Result<Name, Reason>>,
    /// Sent and not yet acknowledged, by ticket.
    in_flight: HashMap<u64, Parcel>,
    last_ticket: u64,
}

impl<D: Dialect> Connection<D> {
    /// `start` is [`Session::listen`] or [`Session::dial`].
    pub(crate) fn new(
        shared: Arc<Shared>,
        dialect: D,
        wire: D::Wire,
        start: fn(D::Wire, Limits, Instant) -> Session<D::Wire>,
    ) -> Self {
        let wake = Arc::new(Notify::new());
        let (id, limits) = shared.change(|carrier| {
            let counts = &mut carrier.counts;
            counts.connections += 1;
            counts.most_connections = counts.most_connections.max(counts.connections);
            let limits = Limits {
                window: carrier.options.window,
                login_timeout: Duration::from_secs(30),
                response_timeout: carrier.options.response_timeout,
                heartbeat: None,
            };
            (carrier.outbox.add_tray(wake.clone()), limits)
        });
        Self {
            shared,
            id,
            wake,
            dialect,
            session: start(wire, limits, Instant::now()),
            receives: true,
            delayed: BTreeMap::new(),
            in_flight: HashMap::default(),
            last_ticket: 0,
        }
    }

    pub(crate) async fn serve(mut self, mut socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        let (mut reader, mut writer) = socket.split();
        let (shared, mut buffer) = (self.shared.clone(), vec![0; 64 * 1024]);
        let mut timer = std::pin::pin!(tokio::time::sleep(NEVER));
        loop {
            let now = Instant::now();
            if !shared.change(|carrier| self.work(now, carrier)) {
                break;
            }
            let delayed = self.delayed.first_key_value().map(|(key, _)| key.0);
            let deadline = delayed.into_iter().chain(self.session.poll_timeout()).min();
            let deadline = deadline.unwrap_or(now + NEVER).into();
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
            let output = self.session.output();
            tokio::select! {
                biased;
                written = writer.write(output), if !output.is_empty() => match written {
                    Ok(bytes) => self.session.advance(bytes),
                    Err(_) => return,
                },
                read = reader.read(&mut buffer), if self.session.wants_input() => match read {
                    Ok(0) | Err(_) => return,
                    Ok(bytes) => self.session.handle_bytes(Instant::now(), &buffer[..bytes]),
                },
                () = self.wake.notified() => {}
                () = &mut timer => {}
            }
        }
        let _ = writer.try_write(self.session.output());
    }

    /// Does all that can be done without waiting. Says whether the connection goes on.
    fn work(&mut self, now: Instant, carrier: &mut Carrier) -> bool {
        let counts = &mut carrier.counts;
        counts.most_unanswered = counts.most_unanswered.max(self.session.owed());
        self.session.handle_timeout(now);
        while let Some(entry) = self.delayed.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((_, id), answer) = entry.remove_entry();
            self.session.reply(now, id, self.dialect.reply(&answer));
        }
        let alive =
            self.handle_events(now, carrier) && self.empty_tray(now, carrier) && self.handle_events(now, carrier);
        if carrier.options.faults.silent {
            self.session.advance(self.session.output().len());
        }
        alive
    }

    fn handle_events(&mut self, now: Instant, carrier: &mut Carrier) -> bool {
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Login(login) if !carrier.options.faults.silent => {
                    let account;
                    (account, self.receives) = D::caller(&login);
                    let verdict = carrier.log_in(account, |password| D::welcome(&login, password));
                    self.session.answer_login(now, verdict.map_err(|reason| self.dialect.denial(reason)));
                }
                Event::Open => carrier.outbox.log_in(self.id, self.receives),
                Event::Request { id, request } => match carrier.submit(now, self.id, request) {
                    Verdict::Answer(Duration::ZERO, answer) => self.session.reply(now, id, self.dialect.reply(&answer)),
                    Verdict::Answer(delay, answer) => drop(self.delayed.insert((now + delay, id), answer)),
                    Verdict::Ignore => self.session.ignore(now, id),
                    Verdict::HangUp => return false,
                },
                Event::Answer { ticket, answer } if D::is_acknowledgement(&answer) => {
                    self.in_flight.remove(&ticket);
                    carrier.counts.acknowledged += 1;
                }
                Event::Answer { ticket, .. } => self.offer_again(ticket, now, REFUSED_PAUSE, carrier),
                // What is in flight at the end is offered again in order, when this is dropped.
                Event::Unanswered { ticket, .. } if self.session.state() != State::Closed => {
                    self.offer_again(ticket, now, Duration::ZERO, carrier);
                }
                Event::Closed(ending) => {
                    carrier.counts.unbinds += u64::from(ending == Ending::PeerLeft);
                    return false;
                }
                Event::Login(_) | Event::Unanswered { .. } | Event::Refused(_) | Event::Trace(_) => {}
            }
        }
        true
    }

    fn empty_tray(&mut self, now: Instant, carrier: &mut Carrier) -> bool {
        let Some(tray) = carrier.outbox.tray(self.id).filter(|tray| !tray.hang_up) else {
            return false;
        };
        if carrier.options.faults.silent {
            return true;
        }
        self.session.inject(&std::mem::take(&mut tray.raw));
        let fitting = self.session.room().min(tray.parcels.len());
        for parcel in tray.parcels.drain(..fitting) {
            self.last_ticket += 1;
            // There is room, so it is taken.
            let _ = self.session.send(now, self.last_ticket, self.dialect.request(&parcel));
            self.in_flight.insert(self.last_ticket, parcel);
        }
        true
    }

    fn offer_again(&mut self, ticket: u64, now: Instant, pause: Duration, carrier: &mut Carrier) {
        if let Some(parcel) = self.in_flight.remove(&ticket) {
            carrier.counts.redeliveries += 1;
            carrier.outbox.post_at(now, now + pause, Way::Any, parcel);
        }
    }
}

/// However the connection ends, even by its task being aborted, nothing for the client is lost.
impl<D: Dialect> Drop for Connection<D> {
    fn drop(&mut self) {
        let in_order: BTreeMap<u64, Parcel> = self.in_flight.drain().collect();
        self.shared.change(|carrier| {
            carrier.counts.connections -= 1;
            carrier.counts.redeliveries += in_order.len() as u64;
            if let Some(tray) = carrier.outbox.tray(self.id) {
                in_order.into_values().rev().for_each(|parcel| tray.parcels.push_front(parcel));
            }
            carrier.outbox.remove_tray(self.id);
        });
    }
}
