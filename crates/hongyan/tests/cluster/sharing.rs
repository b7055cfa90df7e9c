//! What must hold across nodes while all is well: the rate, receipts and idempotency keys.

use crate::harness::peer::Peer;
use crate::harness::{Load, PHONE, Rig, message, numbered, string};
use crate::nodes::three_nodes;
use hongyan_sim::Faults;
use serde_json::json;
use std::time::{Duration, SystemTime};

#[tokio::test(flavor = "multi_thread")]
async fn every_node_sends_its_share_and_together_they_keep_to_the_rate() {
    const RATE: u32 = 60;
    let (rig, others) = three_nodes(json!({"rate": RATE})).await;
    let start = SystemTime::now();
    rig.shop.send_many(240, json!({})).await;
    rig.await_deliveries(240).await;
    // Each link writes its first part at once, and may make up a few milliseconds.
    for (texts, received) in (1_u32..).zip(rig.carrier.received()) {
        assert!(received.at >= start + Duration::from_secs(1) * texts.saturating_sub(2 * 3) / RATE, "text {texts}");
    }
    for node in [&rig.node, &others[0], &others[1]] {
        let metrics = node.admin.get("/metrics").await.text;
        let sent =
            metrics.lines().find(|line| line.starts_with(r#"sms_send_total{channel="carrier",status="success""#));
        assert!(sent.is_some_and(|line| !line.ends_with(" 0")), "{sent:?}");
    }
    assert_eq!((rig.texts().len(), rig.carrier.counts().most_connections), (240, 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn receipts_that_come_to_other_nodes_find_their_messages_early_or_late() {
    let (rig, [second, third]) = three_nodes(json!({})).await;
    let load = Load::start(&[&rig.shop, &second.shop, &third.shop]);
    for early_receipts in [None, Some(Duration::from_millis(100))] {
        rig.carrier.set_faults(Faults { receipts_elsewhere: true, early_receipts, ..Faults::default() });
        load.await_more(200).await;
    }
    assert_eq!(load.end().await.audit(&rig).await, 0);
    assert_eq!(rig.admin.get("/admin/v1/receipts/unmatched").await.json(200)["data"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_early_receipt_outlives_the_node_that_stored_it() {
    let peer = Peer::listen().await;
    let rig =
        Rig::on_postgres("doors,background,channels:carrier", json!({"channel": [{"address": peer.address()}]})).await;
    let mut sending = peer.accept().await;
    let id = rig.shop.send(json!({})).await;
    let submit = sending.submit().await;
    // Another channel of the same account, so that the test knows which node has which link.
    let mut other = rig.join("channels:twin", json!({"channel": [{"name": "twin"}]})).await;
    peer.accept().await.report(PHONE, "7", "DELIVRD").await;
    other.crash().await;
    sending.accept(&submit, "7").await;
    rig.await_event(json!({"type": "message.delivered", "data": {"id": id}})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_key_sent_to_every_node_at_once_gives_one_message() {
    const BACKLOG: usize = 1500;
    let (rig, [second, third]) = three_nodes(json!({"window": 2})).await;
    // Transactions that lose a race for a key then hold claims too, which must go to one link only.
    rig.carrier.set_faults(Faults { response_delay: Duration::from_millis(5), ..Faults::default() });
    rig.shop.send_many(BACKLOG, json!({})).await;
    let mut keys = 0;
    while keys < 50 || rig.carrier.counts().texts < BACKLOG as u64 {
        let mut request = numbered(BACKLOG + keys);
        request["idempotency_key"] = json!(keys.to_string());
        let [a, b, c] = [&rig.shop, &second.shop, &third.shop].map(|shop| shop.post("/v1/messages", &request));
        let ids = <[_; 3]>::from(tokio::join!(a, b, c)).map(|answer| string(&answer.json(202)["id"]));
        assert!(ids[0] == ids[1] && ids[1] == ids[2], "{ids:?}");
        keys += 1;
    }
    let another = message(json!({"idempotency_key": "0"}));
    third.shop.post("/v1/messages", &another).await.refused(409, "idempotency_conflict");
    rig.await_deliveries(BACKLOG + keys).await;
    assert_eq!((rig.texts().len(), rig.copies().len()), (BACKLOG + keys, BACKLOG + keys));
}
