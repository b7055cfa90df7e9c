//! What reaches the phone, and what each answer or failure means.

use super::server::Server;
use super::*;
use crate::tls::{authority, in_front_of};
use hongyan_core::Number;
use hongyan_core::traffic::Rejection;
use std::time::Duration;

#[tokio::test]
async fn an_awkward_value_is_signed_rightly_and_arrives_unchanged() {
    let rpc = (Vendor::Aliyun, ProviderKind::Aliyun(AliyunSigning::Rpc));
    for (vendor, kind) in VENDORS.map(|vendor| (vendor, kind(vendor))).into_iter().chain([rpc]) {
        let provider = simulator(vendor).await;
        let mut sender = Sender::new(settings(kind, provider.endpoint())).await;
        let carrier_id = sender.accepted(&templated(7)).await;
        assert!(sender.request_id.starts_with("RQ"));
        let sent = provider.received().remove(0);
        assert_eq!((&*sent.id, sent.to, &*sent.template), (&*carrier_id, part().to, TEMPLATE));
        let params: Vec<_> = sent.params.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        match vendor {
            Vendor::Tencent => assert_eq!(params, [("1", AWKWARD), ("2", "471147")]),
            _ => assert_eq!(params, [("code", "471147"), ("name", AWKWARD)]),
        }
        if vendor != Vendor::Twilio {
            assert_eq!((&*sent.signature, sent.reference), ("商城", MessageId(7).to_string()));
        }
    }
}

#[tokio::test]
async fn the_signature_is_the_templates_then_the_texts_then_the_channels() {
    for vendor in [Vendor::Aliyun, Vendor::Tencent] {
        let (mut sender, provider) = Sender::to(vendor).await;
        let own = changed(templated(1), |it| it.template.as_mut().unwrap().signature = Some("模板".into()));
        let bare = changed(templated(3), |it| it.text = "bare".into());
        for submit in [&own, &templated(2), &bare] {
            sender.accepted(submit).await;
        }
        assert_eq!(
            Vec::from_iter(provider.received().into_iter().map(|sent| sent.signature)),
            ["模板", "商城", "Shop"]
        );
        sender.expect(&changed(templated(4), |it| it.template = None), "Template this channel takes only").await;
        let without = ProviderSettings { sender: String::new(), ..settings(kind(vendor), provider.endpoint()) };
        Sender::new(without).await.expect(&bare, "Template no signature").await;
        assert_eq!(provider.counts().requests, 3);
    }
}

#[tokio::test]
async fn each_code_has_its_class_and_nothing_else_of_the_answer_is_kept() {
    let aliyun = [
        "Other isv.SMS_CONTENT_ILLEGAL",
        "Other isv.NEVER_HEARD_OF",
        "Destination isv.MOBILE_NUMBER_ILLEGAL",
        "Template isv.SMS_SIGNATURE_ILLEGAL",
        "RecipientLimit isv.BUSINESS_LIMIT_CONTROL",
        "Throttled Throttling.User",
        "Retry isp.SYSTEM_ERROR",
        "Account isv.AMOUNT_NOT_ENOUGH",
    ];
    let tencent = [
        "Other FailedOperation.ContainSensitiveWord",
        "OptedOut FailedOperation.PhoneNumberInBlacklist",
        "Template FailedOperation.TemplateIncorrectOrUnapproved",
        "RecipientLimit LimitExceeded.PhoneNumberOneHourLimit",
        "Throttled RequestLimitExceeded.UinLimitExceeded",
        "Account InternalError.RequestTimeException",
        "InDoubt InternalError.Timeout",
    ];
    let twilio = ["Other 21617", "OptedOut 21610", "Throttled 20429", "Account 20005", "Account 21606"];
    for (vendor, cases) in VENDORS.into_iter().zip([&aliyun[..], &tencent, &twilio]) {
        let (mut sender, provider) = Sender::to(vendor).await;
        for case in cases {
            provider.change_faults(|faults| faults.refuse_with = case.split(' ').nth(1).map(Into::into));
            assert_eq!(sender.told(&message(vendor, 1)).await, *case);
            assert!(!sender.request_id.is_empty());
        }
    }
}

#[tokio::test]
async fn a_bad_sender_is_the_messages_fault_if_the_message_chose_it() {
    let (mut sender, provider) = Sender::to(Vendor::Twilio).await;
    let submit = Submit { from: Some("Other".into()), ..message(Vendor::Twilio, 1) };
    sender.accepted(&submit).await;
    let sent = provider.received().remove(0);
    assert_eq!((&*sent.from, &sent.text), ("Other", &submit.provider.as_ref().unwrap().text));
    provider.change_faults(|faults| faults.refuse_with = Some("21606".into()));
    sender.expect(&submit, "Sender 21606").await;
}

#[tokio::test]
async fn of_two_recipients_each_gets_its_own_result() {
    let other = Number::from_digits(8613800000002);
    for (vendor, code) in
        VENDORS.into_iter().zip(["isv.MOBILE_NUMBER_ILLEGAL", "FailedOperation.PhoneNumberParseFail", "21211"])
    {
        let (mut sender, provider) = Sender::to(vendor).await;
        provider.change_faults(|faults| drop(faults.refuse_numbers.insert(other, code.into())));
        sender.link.submit(1, &message(vendor, 1));
        sender.link.submit(2, &Submit { to: other, ..message(vendor, 2) });
        let outcomes = std::collections::BTreeMap::from([sender.outcome().await, sender.outcome().await]);
        assert_eq!(outcomes[&1], Outcome::Accepted { carrier_id: provider.received()[0].id.as_str().into() });
        assert_eq!(outcomes[&2], Outcome::Rejected { cause: Rejection::Destination, raw: code.into() });
    }
}

