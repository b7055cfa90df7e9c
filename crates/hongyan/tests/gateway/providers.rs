//! Cloud providers, through the whole gateway. Each is a simulator on loopback that checks signatures.

use crate::harness::config::channel;
use crate::harness::process::assert_says;
use crate::harness::{
    ANY_PORT, Client, OTHER_PHONE, PATIENCE, PHONE, Rig, assert_has, column, simulator, string, until,
};
use hongyan_core::Number;
use hongyan_sim::providers::{ACCOUNT, Options, PASSWORD, Simulator, TemplateState, Vendor};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::Duration;

const SECRET: &str = "made-up-secret-of-the-callbacks";
const AWKWARD: &str = "a~b *c+d (e)! 中";
const BACKLOG: usize = 8700;

/// A provider, and the changes that make a channel into one to it. It has its kind as its name.
async fn provider(vendor: Vendor) -> (Simulator, Value) {
    let simulator = Simulator::new(vendor, ANY_PORT.parse().unwrap(), Options::default()).await.unwrap();
    let (kind, sender, app_id) = match vendor {
        Vendor::Aliyun => ("aliyun", "示例商城", None),
        Vendor::Tencent => ("tencent", "示例商城", Some("1400000000")),
        Vendor::Twilio => ("twilio", "+15005550006", None),
    };
    let channel = json!({
        "name": kind, "kind": kind, "endpoint": simulator.endpoint(), "address": null, "account": ACCOUNT,
        "password": PASSWORD, "sender": sender, "app_id": app_id, "poll_after": "200ms",
    });
    (simulator, channel)
}

fn template() -> Value {
    json!({"text": "Order ${order} for ${name}", "providers": {}})
}

/// With the template `order`, which each of the channels knows.
async fn rig_with(channels: Value) -> Rig {
    let quick = json!({"transactional": {"first_retry": "20ms"}});
    let (rig, mut template) = (Rig::with(json!({"channel": channels, "class": quick})).await, template());
    for name in column(&channels, "/name") {
        template["providers"][&name] = match name.as_str() {
            "aliyun" => json!({"id": "SMS_1", "names": {"order": "order_no"}}),
            "tencent" => json!({"id": 2, "params": ["name", "order"]}),
            _ => continue,
        };
    }
    rig.shop.put_template("order", template).await.json(200);
    rig
}

fn order() -> Value {
    json!({"text": null, "template": "order", "params": {"order": 7, "name": AWKWARD}})
}

fn pairs(pairs: [(&str, &str); 2]) -> Vec<(String, String)> {
    pairs.map(|(name, value)| (name.into(), value.into())).into()
}

#[tokio::test]
async fn one_request_fails_over_from_provider_to_provider_to_carrier_with_its_values_unchanged() {
    let ((aliyun, first), (tencent, second)) = (provider(Vendor::Aliyun).await, provider(Vendor::Tencent).await);
    let carrier = simulator().await;
    let rig = rig_with(json!([first, second, channel("carrier", carrier.address())])).await;
    // No callback is set up, so the receipts are polled for.
    let message = rig.shop.send_until("delivered", order()).await;
    let (part, sent) = (&message["attempts"][0]["parts"][0], aliyun.received().remove(0));
    assert_eq!((sent.template.as_str(), sent.params), ("SMS_1", pairs([("name", AWKWARD), ("order_no", "7")])));
    assert!(part["carrier_id"] == sent.id.as_str() && part["request_id"].is_string(), "{part}");

    aliyun.change_faults(|faults| faults.refuse_with = Some("isv.AMOUNT_NOT_ENOUGH".into()));
    assert_eq!(rig.shop.send_until("delivered", order()).await["channel"], "tencent");
    assert_eq!(tencent.received()[0].params, pairs([("1", AWKWARD), ("2", "7")]));

    tencent.stop().await;
    assert_eq!(rig.shop.send_until("delivered", order()).await["channel"], "carrier");
    assert_eq!(carrier.received()[0].text, format!("Order 7 for {AWKWARD}"));
    assert_eq!([aliyun, tencent].map(|it| it.counts().unauthorized), [0, 0]);
}

#[tokio::test]
async fn free_text_reaches_a_provider_of_templates_only_if_it_fits_exactly_one() {
    let (aliyun, channel) = provider(Vendor::Aliyun).await;
    let rig = rig_with(json!([channel])).await;
    let text = json!({"text": "Order 8 for Li"});
    assert_eq!(rig.shop.send_until("delivered", text.clone()).await["template"], "order");
    assert_eq!(aliyun.received()[0].params, pairs([("name", "Li"), ("order_no", "8")]));

    let code = json!({"text": "Code ${code}", "class": "otp", "providers": {"aliyun": {"id": "SMS_2"}}});
    rig.shop.put_template("code", code).await.json(200);
    assert_has(
        &rig.shop.send_until("delivered", json!({"text": "Code 1"})).await,
        json!({"class": "otp", "params": null}),
    );

    rig.shop.put_template("rival", json!({"text": "Order ${rest}"})).await.json(200);
    for changes in [text, json!({"text": "Hello"}), json!({"text": null, "template": "rival", "params": {"rest": 1}})] {
        assert_says(
            &string(&rig.shop.try_send(changes).await.refused(422, "no_route")["detail"]),
            &["take only templates"],
        );
    }
    rig.shop.start_code(json!({})).await.refused(422, "no_route");
}

