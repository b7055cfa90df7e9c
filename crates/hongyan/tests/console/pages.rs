//! Every page that a link leads to, with something on it, for each role and language.

use crate::harness::{Manner, PHONE, Rig, SENDER, string};
use crate::visitor::{MARKUP, Visitor, between, users};
use hongyan_sim::Behaviour;
use serde_json::json;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

/// Every number below has these in its middle, in one spelling or the other.
const DIGITS: [&str; 2] = ["1380000", "138 0000"];

async fn busy_gateway() -> Rig {
    let tenant = json!({"callback_networks": ["127.0.0.0/8"]});
    let rig = Rig::with(
        json!({"admin": users(), "webhooks": {"first_retry": "100ms", "retry_for": "1s"}, "tenant": [tenant]}),
    )
    .await;
    let (shop, text) = (&rig.shop, format!("{MARKUP} 13800000077 or 138 0000 0078"));
    rig.hooks.behave("/of/13800000101", Manner::Status(500));
    rig.admin.post("/admin/v1/channels/carrier/trace", &json!({})).await.json(200);
    let template = json!({"text": text, "status": "gray", "gray_numbers": [PHONE], "providers": {"carrier": {"id": "<img src=x>"}}});
    shop.put_template("notice", template).await.json(200);
    let service =
        json!({"title": "<img src=x>", "code": "NEWS", "access_number": SENDER, "subscribe_keywords": ["NEWS"]});
    shop.call("PUT", "/v1/services/news", service.to_string()).await.json(200);
    rig.carrier.send_text(PHONE, SENDER, "NEWS");
    rig.carrier.send_text(PHONE, SENDER, &text);
    shop.call("PUT", "/v1/blocklist/13800000003", json!({"scope": "all"}).to_string()).await.json(200);
    rig.admin.call("PUT", "/admin/v1/blocklist/13800000004", json!({"scope": "all"}).to_string()).await.json(200);
    let campaign = shop.upload("/v1/campaigns", &[("text", &text), ("name", &text)], b"13800000005\n13800000003").await;
    shop.steer(&format!("/v1/campaigns/{}", string(&campaign.json(201)["id"])), "start").await;
    shop.upload("/v1/campaigns", &[("text", "a draft")], b"13800000005").await.json(201);
    shop.start_code(json!({})).await.json(202);
    let callback_url = rig.hooks.url("/of/13800000101");
    for (status, behaviour) in [("failed", Behaviour::Refused), ("undelivered", Behaviour::Undelivered)] {
        let to = behaviour.number();
        let message =
            json!({"to": to, "text": text, "reference": to, "metadata": {"phone": to}, "callback_url": callback_url});
        shop.send_until(status, message).await;
    }
    let li = Visitor::of(&rig, "li").await;
    li.await_page("/dead/webhooks", "message.failed").await;
    li.await_page("/inbound", "planted").await;
    li.await_page("/subscriptions", PHONE).await;
    rig
}

/// By address.
async fn crawl(visitor: &Visitor) -> BTreeMap<String, String> {
    let (mut pages, mut waiting) = (BTreeMap::new(), vec!["/".to_owned(), "/search?q=nothing".into()]);
    while let Some(path) = waiting.pop() {
        if let Entry::Vacant(place) = pages.entry(path) {
            let page = visitor.page(place.key()).await;
            let links = page.split("<a ").skip(1).map(|link| between(link, "href=\"", "\"").replace("&#38;", "&"));
            waiting.extend(links.filter(|link| link.starts_with('/') && !link.starts_with("/prefer")));
            place.insert(page);
        }
    }
    pages
}

