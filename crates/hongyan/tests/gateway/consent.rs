//! Blocklists, opting out, marketing hours and a tenant's caps.

use crate::harness::config::{BANK_KEY, bank};
use crate::harness::{OTHER_PHONE, PHONE, Rig, SENDER, assert_has, column, time};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn marketing() -> Value {
    json!({"class": "marketing"})
}

/// The status of the answer to a message of each class, in order of priority.
async fn statuses(client: &crate::harness::Client) -> Vec<u16> {
    let mut statuses = Vec::new();
    for class in ["otp", "transactional", "marketing"] {
        statuses.push(client.try_send(json!({"class": class})).await.status);
    }
    statuses
}

#[tokio::test]
async fn a_block_has_its_scope_and_its_owner_and_outlasts_a_crash() {
    let mut tenants = json!([{}, bank()]);
    tenants[1]["otp_limits"] = json!({"per_number": {"minute": 0}});
    let (mut rig, path) = (Rig::with(json!({"tenant": tenants})).await, format!("/blocklist/{PHONE}"));
    let (own, global) = (format!("/v1{path}"), format!("/admin/v1{path}"));
    assert_has(&rig.shop.call("PUT", &own, "").await.json(200), json!({"number": PHONE, "scope": "marketing"}));
    rig.crash_and_resume().await;
    let bank = rig.tenant(BANK_KEY);
    assert_eq!([statuses(&rig.shop).await, statuses(&bank).await], [[202, 202, 403], [202; 3]]);
    rig.shop.try_send(marketing()).await.refused(403, "blocked");
    bank.get(&own).await.refused(404, "not_found");

    assert_eq!(rig.shop.call("DELETE", &own, "").await.status, 204);
    rig.admin.call("PUT", &global, r#"{"scope": "all"}"#).await.json(200);
    assert_eq!(bank.call("DELETE", &own, "").await.status, 204);
    assert_eq!([statuses(&rig.shop).await, statuses(&bank).await], [[403; 3]; 2]);
    assert_eq!(rig.admin.call("DELETE", &global, "").await.status, 204);
    rig.crash_and_resume().await;
    assert_eq!(statuses(&rig.shop).await, [202; 3]);
}

#[tokio::test]
async fn a_list_is_exported_and_imported_with_its_scopes() {
    let rig = Rig::with(json!({"tenant": [{}, bank()]})).await;
    rig.shop.call("PUT", &format!("/v1/blocklist/{PHONE}"), r#"{"scope": "all"}"#).await.json(200);
    let numbers: String = (1..=5000).map(|n| format!("1380000{n:04}\n")).collect();
    let imported =
        rig.shop.upload("/v1/blocklist/import", &[], format!("{numbers}1.38E+10\n").as_bytes()).await.json(200);
    assert_has(
        &imported,
        json!({"total": 5001, "added": 4999, "unchanged": 1, "invalid": 1, "rejected": [{"row": 5001}]}),
    );

    let (bank, exported) = (rig.tenant(BANK_KEY), rig.shop.get("/v1/blocklist/export").await.text);
    assert_eq!(bank.upload("/v1/blocklist/import", &[], exported.as_bytes()).await.json(200)["added"], 5000);
    let page = bank.get("/v1/blocklist?limit=2").await.json(200);
    assert_has(
        &page["data"],
        json!([{"number": PHONE, "scope": "all"}, {"number": OTHER_PHONE, "scope": "marketing"}]),
    );
    let next = bank.get(&format!("/v1/blocklist?limit=1&cursor={}", page["next"].as_str().unwrap())).await.json(200);
    assert_eq!(column(&next["data"], "/number"), ["+8613800000003"]);
}

#[tokio::test]
async fn a_reply_stops_the_marketing_that_waits_and_no_code() {
    let rig = Rig::start().await;
    rig.admin.call("POST", "/admin/v1/channels/carrier/pause", "").await.json(200);
    let (stopped, other) =
        (rig.shop.send(marketing()).await, rig.shop.send(json!({"class": "marketing", "to": OTHER_PHONE})).await);
    for (from, text) in [(OTHER_PHONE, "Don't stop"), ("13800000001", "ｔｄ。")] {
        rig.carrier.send_text(from, SENDER, text);
        rig.await_event(json!({"data": {"text": text}})).await;
    }
    rig.admin.call("POST", "/admin/v1/channels/carrier/resume", "").await.json(200);
    rig.shop
        .await_message(&stopped, json!({"status": "cancelled", "error": {"code": "blocked"}, "attempts": []}))
        .await;
    rig.shop.await_status(&other, "delivered").await;
    assert_eq!(statuses(&rig.shop).await, [202, 202, 403]);
}

#[tokio::test]
async fn among_several_tenants_an_opt_out_is_for_the_one_that_was_written_to_or_else_for_all() {
    let rig = Rig::with(json!({"tenant": [{"senders": ["10690000123*"]}, bank()]})).await;
    for (to, text, expected) in [("106900001234", "R", [403, 202]), (SENDER, "STOP", [403, 403])] {
        rig.carrier.send_text(PHONE, to, text);
        let look = async || {
            [rig.shop.try_send(marketing()).await.status, rig.tenant(BANK_KEY).try_send(marketing()).await.status]
        };
        crate::harness::until("the opt-out", look, |statuses| *statuses == expected).await;
    }
}

#[tokio::test]
async fn mainland_marketing_gets_the_opt_out_wording_and_pays_for_it() {
    let rig = Rig::with(json!({"tenant": [{"opt_out_wording": null, "signature": "鸿雁测试"}]})).await;
    for (changes, parts, ending) in [
        (json!({"text": "促".repeat(58)}), 1, "促拒收请回复R"),
        (json!({"text": "促".repeat(59)}), 2, "促拒收请回复R"),
        (json!({"text": "促，拒收请回复R"}), 1, "】促，拒收请回复R"),
        (json!({"text": "Sale", "to": "+447400123456"}), 1, "Sale"),
    ] {
        let mut changes = changes;
        changes["class"] = json!("marketing");
        assert_eq!(rig.shop.send_until("delivered", changes).await["parts"], parts);
        assert!(rig.texts().last().unwrap().ends_with(ending));
    }
}

/// Hours in Beijing that begin in two to three hours, and when that is.
fn closed_hours() -> (String, Timestamp) {
    let opening = Timestamp::from_second((Timestamp::now().as_second() / 3600 + 3) * 3600).unwrap();
    let hour = (opening.as_second() / 3600 + 8) % 24;
    (format!("{hour:02}:00-{hour:02}:30"), opening)
}

#[tokio::test]
async fn marketing_waits_for_the_hours_as_they_are_at_sending_time_and_loses_no_ttl() {
    let (mut rig, (hours, opening)) = (Rig::start().await, closed_hours());
    rig.cut_off().await;
    let waiting = rig.shop.send(json!({"class": "marketing", "ttl": "10m"})).await;
    rig.reload(json!({"tenant": [{"marketing_hours": hours}]})).await.json(200);
    rig.heal();
    let held = rig.shop.await_message(&waiting, json!({"status": "queued", "timeline": [{}, {"step": "held"}]})).await;
    assert!(time(&held["expires_at"]) > opening + SignedDuration::from_mins(8), "{held}");

    let late = rig.shop.message(&rig.shop.send(marketing()).await).await;
    assert_eq!((&late["status"], time(&late["send_at"])), (&json!("scheduled"), opening));
    rig.shop.send_until("delivered", json!({"text": "a notice"})).await;
    assert_eq!(rig.texts(), ["a notice"]);
}

#[tokio::test]
async fn caps_the_same_text_and_forbidden_words_are_refused_by_name() {
    let tenant = json!({"frequency": {"marketing": {"day": 2}}, "same_text": {"minute": 1}, "forbidden_words": ["Casino", "发票"]});
    let rig = Rig::with(json!({"tenant": [tenant]})).await;
    for (text, class, limit) in [
        ("a", "marketing", None),
        ("a", "marketing", Some("same_text")),
        ("b", "marketing", None),
        ("c", "marketing", Some("frequency")),
        ("c", "transactional", None),
    ] {
        let answer = rig.shop.try_send(json!({"text": text, "class": class})).await;
        assert_eq!(answer.json(if limit.is_some() { 429 } else { 202 })["limit"], json!(limit));
    }
    rig.shop.send(json!({"text": "a", "class": "marketing", "to": OTHER_PHONE})).await;
    for (text, word) in [("ＣＡＳｉｎｏ night", "Casino"), ("代开发\u{200b}票", "发票")] {
        let refusal = rig.shop.try_send(json!({"text": text})).await.refused(422, "forbidden_word");
        assert_eq!(refusal["detail"], format!("text: holds the forbidden word {word:?}"));
    }
}

#[tokio::test]
async fn a_tenant_that_does_not_heed_a_word_is_not_blocked_by_another_that_does() {
    let rig = Rig::with(json!({"tenant": [{"opt_out_words": ["R"]}, bank()]})).await;
    rig.carrier.send_text(PHONE, SENDER, "N");
    let look = async || rig.tenant(BANK_KEY).try_send(marketing()).await.status;
    crate::harness::until("the opt-out", look, |status| *status == 403).await;
    rig.shop.send(marketing()).await;
}
