//! Headers, and the frames that both roles treat alike: logins, heartbeats, goodbyes and refusals.

use super::dialect::{Command, Dialect, Facts, Id, Pdu};
use super::layout::{Field, Layout, Record, padded};
use super::login::{self, Account, Login, Welcome};
use super::sgip;
use super::time::{self, Clock};
use crate::fields::{name, number, write_frame};
use crate::link::{Frame, LoginRefusal, Protocol, Refusal, Summary};
use hongyan_core::Name;
use secrecy::ExposeSecret;
use std::ops::RangeInclusive;

/// The longest by the book has 3586 bytes, and SMGP's optional parameters have no stated bound.
pub(super) const FRAME_LENGTHS: RangeInclusive<usize> = 12..=8192;
const RESPONSE: u32 = 0x8000_0000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub command_id: u32,
    /// SGIP's alone: the sender's node id and the time, which come before the counter.
    pub origin: [u32; 2],
    pub sequence: u32,
}

impl Header {
    /// Parts a whole frame into header and body.
    pub fn read<'a>(facts: &Facts, mut frame: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut word = || frame.split_off(..4).map(number);
        let (_length, command_id) = (word()?, word()?);
        let origin = if facts.long_sequence { [word()?, word()?] } else { [0; 2] };
        Some((Self { command_id, origin, sequence: word()? }, frame))
    }

    /// Appends a whole frame.
    pub fn write(self, facts: &Facts, layout: Layout, record: &Record<'_>, out: &mut Vec<u8>) {
        let Self { command_id, origin: [node, stamp], sequence } = self;
        let words: &[u32] =
            if facts.long_sequence { &[command_id, node, stamp, sequence] } else { &[command_id, sequence] };
        write_frame(out, words, |out| record.write(layout, out));
    }

    pub fn is_response(self) -> bool {
        self.command_id & RESPONSE != 0
    }

    pub fn pdu(self, facts: &Facts) -> Option<&'static Pdu> {
        facts.pdus.iter().find(|pdu| pdu.id == self.command_id & !RESPONSE)
    }

    /// The whole sequence number, which in SGIP is a submit's id.
    pub(super) fn id(self) -> Id {
        padded([self.origin[0], self.origin[1], self.sequence].map(u32::to_be_bytes).as_flattened())
    }
}

/// What a response repeats of its request.
#[derive(Clone, Copy)]
pub struct ReplyTo {
    pub(super) header: Header,
    pub(super) id: Id,
}

impl From<Header> for ReplyTo {
    fn from(header: Header) -> Self {
        Self { header, id: Id::default() }
    }
}

pub(super) struct Framer {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) facts: &'static Facts,
    pub(super) clock: Clock,
    node_id: u32,
    /// We sent the login. In SGIP the other side may send nothing but responses.
    dialled: bool,
    /// From the first login; a second is refused.
    peer_submits: Option<bool>,
}

impl Framer {
    pub(super) fn new(dialect: &'static dyn Dialect, node_id: u32, clock: Clock) -> Self {
        Self { dialect, facts: dialect.facts(), clock, node_id, dialled: false, peer_submits: None }
    }

    /// Whether the peer logged in only to receive.
    pub(super) fn bars_submits(&self) -> bool {
        self.peer_submits == Some(false)
    }

    pub(super) fn has_heartbeat(&self) -> bool {
        self.facts.pdu(Command::Heartbeat).is_some()
    }

