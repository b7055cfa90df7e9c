//! What the state machine needs of a protocol.

use super::Summary;
use hongyan_core::Name;
use std::ops::RangeInclusive;

/// One side of one connection in some protocol: it reads and writes whole frames.
///
/// Every frame starts with its own length, as four big-endian bytes that count themselves.
pub trait Protocol: Sized {
    /// What we ask of the peer.
    type Request<'a>;
    /// What is kept of a request in order to understand its answer.
    type Note;
    type Answer;
    /// What the peer asks of us.
    type PeerRequest;
    type Reply<'a>;
    /// What a reply repeats of the frame that it answers.
    type ReplyTo: Copy;
    /// The peer's credentials.
    type Login;

    /// A length outside these means that the stream is out of step, or is another protocol's.
    const FRAME_LENGTHS: RangeInclusive<usize>;

    fn next_sequence(&mut self) -> u32;

    /// Says what a frame is. Its length is within [`FRAME_LENGTHS`](Self::FRAME_LENGTHS).
    fn read(&mut self, frame: &[u8]) -> Frame<Self>;

    /// Reads a [`Frame::Answer`], once its request is found.
    fn read_answer(&self, note: Self::Note, frame: &[u8]) -> Answered<Self::Answer>;

    /// A request that the protocol cannot express writes nothing and is answered on the spot.
    fn write_request(
        &mut self,
        sequence: u32,
        request: Self::Request<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Self::Note, Self::Answer>;

    fn write_reply(&self, to: Self::ReplyTo, reply: Self::Reply<'_>, out: &mut Vec<u8>);

    /// May write nothing, in a protocol that has no way to say it.
    fn write_refusal(&self, to: Self::ReplyTo, refusal: Refusal, out: &mut Vec<u8>);

    /// Answers a heartbeat or a goodbye.
    fn write_echo(&self, to: Self::ReplyTo, out: &mut Vec<u8>);

    /// Without one, a connection that falls silent is closed instead.
    fn has_heartbeat(&self) -> bool {
        true
    }

    fn write_heartbeat(&self, sequence: u32, out: &mut Vec<u8>);

    /// May write nothing, if this side is not allowed to say it.
    fn write_goodbye(&self, sequence: u32, out: &mut Vec<u8>);

    /// What a trace shows of a frame of either side.
    fn summarise(&self, frame: &[u8]) -> Summary;
}

/// The side that connects and logs in.
pub trait Dialling: Protocol {
    fn write_login(&mut self, sequence: u32, out: &mut Vec<u8>);
}

/// The side that is connected to and checks the login.
pub trait Listening: Protocol {
    /// What the answer to an accepted login holds.
    type Welcome;
    /// The protocol's code for a refused login.
    type Denial;

    fn write_login_answer(
        &mut self,
        to: Self::ReplyTo,
        verdict: Result<Self::Welcome, Self::Denial>,
        out: &mut Vec<u8>,
    );
}

/// A frame from the peer, as far as the state machine cares.
pub enum Frame<P: Protocol> {
    Login(P::ReplyTo, P::Login),
    LoginAnswer(Result<(), LoginRefusal>),
    Request(P::ReplyTo, P::PeerRequest),
    /// An answer to a request, or a general refusal of whatever we sent under this number.
    Answer {
        sequence: u32,
    },
    Heartbeat(P::ReplyTo),
    Goodbye(P::ReplyTo),
    GoodbyeAnswer,
    /// A request that costs one error reply.
    Refused(P::ReplyTo, Refusal),
    /// No more than a sign of life, such as the answer to a heartbeat.
    Other,
}

pub struct Answered<A> {
    pub answer: A,
    /// The peer no longer counts us as logged in, so the connection has to be made anew.
    pub login_lapsed: bool,
}

/// Why a frame from the peer was not handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed,
    Unsupported,
    NotLoggedIn,
    AlreadyLoggedIn,
}

/// The peer's refusal of our login.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoginRefusal {
    /// The peer's own code.
    pub raw: Name,
    /// What the operator can do about it.
    pub advice: &'static str,
    /// The credentials are at fault: trying again soon cannot help, and may lock the account.
    pub credentials: bool,
}
