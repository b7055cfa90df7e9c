//! Templates on channels that take free text.

use crate::harness::config::{BANK_KEY, bank};
use crate::harness::{OTHER_PHONE, PHONE, Rig, assert_has, column};
use serde_json::{Value, json};

fn by(template: &str, params: Value) -> Value {
    json!({"text": null, "template": template, "params": params})
}

#[tokio::test]
async fn a_template_is_its_tenants_own_outlasts_a_crash_and_takes_values_as_text() {
    let mut rig = Rig::with(json!({"tenant": [{}, bank()]})).await;
    let template = json!({"text": "${name} owes ${sum}", "class": "marketing"});
    assert_has(
        &rig.shop.put_template("due", template).await.json(200),
        json!({"status": "enabled", "variables": ["name", "sum"]}),
    );
    rig.crash_and_resume().await;
    let body =
        format!(r#"{{"to": "{PHONE}", "template": "due", "params": {{"name": "${{sum}} \"}}", "sum": 12.50}}}}"#);
    let id = crate::harness::string(&rig.shop.call("POST", "/v1/messages", body).await.json(202)["id"]);
    let shown = json!({"class": "marketing", "template": "due", "params": {"name": "${sum} \"}", "sum": "12.50"}});
    assert_has(&rig.shop.await_status(&id, "delivered").await, shown);
    assert_eq!(rig.texts(), ["${sum} \"} owes 12.50"]);
    rig.await_event(json!({"data": {"template": "due"}})).await;
    let metrics = rig.admin.get("/metrics").await.text;
    assert!(metrics.contains(r#"sms_send_total{channel="carrier",status="success",template="due"} 1"#), "{metrics}");

    let bank = rig.tenant(BANK_KEY);
    bank.try_send(by("due", json!({}))).await.refused(422, "template_unknown");
    bank.call("DELETE", "/v1/templates/due", "").await.refused(404, "not_found");
    assert_eq!(column(&rig.shop.get("/v1/templates").await.json(200)["data"], "/name"), ["due"]);
    assert_eq!(rig.shop.call("DELETE", "/v1/templates/due", "").await.status, 204);
    rig.shop.get("/v1/templates/due").await.refused(404, "not_found");
}

#[tokio::test]
async fn a_draft_reaches_nobody_and_a_gray_template_only_its_numbers() {
    let rig = Rig::start().await;
    for (status, statuses) in [("draft", [403, 403]), ("gray", [202, 403]), ("enabled", [202, 202])] {
        rig.shop
            .put_template("t", json!({"text": "Hi", "status": status, "gray_numbers": ["138 0000 0001"]}))
            .await
            .json(200);
        for (to, status) in [PHONE, OTHER_PHONE].into_iter().zip(statuses) {
            let answer = rig.shop.try_send(json!({"to": to, "text": null, "template": "t"})).await.json(status);
            assert!(status == 202 || answer["code"] == "template_not_enabled", "{answer}");
        }
    }
}

#[tokio::test]
async fn what_is_wrong_with_a_template_or_its_values_is_named() {
    let rig = Rig::with(json!({"tenant": [{"signature": "商城"}]})).await;
    rig.shop.put_template("t", json!({"text": "${a}", "max_lengths": {"a": 3}})).await.json(200);
    for (changes, detail) in [
        (by("t", json!({})), "params: a is missing"),
        (by("t", json!({"a": "", "b": ""})), "params: b is not a variable of the template"),
        (by("t", json!({"a": "four"})), "params: a is longer than 3 characters"),
        (by("t", json!({"a": ["x"]})), "params.a: expected a string or a number"),
        (json!({"template": "t"}), "text: give either text or template"),
        (json!({"params": {"a": "1"}}), "params: needs a template"),
    ] {
        assert_eq!(rig.shop.try_send(changes).await.refused(400, "invalid_request")["detail"], detail);
    }
    for (name, template, field) in [
        ("a%2Fb", json!({"text": "a"}), "name"),
        ("t", json!({"text": "${a"}), "text"),
        ("t", json!({"text": "a".repeat(4097)}), "text"),
        ("t", json!({"text": "a", "gray_numbers": ["1"]}), "gray_numbers[0]"),
        ("t", json!({"text": "a", "providers": {"nowhere": {"id": "1"}}}), "providers"),
        ("t", json!({"text": "a", "providers": {"carrier": {"id": 1, "params": ["b"]}}}), "providers"),
    ] {
        assert_eq!(rig.shop.put_template(name, template).await.refused(400, "invalid_request")["field"], field);
    }
    let borrowed = json!({"text": "a", "providers": {"carrier": {"id": "1", "signature": "银行"}}});
    rig.shop.put_template("t", borrowed).await.refused(403, "signature_not_allowed");
}

#[tokio::test]
async fn a_route_can_match_on_the_template() {
    let routes = json!([{"name": "t", "match": {"template": "t"}, "channels": {"second": 1}}, {"name": "rest", "channels": {"carrier": 1}}]);
    let (rig, _second) = Rig::with_second(json!({"route": routes})).await;
    rig.shop.put_template("t", json!({"text": "Hi"})).await.json(200);
    assert_eq!(rig.shop.send_until("delivered", by("t", json!({}))).await["channel"], "second");
    assert_eq!(rig.shop.send_until("delivered", json!({})).await["channel"], "carrier");
}

#[tokio::test]
async fn a_template_that_goes_back_to_draft_stops_its_waiting_messages() {
    let rig = Rig::start().await;
    rig.shop.put_template("t", json!({"text": "Hi"})).await.json(200);
    rig.cut_off().await;
    let id = rig.shop.send(by("t", json!({}))).await;
    rig.shop.put_template("t", json!({"text": "Hi", "status": "draft"})).await.json(200);
    rig.heal();
    rig.shop.await_message(&id, json!({"status": "failed", "error": {"code": "template_changed"}})).await;
}
