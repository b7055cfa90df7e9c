//! What holds only for a store in a file: its disk, its lock and its bytes.

use crate::harness::config::{FILE, HOOK, SQLITE};
use crate::harness::peer::IS_RECEIPT;
use crate::harness::process::hongyan;
use crate::harness::{PHONE, Process, Rig, SENDER, until};
use hongyan_sim::Faults;
use serde_json::json;
use std::fs;
use std::process::Command;
use std::time::Duration;

/// To the gateway this is a disk that fills up, or has room again.
async fn limit_file_size(rig: &Rig, bytes: &str) {
    let arguments = [format!("--pid={}", rig.process.id()), format!("--fsize={bytes}:")];
    Process::run(Command::new("prlimit").args(arguments), 0).await;
}

#[tokio::test]
async fn a_full_disk_refuses_requests_loses_nothing_and_clears_by_itself() {
    let mut rig = Rig::with(json!({"store": {"url": SQLITE}, "channel": [{"rate": 100}]})).await;
    let delay = Duration::from_millis(100);
    rig.carrier.set_faults(Faults { response_delay: delay, receipt_delay: delay, ..Faults::default() });
    let ids = rig.shop.send_many(300, json!({})).await;
    rig.await_deliveries(1).await;

    limit_file_size(&rig, "0").await;
    let keyed = rig.shop.with("idempotency-key", "refused at first");
    keyed.try_send(json!({})).await.refused(503, "unavailable");
    rig.await_health(json!({"status": "down", "store": {"ok": false}})).await;
    rig.shop.get("/readyz").await.refused(503, "unavailable");
    rig.shop.get("/livez").await.json(200);
    assert_eq!(rig.shop.message(&ids[0]).await["status"], "delivered");
    rig.carrier.send_text(PHONE, SENDER, "while it was full");
    rig.await_carrier(|counts| counts.redeliveries > 0).await;

    limit_file_size(&rig, "unlimited").await;
    until("readiness", async || rig.shop.get("/readyz").await.status, |&status| status == 200).await;
    keyed.send(json!({})).await;
    rig.await_event(json!({"data": {"text": "while it was full"}})).await;
    rig.hooks.await_posts(HOOK, 302).await;
    assert_eq!((rig.texts().len(), rig.copies().len()), (301, 301));
    rig.crash_and_resume().await;
    assert_eq!(rig.shop.search("status=delivered").await.as_array().unwrap().len(), 301);
}

#[tokio::test]
async fn a_crash_after_a_write_that_was_cut_short_loses_nothing_acknowledged() {
    let mut rig = Rig::on_sqlite().await;
    rig.cut_off().await;
    let largest =
        fs::read_dir(rig.folder().join("data")).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).max();
    limit_file_size(&rig, &(largest.unwrap() + 500_001).to_string()).await;
    let mut accepted = Vec::new();
    for text in (0..10_000).map(|number| number.to_string()) {
        let answer = rig.shop.try_send(json!({"text": text})).await;
        if answer.status != 202 {
            answer.refused(503, "unavailable");
            break;
        }
        accepted.push(text);
    }
    assert!((1..10_000).contains(&accepted.len()));
    rig.crash().await;
    rig.heal();
    rig.resume(json!({})).await;
    rig.await_deliveries(accepted.len()).await;
    assert_eq!(rig.texts()[..accepted.len()], accepted);
}

#[tokio::test]
async fn a_second_process_on_the_same_file_is_refused_and_the_first_carries_on() {
    let rig = Rig::on_sqlite().await;
    let second = Process::run(&mut hongyan(rig.folder(), &["serve", "--config", FILE]), 1).await;
    assert!(second.output().contains("another hongyan is using"));
    rig.shop.send_until("delivered", json!({})).await;
    assert_eq!(rig.carrier.counts().binds, 1);
}

#[tokio::test]
async fn the_text_of_a_code_never_reaches_the_files() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({"store": {"url": SQLITE}})).await;
    let is_stored = |text: &str| {
        let mut files =
            fs::read_dir(rig.folder().join("data")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
    };
    for (class, text, stored) in
        [("otp", "your code is Q7X9Z2", false), ("transactional", "your parcel has left", true)]
    {
        let id = rig.shop.send(json!({"class": class, "text": text, "idempotency_key": class})).await;
        let submit = link.submit().await;
        // Ahead of the answer, so that it is parked.
        link.deliver(PHONE, IS_RECEIPT, format!("id:{class} stat:DELIVRD text:{text}").as_bytes()).await;
        assert_eq!(is_stored(text), stored, "{class}, while it is live");
        link.accept(&submit, class).await;
        rig.shop.await_status(&id, "delivered").await;
        assert_eq!(is_stored(text), stored, "{class}, once it has ended");
    }
}
