//! Probes, health and metrics.

use crate::harness::{Client, Rig, assert_has, until};
use hongyan_sim::Behaviour;
use jiff::Timestamp;
use serde_json::json;
use std::collections::HashMap;

/// Each series by its name and labels. `/metrics` needs no token.
async fn metrics(rig: &Rig) -> HashMap<String, f64> {
    let answer = Client::anonymous(rig.admin.address).get("/metrics").await;
    assert_eq!(answer.status, 200);
    let samples = answer.text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

#[tokio::test]
async fn a_channel_that_is_down_shows_in_health_and_fails_no_probe() {
    let rig = Rig::with(json!({"channel": [{"connections": 2}]})).await;
    let channel = json!({"name": "carrier", "state": "up", "connections": 2, "links_up": 2, "error": null});
    assert_has(&rig.health().await, json!({"status": "ok", "store": {"ok": true}, "channels": [channel]}));

    rig.cut_off().await;
    rig.shop.send_many(3, json!({"class": "marketing"})).await;
    let backlog = json!([{"class": "otp", "depth": 0}, {"class": "transactional", "depth": 0}, {"class": "marketing", "depth": 3}]);
    rig.await_health(json!({"status": "degraded", "channels": [{"state": "down", "links_up": 0}], "backlog": backlog}))
        .await;
    for probe in ["/livez", "/readyz"] {
        Client::anonymous(rig.shop.address).get(probe).await.json(200);
    }
}

#[tokio::test]
async fn metrics_count_what_happened_under_the_promised_names() {
    use Behaviour::{PassingErrorAlways, Refused, Undelivered};
    let before = Timestamp::now().as_second() as f64;
    let rig = Rig::start().await;
    rig.shop.send_many(5, json!({})).await;
    for behaviour in [PassingErrorAlways, Refused, Undelivered] {
        rig.shop.send(json!({"to": behaviour.number()})).await;
    }
    rig.await_health(json!({"awaiting_retry": 1, "failed": 1})).await;
    rig.await_event(json!({"type": "message.undelivered"})).await;
    rig.cut_off().await;
    rig.shop.send_many(2, json!({"class": "otp"})).await;

    let is_stuck = |metrics: &HashMap<String, f64>| metrics[r#"sms_queue_oldest_seconds{class="otp"}"#] >= 1.0;
    let metrics = until("the oldest code to age", async || metrics(&rig).await, is_stuck).await;
    for (series, value) in [
        (r#"sms_send_total{channel="carrier",status="success",template=""}"#, 6),
        (r#"sms_send_total{channel="carrier",status="error",template=""}"#, 2),
        (r#"sms_send_duration_seconds_count{channel="carrier"}"#, 8),
        (r#"sms_retry_count{status="waiting"}"#, 1),
        (r#"sms_retry_count{status="failed"}"#, 1),
        (r#"sms_callback_total{status="delivered"}"#, 5),
        (r#"sms_callback_total{status="undelivered"}"#, 1),
        (r#"sms_queue_depth{class="otp"}"#, 2),
        (r#"sms_queue_depth{class="marketing"}"#, 0),
        (r#"sms_links_up{channel="carrier"}"#, 0),
    ] {
        assert_eq!(metrics.get(series), Some(&f64::from(value)), "{series}");
    }
    let started = metrics["process_start_time_seconds"];
    assert!((before..Timestamp::now().as_second() as f64).contains(&started), "{started}");
}

#[tokio::test]
async fn without_a_token_only_metrics_are_served_to_the_operator() {
    let rig = Rig::unlinked(json!({"admin": {"token": null}})).await;
    for path in ["/health", "/admin/v1/messages"] {
        rig.admin.get(path).await.refused(403, "admin_off");
    }
    assert_eq!(metrics(&rig).await["sms_store_up"], 1.0);
}
