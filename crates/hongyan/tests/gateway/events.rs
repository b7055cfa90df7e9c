//! Events for tenants that pull, and what retention does to them and to messages.

use crate::harness::config::HOOK;
use crate::harness::{Manner, Rig, assert_has, column, string, until};
use hongyan_sim::Behaviour;
use serde_json::json;

#[tokio::test]
async fn a_tenant_pulls_its_events_in_order_and_a_cursor_outlives_a_crash() {
    let mut rig = Rig::with(json!({"tenant": [{"webhook_url": null}]})).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(string(&rig.shop.send_until("delivered", json!({})).await["id"]));
    }
    let page = rig.shop.get("/v1/events?limit=2").await.json(200);
    assert_eq!(column(&page["data"], "/data/id"), ids[..2]);

    rig.crash_and_resume().await;
    let failed = rig.shop.send_until("failed", json!({"to": Behaviour::Refused.number()})).await;
    let page = rig.shop.get(&format!("/v1/events?after={}", string(&page["next"]))).await.json(200);
    assert_has(
        &page["data"],
        json!([{"type": "message.delivered", "data": {"id": ids[2]}}, {"type": "message.failed", "data": {"id": failed["id"]}}]),
    );
    let end = rig.shop.get(&format!("/v1/events?after={}", string(&page["next"]))).await.json(200);
    assert_eq!(end, json!({"data": [], "next": null}));
}

#[tokio::test]
async fn a_tenant_may_ask_for_every_change_of_status_and_versions_give_their_order() {
    let rig = Rig::with(json!({"tenant": [{"events": "all"}]})).await;
    rig.shop.send_until("delivered", json!({})).await;
    let event = |kind, version| json!({"type": kind, "data": {"version": version}});
    let expected = [event("message.submitted", 2), event("message.delivered", 3)];
    assert_has(&rig.shop.events().await, json!(expected));
    for event in expected {
        rig.await_event(event).await;
    }
}

#[tokio::test]
async fn retention_removes_what_has_ended_and_a_cursor_past_it_is_gone() {
    let mut rig = Rig::start().await;
    let ids = rig.shop.send_many(2, json!({})).await;
    rig.await_deliveries(2).await;
    let cursor = string(&rig.shop.get("/v1/events?limit=1").await.json(200)["next"]);
    rig.stop().await;
    rig.resume(json!({"store": {"retention": "1s"}})).await;

    let pull = async || rig.shop.get(&format!("/v1/events?after={cursor}")).await;
    until("the cursor to expire", pull, |answer| answer.status != 200).await.refused(410, "cursor_expired");
    for id in &ids {
        until("the message to go", async || rig.shop.look_up(id).await, |answer| answer.status != 200)
            .await
            .refused(404, "not_found");
    }
    assert_eq!([rig.shop.search("reference=0").await, rig.shop.events().await], [json!([]), json!([])]);
}

#[tokio::test]
async fn retention_spares_live_messages_and_unsent_events() {
    let rig = Rig::with(json!({"store": {"retention": "1s"}, "webhooks": {"first_retry": "200ms"}})).await;
    rig.hooks.behave(HOOK, Manner::Status(500));
    let awaiting_receipt = rig.shop.send(json!({"to": Behaviour::NoReceipt.number()})).await;
    let awaiting_retry = rig.shop.send(json!({"to": Behaviour::PassingErrorAlways.number()})).await;
    let ended = rig.shop.send(json!({})).await;
    until("the newest message to go", async || rig.shop.look_up(&ended).await.status, |&status| status == 404).await;

    assert_eq!(rig.shop.message(&awaiting_receipt).await["status"], "submitted");
    assert_eq!(rig.shop.message(&awaiting_retry).await["status"], "queued");
    rig.hooks.behave(HOOK, Manner::Status(200));
    let tries = rig.hooks.posts(HOOK).len();
    assert_eq!(rig.hooks.await_posts(HOOK, tries + 1).await[tries].event["data"]["id"], ended);
}
