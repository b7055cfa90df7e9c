//! CMPP, SGIP and SMGP. Frames are made and taken apart here without the codec under test.

mod any_input;
mod deliveries;
mod logins;
mod submits;
mod vectors;

use crate::harness::{LIMITS, part as gsm_part};
use hongyan_core::text::Alphabet;
use hongyan_core::traffic::{Outcome, Submit};
use hongyan_wire::china::Kind::{self, *};
use hongyan_wire::china::{Account, Client, Clock, Profile, Server};
use hongyan_wire::link::{Delivery, Event, Protocol, Session, State};
use std::sync::Arc;
use std::time::Instant;

const KINDS: [Kind; 4] = [Cmpp2, Cmpp3, Sgip, Smgp];
const RESPONSE: u32 = 0x8000_0000;
const NODE: u32 = 3_010_012_345;
/// The stamp 1021080510.
const CLOCK: Clock = || "2026-10-21T08:05:10+08:00".parse().unwrap();

fn profile(kind: Kind) -> Profile {
    let account = Account { name: "900001".into(), password: "888888".into(), digest: None };
    Profile { sender: "10690000".into(), node_id: NODE, ..Profile::new(kind, account, CLOCK) }
}

fn ucs2(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn part() -> Submit {
    Submit { alphabet: Alphabet::Ucs2, content: ucs2("你好"), ..gsm_part() }
}

fn text(value: &str, width: usize) -> Vec<u8> {
    value.bytes().chain(std::iter::repeat(0)).take(width).collect()
}

fn frame(kind: Kind, command: u32, sequence: u32, body: &[u8]) -> Vec<u8> {
    let words = if kind == Sgip { vec![command, NODE, 1021080510, sequence] } else { vec![command, sequence] };
    let length = (4 + 4 * words.len() + body.len()) as u32;
    [length].into_iter().chain(words).flat_map(u32::to_be_bytes).chain(body.iter().copied()).collect()
}

fn written<P: Protocol>(session: &mut Session<P>) -> Vec<u8> {
    let bytes = session.output().to_vec();
    session.advance(bytes.len());
    bytes
}

fn hear<P: Protocol>(session: &mut Session<P>, bytes: &[u8]) -> Vec<Event<P>> {
    session.handle_bytes(Instant::now(), bytes);
    std::iter::from_fn(|| session.poll_event()).collect()
}

fn dial(profile: Profile) -> Session<Client> {
    Session::dial(Client::new(Arc::new(profile)), LIMITS, Instant::now())
}

fn listen(kind: Kind) -> Session<Server> {
    Session::listen(Server::new(kind, CLOCK), LIMITS, Instant::now())
}

/// Both sides, logged in. The login took sequence number 1.
fn linked(profile: Profile) -> (Session<Client>, Session<Server>) {
    let (mut server, mut client) = (listen(profile.kind), dial(profile));
    let Some(Event::Login(login)) = hear(&mut server, &written(&mut client)).pop() else { panic!("no login") };
    server.answer_login(Instant::now(), login.check(&"888888".into()).ok_or(1));
    hear(&mut client, &written(&mut server));
    hear(&mut server, &[]);
    assert_eq!((client.state(), server.state()), (State::Open, State::Open));
    (client, server)
}

fn submit(client: &mut Session<Client>, part: &Submit) -> Vec<u8> {
    client.send(Instant::now(), 0, part).unwrap();
    written(client)
}

#[track_caller]
fn outcome(client: &mut Session<Client>, bytes: &[u8]) -> Outcome {
    let Some(Event::Answer { answer, .. }) = hear(client, bytes).pop() else { panic!("no outcome") };
    answer
}

#[track_caller]
fn delivery(kind: Kind, bytes: &[u8]) -> Delivery {
    let Some(Event::Request { request, .. }) = hear(&mut linked(profile(kind)).0, bytes).pop() else {
        panic!("no delivery")
    };
    request
}

/// A delivery from 13800000001 to 10690000, under the id 1111… and sequence number 7.
fn deliver(kind: Kind, is_report: bool, udhi: u8, coding: u8, content: &[u8], link_id: &str) -> Vec<u8> {
    let (phone, sp, report) = ("13800000001", text("10690000", 21), u8::from(is_report));
    let (length, v3) = (content.len() as u8, kind == Cmpp3);
    let (command, body) = match kind {
        Cmpp2 | Cmpp3 => {
            let (source, tail) = if v3 { (text(phone, 33), text(link_id, 20)) } else { (text(phone, 21), vec![0; 8]) };
            (5, [&[0x11; 8][..], &sp, &[0; 11], &[udhi, coding], &source, &[report, length], content, &tail].concat())
        }
        Sgip => {
            let fields = [0, udhi, coding, 0, 0, 0, length];
            (4, [&text("8613800000001", 21)[..], &sp, &fields, content, &text(link_id, 8)].concat())
        }
        Smgp => {
            let tlvs = [&[0, 0x14, 0, 1, 9, 0, 3, 0, 20][..], &text(link_id, 20), &[0, 2, 0, 1, udhi]].concat();
            let start = [&[0x11; 10][..], &[report, coding], &[0; 14], &text(phone, 21), &sp].concat();
            (3, [&start[..], &[length], content, &[0; 8], &tlvs].concat())
        }
    };
    frame(kind, command, 7, &body)
}