#[tokio::test]
async fn only_what_certainly_was_not_taken_is_retried() {
    for vendor in VENDORS {
        let ((mut sender, provider), submit) = (Sender::to(vendor).await, message(vendor, 1));
        provider.stop().await;
        sender.expect(&submit, "Retry cannot connect to 127.0.0.1").await;
        provider.start().unwrap();
        for (status, class) in [(503, "Retry"), (500, "InDoubt"), (502, "InDoubt"), (200, "InDoubt")] {
            provider.change_faults(|faults| faults.http_status = Some(status));
            sender.expect(&submit, &format!("{class} HTTP {status}")).await;
        }
        provider.change_faults(|faults| faults.http_status = None);
        sender.accepted(&submit).await;
        let wrong = ProviderSettings { password: "wrong".into(), ..settings(kind(vendor), provider.endpoint()) };
        Sender::new(wrong).await.expect(&submit, "Account").await;
        assert_eq!((provider.counts().accepted, provider.counts().unauthorized), (1, 1));
    }
}

#[tokio::test]
async fn a_strange_answer_is_never_success_and_never_shown() {
    let mut server = Server::start().await;
    let huge = format!(r#"{{"Code":"OK","BizId":"1","Message":"{}"}}"#, "x".repeat(2 << 20));
    for (vendor, status, body, expected) in [
        (Vendor::Aliyun, 200, "<html>", "InDoubt HTTP 200, unreadable"),
        (Vendor::Aliyun, 200, &huge, "InDoubt length limit"),
        (Vendor::Aliyun, 200, r#"{"Code":"bad 471147"}"#, "Other (withheld)"),
        (Vendor::Aliyun, 200, r#"{"Code":"bad:13800000001"}"#, "Other (withheld)"),
        (Vendor::Aliyun, 200, r#"{"Code":"bad:471147"}"#, "Other (withheld)"),
        (Vendor::Aliyun, 500, r#"{"Code":"isv.SMS_CONTENT_ILLEGAL"}"#, "InDoubt HTTP 500"),
        (Vendor::Aliyun, 403, r#"{"Code":"NoPermission"}"#, "Account NoPermission"),
        (Vendor::Aliyun, 307, "", "Account HTTP 307"),
        (Vendor::Aliyun, 429, "", "Throttled HTTP 429"),
        (Vendor::Tencent, 200, r#"{"Response":{"SendStatusSet":[]}}"#, "InDoubt"),
        (Vendor::Tencent, 200, r#"{"Response":{"Error":{"Code":"RequestLimitExceeded"}}}"#, "Throttled"),
        (Vendor::Twilio, 201, "{}", "InDoubt"),
    ] {
        server.answer(status, body);
        Sender::new(settings(kind(vendor), server.url.clone())).await.expect(&message(vendor, 1), expected).await;
        server.next().await;
        assert!(server.heard.is_empty());
    }
}

#[tokio::test]
async fn tls_is_verified_and_its_failure_sends_nothing() {
    let (provider, submit) = (simulator(Vendor::Tencent).await, templated(1));
    let ((front, ca_file), (_, stranger)) = (in_front_of(provider.address(), "127.0.0.1").await, authority());
    let trusting = |file: &tempfile::NamedTempFile, address| ProviderSettings {
        ca_file: Some(file.path().into()),
        ..settings(kind(Vendor::Tencent), format!("https://{address}"))
    };
    Sender::new(trusting(&stranger, front)).await.expect(&submit, "Retry TLS with").await;
    let silent = tokio::net::TcpListener::bind(ANY_PORT).await.unwrap();
    let hasty = ProviderSettings {
        response_timeout: Duration::from_millis(100),
        ..trusting(&ca_file, silent.local_addr().unwrap())
    };
    Sender::new(hasty).await.expect(&submit, "Retry no answer within").await;
    assert_eq!(provider.counts().requests, 0);
    Sender::new(trusting(&ca_file, front)).await.accepted(&submit).await;
}

#[tokio::test]
async fn a_whole_window_is_in_flight_at_once_on_connections_that_are_kept() {
    const WINDOW: u64 = 320;
    let provider = simulator(Vendor::Aliyun).await;
    let mut sender = Sender::new(ProviderSettings {
        window: WINDOW as usize,
        ..settings(kind(Vendor::Aliyun), provider.endpoint())
    })
    .await;
    provider.change_faults(|faults| faults.delay = Duration::from_secs(1));
    (0..WINDOW).for_each(|ticket| sender.link.submit(ticket, &templated(1)));
    for ticket in WINDOW..3 * WINDOW {
        assert!(matches!(sender.outcome().await.1, Outcome::Accepted { .. }));
        if ticket < 2 * WINDOW {
            sender.link.submit(ticket, &templated(1));
        }
    }
    let counts = provider.counts();
    assert_eq!(counts.accepted, 2 * WINDOW);
    assert!((WINDOW..WINDOW + WINDOW / 10).contains(&counts.connections), "{counts:?}");
}
