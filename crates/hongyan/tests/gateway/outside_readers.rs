//! Programs that are not ours read what we write: Wireshark's dissectors, and a CMPP client from PyPI.

use crate::china::{ACCOUNT, Kind, long_text};
use crate::harness::config::{self, PASSWORD};
use crate::harness::process::python;
use crate::harness::{PHONE, Process, Rig, SENDER, column, simulator};
use crate::proxy::{Proxy, Segment};
use hongyan_sim::Simulator;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::process::Command;

const CARRIER_PORT: u16 = 7890;

/// A capture file of one TCP connection, made without the right to capture.
fn pcap(segments: &[Segment]) -> Vec<u8> {
    const RAW_IP: u32 = 101;
    let mut file = [0xA1B2_C3D4, 0x0002_0004, 0, 0, 65_535, RAW_IP].map(u32::to_be_bytes).as_flattened().to_vec();
    let (ports, mut sent) = ([CARRIER_PORT, 50_000].map(u32::from), [1, 1]);
    for (second, (by_gateway, bytes)) in (0..).zip(segments) {
        let (from, to, length) = (usize::from(*by_gateway), usize::from(!by_gateway), 40 + bytes.len() as u32);
        let record = [second, 0, length, length];
        let ip = [0x4500_0000 | length, 0, 0x4006_0000, 0x7F00_0001, 0x7F00_0001];
        let tcp = [ports[from] << 16 | ports[to], sent[from], sent[to], 0x5018_FFFF, 0];
        file.extend([&record[..], &ip, &tcp].concat().into_iter().flat_map(u32::to_be_bytes));
        file.extend(bytes);
        sent[from] += bytes.len() as u32;
    }
    file
}

