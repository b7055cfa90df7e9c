//! `store backup`, `store copy`, and `check` on PostgreSQL.

use crate::harness::config::{HOOK, SQLITE};
use crate::harness::process::assert_says;
use crate::harness::{Load, PHONE, Rig, column, numbered, string};
use hongyan_sim::{Faults, Receipt};
use hongyan_testbed::{Database, sql};
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;

#[tokio::test]
async fn a_backup_taken_under_load_restores_all_that_was_acknowledged_before_it() {
    let mut rig = Rig::on_sqlite().await;
    let delivered = rig.shop.send_until("delivered", json!({"text": "before"})).await;
    rig.cut_off().await;
    let load = Load::start(&[&rig.shop]);
    load.await_more(100).await;
    let before = BTreeSet::from_iter(column(&rig.shop.search("limit=1000").await, "/id"));
    assert_says(&rig.command(&["store", "backup", "backup.db"], 0).await, &["To restore"]);
    assert_says(&rig.command(&["store", "backup", "backup.db"], 1).await, &["exists"]);
    load.await_more(20).await;
    let told = load.end().await;
    assert_eq!((told.refused, told.cut_off), (0, 0));

    rig.crash().await;
    let data = rig.folder().join("data");
    fs::remove_dir_all(&data).and_then(|()| fs::create_dir(&data)).unwrap();
    fs::rename(rig.folder().join("backup.db"), data.join("hongyan.db")).unwrap();
    rig.heal();
    rig.resume(json!({})).await;
    let restored = BTreeSet::from_iter(column(&rig.shop.search("limit=1000").await, "/id"));
    assert!(restored.is_superset(&before) && restored.len() <= told.accepted.len());
    assert_eq!(rig.shop.message(&string(&delivered["id"])).await, delivered);
    rig.await_deliveries(restored.len()).await;
    assert_eq!((rig.texts().len(), rig.copies().len()), (restored.len(), restored.len()));
}

#[tokio::test]
async fn a_copy_carries_on_from_postgresql_where_sqlite_left_off() {
    let mut rig = Rig::with(json!({"store": {"url": SQLITE, "secret": null}})).await;
    let delivered = rig.shop.send_until("delivered", json!({"text": "delivered"})).await;
    let cursor = string(&rig.shop.get("/v1/events").await.json(200)["next"]);
    rig.carrier.set_faults(Faults { no_receipts: true, ..Faults::default() });
    let submitted = rig.shop.send_until("submitted", json!({"text": "submitted"})).await;
    rig.cut_off().await;
    let code = json!({"class": "otp", "text": "Q7X9Z2", "idempotency_key": "code"});
    let (code_id, backlog) = (rig.shop.send(code.clone()).await, rig.shop.send_many(1200, json!({})).await);

    let target = Database::create();
    let copy = ["store", "copy", &target.url];
    assert_says(&rig.command(&copy, 1).await, &["stop the gateway"]);
    rig.stop().await;
    assert_says(&rig.command(&copy, 0).await, &["messages 1203", "queue 1201", "hongyan.db.secret"]);
    assert_says(&rig.command(&copy, 1).await, &["holds data"]);
    let secret = fs::read_to_string(rig.folder().join("data/hongyan.db.secret")).unwrap();
    fs::remove_dir_all(rig.folder().join("data")).unwrap();
    rig.heal();
    rig.resume(json!({"store": {"url": target.url, "secret": secret.trim()}})).await;

    assert_eq!(rig.shop.message(&string(&delivered["id"])).await, delivered);
    assert_eq!(rig.shop.send(code).await, code_id);
    rig.carrier.send_receipt(Receipt {
        id: string(&submitted["attempts"][0]["parts"][0]["carrier_id"]).into(),
        phone: PHONE.into(),
        sender: "".into(),
        stat: "DELIVRD".into(),
        err: "000".into(),
    });
    rig.await_deliveries(1203).await;
    let texts = (0..backlog.len()).map(|number| string(&numbered(number)["text"]));
    let texts = texts.chain(["delivered", "submitted", "Q7X9Z2"].map(Into::into));
    assert_eq!(rig.copies(), texts.map(|text| (text, 1)).collect());
    let (all, later) = (rig.shop.events().await, rig.shop.get(&format!("/v1/events?limit=1&after={cursor}")).await);
    assert_eq!((later.json(200)["data"][0].take(), rig.hooks.posts(HOOK).len()), (all[1].clone(), 1203));
}

#[tokio::test]
async fn check_tells_the_state_of_a_postgresql_store_and_changes_nothing() {
    let mut rig = Rig::on_postgres("all", json!({})).await;
    assert_says(&rig.command(&["check"], 0).await, &["in use by a running gateway", "skipped"]);
    assert_says(&rig.command(&["store", "backup", "backup.db"], 1).await, &["pg_dump"]);
    rig.stop().await;
    let empty = Database::create();
    for (store, code, phrases) in [
        (json!({}), 0, &["opens", "logs in"][..]),
        (json!({"secret": "made-up-secret-of-another-store"}), 1, &["another store.secret"]),
        (json!({"url": empty.url}), 0, &["will be made at the first start"]),
        (json!({"url": format!("{}_missing", empty.url)}), 1, &["does not exist"]),
        (json!({"secret": null}), 1, &["store.secret", "is missing"]),
    ] {
        rig.edit(json!({"store": store}));
        assert_says(&rig.command(&["check"], code).await, phrases);
    }
    assert_eq!(sql(&empty.url, &["SELECT to_regnamespace('hongyan') IS NULL"]), "t");
}
