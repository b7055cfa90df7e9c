//! One full cycle against an SMPP implementation that is not ours.

use crate::harness::config::{ACCOUNT, PASSWORD};
use crate::harness::process::node;
use crate::harness::{PHONE, Process, Rig, SENDER, assert_has, column, loopback_address};
use serde_json::{Value, json};

#[tokio::test]
async fn a_long_chinese_text_and_its_reply_pass_through_an_smsc_built_on_npm_smpp() {
    let (text, reply) = ("鸿雁传书，家书抵万金。".repeat(14), "收到，谢谢");
    let smsc = Process::start(&mut node("smsc.js", &[ACCOUNT, PASSWORD, reply]));
    let address = loopback_address(&smsc.line("listening").await);
    let mut rig = Rig::with(json!({"channel": [{"address": address}]})).await;

    let id = rig.shop.send(json!({"text": text})).await;
    rig.await_event(json!({"type": "message.delivered", "data": {"id": id, "parts": 3}})).await;
    rig.await_event(json!({"type": "message.received", "data": {"from": PHONE, "to": SENDER, "text": reply}})).await;
    assert_eq!(column(&rig.shop.message(&id).await["attempts"][0]["parts"], "/carrier_id"), ["1", "2", "3"]);
    rig.stop().await;
    smsc.line("unbound").await;

    let seen: Vec<Value> = smsc.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let with = |field: &str| Value::from_iter(seen.iter().filter(|line| line.get(field).is_some()).cloned());
    let parts = with("message");
    let part = |index| json!({"from": SENDER, "to": &PHONE[1..], "reference": parts[0]["reference"], "total": 3, "index": index});
    assert_has(&parts, json!([1, 2, 3].map(part)));
    assert_eq!(column(&parts, "/message").concat(), text);
    assert_eq!(with("acknowledged"), json!(vec![json!({"acknowledged": 0}); 4]));
}
