//! The node that holds a link dies, freezes, stops or loses its database.

use crate::harness::peer::Peer;
use crate::harness::{Load, PHONE, Rig, assert_has, until};
use crate::relay::Relay;
use hongyan_testbed::Database;
use rustix::process::Signal;
use serde_json::json;
use std::time::Instant;

const WINDOW: usize = 16;

/// Waits for a text to come by a second login, and prints how long that took.
async fn await_resumption(rig: &Rig, fault: &str) {
    let start = Instant::now();
    let so_far = rig.await_carrier(|counts| counts.binds >= 2).await.texts;
    rig.await_carrier(|counts| counts.texts > so_far).await;
    println!("sending resumed {:.2?} after {fault}", start.elapsed());
}

async fn await_traffic(rig: &Rig) {
    rig.keep_busy();
    rig.await_carrier(|counts| counts.texts >= 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_holder_loses_nothing_and_repeats_at_most_two_windows() {
    let mut rig = Rig::on_postgres("all", json!({"channel": [{"window": WINDOW}]})).await;
    let mut holder = rig.add_survivor(json!({})).await;
    let load = Load::start(&[&rig.shop, &holder.shop]);
    await_traffic(&rig).await;
    holder.crash().await;
    await_resumption(&rig, "kill -9").await;
    rig.await_spread(&[1]).await;

    let duplicates = load.end().await.audit(&rig).await;
    assert!(duplicates <= 2 * WINDOW, "{duplicates}");
    assert_eq!(rig.carrier.counts().most_connections, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_frozen_under_load_loses_nothing_gives_up_its_link_and_joins_again() {
    let mut rig = Rig::on_postgres("all", json!({"channel": [{"window": WINDOW}]})).await;
    let frozen = rig.add_survivor(json!({})).await;
    let load = Load::start(&[&rig.shop, &frozen.shop]);
    await_traffic(&rig).await;
    frozen.process.signal(Signal::STOP);
    await_resumption(&rig, "SIGSTOP").await;
    frozen.process.signal(Signal::CONT);
    frozen.await_spread(&[1, 0]).await;
    rig.await_carrier(|counts| counts.connections == 1).await;
    load.await_more(100).await;

    let duplicates = load.end().await.audit(&rig).await;
    assert!(duplicates <= 2 * WINDOW, "{duplicates}");
    assert_eq!(rig.carrier.counts().binds, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_thaws_neither_writes_its_old_claims_nor_commits_their_answers() {
    let peer = Peer::listen().await;
    let mut rig = Rig::on_postgres("all", json!({"channel": [{"address": peer.address(), "window": 1}]})).await;
    let mut old = peer.accept().await;
    let frozen = rig.add_survivor(json!({})).await;
    // One is on the wire, and the other claimed behind it.
    let ids = frozen.shop.send_many(2, json!({"to": PHONE})).await;
    let on_the_wire = old.submit().await;
    frozen.process.signal(Signal::STOP);

    let mut new = peer.accept().await;
    old.refuse(&on_the_wire, 0x0B).await;
    let resent = new.submit().await;
    frozen.process.signal(Signal::CONT);
    assert_eq!(old.read().await, None);
    frozen.await_spread(&[1, 0]).await;
    new.accept(&resent, "1").await;
    new.take("2").await;
    for id in ["1", "2"] {
        new.report(PHONE, id, "DELIVRD").await;
    }
    let attempts = json!([{"outcome": "in_doubt"}, {"outcome": "accepted"}]);
    for id in &ids {
        assert_has(&frozen.shop.message(id).await, json!({"status": "delivered", "attempts": attempts}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_that_stops_hands_its_link_over_with_nothing_lost_or_repeated() {
    let mut rig = Rig::on_postgres("all", json!({})).await;
    let mut holder = rig.add_survivor(json!({})).await;
    let load = Load::start(&[&rig.shop]);
    await_traffic(&rig).await;
    tokio::join!(holder.stop(), await_resumption(&rig, "SIGTERM"));
    rig.await_spread(&[1]).await;

    let told = load.end().await;
    assert_eq!((told.audit(&rig).await, told.refused, told.cut_off), (0, 0, 0));
    let counts = rig.carrier.counts();
    assert_eq!((counts.binds, counts.unbinds, counts.most_connections), (2, 1, 1));
    assert!(!rig.process.output().contains("lease has run out"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_holder_cut_off_from_the_database_closes_its_link_before_another_opens_one() {
    let database = Database::create();
    let relay = Relay::to(&database.url).await;
    let mut rig = Rig::with(json!({"store": {"url": relay.url}, "channel": [{"window": WINDOW}]})).await;
    let cut_off = rig.add_survivor(json!({"store": {"url": database.url}})).await;
    let load = Load::start(&[&rig.shop, &cut_off.shop]);
    await_traffic(&rig).await;
    relay.fall_silent();
    await_resumption(&rig, "the holder lost its database").await;
    until("readiness to fail", async || cut_off.shop.get("/readyz").await.status, |&status| status == 503).await;
    cut_off.shop.get("/livez").await.json(200);

    relay.reset();
    cut_off.await_spread(&[1, 0]).await;
    let duplicates = load.end().await.audit(&rig).await;
    assert!(duplicates <= 2 * WINDOW, "{duplicates}");
    assert_eq!(rig.carrier.counts().most_connections, 1);
}
