//! Moves bytes between one socket and its session.

use super::alarm::Alarm;
use super::dial::Stream;
use hongyan_wire::link::{Event, Protocol, Session, State};
use std::io;
use std::task::{Context, Poll, ready};
use std::time::Instant;
use tokio::io::ReadBuf;

pub(super) struct Connection<P: Protocol> {
    stream: Stream,
    pub(super) session: Session<P>,
    buffer: Box<[u8]>,
    /// TLS may hold bytes that it has taken from us.
    unflushed: bool,
}

impl<P: Protocol> Connection<P> {
    pub(super) fn new(stream: Stream, session: Session<P>) -> Self {
        Self { stream, session, buffer: vec![0; 64 * 1024].into(), unflushed: false }
    }

    /// Hands over all that one read brought before it writes, so that the answers to it, and the
    /// parts that refill the window, leave together.
    pub(super) fn poll_event(&mut self, alarm: &mut Alarm, context: &mut Context<'_>) -> Poll<Event<P>> {
        loop {
            if let Some(event) = self.session.poll_event() {
                // The last words get one chance: waiting for a peer that is leaving gains nothing.
                if matches!(event, Event::Closed(_)) && self.poll_write(context).is_ready() {
                    let _ = self.stream.as_mut().poll_shutdown(context);
                }
                return Poll::Ready(event);
            }
            if let Poll::Ready(Err(error)) = self.poll_write(context) {
                // Answers that came before the break spare their parts from being in doubt.
                while self.session.state() != State::Closed && self.poll_read(context).is_ready() {}
                self.session.handle_loss(Instant::now(), format!("writing failed: {error}"));
                continue;
            }
            if self.session.wants_input() && self.poll_read(context).is_ready() {
                continue;
            }
            let Some(deadline) = self.session.poll_timeout() else {
                return Poll::Pending;
            };
            ready!(alarm.poll_until(deadline, context));
            self.session.handle_timeout(Instant::now());
        }
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.session.output().is_empty() {
            match ready!(self.stream.as_mut().poll_write(context, self.session.output()))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                bytes => self.session.advance(bytes),
            }
            self.unflushed = true;
        }
        if self.unflushed {
            ready!(self.stream.as_mut().poll_flush(context))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut buffer = ReadBuf::new(&mut self.buffer);
        let read = ready!(self.stream.as_mut().poll_read(context, &mut buffer));
        let now = Instant::now();
        match read {
            Ok(()) if !buffer.filled().is_empty() => self.session.handle_bytes(now, buffer.filled()),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                self.session.handle_loss(now, format!("reading failed: {error}"));
            }
            _ => self.session.handle_loss(now, "the peer closed the connection".into()),
        }
        // A peer that never pauses would otherwise keep the timers from being looked at.
        self.session.handle_timeout(now);
        Poll::Ready(())
    }
}