    /// `serve` reads the requests that carry traffic, and refuses those that are not for its role.
    pub(super) fn read<P: Protocol<ReplyTo = ReplyTo, Login = Login>>(
        &mut self,
        frame: &[u8],
        serve: impl FnOnce(&Self, Command, Header, &Record<'_>) -> Result<P::PeerRequest, Refusal>,
    ) -> Frame<P> {
        let Some((header, body)) = Header::read(self.facts, frame) else {
            return Frame::Other;
        };
        let pdu = match header.pdu(self.facts) {
            Some(pdu) if header.is_response() => return self.read_response(pdu, header, body),
            Some(pdu) => pdu,
            // Answering a response could start an endless exchange.
            None if header.is_response() => return Frame::Other,
            None => return Frame::Refused(header.into(), Refusal::Unsupported),
        };
        let Some(record) = Record::read(pdu.request, body) else {
            return Frame::Refused(header.into(), Refusal::Malformed);
        };
        let to = ReplyTo { header, id: padded(record.bytes(Field::Id)) };
        match pdu.command {
            Command::Login => Frame::Login(to, self.read_login(&record)),
            Command::Goodbye => Frame::Goodbye(to),
            Command::Heartbeat | Command::Notice => Frame::Heartbeat(to),
            command => match serve(self, command, header, &record) {
                Ok(request) => Frame::Request(to, request),
                Err(refusal) => Frame::Refused(to, refusal),
            },
        }
    }

    fn read_login(&mut self, record: &Record<'_>) -> Login {
        let is_first = !self.dialled && self.peer_submits.is_none();
        if is_first {
            self.dialect = self.dialect.for_version(record.int(Field::Version));
            self.facts = self.dialect.facts();
        }
        let login = Login::read(self.facts, record);
        if is_first {
            self.peer_submits = Some(login.submits);
        }
        login
    }

    fn read_response<P: Protocol>(&self, pdu: &Pdu, header: Header, body: &[u8]) -> Frame<P> {
        match pdu.command {
            Command::Submit | Command::Deliver | Command::Report => Frame::Answer { sequence: header.sequence },
            Command::Goodbye => Frame::GoodbyeAnswer,
            // The authenticator is not checked: gateways send zeros, constants and junk in it.
            Command::Login => match Record::read(pdu.response, body).map(|record| record.int(Field::Status)) {
                Some(0) => Frame::LoginAnswer(Ok(())),
                Some(code) => {
                    let (raw, advice, credentials) = self.dialect.login_refusal(code);
                    Frame::LoginAnswer(Err(LoginRefusal { raw, advice, credentials }))
                }
                None => Frame::Other,
            },
            Command::Heartbeat | Command::Notice => Frame::Other,
        }
    }

    /// The status and the id in a response. `None` if it is too short to tell.
    pub(super) fn read_answer(&self, frame: &[u8]) -> Option<(u32, Id)> {
        let (header, body) = Header::read(self.facts, frame)?;
        let record = Record::read(header.pdu(self.facts)?.response, body)?;
        Some((record.int(Field::Status), padded(record.bytes(Field::Id))))
    }

    /// Writes nothing if the protocol lacks the command.
    pub(super) fn write_request(&self, command: Command, sequence: u32, record: &Record, out: &mut Vec<u8>) -> Header {
        let Some(pdu) = self.facts.pdu(command) else {
            return Header::default();
        };
        let origin = if self.facts.long_sequence { [self.node_id, time::stamp((self.clock)())] } else { [0; 2] };
        let header = Header { command_id: pdu.id, origin, sequence };
        header.write(self.facts, pdu.request, record, out);
        header
    }

    pub(super) fn write_login(&mut self, sequence: u32, account: &Account, mode: Option<u32>, out: &mut Vec<u8>) {
        self.dialled = true;
        let (facts, stamp) = (self.facts, time::stamp((self.clock)()));
        let proof =
            login::proof(facts, account.name.as_bytes(), account.password.expose_secret(), stamp, account.digest);
        let mut record = Record::default();
        record.set(Field::Account, &account.name).set(Field::Proof, &proof).set_int(Field::Timestamp, stamp);
        record.set_int(Field::Version, facts.version).set_int(Field::Mode, mode.unwrap_or_default());
        self.write_request(Command::Login, sequence, &record, out);
    }

    pub(super) fn write_heartbeat(&self, sequence: u32, out: &mut Vec<u8>) {
        self.write_request(Command::Heartbeat, sequence, &Record::default(), out);
    }

    pub(super) fn write_goodbye(&self, sequence: u32, out: &mut Vec<u8>) {
        if self.dialled || !self.facts.long_sequence {
            self.write_request(Command::Goodbye, sequence, &Record::default(), out);
        }
    }

    pub(super) fn write_response(&self, to: ReplyTo, status: u32, out: &mut Vec<u8>) {
        self.respond(to.header, Record::default().set(Field::Id, &to.id).set_int(Field::Status, status), out);
    }

    pub(super) fn write_login_answer(&self, to: ReplyTo, verdict: Result<Welcome, u32>, out: &mut Vec<u8>) {
        let (mut record, Welcome(proof)) = (Record::default(), verdict.unwrap_or_default());
        record.set_int(Field::Status, verdict.err().unwrap_or_default()).set(Field::Proof, &proof);
        self.respond(to.header, record.set_int(Field::Version, self.facts.version), out);
    }

    pub(super) fn write_refusal(&self, to: ReplyTo, refusal: Refusal, out: &mut Vec<u8>) {
        let codes = &self.facts.codes;
        let status = match refusal {
            Refusal::Malformed => codes.malformed,
            Refusal::Unsupported => codes.unsupported,
            Refusal::NotLoggedIn => codes.not_logged_in,
            Refusal::AlreadyLoggedIn => codes.already_logged_in,
        };
        self.write_response(to, status, out);
    }

    /// Only SGIP has a response that fits any command.
    fn respond(&self, to: Header, record: &Record<'_>, out: &mut Vec<u8>) {
        let layout = to.pdu(self.facts).map(|pdu| pdu.response).or(self.facts.long_sequence.then_some(sgip::RESP));
        if let Some(layout) = layout {
            Header { command_id: to.command_id | RESPONSE, ..to }.write(self.facts, layout, record, out);
        }
    }

    pub(super) fn summarise(&self, frame: &[u8]) -> Summary {
        let (header, body) = Header::read(self.facts, frame).unwrap_or_default();
        let mut summary = Summary { sequence: header.sequence, ..Summary::default() };
        let Some(pdu) = header.pdu(self.facts) else {
            return Summary { command: format!("{:#010X}", header.command_id).into(), ..summary };
        };
        let (layout, ending) = if header.is_response() { (pdu.response, "_resp") } else { (pdu.request, "") };
        summary.command = Name::new(pdu.name.to_ascii_lowercase() + ending);
        let Some(record) = Record::read(layout, body) else {
            return summary;
        };
        summary.phone = name(record.phones().next().unwrap_or_default());
        if layout.iter().any(|row| row.1 == Field::Status) {
            summary.status = record.int(Field::Status).to_string().into();
            if pdu.command == Command::Submit && record.int(Field::Status) == 0 {
                let id = if self.facts.long_sequence { header.id() } else { padded(record.bytes(Field::Id)) };
                summary.id = self.dialect.show_id(id);
            }
        } else if is_receipt(pdu.command, &record) {
            let receipt = self.dialect.read_receipt(&record);
            (summary.id, summary.status) = (receipt.carrier_id, receipt.raw);
        }
        summary
    }
}

pub(super) fn is_receipt(command: Command, record: &Record<'_>) -> bool {
    command == Command::Report || command == Command::Deliver && record.int(Field::Report) != 0
}
