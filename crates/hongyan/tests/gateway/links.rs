//! No fault of a carrier needs a restart to clear.

use crate::harness::config::channel;
use crate::harness::{PATIENCE, Rig, SENDER, assert_has, simulator, string};
use hongyan_sim::Faults;
use serde_json::json;
use std::time::Duration;

#[tokio::test]
async fn a_queue_drains_through_unanswered_submits_and_dropped_links() {
    let rig = Rig::with(json!({"channel": [{"response_timeout": "2s"}]})).await;
    rig.carrier.set_faults(Faults {
        unanswered_one_in: Some(100),
        drop_every: Some(750),
        deliver_unanswered: true,
        ..Faults::default()
    });
    rig.shop.send_many(2000, json!({})).await;
    rig.await_deliveries(2000).await;
    assert!(rig.carrier.counts().binds >= 3);
    assert_eq!(rig.copies().len(), 2000);
    assert!(rig.visible_duplicates().await >= 15);
}

#[tokio::test]
async fn while_every_link_is_down_the_queue_waits_and_spends_no_attempts() {
    let mut rig = Rig::start().await;
    rig.cut_off().await;
    rig.shop.send_many(3000, json!({})).await;
    rig.crash_and_resume().await;
    rig.await_health(json!({"backlog": [{"depth": 0}, {"class": "transactional", "depth": 3000}, {"depth": 0}]})).await;
    rig.heal();
    rig.await_deliveries(3000).await;
    assert_eq!(rig.texts(), Vec::from_iter((0..3000).map(|number| number.to_string())));
    assert_has(&rig.shop.search("reference=0").await, json!([{"attempts": [{"number": 1}]}]));
}

#[tokio::test]
async fn queued_messages_leave_by_the_next_channel_when_the_first_dies() {
    let spare = simulator().await;
    let rig = Rig::with(json!({"channel": [{"rate": 5}, channel("spare", spare.address())]})).await;
    let ids = rig.shop.send_many(500, json!({})).await;
    rig.shop.await_status(&ids[0], "delivered").await;
    assert_eq!(spare.counts().submits, 0);
    rig.cut_off().await;
    assert_eq!(rig.shop.await_status(&ids[499], "delivered").await["channel"], "spare");
    let first_took = rig.carrier.counts().texts;
    spare.wait_until(PATIENCE, |counts| counts.texts + first_took >= 500).await.unwrap();
}

#[tokio::test]
async fn a_silent_carrier_is_noticed_and_its_link_replaced_without_a_leak() {
    let rig = Rig::with(json!({"channel": [{"heartbeat": "500ms", "response_timeout": "1s"}]})).await;
    rig.carrier.set_faults(Faults { silent: true, ..Faults::default() });
    rig.await_health(json!({"channels": [{"state": "down"}]})).await;
    let id = rig.shop.send(json!({})).await;
    rig.heal();
    rig.shop.await_status(&id, "delivered").await;
    rig.await_carrier(|counts| counts.binds >= 2 && counts.connections == 1).await;
}

#[tokio::test]
async fn a_wrong_password_shows_in_health_and_messages_are_still_accepted() {
    let rig = Rig::unlinked(json!({"channel": [{"password": "wrong"}]})).await;
    let health = rig.await_health(json!({"status": "degraded", "channels": [{"state": "down", "links_up": 0}]})).await;
    let error = string(&health["channels"][0]["error"]);
    assert!(error.contains("ESME_RINVPASWD") && error.contains("`password`"), "{error}");
    rig.shop.get("/readyz").await.json(200);
    rig.shop.send_until("expired", json!({"ttl": "1s"})).await;
    assert_eq!(rig.carrier.counts().refused_binds, 1);
}

#[tokio::test]
async fn separate_binds_on_several_links_carry_traffic_both_ways_within_the_window() {
    let rig = Rig::with(json!({"channel": [{"bind": "separate", "connections": 2, "window": 4}]})).await;
    rig.carrier.set_faults(Faults { response_delay: Duration::from_millis(20), ..Faults::default() });
    rig.shop.send_many(100, json!({})).await;
    rig.await_deliveries(100).await;
    rig.carrier.send_text("13800000001", SENDER, "thanks");
    rig.await_event(json!({"data": {"text": "thanks"}})).await;
    let counts = rig.carrier.counts();
    assert_eq!((counts.most_connections, counts.texts), (4, 100));
    assert!((2..=4).contains(&counts.most_unanswered), "{counts:?}");
}
