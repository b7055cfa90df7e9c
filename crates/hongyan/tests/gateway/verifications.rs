//! Starting and checking codes, and the abuse limits, under the default settings unless a test says otherwise.

use crate::harness::config::{BANK_KEY, bank, default_limits};
use crate::harness::{Client, OTHER_PHONE, PHONE, Rig, assert_has, column, simulator, string, time, until};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tokio::task::JoinSet;

async fn limited(countries: Option<&[&str]>) -> Rig {
    let mut tenant = default_limits();
    tenant["otp_countries"] = json!(countries);
    Rig::with(json!({"tenant": [tenant, bank()]})).await
}

/// How often each status came of so many checks at once.
async fn at_once(client: &Client, count: usize, code: &str) -> BTreeMap<String, usize> {
    let check = |_| {
        let (client, code) = (client.clone(), code.to_owned());
        async move { client.check_code(json!({"code": code})).await }
    };
    let mut counts = BTreeMap::new();
    (0..count)
        .map(check)
        .collect::<JoinSet<_>>()
        .join_all()
        .await
        .into_iter()
        .for_each(|it| *counts.entry(it).or_default() += 1);
    counts
}

fn another(code: &str) -> String {
    format!("{:06}", (code.parse::<u32>().unwrap() + 1) % 1_000_000)
}

