//! `HONGYAN_AMQP_MESSAGES` sets the size, and `--nocapture` shows the counts.

use crate::harness::{Process, Rig, until};
use crate::stage::{App, await_broker};
use serde_json::{Value, json};

const WINDOW: usize = 16;

/// In steps, so that the harness's patience is for a stall and not for the whole.
async fn await_texts(rig: &Rig, count: usize) {
    for step in (0..count).step_by(1000).chain([count]) {
        rig.await_carrier(|counts| counts.texts >= step as u64).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_when_first_the_gateway_and_then_the_broker_is_killed() {
    let count: usize = std::env::var("HONGYAN_AMQP_MESSAGES").map_or(3000, |count| count.parse().unwrap());
    let app = App::alone().await;
    let mut rig = app.gateway(json!({}), json!({"webhook_url": null})).await;
    app.declare("heard", json!({"x-queue-type": "quorum"})).await;
    app.bind("heard", "#").await;
    app.broker.save_declarations();
    let mut collector = Process::start(&mut app.pika("collect", &[&app.name("heard"), &count.to_string()]));

    let mut first_half = app.flood(0..count / 2);
    await_texts(&rig, count / 10).await;
    rig.crash_and_resume().await;
    await_texts(&rig, count * 4 / 10).await;
    assert_eq!(first_half.exit().await, Some(0));

    let mut second_half = app.flood(count / 2..count);
    second_half.line("halfway").await;
    app.broker.kill();
    await_broker(&rig, Some("connect")).await;
    rig.shop.get("/readyz").await.json(200);
    app.broker.restart();

    await_texts(&rig, count).await;
    assert_eq!(second_half.exit().await, Some(0));
    assert_eq!(collector.exit().await, Some(0));
    let events: Value = collector.stdout().parse().unwrap();
    assert!(events["delivered"] == count && events["messages"] == count, "{events}");
    let copies = until("every text", async || rig.copies().len(), |texts| *texts == count).await;
    let duplicates = rig.visible_duplicates().await;
    println!("{copies} of {count} reached a phone, with {duplicates} duplicates; events: {events}");
    assert!(duplicates <= 2 * WINDOW);
    rig.stop().await;
    app.await_depth("send", 0).await;
    app.await_depth("dead", 0).await;
}
