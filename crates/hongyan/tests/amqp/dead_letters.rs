//! Messages that are refused.

use crate::harness::{OTHER_PHONE, PHONE, assert_has, column, in_time, message, string};
use crate::stage::{App, await_texts};
use serde_json::json;

#[tokio::test]
async fn what_can_never_be_sent_is_set_aside_with_its_reason_and_holds_up_nothing() {
    let app = App::new();
    let mut rig = app.gateway(json!({}), json!({"frequency": {"transactional": {"day": 1}}})).await;
    let good = message(json!({}));
    let cases = [
        (json!({"body": "not JSON"}), "invalid_json", "JSON"),
        (json!({"body": ""}), "invalid_json", "JSON"),
        (json!({"body": message(json!({"to": "12"}))}), "invalid_number", "to: "),
        (json!({"body": message(json!({"txet": "a"}))}), "invalid_request", "txet: "),
        (json!({"body": good, "headers": {"x-delay": "soon"}}), "invalid_request", "x-delay: "),
        (json!({"body": good, "padding": 1 << 20}), "body_too_large", "larger"),
        (json!({"body": good, "raw": {"message_id": "fffe00"}}), "invalid_request", "properties: "),
        (json!({"body": message(json!({"text": "other"})), "message_id": "first"}), "idempotency_conflict", "msg_"),
        (json!({"body": good}), "rate_limited", "one number"),
    ];
    let mut messages = vec![json!({"message_id": "first", "body": message(json!({"text": "first"}))})];
    messages.extend(cases.iter().map(|case| case.0.clone()));
    messages.push(json!({"body": message(json!({"to": OTHER_PHONE, "text": "last"}))}));
    app.publish("send", messages.into()).await;
    assert_eq!(await_texts(&rig, 2).await, ["first", "last"]);

    let dead = rig.shop.await_json("/v1/amqp/dead", json!({"total": cases.len()})).await;
    for (letter, (_, code, words)) in dead["data"].as_array().unwrap().iter().zip(&cases) {
        assert!(letter["code"] == *code && string(&letter["detail"]).contains(words), "{code}: {}", letter["detail"]);
    }
    rig.stop().await;
    app.await_depth("send", 0).await;
    app.await_depth("dead", cases.len()).await;
}

#[tokio::test]
async fn a_dead_letter_keeps_its_properties_but_not_those_that_would_steer_it() {
    let app = App::new();
    let _rig = app.gateway(json!({"queue_type": "classic"}), json!({})).await;
    app.declare("send", json!({})).await;
    app.declare("copies", json!({})).await;
    let headers = json!({"shop": "north", "CC": [app.name("copies")]});
    let properties =
        json!({"body": "{}", "message_id": "m", "correlation_id": "c", "expiration": "60000", "headers": headers});
    app.publish("send", json!([properties])).await;
    let letter = &app.listen("dead").await_messages(1, json!({})).await[0];
    let headers = json!({"shop": "north", "x-hongyan-code": "invalid_request", "x-hongyan-reason": "to: is missing"});
    assert_has(
        letter,
        json!({"body": "{}", "message_id": "m", "correlation_id": "c", "delivery_mode": 2, "headers": headers}),
    );
    assert!(letter["expiration"].is_null() && letter["headers"]["CC"].is_null(), "{letter}");
    app.await_depth("copies", 1).await;
}