#[tokio::test]
async fn an_error_in_an_http_200_is_each_recipients_own_and_a_template_fault_is_not_retried() {
    let (tencent, mut channel) = provider(Vendor::Tencent).await;
    channel["approval_delay"] = json!("1ms");
    let (rig, code) = (rig_with(json!([channel])).await, "InvalidParameterValue.IncorrectPhoneNumber");
    tencent.change_faults(|faults| {
        faults.refuse_numbers = [(Number::parse(OTHER_PHONE, None).unwrap(), code.into())].into()
    });
    let both = [PHONE, OTHER_PHONE].map(|to| json!({"to": to, "template": "order", "params": order()["params"]}));
    let ids = column(&rig.shop.send_batch(&both).await.json(202)["data"], "/id");
    rig.shop.await_status(&ids[0], "delivered").await;
    assert_has(
        &rig.shop.await_status(&ids[1], "failed").await["error"],
        json!({"code": "invalid_destination", "raw": code}),
    );

    tencent.change_faults(|faults| faults.refuse_with = Some("FailedOperation.SignatureIncorrectOrUnapproved".into()));
    let refused = rig.shop.send_until("failed", order()).await;
    assert_has(&refused, json!({"error": {"code": "template_refused"}, "attempts": [{"outcome": "rejected"}]}));
    assert_says(&rig.process.line(&string(&refused["id"])).await, &["WARN", "template_refused", "order"]);
}

#[tokio::test]
async fn a_phone_that_has_opted_out_at_a_provider_gets_no_marketing_by_any_channel() {
    let ((twilio, first), carrier) = (provider(Vendor::Twilio).await, simulator().await);
    let mut rig = rig_with(json!([first, channel("carrier", carrier.address())])).await;
    twilio.change_faults(|faults| faults.refuse_with = Some("21610".into()));
    let refused = rig.shop.send_until("failed", json!({})).await;
    assert_has(&refused, json!({"error": {"code": "opted_out", "raw": "21610"}, "attempts": [{"channel": "twilio"}]}));

    rig.crash_and_resume().await;
    twilio.change_faults(|faults| faults.refuse_with = None);
    rig.shop.try_send(json!({"class": "marketing"})).await.refused(403, "blocked");
    rig.shop.try_send(json!({"class": "marketing", "to": OTHER_PHONE})).await.json(202);
    rig.shop.send_until("delivered", json!({})).await;
}

#[tokio::test]
async fn a_channel_is_skipped_until_its_provider_approves_and_a_refusal_just_after_that_is_retried() {
    let ((aliyun, first), (_tencent, second)) = (provider(Vendor::Aliyun).await, provider(Vendor::Tencent).await);
    aliyun.set_template("SMS_1", TemplateState::Pending);
    let rig = rig_with(json!([first, second])).await;
    assert_has(&rig.shop.send_until("delivered", order()).await["attempts"], json!([{"channel": "tencent"}]));
    let found = rig.command(&["check"], 1).await;
    assert_says(
        &found,
        &[
            r#"FAULT   channel "aliyun": template SMS_1 is not approved yet"#,
            "template 2 is approved",
            "takes the credentials",
        ],
    );

    aliyun.set_template("SMS_1", TemplateState::NotYetInEffect);
    let approved = json!({"providers": {"aliyun": {"approval": {"status": "approved"}}}});
    rig.shop.await_json("/v1/templates/order", approved).await;
    rig.admin.call("POST", "/admin/v1/channels/tencent/pause", "").await.json(200);
    let id = rig.shop.send(order()).await;
    aliyun.wait_until(PATIENCE, |counts| counts.refused > 5).await.unwrap();
    aliyun.set_template("SMS_1", TemplateState::Approved);
    assert_eq!(rig.shop.await_status(&id, "delivered").await["channel"], "aliyun");
}

#[tokio::test]
async fn wrong_credentials_are_told_at_the_start_and_do_not_stop_it() {
    let (aliyun, mut channel) = provider(Vendor::Aliyun).await;
    channel["password"] = json!("made-up-and-wrong");
    let rig = Rig::unlinked(json!({"channel": [channel]})).await;
    assert_says(&rig.process.line("credentials could not be proven").await, &["aliyun", "SignatureDoesNotMatch"]);
    assert_eq!((rig.shop.get("/readyz").await.status, aliyun.counts().accepted), (200, 0));
}

