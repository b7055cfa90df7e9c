//! Order, pace and retries.

use crate::harness::{Rig, assert_has, column, string, time, until};
use hongyan_sim::{Behaviour, Faults};
use jiff::SignedDuration;
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

#[tokio::test]
async fn a_code_passes_a_rate_limited_campaign_which_keeps_moving() {
    let rig = Rig::with(json!({"channel": [{"rate": 100}]})).await;
    rig.shop.send_many(10_000, json!({"class": "marketing"})).await;
    let id = rig.shop.send(json!({"class": "otp", "text": "code"})).await;
    let arrived_by_then = rig.carrier.counts().texts as usize;
    rig.shop.await_status(&id, "delivered").await;
    let place = rig.texts().iter().position(|text| text == "code").unwrap();
    assert!(place <= arrived_by_then + 16, "only what was on the wire may come first: {place} after {arrived_by_then}");
    rig.await_carrier(|counts| counts.texts as usize > place + 20).await;
}

#[tokio::test]
async fn a_code_has_room_in_a_window_that_a_campaign_has_filled() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    rig.shop.send_many(100, json!({"class": "marketing"})).await;
    link.submit().await;
    rig.shop.send(json!({"class": "otp", "text": "code"})).await;
    let mut unanswered = 2;
    while link.submit().await.short_message != b"code" {
        unanswered += 1;
    }
    assert!(unanswered <= 16, "{unanswered}");
}

#[tokio::test]
async fn the_rate_counts_parts_over_all_links_and_is_never_exceeded() {
    const RATE: u32 = 60;
    let rig = Rig::with(json!({"channel": [{"rate": RATE, "connections": 3}]})).await;
    let start = SystemTime::now();
    rig.shop.send_many(90, json!({"text": "a".repeat(200)})).await;
    rig.await_deliveries(90).await;
    // A busy machine can bunch arrivals, but never make one early. Each link's first part is free,
    // and each may make up a few milliseconds.
    for (texts, received) in (1_u32..).zip(rig.carrier.received()) {
        let earliest = start + Duration::from_secs(1) * (2 * texts).saturating_sub(2 * 3) / RATE;
        assert!(received.at >= earliest, "text {texts} came {:?} early", earliest.duration_since(received.at));
    }
}

#[tokio::test]
async fn a_throttled_channel_slows_down_and_spends_no_retries() {
    let rig = Rig::with(json!({"class": {"transactional": {"retries": 0}}})).await;
    rig.carrier.set_faults(Faults { throttle_above: Some(40), ..Faults::default() });
    rig.shop.send_many(200, json!({})).await;
    rig.await_deliveries(200).await;
    let counts = rig.carrier.counts();
    assert_eq!(counts.accepted, 200);
    assert!((1..100).contains(&counts.throttled), "{counts:?}");
}

#[tokio::test]
async fn retries_are_spaced_and_bounded_and_leave_a_message_that_can_be_replayed() {
    let rig = Rig::with(json!({"class": {"transactional": {"first_retry": "200ms"}}})).await;
    rig.carrier.set_faults(Faults { refuse_with: Some(0x08), ..Faults::default() });
    let record = rig.shop.send_until("failed", json!({})).await;
    assert_has(&record["error"], json!({"code": "attempts_exhausted", "raw": "0x00000008 ESME_RSYSERR"}));
    assert_eq!(column(&record["attempts"], "/outcome"), ["retry"; 4]);
    for (before, least_millis) in [160, 320, 640].into_iter().enumerate() {
        let [earlier, later] = [before, before + 1].map(|attempt| time(&record["attempts"][attempt]["at"]));
        assert!(later.duration_since(earlier) >= SignedDuration::from_millis(least_millis), "{record}");
    }
    rig.await_health(json!({"failed": 1, "awaiting_retry": 0})).await;

    rig.heal();
    rig.shop.replay(&string(&record["id"]), json!({})).await.json(202);
    rig.await_event(json!({"type": "message.delivered"})).await;
    rig.await_health(json!({"failed": 0})).await;
}

#[tokio::test]
async fn by_default_a_code_is_retried_before_an_earlier_message_of_another_class() {
    let rig = Rig::start().await;
    let to = Behaviour::PassingErrorOnce.number();
    let other = rig.shop.send(json!({"to": to})).await;
    rig.shop.await_message(&other, json!({"attempts": [{"outcome": "retry"}]})).await;
    rig.shop.send_until("delivered", json!({"to": to, "class": "otp", "text": "code"})).await;
    assert_eq!(rig.texts(), ["code"]);
    assert_has(&rig.shop.message(&other).await, json!({"status": "queued", "error": {"code": "channel_error"}}));
}

#[tokio::test]
async fn an_unanswered_submit_is_resent_a_few_times_or_held_as_its_class_says() {
    let rig =
        Rig::with(json!({"channel": [{"response_timeout": "1s"}], "class": {"marketing": {"in_doubt": "hold"}}})).await;
    let to = Behaviour::NeverAnswered.number();
    let (resent, held) =
        (rig.shop.send(json!({"to": to})).await, rig.shop.send(json!({"to": to, "class": "marketing"})).await);
    for (id, status, code, attempts) in [(resent, "failed", "attempts_exhausted", 4), (held, "unknown", "in_doubt", 1)]
    {
        let record = rig.shop.await_status(&id, status).await;
        assert_eq!(record["error"]["code"], code);
        assert_eq!(column(&record["attempts"], "/outcome"), vec!["in_doubt"; attempts]);
    }
    assert_eq!(rig.carrier.counts().submits, 5);
}

#[tokio::test]
async fn a_channel_that_refuses_everything_is_only_probed_and_its_queue_survives() {
    let rig = Rig::with(json!({"class": {"transactional": {"first_retry": "10ms"}}})).await;
    rig.carrier.set_faults(Faults { refuse_with: Some(0x08), ..Faults::default() });
    rig.shop.send_many(200, json!({})).await;
    rig.await_health(json!({"status": "degraded", "channels": [{"state": "failing"}]})).await;
    let is_old = |health: &Value| health["backlog"][1]["oldest_seconds"].as_f64().unwrap() > 1.5;
    until("the outage to outlast the retry schedule", async || rig.health().await, is_old).await;
    let counts = rig.carrier.counts();
    assert!(counts.refused < 100, "{counts:?}");
    rig.heal();
    rig.await_deliveries(200).await;
}
