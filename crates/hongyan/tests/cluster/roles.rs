//! Layers on different nodes.

use crate::harness::config::{HOOK, channel};
use crate::harness::process::assert_says;
use crate::harness::{Load, Node, PATIENCE, Rig, assert_has, simulator};
use hongyan_sim::{Faults, Simulator};
use serde_json::json;

/// `ESME_RSYSERR`.
const PASSING_FAULT: u32 = 0x08;

#[tokio::test(flavor = "multi_thread")]
async fn doors_channels_and_background_each_do_their_own_part_only() {
    let mut rig = Rig::on_postgres("doors", json!({})).await;
    let id = rig.shop.send(json!({})).await;
    let health = rig.await_health(json!({"status": "degraded", "channels": [{"state": "down"}]})).await;
    assert_says(&health.to_string(), &["no node has the role to link", "no node has the background role"]);
    assert_eq!(rig.carrier.counts().binds, 0);

    let channels = rig.join("channels:carrier", json!({})).await;
    rig.shop.await_status(&id, "delivered").await;
    assert_eq!(channels.shop.try_send(json!({})).await.status, 404);
    channels.shop.get("/readyz").await.json(200);
    rig.await_health(json!({"waiting_events": 1})).await;
    assert!(rig.hooks.posts(HOOK).is_empty());

    let _background = rig.join("background", json!({})).await;
    rig.await_event(json!({"type": "message.delivered", "data": {"id": id}})).await;
    rig.await_spread(&[0, 1, 0]).await;
    rig.stop().await;
    assert_says(&rig.command(&["serve", "--roles", "channels:absent"], 1).await, &["no channel \"absent\""]);
    assert_eq!(rig.carrier.counts().binds, 1);
}

/// The rig's node takes the requests and links to a spare channel. The other links to the first.
async fn first_channel_elsewhere() -> (Rig, Node, Simulator) {
    let spare = simulator().await;
    let changes = json!({
        "channel": [{}, channel("spare", spare.address())],
        "class": {"transactional": {"first_retry": "100ms", "retries": 20}},
    });
    let rig = Rig::on_postgres("doors,background,channels:spare", changes).await;
    let other = rig.join("channels:carrier", json!({})).await;
    rig.await_spread(&[1, 1]).await;
    (rig, other, spare)
}

/// The spare channel stands in during the fault, and neither before nor after it.
async fn falls_back_and_returns(fault: impl AsyncFnOnce(&Rig)) {
    let (rig, _other, spare) = first_channel_elsewhere().await;
    let load = Load::start(&[&rig.shop]);
    rig.await_carrier(|counts| counts.texts >= 100).await;
    assert_eq!(spare.counts().submits, 0);

    fault(&rig).await;
    spare.wait_until(PATIENCE, |counts| counts.texts >= 100).await.unwrap();
    let so_far = rig.carrier.counts().texts;
    rig.heal();
    rig.await_carrier(|counts| counts.texts >= so_far + 100).await;
    rig.await_spread(&[1, 1]).await;
    load.end().await.await_delivery(&rig).await;
    assert_has(&rig.shop.send_until("delivered", json!({})).await, json!({"channel": "carrier"}));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_channel_stands_in_while_another_nodes_link_is_down() {
    falls_back_and_returns(async |rig| rig.cut_off().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_channel_stands_in_while_another_nodes_channel_refuses_everything() {
    let refusing = Faults { refuse_with: Some(PASSING_FAULT), ..Faults::default() };
    falls_back_and_returns(async |rig| rig.carrier.set_faults(refusing)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_next_channel_stands_in_when_the_only_node_for_the_first_dies() {
    let (rig, mut other, _spare) = first_channel_elsewhere().await;
    other.crash().await;
    assert_has(&rig.shop.send_until("delivered", json!({})).await, json!({"channel": "spare"}));
}
