//! A message's way when nothing goes wrong.

use crate::harness::{Client, PATIENCE, PHONE, Rig, SENDER, assert_has, column, message, numbered, string};
use serde_json::json;
use std::time::Duration;

#[tokio::test]
async fn a_message_reaches_the_phone_and_its_record_and_event_say_so() {
    let rig = Rig::start().await;
    let given = json!({"reference": "order-7", "tag": "vip", "metadata": {"basket": [1, 2]}});
    let accepted = rig.shop.try_send(given.clone()).await.json(202);
    let id = string(&accepted["id"]);
    assert_eq!(accepted, json!({"id": id, "status": "queued", "parts": 1}));

    let outcome = json!({"id": id, "version": 3, "to": PHONE, "status": "delivered", "class": "transactional", "parts": 1, "channel": "carrier", "error": null});
    let event = rig.await_event(json!({"type": "message.delivered"})).await;
    let record = rig.shop.message(&id).await;
    for shown in [&event["data"], &record] {
        assert_has(shown, given.clone());
        assert_has(shown, outcome.clone());
    }
    assert_eq!(column(&record["timeline"], "/status"), ["queued", "submitted", "delivered"]);
    let part = json!({"index": 1, "outcome": "accepted", "receipt": {"state": "delivered", "raw": "DELIVRD err:000"}});
    assert_has(
        &record["attempts"],
        json!([{"number": 1, "channel": "carrier", "outcome": "accepted", "parts": [part]}]),
    );

    let received = rig.carrier.received();
    let seen: Vec<_> = received.iter().map(|it| [&*it.from, &it.to, &it.text]).collect();
    assert_eq!(seen, [[SENDER, PHONE, "hello"]]);
}

#[tokio::test]
async fn a_batch_answers_each_item_in_its_place_and_sends_the_good_ones() {
    let rig = Rig::start().await;
    let items = [
        json!({"text": "first"}),
        json!({"to": "12345"}),
        json!({"text": ""}),
        json!({"colour": "red"}),
        json!({"text": "last", "send_at": "2020-01-01T00:00:00Z"}),
    ];
    let answer = rig.shop.send_batch(&items.map(message)).await.json(202);
    let queued = json!({"status": "queued", "parts": 1});
    let refused = |code, field| json!({"error": {"code": code, "field": field}});
    assert_has(
        &answer["data"],
        json!([
            queued,
            refused("invalid_number", "to"),
            refused("invalid_request", "text"),
            refused("invalid_request", "colour"),
            queued
        ]),
    );
    rig.await_deliveries(2).await;
    assert_eq!(rig.texts(), ["first", "last"]);
}

#[tokio::test]
async fn a_batch_holds_from_one_to_a_thousand() {
    let rig = Rig::start().await;
    let messages: Vec<_> = (0..1001).map(numbered).collect();
    for wrong in [&[], &messages[..]] {
        assert_eq!(rig.shop.send_batch(wrong).await.refused(400, "invalid_request")["field"], "messages");
    }
    rig.shop.send_batch(&messages[..1000]).await.json(202);
    rig.await_deliveries(1000).await;
    assert_eq!(rig.texts(), column(&json!(messages[..1000]), "/text"));
}

#[tokio::test]
async fn numbers_as_people_write_them_become_one_form() {
    let rig = Rig::start().await;
    for (written, stored) in [
        ("13800000001", PHONE),
        ("138 0000 0001", PHONE),
        ("+86 138-0000-0001", PHONE),
        ("008613800000001", PHONE),
        ("8613800000001", PHONE),
        ("１３８\u{3000}００００\u{3000}０００１", PHONE),
        ("＋８６（１３８）０００００００１", PHONE),
        ("+1 (202) 555-0123", "+12025550123"),
    ] {
        let record = rig.shop.send_until("delivered", json!({"to": written})).await;
        assert_eq!(record["to"], stored, "{written}");
        assert_eq!(rig.carrier.received().last().unwrap().to, stored);
    }
}

#[tokio::test]
async fn the_carrier_is_told_what_is_left_of_the_ttl() {
    let rig = Rig::start().await;
    for (changes, seconds) in [(json!({"class": "otp"}), 300), (json!({}), 86_400), (json!({"ttl": "2h"}), 7200)] {
        rig.shop.send_until("delivered", changes).await;
        let validity = rig.carrier.received().last().unwrap().validity.unwrap();
        let ttl = Duration::from_secs(seconds);
        assert!(validity <= ttl && validity >= ttl - PATIENCE, "{validity:?} of {ttl:?}");
    }
}

#[tokio::test]
async fn on_a_channel_without_receipts_submitted_is_final() {
    let rig = Rig::with(json!({"channel": [{"receipts": false}]})).await;
    let id = rig.shop.send(json!({})).await;
    rig.await_event(json!({"type": "message.submitted", "data": {"id": id}})).await;
    assert_has(&rig.shop.message(&id).await, json!({"status": "submitted", "final": true}));
    assert_eq!(rig.carrier.counts().deliveries, 0);
}

#[tokio::test]
async fn the_description_of_the_api_needs_no_key() {
    let rig = Rig::start().await;
    let description = Client::anonymous(rig.shop.address).get("/openapi.json").await.json(200);
    assert_has(
        &description["paths"],
        json!({"/v1/messages": {"get": {}, "post": {}}, "/v1/messages/{id}/retry": {"post": {}}, "/v1/events": {"get": {}}}),
    );
}
