//! One tenant against another, and against the operator.

use crate::harness::config::{ADMIN_TOKEN, BANK_KEY, SHOP_KEY, bank};
use crate::harness::{Client, Rig, SENDER, assert_has, column, message, string};
use hongyan_sim::Behaviour;
use serde_json::json;

#[tokio::test]
async fn each_listener_takes_only_its_own_credentials() {
    let second_key = "another-made-up-key-of-the-shop";
    let rig = Rig::with(json!({"tenant": [{"api_keys": [SHOP_KEY, second_key]}]})).await;
    for stranger in [Client::anonymous(rig.shop.address), rig.tenant(&SHOP_KEY[1..]), rig.tenant(ADMIN_TOKEN)] {
        stranger.try_send(json!({})).await.refused(401, "unauthorized");
        for path in ["/v1/messages", "/v1/events", "/v1/events/dead"] {
            stranger.get(path).await.refused(401, "unauthorized");
        }
    }
    for path in [
        "/health",
        "/admin/v1/messages",
        "/admin/v1/channels",
        "/admin/v1/tenants/shop",
        "/admin/v1/receipts/unmatched",
    ] {
        Client::anonymous(rig.admin.address).get(path).await.refused(401, "unauthorized");
        Client::new(rig.admin.address, SHOP_KEY).get(path).await.refused(401, "unauthorized");
        rig.tenant(ADMIN_TOKEN).get(path).await.refused(404, "not_found");
    }
    let id = rig.tenant(second_key).send(json!({})).await;
    assert_eq!(column(&rig.shop.search("").await, "/id"), [id]);
}

#[tokio::test]
async fn a_tenant_sees_and_changes_only_its_own_and_the_operator_sees_all() {
    let rig = Rig::with(json!({"tenant": [{}, bank()]})).await;
    let (bank, alike) = (rig.tenant(BANK_KEY), json!({"to": Behaviour::Refused.number(), "reference": "same"}));
    let shops = string(&rig.shop.send_until("failed", alike.clone()).await["id"]);
    let banks = string(&bank.send_until("failed", alike).await["id"]);
    for answer in [bank.look_up(&shops).await, bank.cancel(&shops).await, bank.replay(&shops, json!({})).await] {
        answer.refused(404, "not_found");
    }
    for query in ["", "reference=same", "status=failed", "to=13800000101"] {
        assert_eq!(column(&bank.search(query).await, "/id"), [&*banks], "{query}");
    }
    bank.get("/v1/messages?tenant=shop").await.refused(400, "invalid_request");
    assert_eq!(column(&bank.events().await, "/data/id"), [&*banks]);
    assert_eq!(column(&rig.shop.events().await, "/data/id"), [&*shops]);
    let all = rig.admin.get("/admin/v1/messages?reference=same").await.json(200);
    assert_eq!(column(&all["data"], "/tenant"), ["bank", "shop"]);
}

#[tokio::test]
async fn a_tenant_uses_only_its_own_senders_and_classes() {
    let shop = json!({"senders": ["1069000012*", "Shop"], "classes": ["transactional", "marketing"]});
    let rig = Rig::with(json!({"tenant": [shop, bank()]})).await;
    let bank = rig.tenant(BANK_KEY);
    for (tenant, from) in [(&rig.shop, "106900001234"), (&rig.shop, "Shop"), (&rig.shop, SENDER), (&bank, SENDER)] {
        tenant.send_until("delivered", json!({"from": from})).await;
        assert_eq!(rig.carrier.received().last().unwrap().from, from);
    }
    for (tenant, from) in [(&rig.shop, "106900001334"), (&rig.shop, "Shops"), (&bank, "Shop")] {
        tenant.try_send(json!({"from": from})).await.refused(403, "sender_not_allowed");
    }
    rig.shop.try_send(json!({"class": "otp"})).await.refused(403, "class_not_allowed");
    assert_eq!(bank.send_until("delivered", json!({"class": "otp"})).await["class"], "otp");
}

#[tokio::test]
async fn a_full_backlog_stops_one_class_of_one_tenant_until_it_drains() {
    let mut rig = Rig::with(json!({"tenant": [{"backlog_limit": 3}, bank()]})).await;
    rig.cut_off().await;
    let marketing = json!({"class": "marketing"});
    let answer = rig.shop.send_batch(&vec![message(marketing.clone()); 4]).await.json(202);
    let queued = json!({"status": "queued"});
    assert_has(&answer["data"], json!([queued, queued, queued, {"error": {"code": "backlog_full"}}]));

    rig.crash_and_resume().await;
    rig.shop.try_send(marketing.clone()).await.refused(429, "backlog_full");
    rig.shop.send(json!({"class": "otp"})).await;
    rig.tenant(BANK_KEY).send(marketing.clone()).await;
    rig.heal();
    rig.await_deliveries(4).await;
    rig.shop.send(marketing).await;
}