#[tokio::test]
async fn a_code_works_once_for_its_tenant_number_and_purpose_and_through_a_crash() {
    let mut rig = limited(None).await;
    let started = rig.shop.start_code(json!({"purpose": "login"})).await.json(202);
    let message = rig.shop.await_status(&string(&started["id"]), "delivered").await;
    assert_has(&message, json!({"class": "otp", "text": null, "entered": false, "expires_at": started["expires_at"]}));
    assert_eq!(time(&started["expires_at"]).duration_since(time(&message["created_at"])).as_secs(), 300);
    let code = rig.code(1).await;
    assert_eq!(
        (&started["status"], rig.texts()),
        (&json!("pending"), vec![format!("您的验证码是{code}，5分钟内有效。请勿告诉他人。")])
    );

    rig.crash_and_resume().await;
    let right = json!({"code": code, "purpose": "login"});
    assert_eq!(rig.tenant(BANK_KEY).check_code(right.clone()).await, "expired");
    for (guess, status) in [
        (json!({"code": code}), "expired"),
        (json!({"code": code, "purpose": "pay"}), "expired"),
        (json!({"code": code, "purpose": "login", "to": OTHER_PHONE}), "expired"),
        (json!({"code": another(&code), "purpose": "login"}), "wrong"),
        (
            json!({"code": format!("{} {}", &code[..3], &code[3..]), "purpose": "login", "to": "138 0000 0001"}),
            "approved",
        ),
        (right, "expired"),
    ] {
        assert_eq!(rig.shop.check_code(guess.clone()).await, status, "{guess}");
    }
    assert_eq!(rig.shop.message(&string(&started["id"])).await["entered"], true);
    let metrics = rig.admin.get("/metrics").await.text;
    assert!(
        metrics.contains(r#"sms_codes_total{channel="carrier",carrier="china-mobile",status="entered"} 1"#),
        "{metrics}"
    );
}

#[tokio::test]
async fn of_twenty_checks_at_once_one_succeeds_and_five_wrong_ones_kill_the_code() {
    let rig = Rig::start().await;
    rig.shop.start_code(json!({})).await.json(202);
    assert_eq!(
        at_once(&rig.shop, 20, &rig.code(1).await).await,
        [("approved".into(), 1), ("expired".into(), 19)].into()
    );

    rig.shop.start_code(json!({})).await.json(202);
    let code = rig.code(2).await;
    assert_eq!(at_once(&rig.shop, 20, &another(&code)).await, [("wrong".into(), 5), ("exhausted".into(), 15)].into());
    assert_eq!(rig.shop.check_code(json!({"code": code})).await, "exhausted");
    assert_eq!(rig.shop.start_code(json!({})).await.refused(429, "rate_limited")["limit"], "guesses");
}

#[tokio::test]
async fn a_resend_goes_by_another_channel_and_keeps_the_first_code_and_the_guess_count() {
    let (mut rig, second) = Rig::with_second(json!({"log": {"level": "trace"}, "tenant": [{"events": "all"}]})).await;
    let mut codes = Vec::new();
    for (round, (wrong_guesses, status)) in [(2, "approved"), (3, "exhausted")].into_iter().enumerate() {
        rig.shop.start_code(json!({})).await.json(202);
        let first = rig.code(round + 1).await;
        at_once(&rig.shop, 2, "wrong").await;
        let resent = string(&rig.shop.start_code(json!({})).await.json(202)["id"]);
        rig.shop.await_message(&resent, json!({"status": "delivered", "channel": "second"})).await;
        at_once(&rig.shop, wrong_guesses, "wrong").await;
        assert_eq!(rig.shop.check_code(json!({"code": first})).await, status);
        codes.extend([first, crate::harness::code_in(&second.received()[round].text)]);
    }
    let mut shown = rig.shop.search("").await.to_string() + &rig.shop.events().await.to_string();
    rig.stop().await;
    shown += &rig.process.output();
    // Times and ids hold runs of digits too, so only a whole word counts.
    let words: Vec<_> = shown.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').collect();
    assert_eq!(codes.iter().find(|code| words.contains(&code.as_str())), None);
}

#[tokio::test]
async fn a_code_and_its_message_expire_together() {
    let rig = Rig::with(json!({"class": {"otp": {"ttl": "2s"}}})).await;
    rig.shop.start_code(json!({})).await.json(202);
    let code = rig.code(1).await;
    rig.cut_off().await;
    let unsent = string(&rig.shop.start_code(json!({"to": OTHER_PHONE})).await.json(202)["id"]);
    rig.shop.await_status(&unsent, "expired").await;
    assert_eq!(rig.shop.check_code(json!({"code": code})).await, "expired");
}

#[tokio::test]
async fn the_wording_is_by_country_or_by_template_and_a_repeat_sends_nothing() {
    let rig = limited(Some(&["CN", "GB"])).await;
    let abroad = json!({"to": "+447400123456", "idempotency_key": "once"});
    assert_eq!(rig.shop.start_code(abroad.clone()).await.json(202), rig.shop.start_code(abroad).await.json(202));
    let first = rig.code(1).await;
    rig.shop
        .put_template("verification", json!({"text": "${app}: ${code}, ${minutes} min", "class": "marketing"}))
        .await
        .json(200);
    rig.shop.put_template("notice", json!({"text": "Hello"})).await.json(200);
    for (changes, detail) in [
        (json!({}), "params: app is missing"),
        (json!({"params": {"app": "A", "code": "1"}}), "params: code is made by the gateway; leave it out"),
        (json!({"template": "notice"}), "template: has no variable ${code}"),
    ] {
        assert_eq!(rig.shop.start_code(changes).await.refused(400, "invalid_request")["detail"], detail);
    }
    let id = string(&rig.shop.start_code(json!({"params": {"app": "Shop"}})).await.json(202)["id"]);
    let second = rig.code(2).await;
    assert_eq!(
        rig.texts(),
        [
            format!("Your verification code is {first}. It expires in 5 min. Do not share it."),
            format!("Shop: {second}, 5 min")
        ]
    );
    assert_has(&rig.shop.message(&id).await, json!({"class": "otp", "template": "verification", "params": null}));
}

#[tokio::test]
async fn fifty_requests_for_a_number_send_one_code_whichever_way_they_come() {
    let rig = limited(None).await;
    rig.shop.put_template("code", json!({"text": "Code ${code}", "class": "otp"})).await.json(200);
    let request = |turn: usize| {
        let shop = rig.shop.clone();
        async move {
            match turn % 3 {
                0 => shop.start_code(json!({})).await,
                1 => shop.try_send(json!({"class": "otp"})).await,
                _ => {
                    shop.try_send(
                        json!({"text": null, "template": "code", "params": {"code": 1}, "class": "marketing"}),
                    )
                    .await
                }
            }
        }
    };
    let answers = (0..50).map(request).collect::<JoinSet<_>>().join_all().await;
    let refused: Vec<_> =
        answers.iter().filter(|it| it.status != 202).map(|it| (it.refused(429, "rate_limited"), it)).collect();
    assert_eq!(refused.len(), 49);
    for (problem, answer) in refused {
        let wait = problem["retry_after"].as_u64().unwrap();
        assert_has(
            &problem,
            json!({"limit": "number", "detail": format!("the limit for one number is 1 a minute; try again in {wait} s")}),
        );
        assert!(wait <= 60 && answer.headers["retry-after"] == wait.to_string());
    }
    let history = rig.shop.get(&format!("/v1/numbers/{PHONE}")).await.json(200);
    assert_eq!(column(&history["refusals"], "/limit"), ["number"; 20]);
    // Notices are not codes, and another tenant has its own counts.
    rig.shop.send(json!({})).await;
    rig.tenant(BANK_KEY).start_code(json!({})).await.json(202);
    assert_eq!(rig.tenant(BANK_KEY).get(&format!("/v1/numbers/{PHONE}")).await.json(200)["refusals"], json!([]));
}

/// The limit that refused each of so many requests for consecutive numbers, or `sent`.
async fn run_of(rig: &Rig, first: u64, count: u64, mut request: Value) -> Vec<String> {
    let mut outcomes = Vec::new();
    for number in first..first + count {
        request["to"] = json!(format!("+{number}"));
        let answer: Value = serde_json::from_str(&rig.shop.start_code(request.clone()).await.text).unwrap();
        outcomes
            .push(answer["limit"].as_str().unwrap_or_else(|| answer["id"].as_str().map(|_| "sent").unwrap()).into());
    }
    outcomes
}

#[tokio::test]
async fn consecutive_numbers_are_stopped_by_country_by_address_and_by_range() {
    let rig = limited(None).await;
    assert_eq!(run_of(&rig, 6_281_200_000_000, 1000, json!({})).await, ["country"; 1000]);
    rig.shop.start_code(json!({"to": "+6281200000000"})).await.refused(403, "country_not_allowed");

    let by_address = run_of(&rig, 8_613_700_000_000, 11, json!({"client_ip": "2001:db8::1"})).await;
    assert_eq!(by_address, [&["sent"; 10][..], &["client_ip"]].concat());
    assert_eq!(run_of(&rig, 8_613_700_000_020, 1, json!({"client_ip": "2001:db8::2"})).await, ["client_ip"]);
    assert_eq!(run_of(&rig, 8_613_700_000_020, 1, json!({"client_ip": "2001:db8:0:1::1"})).await, ["sent"]);

    assert_eq!(run_of(&rig, 8_613_900_000_000, 105, json!({})).await, [&["sent"; 100][..], &["range"; 5]].concat());
    // One person in the range who enters a code shows that it has people in it.
    assert_eq!(rig.shop.check_code(json!({"to": "+8613900000099", "code": rig.code(111).await})).await, "approved");
    assert_eq!(rig.texts().len(), 111);
    assert_eq!(run_of(&rig, 8_613_900_000_200, 1, json!({})).await, ["sent"]);
}

#[tokio::test]
async fn a_channel_whose_receipts_lie_loses_its_share_when_its_codes_are_not_entered() {
    let second = simulator().await;
    let channels = json!([{"delivery_within": "300ms", "delivery_sample": 3}, crate::harness::config::channel("second", second.address())]);
    let (rig, mut number) = (Rig::with(json!({"channel": channels})).await, 8_613_900_000_000_u64);
    let start = async || {
        number += 1;
        let id = string(&rig.shop.start_code(json!({"to": format!("+{number}")})).await.json(202)["id"]);
        rig.shop.await_status(&id, "delivered").await["channel"].take()
    };
    until("codes to take the other channel", start, |channel| channel == "second").await;
    let judged = json!({"trust": {"china-mobile": 0}, "delivered": {"china-mobile": 1.0}, "entered": {}});
    assert_has(&rig.health().await["channels"][0], judged);
}

#[tokio::test]
async fn a_code_that_was_entered_is_not_sent_again_for_want_of_a_receipt() {
    let route = json!([{"name": "all", "channels": {"carrier": 1}, "fallback": ["second"], "resend_otp_after": "2s"}]);
    let (rig, second) = Rig::with_second(json!({"route": route})).await;
    rig.carrier.set_faults(hongyan_sim::Faults { no_receipts: true, ..Default::default() });
    rig.shop.start_code(json!({})).await.json(202);
    assert_eq!(rig.shop.check_code(json!({"code": rig.code(1).await})).await, "approved");
    let unentered = string(&rig.shop.start_code(json!({"to": OTHER_PHONE})).await.json(202)["id"]);
    rig.shop.await_status(&unentered, "delivered").await;
    assert_eq!(second.received().len(), 1);
}
