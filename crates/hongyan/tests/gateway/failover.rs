//! Channels that stop working, in each way that they can, and their return.

use crate::harness::{Rig, assert_has, column, numbered, until};
use hongyan_sim::{Behaviour, Faults};
use serde_json::json;
use std::collections::BTreeSet;

const SYSTEM_ERROR: u32 = 0x08;
const BAD_SOURCE: u32 = 0x0A;

#[tokio::test]
async fn queued_and_new_messages_leave_by_the_channel_that_is_left() {
    let route = json!([{"name": "all", "channels": {"carrier": 50, "second": 50}}]);
    let (rig, second) = Rig::with_second(json!({"channel": [{"rate": 5}, {}], "route": route})).await;
    rig.shop.send_many(1000, json!({})).await;
    until("the second channel's half", async || second.received().len(), |&count| count >= 500).await;
    rig.cut_off().await;
    assert_eq!(rig.shop.send_until("delivered", json!({})).await["channel"], "second");
    let texts = async || {
        rig.carrier.received().into_iter().chain(second.received()).map(|it| it.text).collect::<BTreeSet<_>>().len()
    };
    until("every text", texts, |&count| count == 1001).await;
}

#[tokio::test]
async fn a_channels_fault_moves_a_message_on_at_once_and_a_recipients_does_not() {
    let (rig, _second) = Rig::with_second(json!({})).await;
    let refused = rig.shop.send_until("failed", json!({"to": Behaviour::Refused.number()})).await;
    assert_has(&refused, json!({"attempts": [{"channel": "carrier"}], "error": {"explanation": {"known": true}}}));
    for (code, outcome) in [(SYSTEM_ERROR, "retry"), (BAD_SOURCE, "account_fault")] {
        rig.carrier.set_faults(Faults { refuse_with: Some(code), ..Faults::default() });
        let attempts =
            json!([{"channel": "carrier", "outcome": outcome}, {"channel": "second", "outcome": "accepted"}]);
        assert_has(&rig.shop.send_until("delivered", json!({})).await["attempts"], attempts);
    }
    rig.carrier.set_faults(Faults { refuse_with: Some(0x4F1), ..Faults::default() });
    let error = rig.shop.send_until("failed", json!({})).await["error"].take();
    assert_has(&error, json!({"raw": "0x000004F1", "explanation": {"known": false}}));
}

#[tokio::test]
async fn a_burst_of_errors_takes_a_channel_out_until_a_probe_gets_through() {
    let (rig, _second) = Rig::with_second(json!({})).await;
    rig.carrier.set_faults(Faults { refuse_with: Some(SYSTEM_ERROR), ..Faults::default() });
    rig.shop.send_many(500, json!({})).await;
    rig.await_deliveries(500).await;
    rig.await_health(json!({"channels": [{"state": "failing"}, {"state": "up"}]})).await;
    assert!(rig.carrier.counts().submits < 100);
    rig.heal();
    let send = async || rig.shop.send_until("delivered", json!({})).await["channel"].take();
    until("a message by the first channel", send, |channel| channel == "carrier").await;
    rig.await_health(json!({"status": "ok"})).await;
}

/// Sends a message to each number now and then, until the first channel's trust is as wanted.
async fn send_until_trust(rig: &Rig, numbers: &[&str], wanted: serde_json::Value) {
    let send_and_look = async || {
        let messages: Vec<_> = numbers.iter().flat_map(|to| vec![json!({"to": to, "text": "hello"}); 3]).collect();
        rig.shop.send_batch(&messages).await.json(202);
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        rig.health().await["channels"][0]["trust"].take()
    };
    until("the channel's trust to change", send_and_look, |trust| *trust == wanted).await;
}

#[tokio::test]
async fn a_channel_that_accepts_but_does_not_deliver_loses_that_carriers_traffic_and_wins_it_back() {
    let quick = json!({"delivery_within": "1s", "delivery_sample": 4});
    let (rig, _second) = Rig::with_second(json!({"channel": [quick, {}]})).await;
    let (lost, unicom, mobile) = (Behaviour::NoReceipt.number(), "+8613000000001", "+8613900000001");
    send_until_trust(&rig, &[lost, unicom], json!({"china-mobile": 0})).await;
    assert_eq!(rig.shop.send_until("delivered", json!({"to": unicom})).await["channel"], "carrier");
    let ids = rig.shop.send_many(100, json!({})).await;
    rig.shop.await_status(&ids[99], "delivered").await;
    let channels = column(&rig.shop.get("/v1/messages?limit=100&status=delivered").await.json(200)["data"], "/channel");
    assert!(channels.iter().filter(|channel| *channel == "carrier").count() <= 4, "{channels:?}");
    let preview = rig.shop.post("/v1/messages/preview", &numbered(1)).await.json(200);
    assert_has(&preview, json!({"channel": "second", "channels": [{"role": "poor_delivery"}, {"role": "serves"}]}));

    // With nothing else left, it serves all the same.
    rig.admin.call("POST", "/admin/v1/channels/second/pause", "").await.json(200);
    assert_eq!(rig.shop.send_until("delivered", json!({"to": mobile})).await["channel"], "carrier");
    rig.admin.call("POST", "/admin/v1/channels/second/resume", "").await.json(200);
    send_until_trust(&rig, &[mobile], json!({"china-mobile": 20})).await;
}

#[tokio::test]
async fn failures_that_are_the_recipients_are_not_held_against_the_channel() {
    let quick = json!({"delivery_within": "1s", "delivery_sample": 4, "recipient_codes": ["UNDELIV"]});
    let (rig, second) = Rig::with_second(json!({"channel": [quick, {}]})).await;
    for _ in 0..8 {
        rig.shop.send_until("undelivered", json!({"to": Behaviour::Undelivered.number()})).await;
        // Only one message in each fifth of a second is followed.
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    }
    rig.shop.send_until("delivered", json!({})).await;
    rig.await_health(json!({"channels": [{"delivered": {"china-mobile": 1.0}}, {}]})).await;
    assert_eq!(second.counts().submits, 0);
}
