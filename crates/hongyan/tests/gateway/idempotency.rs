//! One key, one message.

use crate::harness::config::{BANK_KEY, bank};
use crate::harness::{Client, OTHER_PHONE, Rig, assert_has, column, message};
use serde_json::json;
use std::collections::HashSet;
use tokio::task::JoinSet;

fn keyed(client: &Client) -> Client {
    client.with("idempotency-key", "order-7")
}

#[tokio::test]
async fn the_same_request_gets_the_same_id_and_another_a_conflict() {
    let rig = Rig::start().await;
    let shop = keyed(&rig.shop);
    let id = shop.send(json!({})).await;
    shop.await_status(&id, "delivered").await;
    for same in [json!({}), json!({"to": "138 0000 0001"})] {
        assert_eq!(shop.send(same).await, id);
    }
    for other in [
        json!({"text": "bye"}),
        json!({"to": OTHER_PHONE}),
        json!({"class": "otp"}),
        json!({"metadata": 1}),
        json!({"ttl": "1m"}),
    ] {
        shop.try_send(other).await.refused(409, "idempotency_conflict");
    }
    assert_eq!(column(&shop.search("").await, "/id"), [id]);
    assert_eq!(rig.texts(), ["hello"]);
}

#[tokio::test]
async fn simultaneous_requests_under_one_key_make_one_message() {
    let rig = Rig::start().await;
    let send = |shop: Client| async move { shop.send(json!({})).await };
    let requests: JoinSet<_> = (0..50).map(|_| send(keyed(&rig.shop))).collect();
    let ids: HashSet<_> = requests.join_all().await.into_iter().collect();
    assert_eq!(column(&rig.shop.search("").await, "/id"), Vec::from_iter(ids));
    rig.await_deliveries(1).await;
    assert_eq!(rig.texts(), ["hello"]);
}

#[tokio::test]
async fn a_key_outlives_a_crash_and_a_stop() {
    let mut rig = Rig::start().await;
    let id = keyed(&rig.shop).send(json!({})).await;
    rig.crash_and_resume().await;
    assert_eq!(keyed(&rig.shop).send(json!({})).await, id);
    rig.stop().await;
    rig.resume(json!({})).await;
    assert_eq!(keyed(&rig.shop).send(json!({})).await, id);
    keyed(&rig.shop).try_send(json!({"text": "bye"})).await.refused(409, "idempotency_conflict");
}

#[tokio::test]
async fn each_tenant_has_its_own_keys() {
    let rig = Rig::with(json!({"tenant": [{}, bank()]})).await;
    let (shop, bank) = (keyed(&rig.shop), keyed(&rig.tenant(BANK_KEY)));
    let ids = [shop.send(json!({})).await, bank.send(json!({})).await];
    assert_ne!(ids[0], ids[1]);
    assert_eq!([shop.send(json!({})).await, bank.send(json!({})).await], ids);
}

#[tokio::test]
async fn a_refusal_does_not_use_up_the_key() {
    let rig = Rig::with(json!({"tenant": [{"backlog_limit": 1}]})).await;
    rig.cut_off().await;
    let (shop, in_the_way) = (keyed(&rig.shop), rig.shop.send(json!({})).await);
    shop.try_send(json!({"to": "12345"})).await.refused(422, "invalid_number");
    shop.try_send(json!({"text": "refused"})).await.refused(429, "backlog_full");
    rig.shop.cancel(&in_the_way).await.json(200);
    let id = shop.send(json!({"text": "accepted"})).await;
    // The backlog is full again, but a repeat adds nothing to it.
    assert_eq!(shop.send(json!({"text": "accepted"})).await, id);
}

#[tokio::test]
async fn items_of_a_batch_share_their_keys_with_each_other_and_with_the_header() {
    let rig = Rig::start().await;
    let earlier = keyed(&rig.shop).send(json!({})).await;
    let item = |(key, text)| message(json!({"idempotency_key": key, "text": text}));
    let items = [("order-7", "hello"), ("order-8", "new"), ("order-8", "new"), ("order-8", "other")].map(item);
    let answer = rig.shop.send_batch(&items).await.json(202);
    let new = json!({"id": answer["data"][1]["id"]});
    let expected = json!({"data": [{"id": earlier}, new, new, {"error": {"code": "idempotency_conflict"}}]});
    assert_has(&answer, expected.clone());
    assert_has(&rig.shop.send_batch(&items).await.json(202), expected);
    assert_eq!(column(&rig.shop.search("").await, "/text"), ["new", "hello"]);
}
