//! What a connection is doing, learnt from its socket and the bodies that cross it.
//!
//! hyper has one timeout for both idleness and slow headers, and on closing it drops a kept-alive
//! connection on which a request has begun. Knowing the phase lets us do better.

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    Headers,
    Handling,
    Answering,
}

pub(super) struct Activity {
    phase: Mutex<(Phase, Instant)>,
    /// A body was dropped before its end, so the next request cannot be found.
    pub left_unread: AtomicBool,
    /// hyper has not yet taken the answer's last frame.
    has_more_to_say: AtomicBool,
}

impl Activity {
    pub(super) fn new() -> Self {
        Self {
            phase: Mutex::new((Phase::Idle, Instant::now())),
            left_unread: false.into(),
            has_more_to_say: false.into(),
        }
    }

    /// And when it began.
    pub(super) fn phase(&self) -> (Phase, Instant) {
        *self.phase.lock()
    }

    pub(super) fn enter(&self, phase: Phase) {
        *self.phase.lock() = (phase, Instant::now());
    }

    fn advance(&self, from: Phase, to: Phase) {
        if self.phase().0 == from {
            self.enter(to);
        }
    }
}

pub(super) struct WatchedStream<'a> {
    pub stream: &'a mut TcpStream,
    pub activity: &'a Activity,
}

impl AsyncRead for WatchedStream<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut *self.stream).poll_read(context, buffer))?;
        self.activity.advance(Phase::Idle, Phase::Headers);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WatchedStream<'_> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // With no request in hand this is hyper's own empty refusal, which ours replaces.
        if self.activity.phase().0 == Phase::Headers {
            return Poll::Ready(Ok(bytes.len()));
        }
        Pin::new(&mut *self.stream).poll_write(context, bytes)
    }

    /// hyper flushes only when all that it holds is written.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.activity.has_more_to_say.load(Ordering::Relaxed) {
            self.activity.advance(Phase::Answering, Phase::Idle);
        }
        Poll::Ready(Ok(()))
    }

    /// Left to the socket's owner, who may have a last word.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

pub(super) struct WatchedBody {
    body: Incoming,
    has_ended: bool,
    activity: Arc<Activity>,
}

impl WatchedBody {
    pub(super) fn new(body: Incoming, activity: Arc<Activity>) -> Self {
        Self { body, has_ended: false, activity }
    }
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        self.has_ended = frame.is_none();
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.has_ended || self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for WatchedBody {
    fn drop(&mut self) {
        if !self.is_end_stream() {
            self.activity.left_unread.store(true, Ordering::Relaxed);
        }
    }
}

pub(super) struct WatchedAnswer {
    body: axum::body::Body,
    activity: Arc<Activity>,
}

impl WatchedAnswer {
    pub(super) fn new(body: axum::body::Body, activity: Arc<Activity>) -> Self {
        activity.has_more_to_say.store(true, Ordering::Relaxed);
        activity.enter(Phase::Answering);
        Self { body, activity }
    }
}

impl Body for WatchedAnswer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        // hyper asks for a frame when the client has made room, so a download is timed by its pauses.
        if !self.body.is_end_stream() {
            self.activity.enter(Phase::Answering);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for WatchedAnswer {
    fn drop(&mut self) {
        self.activity.has_more_to_say.store(false, Ordering::Relaxed);
    }
}