#[tokio::test]
async fn dead_letters_are_listed_replayed_and_deleted() {
    let app = App::new();
    let rig = app.gateway(json!({}), json!({})).await;
    let (shop, blocked) = (&rig.shop, format!("/v1/blocklist/{PHONE}"));
    shop.call("PUT", &blocked, r#"{"scope": "all"}"#).await.json(200);
    let letter = |text| json!({"message_id": text, "body": message(json!({"text": text}))});
    app.publish("send", json!([letter("a"), letter("b"), letter("c"), {"message_id": "bad", "body": "?"}])).await;
    shop.await_json("/v1/amqp/dead", json!({"total": 4})).await;
    app.publish("otp", json!([letter("code")])).await;
    shop.await_json("/v1/amqp/dead", json!({"total": 5})).await;

    let first = shop.get("/v1/amqp/dead?limit=3").await.json(200);
    assert_eq!(column(&first["data"], "/message_id"), ["a", "b", "c"]);
    assert_has(
        &first["data"][0],
        json!({"queue": "send", "code": "blocked", "body": format!(r#"{{"text": "a", "to": "{PHONE}"}}"#)}),
    );
    let rest = shop.get(&format!("/v1/amqp/dead?cursor={}", string(&first["next"]))).await.json(200);
    assert_has(&rest, json!({"data": [{"body": "?"}, {"queue": "otp", "body": null}], "next": null}));
    let ids = column(&first["data"], "/id");

    shop.call("DELETE", &blocked, "").await;
    assert_eq!(shop.call("DELETE", &format!("/v1/amqp/dead/{}", ids[2]), "").await.status, 204);
    let replay = format!("/v1/amqp/dead/{}/retry", ids[1]);
    assert_eq!(shop.call("POST", &replay, "").await.json(202), json!({"replayed": 1}));
    shop.call("POST", &replay, "").await.refused(404, "not_found");
    assert_eq!(await_texts(&rig, 1).await, ["b"]);

    rig.admin.get("/admin/v1/amqp/dead").await.refused(400, "invalid_request");
    let all = format!("/admin/v1/tenants/{}/amqp/dead/retry", app.tenant);
    assert_eq!(rig.admin.call("POST", &all, "").await.json(202), json!({"replayed": 3}));
    assert_eq!(await_texts(&rig, 3).await, ["a", "b", "code"]);
    shop.await_json("/v1/amqp/dead", json!({"data": [{"message_id": "bad"}], "total": 1})).await;
}

#[tokio::test]
async fn letters_that_die_during_a_listing_keep_their_place() {
    let app = App::new();
    let rig = app.gateway(json!({"prefetch": 1}), json!({"classes": ["otp"]})).await;
    let _flood = app.flood(0..100);
    // With no pause, so that listings end while letters arrive.
    let listings = async {
        loop {
            let list = rig.shop.get("/v1/amqp/dead?limit=100").await.json(200);
            if list["total"] == 100 {
                return list;
            }
        }
    };
    let list = in_time("every letter", listings).await;
    assert_eq!(column(&list["data"], "/message_id"), Vec::from_iter((0..100).map(|it| it.to_string())));
}

#[tokio::test]
async fn many_dead_letters_keep_their_order_and_are_all_replayed() {
    let app = App::new();
    let mut rig = app.gateway(json!({}), json!({"classes": ["otp"], "webhook_url": null})).await;
    assert_eq!(app.flood(0..450).exit().await, Some(0));
    rig.shop.await_json("/v1/amqp/dead?limit=1", json!({"total": 450})).await;
    let page = async |query: &str| rig.shop.get(&format!("/v1/amqp/dead?{query}")).await.json(200);
    let (first, all) = (page("limit=50").await, page("limit=1000").await);
    let second = page(&format!("limit=50&cursor={}", string(&first["next"]))).await;
    let [first, second, all] = [first, second, all].map(|page| column(&page["data"], "/message_id"));
    assert_eq!(all, Vec::from_iter((0..450).map(|number| number.to_string())));
    assert_eq!([first, second].concat(), all[..100]);
    rig.reload(json!({"tenant": [{"classes": ["transactional"]}]})).await.json(200);
    assert_eq!(rig.shop.call("POST", "/v1/amqp/dead/retry", "").await.json(202), json!({"replayed": 450}));
    await_texts(&rig, 450).await;
    assert_has(&rig.shop.get("/v1/amqp/dead").await.json(200), json!({"data": [], "total": 0}));
}

#[tokio::test]
async fn the_console_lists_and_replays_them() {
    let app = App::new();
    let (rig, blocked) = (app.gateway(json!({}), json!({})).await, format!("/v1/blocklist/{PHONE}"));
    rig.shop.call("PUT", &blocked, r#"{"scope": "all"}"#).await.json(200);
    app.publish("send", json!([{"message_id": "order-7", "body": message(json!({"text": "你好"}))}])).await;
    rig.shop.await_json("/v1/amqp/dead", json!({"total": 1})).await;
    rig.shop.call("DELETE", &blocked, "").await;

    let login = rig.admin.call("POST", "/login", format!("password={}", crate::harness::config::ADMIN_TOKEN)).await;
    let console = rig.admin.with("cookie", login.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap());
    let page = console.get("/dead/broker").await.text;
    assert!(page.contains("order-7") && page.contains("blocklist for") && !page.contains('⟦'), "{page}");
    assert!(page.contains("你好"), "Python's escapes are shown: {page}");
    let csrf = page.split_once(r#"name="csrf" value=""#).unwrap().1.split('"').next().unwrap();
    assert_eq!(console.call("POST", "/dead/broker", format!("csrf={csrf}&tenant={}", app.tenant)).await.status, 303);
    assert_eq!(await_texts(&rig, 1).await, ["你好"]);
}
