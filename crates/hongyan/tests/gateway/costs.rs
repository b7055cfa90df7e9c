//! Prices, usage, and a tenant's limits on rate, parts and spend.

use crate::harness::config::{BANK_KEY, bank};
use crate::harness::{Rig, assert_has, column, numbered, string};
use hongyan_sim::Behaviour;
use serde_json::{Value, json};

fn long() -> Value {
    json!({"text": "鸿".repeat(135)})
}

#[tokio::test]
async fn an_attempt_keeps_the_price_of_its_day_and_usage_adds_them_up_exactly() {
    let channel = json!({"price": 0.1, "prices": {"china-unicom": "0.045", "GB": "0.31", "CN": "0.1"}});
    let mut rig = Rig::with(json!({"channel": [channel], "tenant": [{}, bank()]})).await;
    let first = rig.shop.send_until("delivered", long()).await;
    assert_has(&first, json!({"cost": "0.30", "attempts": [{"price": "0.10", "cost": "0.30"}]}));
    for (to, status, cost) in [
        ("+8613000000001", "delivered", "0.045"),
        ("+447400123456", "delivered", "0.31"),
        (Behaviour::Undelivered.number(), "undelivered", "0.10"),
        (Behaviour::Refused.number(), "failed", "0.00"),
    ] {
        assert_eq!(rig.shop.send_until(status, json!({"to": to})).await["cost"], cost, "{to}");
    }
    rig.tenant(BANK_KEY).send_until("delivered", json!({"class": "otp"})).await;
    rig.crash().await;
    rig.resume(json!({"channel": [{"prices": {"CN": "9"}}]})).await;
    assert_eq!(rig.shop.message(&string(&first["id"])).await["cost"], "0.30");

    let usage = rig.shop.get("/v1/usage?from=2020-01-01").await.refused(400, "invalid_request");
    assert_eq!(usage["field"], "from");
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    let query = format!("usage?from={}", yesterday.strftime("%F"));
    let usage = rig.shop.get(&format!("/v1/{query}")).await.json(200);
    assert_eq!(usage["total"], json!({"messages": 4, "delivered": 3, "parts": 6, "cost": "0.755"}));
    assert_has(&usage["data"][0], json!({"tenant": "shop", "channel": "carrier", "class": "transactional"}));
    assert_eq!(rig.admin.get(&format!("/admin/v1/{query}")).await.json(200)["total"]["cost"], "0.855");
    assert_eq!(
        column(&rig.admin.get(&format!("/admin/v1/{query}&tenant=bank")).await.json(200)["data"], "/class"),
        ["otp"]
    );
}

#[tokio::test]
async fn a_channel_that_bills_on_delivery_is_owed_only_for_what_arrived() {
    let rig = Rig::with(json!({"channel": [{"price": "0.05", "billed_on": "delivery"}]})).await;
    assert_eq!(
        rig.shop.send_until("undelivered", json!({"to": Behaviour::Undelivered.number()})).await["cost"],
        "0.00"
    );
    assert_eq!(rig.shop.send_until("delivered", long()).await["cost"], "0.15");
    assert_eq!(
        rig.shop.get("/v1/usage").await.json(200)["total"],
        json!({"messages": 2, "delivered": 1, "parts": 4, "cost": "0.15"})
    );
}

/// How many of 20 messages in one batch were accepted, and the limit that refused the last.
async fn batch(rig: &Rig, class: &str) -> (usize, Value) {
    let mut messages: Vec<_> = (0..20).map(numbered).collect();
    messages.iter_mut().for_each(|message| message["class"] = json!(class));
    let answers = rig.shop.send_batch(&messages).await.json(202)["data"].take();
    (
        answers.as_array().unwrap().iter().filter(|answer| answer["id"].is_string()).count(),
        answers[19]["error"]["limit"].clone(),
    )
}

#[tokio::test]
async fn the_rate_is_for_each_class_so_marketing_cannot_use_up_that_of_codes() {
    let rig = Rig::with(json!({"tenant": [{"rate": 5}]})).await;
    assert_eq!([batch(&rig, "marketing").await, batch(&rig, "otp").await], [(5, json!("rate")), (5, json!("rate"))]);
}

#[tokio::test]
async fn the_days_spend_and_parts_stop_codes_before_any_channel_and_outlast_a_crash() {
    let mut rig = Rig::with(json!({"tenant": [{"daily_spend": "0.35"}], "channel": [{"price": "0.05"}]})).await;
    assert_eq!(batch(&rig, "otp").await, (7, json!("daily_spend")));
    rig.crash_and_resume().await;
    let refusal = rig.shop.start_code(json!({})).await.refused(429, "rate_limited");
    assert!(string(&refusal["detail"]).starts_with("this tenant may spend 0.35 in a day"), "{refusal}");
    assert!(refusal["retry_after"].as_u64().unwrap() <= 86_400);

    rig.reload(json!({"tenant": [{"daily_spend": null, "daily_parts": 9}]})).await.json(200);
    assert_eq!(rig.shop.try_send(long()).await.refused(429, "rate_limited")["limit"], "daily_parts");
    assert_eq!(batch(&rig, "transactional").await, (2, json!("daily_parts")));
}
