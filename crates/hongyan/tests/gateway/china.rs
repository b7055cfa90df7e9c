//! Channels that speak CMPP, SGIP and SMGP.

use crate::harness::config::PASSWORD;
use crate::harness::process::hongyan;
use crate::harness::{ANY_PORT, PHONE, Process, Rig, SENDER, assert_has, column, in_time, loopback_address, until};
use crate::proxy::Proxy;
use hongyan_sim::{Behaviour, Credentials, Faults, Options, Protocol, Simulator};
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) const ACCOUNT: &str = "900001";
const PORT_IS_OPEN: &str = "reverse connection is open";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Cmpp2,
    Cmpp3,
    Sgip,
    Smgp,
}

const KINDS: [Kind; 4] = [Kind::Cmpp2, Kind::Cmpp3, Kind::Sgip, Kind::Smgp];

fn credentials() -> Credentials {
    Credentials { account: ACCOUNT.into(), password: PASSWORD.into() }
}

impl Kind {
    pub(crate) async fn carrier(self) -> Simulator {
        let protocol = match self {
            Self::Cmpp2 | Self::Cmpp3 => Protocol::Cmpp,
            Self::Sgip => Protocol::Sgip,
            Self::Smgp => Protocol::Smgp,
        };
        let options = Options { credentials: Some(credentials()), sandbox_numbers: true, ..Options::default() };
        Simulator::new(protocol, ANY_PORT.parse().unwrap(), options).await.unwrap()
    }

    /// The changes that make the usual channel one of this kind, with these further keys.
    pub(crate) fn channel(self, address: SocketAddr, keys: Value) -> Value {
        let mut channel = match self {
            Self::Cmpp2 => json!({"kind": "cmpp", "version": "2.0"}),
            Self::Cmpp3 => json!({"kind": "cmpp"}),
            Self::Sgip => json!({"kind": "sgip", "node_id": 3_010_012_345u32, "listen": ANY_PORT}),
            Self::Smgp => json!({"kind": "smgp"}),
        };
        (channel["address"], channel["account"]) = (json!(address), json!(ACCOUNT));
        channel.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        json!({"channel": [channel]})
    }

    pub(crate) async fn rig(self, keys: Value) -> Rig {
        let carrier = self.carrier().await;
        let mut rig = Rig::with(self.channel(carrier.address(), keys)).await;
        if self == Self::Sgip {
            carrier.call_back(reverse_port(&rig).await, credentials());
        }
        rig.carrier = carrier;
        rig
    }
}

async fn reverse_port(rig: &Rig) -> SocketAddr {
    loopback_address(&rig.process.line(PORT_IS_OPEN).await)
}

pub(crate) fn long_text() -> String {
    "鸿雁传书，家书抵万金。".repeat(14)
}

#[tokio::test]
async fn a_message_is_delivered_refused_or_undelivered_and_the_link_says_goodbye() {
    for (kind, refusal, failure) in [
        (Kind::Cmpp2, "CMPP2 13", "UNDELIV"),
        (Kind::Cmpp3, "CMPP3 13", "UNDELIV"),
        (Kind::Sgip, "SGIP 6", "UNDELIV err:023 SGIP"),
        (Kind::Smgp, "SMGP 47", "UNDELIV err:006 SMGP"),
    ] {
        let mut rig = kind.rig(json!({"encoding": "gbk"})).await;
        let id = rig.shop.send(json!({"text": "您好 hello", "ttl": "1h"})).await;
        rig.await_event(json!({"type": "message.delivered", "data": {"id": id, "parts": 1}})).await;
        let seen = &rig.carrier.received()[0];
        assert_eq!([seen.from.as_str(), &seen.to, &seen.text], [SENDER, PHONE, "您好 hello"]);
        assert!((3500..=3601).contains(&seen.validity.unwrap().as_secs()), "{seen:?}");
        for (behaviour, status, raw) in
            [(Behaviour::Refused, "failed", refusal), (Behaviour::Undelivered, "undelivered", failure)]
        {
            let message = rig.shop.send_until(status, json!({"to": behaviour.number()})).await;
            assert_eq!(message["error"]["raw"], raw);
        }
        rig.stop().await;
        rig.await_carrier(|counts| counts.unbinds == 1 && counts.connections == 0).await;
    }
}

