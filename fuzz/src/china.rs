//! The two roles of CMPP, SGIP and SMGP.

use crate::{Player, Script, Text};
use hongyan_core::Time;
use hongyan_wire::china::{Account, Client, Clock, Deliver, Encoding, Kind, Login, Profile, Server};
use hongyan_wire::link::Session;
use std::sync::Arc;
use std::time::Instant;

const CLOCK: Clock = || Time(1_800_000_000_000);
const PASSWORD: &str = "made0up";
/// The first is in the notation of both CMPP and SMGP, and the second in SGIP's.
const IDS: [&str; 2] = ["00000000000000000001", "1-2-3"];

impl Player for Client {
    fn request(session: &mut Session<Self>, now: Instant, ticket: u64, text: &Text<'_>) -> bool {
        session.send(now, ticket, &text.submit()).is_ok()
    }

    fn reply() -> bool {
        true
    }
}

impl Player for Server {
    fn request(session: &mut Session<Self>, now: Instant, ticket: u64, text: &Text<'_>) -> bool {
        let deliver = if text.is_receipt {
            Deliver::Receipt(text.report(IDS[ticket as usize % 2]))
        } else {
            Deliver::Text { from: "+8613800000001", to: "10690000", data: text.data(), link_id: text.word }
        };
        session.send(now, ticket, deliver).is_ok()
    }

    fn reply() -> Result<&'static str, u32> {
        Ok(IDS[0])
    }
}

pub fn play(kind: Kind, script: &Script<'_>) {
    let account = Account { name: "900001".into(), password: PASSWORD.into(), digest: None };
    let encoding = if script.option(0) { Encoding::Gbk } else { Encoding::Ucs2 };
    let client = Client::new(Arc::new(Profile { encoding, ..Profile::new(kind, account.clone(), CLOCK) }));
    let check = |login: Login| login.check(&PASSWORD.into()).ok_or(1);
    if kind == Kind::Sgip && script.option(1) {
        script.play(Server::calling_back(account, CLOCK), client, check);
    } else {
        script.play(client, Server::new(kind, CLOCK), check);
    }
}
