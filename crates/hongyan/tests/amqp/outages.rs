//! A broker that is short of memory, or silent in whole or in part.

use crate::harness::message;
use crate::stage::{App, await_broker, await_metric, await_texts};
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_broker_that_blocks_publishing_still_has_its_queues_emptied() {
    let app = App::alone().await;
    let mut rig = app.gateway(json!({"prefetch": 4}), json!({})).await;
    let heard = app.subscribe("#").await;
    rig.stop().await;
    app.publish("send", json!([{"body": "bad"}])).await;
    assert_eq!(app.flood(0..20).exit().await, Some(0));
    app.broker.set_alarm(true);
    // An event that failed even once would be dead.
    rig.resume(json!({"webhooks": {"retry_for": "1ms"}})).await;

    await_broker(&rig, Some("blocked publishing")).await;
    await_metric(&rig, "blocked", |flag| flag == 1.0).await;
    await_texts(&rig, 20).await;
    rig.await_deliveries(20).await;
    app.await_figure(&rig, r#"held{queue="send"}"#, |held| held == 1.0).await;
    rig.shop.call("POST", "/v1/amqp/dead/retry", "").await.refused(503, "unavailable");

    app.broker.set_alarm(false);
    await_broker(&rig, None).await;
    for number in 0..20 {
        heard.await_messages(1, json!({"json": {"data": {"reference": number.to_string()}}})).await;
    }
    rig.shop.await_json("/v1/amqp/dead", json!({"total": 1})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn heartbeats_find_a_silent_broker_and_http_goes_on_without_it() {
    let app = App::alone().await;
    let rig = app.gateway(json!({"heartbeat": "1s"}), json!({})).await;
    let heard = app.subscribe("#").await;
    await_metric(&rig, "up", |flag| flag == 1.0).await;
    app.broker.signal("STOP");
    let id = rig.shop.send_until("delivered", json!({})).await["id"].take();
    rig.process.line("no heartbeat").await;
    await_metric(&rig, "up", |flag| flag == 0.0).await;
    rig.shop.get("/readyz").await.json(200);
    rig.await_event(json!({"data": {"id": id}})).await;

    app.broker.signal("CONT");
    heard.await_messages(1, json!({"json": {"data": {"id": id}}})).await;
    app.publish("send", json!([{"body": message(json!({"text": "later"}))}])).await;
    assert_eq!(await_texts(&rig, 2).await, ["hello", "later"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_that_never_answers_holds_up_neither_the_other_nor_a_stop() {
    let app = App::alone().await;
    let mut rig = app.gateway(json!({}), json!({})).await;
    rig.stop().await;
    let order = |verb| app.broker.ctl(&["eval", &format!("sys:{verb}('%2F_{}').", app.name("otp"))]);
    order("suspend");
    rig.resume(json!({"shutdown": {"timeout": "10m"}})).await;
    app.publish("send", json!([{"body": message(json!({}))}])).await;
    assert_eq!(await_texts(&rig, 1).await, ["hello"]);
    await_broker(&rig, Some(&app.name("otp"))).await;
    rig.stop().await;
    assert!(!rig.process.output().contains("gave no answer"), "the stop waited for the broker");
    order("resume");
}
