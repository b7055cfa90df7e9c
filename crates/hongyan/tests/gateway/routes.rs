//! Which route and channel a message gets, and what an operator can do about it.

use crate::harness::config::bank;
use crate::harness::{PHONE, Rig, assert_has, message, until};
use hongyan_sim::Simulator;
use serde_json::{Value, json};

const UNICOM: &str = "+8613000000001";
const LONDON: &str = "+447400123456";

fn halves() -> Value {
    json!({"route": [{"name": "all", "channels": {"carrier": 50, "second": 50}}]})
}

async fn await_shares(rig: &Rig, second: &Simulator, expected: [usize; 2]) {
    let shares = async || [rig.carrier.received().len(), second.received().len()];
    let total = expected.iter().sum::<usize>();
    assert_eq!(until("every message", shares, |shares| shares.iter().sum::<usize>() >= total).await, expected);
}

async fn operate(rig: &Rig, method: &str, path: &str, body: &str) -> Value {
    rig.admin.call(method, &format!("/admin/v1/channels/{path}"), body.to_owned()).await.json(200)
}

#[tokio::test]
async fn the_first_route_that_matches_wins_and_the_preview_agrees() {
    let route = |name: &str, conditions: Value, channel: &str| json!({"name": name, "match": conditions, "channels": {channel: 1}});
    let routes = [
        route("bank", json!({"tenant": "bank"}), "second"),
        route("vip-codes", json!({"tag": "vip", "class": ["otp", "marketing"]}), "second"),
        route("mobile", json!({"country": "CN", "carrier": "china-mobile"}), "carrier"),
        route("range", json!({"prefix": ["+86130", "+1"]}), "second"),
        route("uk", json!({"country": "gb"}), "carrier"),
    ];
    let (rig, _second) = Rig::with_second(json!({"tenant": [{}, bank()], "route": routes})).await;
    for (changes, route, channel) in [
        (json!({}), "mobile", "carrier"),
        (json!({"tag": "vip"}), "mobile", "carrier"),
        (json!({"tag": "vip", "class": "otp"}), "vip-codes", "second"),
        (json!({"to": UNICOM}), "range", "second"),
        (json!({"to": LONDON}), "uk", "carrier"),
    ] {
        let expected = json!({"route": route, "channel": channel, "parts": 1});
        assert_has(&rig.shop.post("/v1/messages/preview", &message(changes.clone())).await.json(200), expected.clone());
        assert_has(&rig.shop.send_until("delivered", changes).await, expected);
    }
    let unrouted = message(json!({"to": "+8618900000001"}));
    for path in ["/v1/messages", "/v1/messages/preview"] {
        rig.shop.post(path, &unrouted).await.refused(422, "no_route");
    }
    let preview = rig.shop.post("/v1/messages/preview", &message(json!({"text": "测".repeat(71)}))).await.json(200);
    let why = [
        "Route bank is for another tenant.",
        "Route vip-codes is for another class.",
        "Route mobile is the first that matches.",
        "Channel carrier has a weight of 1 in 1.",
    ];
    assert_has(&preview, json!({"carrier": "china-mobile", "encoding": "ucs2", "parts": 2, "why": why}));
    assert_eq!(rig.shop.search("").await.as_array().unwrap().len(), 5);
}

#[tokio::test]
async fn files_replace_the_prefixes_and_name_ported_numbers() {
    let routes = json!([
        {"name": "unicom", "match": {"carrier": "china-unicom"}, "channels": {"second": 1}},
        {"name": "rest", "channels": {"carrier": 1}},
    ]);
    let (mut rig, _second) = Rig::with_second(json!({"route": routes})).await;
    let ported: Vec<_> =
        "\u{feff}号码\t运营商\r\n138 0000 0001\t联通\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(rig.folder().join("ported.txt"), ported).unwrap();
    std::fs::write(rig.folder().join("segments.csv"), "\u{feff}139,china-unicom\r\n").unwrap();
    rig.reload(json!({"numbers": {"segments": "segments.csv", "ported": "ported.txt"}})).await.json(200);
    for (to, channel) in [(PHONE, "second"), ("+8613900000001", "second"), (UNICOM, "carrier")] {
        assert_eq!(rig.shop.send_until("delivered", json!({"to": to})).await["channel"], channel, "{to}");
    }
}

#[tokio::test]
async fn weights_hold_even_when_the_heavier_channel_is_the_slower() {
    let route = json!([{"name": "all", "channels": {"carrier": 90, "second": 10}}]);
    let (rig, second) = Rig::with_second(json!({"channel": [{"rate": 200}, {}], "route": route})).await;
    rig.shop.send_many(300, json!({})).await;
    await_shares(&rig, &second, [270, 30]).await;
}

#[tokio::test]
async fn an_operators_pause_and_weight_win_and_outlast_a_crash() {
    let (mut rig, second) = Rig::with_second(halves()).await;
    operate(&rig, "PUT", "second/weight", r#"{"weight": 150}"#).await;
    assert_has(&operate(&rig, "POST", "carrier/pause", "").await, json!({"paused": true, "state": "up"}));
    rig.crash_and_resume().await;
    rig.shop.send_many(20, json!({})).await;
    await_shares(&rig, &second, [0, 20]).await;

    rig.await_deliveries(20).await;
    operate(&rig, "POST", "carrier/resume", "").await;
    rig.shop.send_many(40, json!({})).await;
    await_shares(&rig, &second, [10, 50]).await;
    assert_has(&operate(&rig, "DELETE", "second/weight", "").await, json!({"data": [{"channels": {"second": 50}}]}));

    rig.admin.call("POST", "/admin/v1/channels/third/pause", "").await.refused(404, "not_found");
    let elsewhere = r#"{"weight": 1, "route": "other"}"#;
    rig.admin.call("PUT", "/admin/v1/channels/second/weight", elsewhere).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn a_backlog_is_sorted_again_when_weights_or_routes_change() {
    let (mut rig, second) = Rig::with_second(halves()).await;
    let pause = async |rig: &Rig, verb| {
        for channel in ["carrier", "second"] {
            operate(rig, "POST", &format!("{channel}/{verb}"), "").await;
        }
    };
    pause(&rig, "pause").await;
    let ids = rig.shop.send_many(1200, json!({})).await;
    let abroad = rig.shop.send(json!({"to": LONDON, "send_at": (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string()})).await;
    rig.reload(json!({"route": [{"name": "cn", "match": {"country": "CN"}}]})).await.json(200);
    rig.shop.await_message(&abroad, json!({"status": "failed", "error": {"code": "no_route"}})).await;
    rig.shop.await_message(&ids[1199], json!({"route": "cn", "status": "queued"})).await;

    operate(&rig, "PUT", "carrier/weight", r#"{"weight": 0, "route": "cn"}"#).await;
    pause(&rig, "resume").await;
    await_shares(&rig, &second, [0, 1200]).await;
}
