//! What logs say, and what nothing may say.

use crate::harness::config::{ADMIN_TOKEN, HOOK, PASSWORD, SHOP_KEY, STORE_SECRET, WEBHOOK_SECRET};
use crate::harness::peer::IS_RECEIPT;
use crate::harness::{Manner, PHONE, Rig, SENDER, assert_has, column, has};
use hongyan_sim::{Behaviour, Receipt};
use serde_json::{Value, json};

const TEXT: &str = "confidential 机密";

fn verbose() -> Value {
    json!({"level": "debug", "format": "json"})
}

#[tokio::test]
async fn even_at_debug_logs_hold_no_text_secret_or_whole_number() {
    use Behaviour::{DroppedOnce, Refused, Undelivered};
    let tenant = json!({"callback_networks": ["127.0.0.0/8"]});
    let mut rig = Rig::with(json!({"log": verbose(), "tenant": [tenant], "early_receipt_wait": "1s"})).await;
    rig.hooks.behave("/secret-path", Manner::Status(500));
    for to in [PHONE, Refused.number(), Undelivered.number(), DroppedOnce.number()] {
        let id = rig.shop.send(json!({"to": to, "text": TEXT, "callback_url": rig.hooks.url("/secret-path")})).await;
        rig.shop.await_message(&id, json!({"final": true})).await;
    }
    rig.shop.try_send(json!({"to": "13800000001x", "text": TEXT})).await.json(422);
    rig.shop.try_send(json!({"text": [TEXT]})).await.json(400);
    rig.tenant("secret-but-wrong-key").try_send(json!({})).await.json(401);
    rig.shop.search("to=13800000001").await;
    rig.carrier.send_text(PHONE, SENDER, TEXT);
    rig.carrier.send_receipt(Receipt {
        id: "1".into(),
        phone: PHONE.into(),
        sender: SENDER.into(),
        stat: "DELIVRD".into(),
        err: "000".into(),
    });
    rig.await_health(json!({"unmatched_receipts": 1})).await;
    rig.stop().await;

    let log = rig.process.output();
    assert!(log.contains("138****0001") && log.contains("a webhook is failing"));
    let webhook_secret = WEBHOOK_SECRET.trim_start_matches("whsec_");
    for private in
        ["confidential", "机密", "13800000", "secret-", SHOP_KEY, ADMIN_TOKEN, STORE_SECRET, PASSWORD, webhook_secret]
    {
        assert_eq!(log.lines().find(|line| line.contains(private)), None, "{private}");
    }
}

#[tokio::test]
async fn at_debug_each_step_of_a_message_is_a_structured_line() {
    let (mut rig, _peer, mut link) = Rig::with_peer(json!({"log": verbose()})).await;
    let id = rig.shop.send(json!({"reference": "order-7"})).await;
    link.take("77").await;
    link.report(PHONE, "77", "UNDELIV").await;
    drop(link);
    rig.stop().await;

    let log = rig.process.output();
    let lines = log.lines().map(|line| serde_json::from_str(line).expect(line));
    let common = json!({"id": id, "tenant": "shop", "reference": "order-7", "to": "138****0001"});
    let steps: Value = lines.filter(|line| has(line, &common)).collect::<Vec<_>>().into();
    assert_eq!(column(&steps, "/status"), ["queued", "submitted", "undelivered"]);
    assert_has(&steps[2], json!({"carrier_id": "77", "raw": "UNDELIV err:000", "channel": "carrier"}));
    assert!(steps[2]["age_ms"].is_u64() && steps[2]["answer_ms"].is_u64(), "{steps}");
}

#[tokio::test]
async fn by_default_a_failure_is_logged_and_a_success_is_not() {
    let rig = Rig::start().await;
    rig.process.line("link up").await;
    let before = rig.process.output();
    rig.shop.send_many(50, json!({})).await;
    rig.await_deliveries(50).await;
    let failed = rig.shop.send(json!({"to": Behaviour::Refused.number()})).await;
    let line = rig.process.line(&failed).await;
    assert!(line.contains("ESME_RINVDSTADR"), "{line}");
    assert_eq!(rig.process.output(), format!("{before}\n{line}"));
}

#[tokio::test]
async fn the_text_of_a_code_is_in_no_answer_event_or_log_even_if_a_receipt_echoes_it() {
    const CODE: &str = "Q7X9Z2";
    let (mut rig, _peer, mut link) =
        Rig::with_peer(json!({"log": verbose(), "tenant": [{"events": "all"}], "early_receipt_wait": "1s"})).await;
    let id = rig.shop.send(json!({"class": "otp", "text": CODE})).await;
    let mut shown = vec![rig.shop.look_up(&id).await.text];
    assert_eq!(link.take("1").await.short_message, CODE.as_bytes());
    for carrier_id in [1, 2] {
        link.deliver(PHONE, IS_RECEIPT, format!("id:{carrier_id} stat:UNDELIV err:001 text:{CODE}").as_bytes()).await;
    }
    assert_has(&rig.shop.message(&id).await, json!({"status": "undelivered", "text": null}));
    rig.await_health(json!({"unmatched_receipts": 1})).await;

    for (client, path) in [
        (&rig.shop, "/v1/messages"),
        (&rig.shop, "/v1/events"),
        (&rig.admin, "/admin/v1/messages"),
        (&rig.admin, "/admin/v1/receipts/unmatched"),
    ] {
        shown.push(client.get(path).await.json(200).to_string());
    }
    shown.extend(rig.hooks.await_posts(HOOK, 2).await.into_iter().map(|post| post.body));
    drop(link);
    rig.stop().await;
    shown.push(rig.process.output());
    assert_eq!(shown.iter().find(|it| it.contains(CODE)), None);
}

#[tokio::test]
async fn a_waiting_code_survives_a_crash_but_not_a_change_of_the_store_secret() {
    let mut rig = Rig::on_sqlite().await;
    for (changes, outcome) in [
        (json!({}), json!({"status": "delivered"})),
        (
            json!({"store": {"secret": STORE_SECRET.to_uppercase()}}),
            json!({"status": "failed", "error": {"code": "text_unreadable"}}),
        ),
    ] {
        rig.cut_off().await;
        let id = rig.shop.send(json!({"class": "otp", "text": "123456"})).await;
        rig.crash().await;
        rig.heal();
        rig.resume(changes).await;
        rig.shop.await_message(&id, outcome).await;
    }
    assert_eq!(rig.texts(), ["123456"]);
}