#[tokio::test]
async fn long_texts_go_in_the_parts_that_carriers_bill() {
    for kind in KINDS {
        let rig = kind.rig(json!({})).await;
        for (text, parts) in [(long_text(), 3), ("a".repeat(70), 1), ("a".repeat(71), 2)] {
            assert_eq!(rig.shop.send_until("delivered", json!({"text": text})).await["parts"], parts);
            let seen = rig.carrier.received().pop().unwrap();
            assert_eq!((seen.text, seen.parts), (text, parts), "{kind:?}");
        }
    }
}

#[tokio::test]
async fn inbound_parts_in_any_order_make_one_text_for_the_extension_that_it_was_sent_to() {
    for kind in KINDS {
        let (rig, to) = (kind.rig(json!({})).await, format!("{SENDER}123"));
        rig.carrier.send_parts("13800000001", &to, &long_text(), &[3, 1, 1, 2]);
        let data = json!({"from": PHONE, "to": to, "text": long_text(), "parts": 3});
        rig.await_event(json!({"type": "message.received", "data": data})).await;
        rig.await_carrier(|counts| counts.acknowledged == 4).await;
    }
}

#[tokio::test]
async fn throttling_slows_the_channel_and_loses_nothing() {
    for kind in KINDS {
        let rig = kind.rig(json!({})).await;
        rig.carrier.set_faults(Faults { throttle_above: Some(20), ..Faults::default() });
        // More than two seconds' worth, since the burst may straddle two of the carrier's seconds.
        rig.shop.send_many(45, json!({})).await;
        rig.await_deliveries(45).await;
        let counts = rig.carrier.counts();
        assert!(counts.throttled > 0 && counts.accepted == 45, "{kind:?}: {counts:?}");
    }
}

#[tokio::test]
async fn a_receipt_that_overtakes_its_answer_is_matched() {
    for kind in KINDS {
        let rig = kind.rig(json!({})).await;
        rig.carrier.set_faults(Faults { early_receipts: Some(Duration::from_millis(500)), ..Faults::default() });
        let message = rig.shop.send_until("delivered", json!({})).await;
        assert_eq!(column(&message["attempts"], "/outcome").len(), 1, "{kind:?}");
    }
}

#[tokio::test]
async fn frames_that_come_in_pieces_are_read_whole() {
    for kind in KINDS {
        let carrier = kind.carrier().await;
        let proxy = Proxy::start(carrier.address(), 3).await;
        let rig = Rig::with(kind.channel(proxy.address, json!({}))).await;
        if kind == Kind::Sgip {
            carrier.call_back(Proxy::start(reverse_port(&rig).await, 3).await.address, credentials());
        }
        rig.shop.send_until("delivered", json!({"text": long_text()})).await;
        assert_eq!(carrier.counts().binds, 1, "{kind:?}");
    }
}

#[tokio::test]
async fn check_logs_in_and_says_what_to_mend() {
    for (kind, raw) in [(Kind::Cmpp3, "CMPP3 login 3"), (Kind::Sgip, "SGIP 1"), (Kind::Smgp, "SMGP 21")] {
        let mut rig = kind.rig(json!({})).await;
        rig.stop().await;
        assert!(rig.command(&["check"], 0).await.contains("logs in"));
        rig.edit(json!({"channel": [{"password": "wrong"}]}));
        let output = rig.command(&["check"], 1).await;
        assert!(output.contains(&format!("refused with {raw}; check `account` and `password`")), "{output}");
    }
}

