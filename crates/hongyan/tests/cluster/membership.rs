//! What nodes know of each other, and who may join.

use crate::harness::config::BANK_KEY;
use crate::harness::process::assert_says;
use crate::harness::{Rig, assert_has, string, time};
use crate::nodes::three_nodes;
use hongyan_sim::Faults;
use hongyan_testbed::{Server, sql};
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_sees_every_node_and_a_warning_while_their_files_differ() {
    let start = Timestamp::now().as_second();
    let mut rig = Rig::on_postgres("all", json!({})).await;
    let mut doors = rig.join("doors", json!({})).await;
    doors.await_spread(&[1, 0]).await;
    let nodes = doors.nodes().await;
    let shared = json!({"version": env!("CARGO_PKG_VERSION"), "digest": nodes[0]["digest"]});
    for (shown, node, own) in [
        (
            &nodes[0],
            &rig.node,
            json!({"is_me": false, "roles": "doors,channels,background", "slots": ["(chores)", "carrier/1"]}),
        ),
        (&nodes[1], &doors, json!({"is_me": true, "roles": "doors", "slots": []})),
    ] {
        [own, shared.clone()].into_iter().for_each(|example| assert_has(shown, example));
        assert!(string(&shown["name"]).ends_with(&format!(":{}", node.process.id())));
        assert!(time(&shown["joined_at"]).as_second() >= start);
    }

    let changes = json!({"tenant": [{"senders": ["1069*"]}]});
    let digest = doors.reload(changes.clone()).await.json(200)["digest"].take();
    let health = rig.await_health(json!({"status": "degraded", "nodes": [{}, {"digest": digest}]})).await;
    assert_says(&health["warnings"].to_string(), &["nodes differ"]);
    assert_eq!(rig.reload(changes).await.json(200)["digest"], digest);
    doors.await_health(json!({"status": "ok", "warnings": []})).await;
    doors.stop().await;
    rig.await_spread(&[1]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_that_only_one_node_knows_yet_is_told_of_every_message() {
    let (mut rig, others) = three_nodes(json!({})).await;
    rig.carrier.set_faults(Faults { receipts_elsewhere: true, ..Faults::default() });
    let bank = json!({"name": "bank", "api_keys": [BANK_KEY], "webhook_url": rig.hooks.url("/bank")});
    rig.reload(json!({"tenant": [{}, bank]})).await.json(200);
    for node in &others {
        node.await_health(json!({"status": "degraded"})).await;
    }
    rig.tenant(BANK_KEY).send_many(20, json!({})).await;
    for post in rig.hooks.await_posts("/bank", 20).await {
        assert_eq!(post.event["type"], "message.delivered");
    }
    assert!(others.iter().all(|node| !node.process.output().contains("a webhook is failing")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_with_another_secret_is_refused() {
    let mut rig = Rig::on_postgres("all", json!({})).await;
    rig.edit(json!({"store": {"secret": "made-up-secret-of-another-store"}}));
    assert_says(&rig.command(&["serve"], 1).await, &["another store.secret"]);
    rig.shop.send_until("delivered", json!({})).await;
    assert_eq!((rig.nodes().await.len(), rig.carrier.counts().binds), (1, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_who_owns_only_the_schema_can_run_nodes_and_fence_one() {
    let server = Server::start();
    sql(&server.url(), &["CREATE USER plain", "CREATE SCHEMA hongyan AUTHORIZATION plain"]);
    let mut rig = Rig::with(json!({"store": {"url": server.url().replace("hongyan@", "plain@")}})).await;
    let frozen = rig.add_survivor(json!({})).await;
    frozen.process.signal(Signal::STOP);
    rig.await_spread(&[1]).await;
    rig.shop.send_until("delivered", json!({})).await;
    let writers = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'hongyan writer%'";
    assert_eq!(sql(&server.url(), &[writers]), "1");
}