fn posts(pages: &BTreeMap<String, String>) -> BTreeSet<&str> {
    let forms = pages.values().flat_map(|page| page.split("<form ").skip(1)).map(|form| between(form, "", ">"));
    forms.filter(|form| form.contains(r#"method="post""#)).map(|form| between(form, "action=\"", "\"")).collect()
}

#[tokio::test]
async fn pages_are_whole_in_both_languages_and_a_viewer_sees_no_number_and_changes_nothing() {
    let rig = busy_gateway().await;
    let (mut li, wang) = (Visitor::of(&rig, "li").await, Visitor::of(&rig, "wang").await);
    li.client = li.client.with("accept-language", "zh-CN,zh;q=0.9,en;q=0.8");
    let (whole, masked) = (crawl(&li).await, crawl(&wang).await);
    for start in ["/messages/msg_", "/dead/webhook/evt_", "/campaigns/shop/", "/channels/", "/templates?", "/usage"] {
        assert!([&whole, &masked].iter().all(|pages| pages.keys().any(|path| path.starts_with(start))), "{start}");
    }
    let code =
        rig.texts().iter().find(|text| text.contains("验证码")).map(|text| crate::harness::code_in(text)).unwrap();
    for (path, page) in whole.iter().chain(&masked) {
        assert!(!page.contains('⟦') && !page.contains("{$"), "{path} lacks {}", between(page, "⟦", "⟧"));
        assert!(!page.contains("<img src=x") && !page.contains("<script>"), "{path} obeys markup");
        assert!(!page.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == code), "{path} shows a code");
    }
    assert!(whole["/"].contains("总览") && masked["/"].contains("Overview"));
    assert!(whole["/messages"].contains(PHONE) && masked["/messages"].contains("+86138****0001"));
    for (path, page) in masked.iter().chain([(&"search".into(), &wang.page("/search?q=13800000101").await)]) {
        assert!(!DIGITS.iter().any(|digits| page.contains(digits)), "{path} shows a number: {page}");
    }
    for (path, columns) in
        [("/dead/failed/export", &["phone", "text", "reference"][..]), ("/dead/webhooks/export", &["event"])]
    {
        let [theirs, ours] =
            [wang.export(path, columns).await, li.export(path, columns).await].map(|it| it.concat().concat());
        assert!(ours.contains("+8613800000101") && theirs.contains("+86138****0101"), "{path}");
        assert!(!DIGITS.iter().any(|digits| theirs.contains(digits)), "{theirs}");
    }

    let allowed = posts(&masked);
    assert!(allowed.iter().all(|action| *action == "/logout" || action.ends_with("/export")), "{allowed:?}");
    let forbidden = Vec::from_iter(posts(&whole).difference(&allowed).copied());
    assert!(forbidden.len() > 20, "{forbidden:?}");
    for action in forbidden.into_iter().filter(|action| !action.starts_with("/dead/") || !action.ends_with("/export")) {
        assert_eq!(wang.post(action, &[]).await.status, 403, "{action}");
    }
    assert_eq!(wang.client.get("/audit").await.status, 403);

    let odd = ["", "-1", "%00", "%FF%FE", "ffffffffffffffff", "8000000000000000", "-9999-01-01", "9999-12-31", "NaN"];
    let names =
        ["q", "before", "first", "skip", "minutes", "tenant", "since", "until", "first-day", "last-day", "error"];
    for path in whole.keys().filter(|path| !path.contains(['?', '_'])).map(String::as_str).chain(["/search"]) {
        for (value, name) in odd.iter().flat_map(|value| names.map(|name| (value, name))).filter(|(_, name)| {
            ["q", "before"].contains(name)
                || whole.get(path).is_some_and(|page| page.contains(&format!("name=\"{name}\"")))
        }) {
            let answer = li.client.get(&format!("{path}?{name}={value}")).await;
            assert!(answer.status < 500, "{path}?{name}={value}: {}", answer.text);
        }
    }
}

#[tokio::test]
async fn many_tenants_are_chosen_from_a_list_and_few_from_tabs() {
    for (count, mark) in [(3, r#"?tenant=t2" aria-current"#), (20, r#"value="t2" selected"#)] {
        let others =
            (1..count).map(|it| json!({"name": format!("t{it}"), "api_keys": [format!("made-up-key-of-t{it:03}")]}));
        let tenants = Vec::from_iter([json!({})].into_iter().chain(others));
        let rig = Rig::with(json!({"admin": users(), "tenant": tenants})).await;
        let li = Visitor::of(&rig, "li").await;
        for path in ["/campaigns", "/templates", "/subscriptions", "/blocklist"] {
            let page = li.page(&format!("{path}?tenant=t2")).await;
            assert!(page.contains(mark), "{path}: {page}");
            assert_eq!(page.contains(&format!("{path}?tenant=t1")), count == 3, "{path}");
        }
    }
}

#[tokio::test]
async fn unmatched_receipts_are_shown_with_the_setting_that_would_match_them() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({"admin": users(), "early_receipt_wait": "1s"})).await;
    let id = rig.shop.send(json!({})).await;
    link.take("1a2b3c").await;
    rig.shop.await_status(&id, "submitted").await;
    link.report(PHONE, "1715004", "DELIVRD").await;
    let li = Visitor::of(&rig, "li").await;
    li.await_page("/messages/unmatched", "1715004").await;
    li.await_page("/messages/unmatched", "hex-to-decimal").await;
}