#[tokio::test]
async fn simulate_speaks_each_protocol() {
    for (kind, name) in [(Kind::Cmpp3, "cmpp"), (Kind::Smgp, "smgp")] {
        let carrier = Process::start(&mut hongyan(&std::env::temp_dir(), &["simulate", name, "--listen", ANY_PORT]));
        let rig = Rig::with(kind.channel(loopback_address(&carrier.line("listening").await), json!({}))).await;
        rig.shop.send_until("delivered", json!({"text": "你好"})).await;
        carrier.line("你好").await;
    }

    // Each side must know the other's port, so the gateway moves to the carrier by a reload.
    let mut rig = Kind::Sgip.rig(json!({})).await;
    let port = reverse_port(&rig).await.to_string();
    let flags = ["--listen", ANY_PORT, "--call-back", &port, "--account", ACCOUNT, "--password", PASSWORD];
    let carrier = Process::start(hongyan(&std::env::temp_dir(), &["simulate", "sgip"]).args(flags));
    let address = loopback_address(&carrier.line("listening").await);
    rig.reload(json!({"channel": [{"address": address, "listen": port}]})).await.json(200);
    until("the port to pass on", async || rig.process.output().matches(PORT_IS_OPEN).count(), |&it| it == 2).await;
    rig.shop.send_until("delivered", json!({"text": "你好"})).await;
    carrier.line("你好").await;
}

fn sgip_frame(command: u32, fields: &[(&[u8], usize)]) -> Vec<u8> {
    let padded = |&(bytes, width): &(&[u8], usize)| [bytes, &vec![0; width - bytes.len()]].concat();
    let body: Vec<u8> = fields.iter().flat_map(padded).collect();
    [[20 + body.len() as u32, command, 1, 1, 1].map(u32::to_be_bytes).as_flattened(), &body].concat()
}

fn bind(login_type: u8, name: &str, password: &str) -> Vec<u8> {
    sgip_frame(1, &[(&[login_type], 1), (name.as_bytes(), 16), (password.as_bytes(), 16), (b"", 8)])
}

fn deliver(text: &[u8; 2]) -> Vec<u8> {
    sgip_frame(4, &[(b"8613800000001", 21), (SENDER.as_bytes(), 21), (&[0, 0, 0, 0, 0, 0, 2], 7), (text, 10)])
}

/// The result of each frame, up to the first that is answered by closing the connection.
async fn call(port: SocketAddr, frames: &[Vec<u8>]) -> Vec<u8> {
    let (mut socket, mut results, mut response) = (TcpStream::connect(port).await.unwrap(), Vec::new(), [0; 29]);
    for frame in frames {
        if socket.write_all(frame).await.is_err()
            || in_time("an answer", socket.read_exact(&mut response)).await.is_err()
        {
            break;
        }
        results.push(response[20]);
    }
    results
}

#[tokio::test]
async fn the_reverse_port_takes_nothing_without_its_own_login() {
    let rig = Kind::Sgip.rig(json!({"listen_account": "unicom", "listen_password": "made0back"})).await;
    let port = reverse_port(&rig).await;
    assert_eq!(call(port, &[deliver(b"no")]).await, [1]);
    for (login, result) in [
        (bind(2, "unicom", "wrong"), 1),
        (bind(2, ACCOUNT, "made0back"), 1),
        (bind(2, ACCOUNT, PASSWORD), 1),
        (bind(1, "unicom", "made0back"), 4),
    ] {
        assert_eq!(call(port, &[login, deliver(b"no")]).await, [result]);
    }
    assert_eq!(call(port, &[bind(2, "unicom", "made0back"), deliver(b"ok")]).await, [0, 0]);
    assert_has(&rig.shop.events().await, json!([{"data": {"from": PHONE, "text": "ok"}}]));
    assert!(!rig.process.output().contains("made0back"));
}

#[tokio::test]
async fn the_reverse_port_turns_away_an_address_that_is_not_listed() {
    let rig = Kind::Sgip.rig(json!({"listen_from": ["127.0.0.2"]})).await;
    assert!(call(reverse_port(&rig).await, &[bind(2, ACCOUNT, PASSWORD), deliver(b"no")]).await.is_empty());
    rig.process.line("add it to `listen_from`").await;
}
