//! What a session is told to keep to, and what it tells its owner.

use super::protocol::{LoginRefusal, Protocol, Refusal};
use hongyan_core::Name;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most requests of ours that may be unanswered.
    pub window: usize,
    pub login_timeout: Duration,
    /// For each request, and for any sign of life after a heartbeat.
    pub response_timeout: Duration,
    /// How long the peer may be silent before it is asked, or left if it cannot be. `None`: for ever.
    pub heartbeat: Option<Duration>,
}

pub enum Event<P: Protocol> {
    /// To be answered with [`answer_login`](super::Session::answer_login).
    Login(P::Login),
    Open,
    /// To be answered with [`reply`](super::Session::reply).
    Request {
        id: RequestId,
        request: P::PeerRequest,
    },
    Answer {
        ticket: u64,
        answer: P::Answer,
    },
    /// No answer will come. The peer cannot have the request unless it was `written`.
    Unanswered {
        ticket: u64,
        written: bool,
    },
    /// A frame got an error reply, and the link goes on.
    Refused(Refusal),
    /// Only while [`trace`](super::Session::trace) is on.
    Trace(Name),
    /// The last event. [`output`](super::Session::output) may still hold last words.
    Closed(Ending),
}

/// Names a request of the peer's within one session. They count up from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub u64);

/// Why a session ended: the first cause, where one led to another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    #[error("closed on request")]
    Requested,
    #[error("the peer logged out")]
    PeerLeft,
    #[error("the login was refused with {}; {}", .0.raw, .0.advice)]
    LoginRefused(LoginRefusal),
    #[error("the peer's login was refused")]
    LoginDenied,
    #[error("the login was not completed in time")]
    LoginTimeout,
    #[error("the peer no longer knows our login")]
    LoginLapsed,
    #[error("the peer did not answer a heartbeat")]
    Silent,
    #[error("there was nothing to send")]
    Idle,
    #[error("the peer has stopped answering requests")]
    Stalled,
    #[error("the peer has stopped reading")]
    NotReading,
    #[error("the peer announced a frame of {0} bytes; check the port, the protocol and `tls`")]
    FrameLength(u32),
    #[error("{0}")]
    Lost(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendError {
    NotOpen,
    WindowFull,
}