#[tokio::test]
async fn callbacks_are_authenticated_and_count_once_however_often_they_come() {
    for vendor in [Vendor::Aliyun, Vendor::Tencent, Vendor::Twilio] {
        let (simulator, mut channel) = provider(vendor).await;
        let secret = (vendor != Vendor::Twilio).then_some(SECRET);
        (channel["poll_after"], channel["callback_secret"]) = (json!("1h"), json!(secret));
        let (mut rig, path) = (rig_with(json!([channel])).await, format!("/callbacks/{}", string(&channel["name"])));
        // Twilio signs the URL, which is known only now.
        let address = rig.shop.address;
        rig.stop().await;
        rig.resume(json!({"http": {"listen": address, "public_url": format!("http://{address}")}})).await;
        simulator
            .call_back(&format!("http://{address}{path}{}", secret.map(|it| format!("/{it}")).unwrap_or_default()))
            .unwrap();
        simulator.change_faults(|faults| faults.repeat_callbacks = 2);

        assert_eq!(rig.shop.send_until("delivered", order()).await["version"], 3);
        simulator.send_text(Number::parse(PHONE, None).unwrap(), "+15005550006", "TD");
        rig.await_event(json!({"type": "message.received", "data": {"from": PHONE, "text": "TD"}})).await;
        let counts = simulator.wait_until(PATIENCE, |counts| counts.called_back >= 4).await.unwrap();
        assert_eq!((counts.failed_callbacks, rig.shop.events().await.as_array().unwrap().len()), (0, 2));
        for path in [path.clone(), format!("{path}/made-up-and-wrong-secret"), "/callbacks/nowhere".into()] {
            Client::anonymous(address).post(&path, &json!([])).await.refused(403, "callback_refused");
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_posted_again_after_a_crash_makes_one_event() {
    let (_aliyun, mut channel) = provider(Vendor::Aliyun).await;
    channel["callback_secret"] = json!(SECRET);
    let (mut rig, path) = (rig_with(json!([channel])).await, format!("/callbacks/aliyun/{SECRET}"));
    let reply = json!([{"phone_number": "13800000001", "content": "TD", "send_time": "2027-01-02 08:00:00", "dest_code": "1", "sequence_id": 9}]);
    for _ in 0..2 {
        assert_eq!(Client::anonymous(rig.shop.address).post(&path, &reply).await.json(200)["code"], 0);
        rig.crash_and_resume().await;
        assert_eq!(column(&rig.shop.events().await, "/type"), ["message.received"]);
    }
}

#[tokio::test]
async fn a_message_whose_answer_is_lost_is_asked_about_and_not_sent_again() {
    let (aliyun, channel) = provider(Vendor::Aliyun).await;
    let rig = rig_with(json!([channel])).await;
    aliyun.change_faults(|faults| faults.hang_up = true);
    let message = rig.shop.send_until("delivered", order()).await;
    assert_eq!(
        (column(&message["attempts"], "/outcome"), aliyun.received().len()),
        (vec!["in_doubt".into(), "accepted".into()], 1)
    );
}

async fn fill(rig: &Rig) {
    rig.shop.send_many(BACKLOG, order()).await;
}

async fn await_each_once(rig: &Rig, provider: &Simulator) {
    provider.wait_until(2 * PATIENCE, |counts| counts.accepted >= BACKLOG as u64).await.unwrap();
    let waiting = async || rig.shop.search("status=queued").await;
    until("every answer", waiting, |waiting| *waiting == json!([])).await;
    let numbers: HashSet<_> = provider.received().into_iter().map(|sent| sent.to).collect();
    assert_eq!(
        (numbers.len(), provider.counts().accepted, &rig.health().await["failed"]),
        (BACKLOG, BACKLOG as u64, &json!(0))
    );
}

async fn outlast(is_refusing_connections: bool) {
    let (aliyun, mut channel) = provider(Vendor::Aliyun).await;
    channel["receipts"] = json!(false);
    let rig = rig_with(json!([channel])).await;
    match is_refusing_connections {
        true => aliyun.stop().await,
        false => aliyun.change_faults(|faults| faults.http_status = Some(503)),
    }
    fill(&rig).await;
    // The whole retry schedule is 20, 40 and 80 ms.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_has(&rig.health().await, json!({"status": "degraded", "failed": 0}));
    match is_refusing_connections {
        true => aliyun.start().unwrap(),
        false => aliyun.change_faults(|faults| faults.http_status = None),
    }
    await_each_once(&rig, &aliyun).await;
}

#[tokio::test]
async fn a_provider_that_refuses_connections_for_longer_than_all_retries_gets_each_message_once() {
    outlast(true).await;
}

#[tokio::test]
async fn a_provider_that_answers_503_for_longer_than_all_retries_gets_each_message_once() {
    outlast(false).await;
}

#[tokio::test]
async fn with_a_second_provider_nothing_waits_for_the_first() {
    let ((aliyun, first), (tencent, mut second)) = (provider(Vendor::Aliyun).await, provider(Vendor::Tencent).await);
    second["receipts"] = json!(false);
    let rig = rig_with(json!([first, second])).await;
    aliyun.change_faults(|faults| faults.http_status = Some(503));
    fill(&rig).await;
    await_each_once(&rig, &tencent).await;
}