/// Every value that tshark finds for each field, in order.
struct Dissection(HashMap<&'static str, Vec<String>>);

impl Dissection {
    async fn of(proxy: &Proxy, protocol: &str, fields: &[&'static str]) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, pcap(&proxy.segments())).unwrap();
        let fields = [fields, &["_ws.malformed", "_ws.expert.message"]].concat();
        let mut tshark = Command::new("tshark");
        tshark.arg("-nr").arg(file.path()).args(["-d", &format!("tcp.port=={CARRIER_PORT},{protocol}"), "-T", "json"]);
        tshark.args(fields.iter().flat_map(|field| ["-e", field]));
        let packets: Vec<Value> = serde_json::from_str(&Process::run(&mut tshark, 0).await.stdout()).unwrap();
        let values = |field: &str| {
            let lists = packets.iter().filter_map(|packet| packet["_source"]["layers"].get(field));
            lists.flat_map(|list| column(list, "")).collect()
        };
        let dissection = Self(fields.iter().map(|&field| (field, values(field))).collect());
        dissection.expect("_ws.malformed", &[]);
        dissection.expect("_ws.expert.message", &[]);
        dissection
    }

    #[track_caller]
    fn expect(&self, field: &str, values: &[&str]) {
        assert_eq!(self.0[field], values, "{field}");
    }

    fn count(&self, field: &str, value: &str) -> usize {
        self.0[field].iter().filter(|found| *found == value).count()
    }
}

/// A login, a text of three parts with its receipts, an inbound text and a goodbye. Returns the parts' ids.
async fn play(carrier: &Simulator, changes: Value) -> Vec<String> {
    let mut rig = Rig::with(changes).await;
    let message = rig.shop.send_until("delivered", json!({"text": long_text()})).await;
    carrier.send_text(PHONE, SENDER, "收到");
    rig.await_event(json!({"type": "message.received"})).await;
    rig.stop().await;
    column(&message["attempts"][0]["parts"], "/carrier_id")
}

#[tokio::test]
async fn tshark_reads_our_cmpp_3() {
    let carrier = Kind::Cmpp3.carrier().await;
    let proxy = Proxy::start(carrier.address(), 4096).await;
    let ids = play(&carrier, Kind::Cmpp3.channel(proxy.address, json!({"service_id": "NOTICE"}))).await;
    let expected: [(_, &[&str]); _] = [
        ("cmpp.connect.Source_Addr", &[ACCOUNT]),
        ("cmpp.connect_resp.Status", &["0"]),
        ("cmpp.submit.Pk_total", &["3"; 3]),
        ("cmpp.submit.Pk_number", &["1", "2", "3"]),
        ("cmpp.submit.Fee_UserType", &["2"; 3]),
        ("cmpp.submit.FeeType", &["01"; 3]),
        ("cmpp.submit.Msg_src", &[ACCOUNT; 3]),
        ("cmpp.submit.Src_Id", &[SENDER; 3]),
        ("cmpp.Dest_terminal_Id", &[&PHONE[3..]; 6]),
        ("cmpp.Msg_Length", &["140", "140", "46", "71", "71", "71", "4"]),
        ("cmpp.submit_resp.Result", &["0"; 3]),
        ("cmpp.deliver.Report.Status", &["DELIVRD"; 3]),
        ("cmpp.deliver.Src_terminal_Id", &[&PHONE[3..]; 4]),
        ("cmpp.deliver_resp.Result", &["0"; 4]),
    ];
    let fields = [&expected.map(|row| row.0)[..], &["cmpp.Command_Id", "cmpp.Msg_Id"]].concat();
    let found = Dissection::of(&proxy, "cmpp", &fields).await;
    expected.iter().for_each(|(field, values)| found.expect(field, values));
    assert_eq!(["0x00000002", "0x80000002"].map(|command| found.count("cmpp.Command_Id", command)), [1, 1]);
    for id in ids {
        // Once in the answer, and once in the receipt.
        assert_eq!(found.count("cmpp.Msg_Id", &format!("{:#018x}", id.parse::<u64>().unwrap())), 2);
    }
}

#[tokio::test]
async fn tshark_reads_our_smpp() {
    let carrier = simulator().await;
    let proxy = Proxy::start(carrier.address(), 4096).await;
    let ids = play(&carrier, json!({"channel": [{"address": proxy.address}]})).await;
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let phone = &PHONE[1..];
    let expected: [(_, &[&str]); _] = [
        ("smpp.system_id", &[config::ACCOUNT, "hongyan-sim"]),
        ("smpp.source_addr", &[SENDER, SENDER, SENDER, phone, phone, phone, phone]),
        ("smpp.destination_addr", &[phone, phone, phone, SENDER, SENDER, SENDER, SENDER]),
        ("gsm_sms.udh.mm.msg_parts", &["3"; 3]),
        ("gsm_sms.udh.mm.msg_part", &["1", "2", "3"]),
        ("smpp.message_id", &ids),
        ("smpp.receipted_message_id", &ids),
        ("smpp.message_state", &["2"; 3]),
    ];
    let found = Dissection::of(&proxy, "smpp", &[&expected.map(|row| row.0)[..], &["smpp.command_id"]].concat()).await;
    expected.iter().for_each(|(field, values)| found.expect(field, values));
    assert_eq!(["0x80000005", "0x80000006"].map(|command| found.count("smpp.command_id", command)), [4, 1]);
}

#[tokio::test]
async fn pycmpp_logs_in_to_the_simulator_and_sends_a_long_text_to_two_phones() {
    let carrier = Kind::Cmpp2.carrier().await;
    let (port, phones) = (carrier.address().port().to_string(), ["13800000001", "13800000002"]);
    for (password, code) in [("wrong", 1), (PASSWORD, 0)] {
        let mut client = python("cmpp_client.py");
        client.args([&port, ACCOUNT, password, &long_text()]);
        Process::run(client.args(phones), code).await;
    }
    let received: Vec<_> = carrier.received().into_iter().map(|it| (it.to.to_string(), it.text, it.parts)).collect();
    assert_eq!(received, phones.map(|phone| (format!("+86{phone}"), long_text(), 3)));
    assert_eq!(carrier.counts().refused_binds, 1);
}
