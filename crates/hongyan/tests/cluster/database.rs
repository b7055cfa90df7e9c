//! PostgreSQL itself fails.

use crate::harness::{Load, Rig, until};
use crate::relay::Relay;
use hongyan_testbed::{Database, Server, sql};
use serde_json::json;
use std::time::Instant;

const LINKS: usize = 3;
const WINDOW: usize = 16;

/// Three nodes under load lose their database for longer than a lease, and are left to recover.
async fn survive(url: &str, fail: impl FnOnce(), mend: impl FnOnce()) {
    let rig = Rig::with(json!({"store": {"url": url}, "channel": [{"connections": LINKS, "window": WINDOW}]})).await;
    let [second, third] = rig.add_two([json!({}), json!({})]).await;
    let (nodes, load) = ([&rig.node, &second, &third], Load::start(&[&rig.shop, &second.shop, &third.shop]));
    rig.keep_busy();
    load.await_more(200).await;

    fail();
    rig.await_carrier(|counts| counts.connections == 0).await;
    for node in nodes {
        node.await_health(json!({"status": "down"})).await;
        node.shop.try_send(json!({})).await.refused(503, "unavailable");
        node.shop.get("/readyz").await.refused(503, "unavailable");
        node.shop.get("/livez").await.json(200);
    }
    mend();
    let (start, so_far) = (Instant::now(), rig.carrier.counts().texts);
    rig.await_carrier(|counts| counts.texts > so_far).await;
    println!("sending resumed {:.2?} after the database came back", start.elapsed());
    for node in nodes {
        node.await_spread(&[1, 1, 1]).await;
    }
    load.await_more(200).await;

    let told = load.end().await;
    assert!(told.refused > 0 && told.cut_off == 0);
    // The nodes lived, so they still had the answers that they could not commit.
    assert_eq!(told.audit(&rig).await, 0);
    assert_eq!(rig.carrier.counts().most_connections, LINKS);
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_recover_from_a_crash_of_the_database_with_nothing_lost() {
    let server = Server::start();
    survive(&server.url(), || server.ctl(&["stop", "--mode=immediate"]), || server.ctl(&["start"])).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_move_to_a_promoted_synchronous_standby_with_nothing_lost() {
    let primary = Server::start();
    let standby = primary.standby();
    sql(&primary.url(), &["ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"]);
    let state = async || sql(&primary.url(), &["SELECT sync_state FROM pg_stat_replication"]);
    until("a synchronous standby", state, |state| state == "sync").await;
    let url = format!("postgres://hongyan@127.0.0.1:{},127.0.0.1:{}/postgres", primary.port, standby.port);
    survive(&url, || primary.ctl(&["stop", "--mode=immediate"]), || standby.ctl(&["promote"])).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_of_the_database_within_a_lease_repeats_nothing() {
    let server = Server::start();
    let rig = Rig::with(json!({"store": {"url": server.url()}, "channel": [{"connections": LINKS}]})).await;
    let [second, third] = rig.add_two([json!({}), json!({})]).await;
    let load = Load::start(&[&rig.shop, &second.shop, &third.shop]);
    rig.keep_busy();
    for mode in ["--mode=fast", "--mode=immediate"] {
        load.await_more(200).await;
        server.ctl(&["restart", mode]);
    }
    load.await_more(200).await;
    let told = load.end().await;
    assert_eq!((told.audit(&rig).await, told.cut_off), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_outlives_its_connection_strands_no_message() {
    let database = Database::create();
    let relay = Relay::to(&database.url).await;
    let rig = Rig::with(json!({"store": {"url": relay.url}})).await;
    let slow_first_commit = "CREATE SEQUENCE public.commits;
        CREATE FUNCTION public.linger() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_sleep(4) WHERE nextval('public.commits') = 1; RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON hongyan.messages INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION public.linger()";
    sql(&database.url, &[slow_first_commit]);
    let load = Load::start(&[&rig.shop]);
    let has_begun = async || sql(&database.url, &["SELECT is_called FROM public.commits"]);
    until("the slow commit", has_begun, |has_begun| has_begun == "t").await;
    relay.reset();
    load.await_more(50).await;
    assert_eq!(load.end().await.audit(&rig).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_keeps_its_lease_but_cannot_commit_leaves_its_link_to_another() {
    let database = Database::create();
    let rig = Rig::with(json!({"store": {"url": database.url}})).await;
    let other = rig.join("all", json!({})).await;
    other.await_spread(&[1, 0]).await;
    let writer = sql(&database.url, &["SELECT 'hongyan writer ' || node FROM hongyan.leases WHERE slot = 'carrier/1'"]);
    let hinder =
        format!("ALTER TABLE hongyan.progress ADD CHECK (current_setting('application_name') <> '{writer}') NOT VALID");
    sql(&database.url, &[&hinder]);
    let load = Load::start(&[&rig.shop, &other.shop]);
    load.await_more(50).await;
    assert_eq!(load.end().await.audit(&rig).await, 0);
}
