//! Logins and status codes of an MMS centre.

use super::server::Server;
use super::*;
use hongyan_channels::{Auth, Mm7Settings};
use hongyan_core::Number;
use hongyan_core::extras::{Billing, FeeType};
use hongyan_core::mms::{Attachment, Multimedia};
use hongyan_core::traffic::Particulars;
use hongyan_sim::Credentials;
use hongyan_sim::mmsc::{self, Faults, Mmsc};
use hongyan_wire::mm7::Form;

async fn centre(digest: bool) -> Mmsc {
    let credentials = Some(Credentials { account: ACCOUNT.into(), password: PASSWORD.into() });
    Mmsc::new(ANY_PORT.parse().unwrap(), mmsc::Options { credentials, digest, ..Default::default() }).await.unwrap()
}

fn own(form: Form) -> Mm7Settings {
    Mm7Settings {
        vasp_id: "900001".into(),
        vas_id: "1065".into(),
        service_code: "USUAL".into(),
        ..Mm7Settings::new(form)
    }
}

async fn sender(own: Mm7Settings, endpoint: String) -> Sender {
    Sender::new(settings(ProviderKind::Mm7(own.into()), endpoint)).await
}

fn mms(service: Option<Billing>) -> Submit {
    let attachments = vec![Attachment { name: "a.txt".into(), content_type: "text/plain".into(), bytes: "hi".into() }];
    let mms = Some(Multimedia { subject: "News".into(), attachments });
    Submit { particulars: Some(Particulars { mms, service, binary: None }.into()), ..templated(1) }
}

#[tokio::test]
async fn each_status_code_has_its_class_in_a_response_and_in_a_fault() {
    let mmsc = centre(false).await;
    let mut sender = sender(own(Form::ThreeGpp), mmsc.endpoint()).await;
    for (class, codes) in [
        ("Other", &[2000, 2004, 2999, 3001, 3003, 4002, 4004, 4008][..]),
        ("Destination", &[2002, 2003]),
        ("Retry", &[3000, 3999, 4000, 4005]),
        ("Throttled", &[4006]),
        ("Account", &[4001, 4007]),
    ] {
        for (&code, soap_faults) in codes.iter().flat_map(|code| [(code, false), (code, true)]) {
            mmsc.change_faults(|faults| *faults = Faults { refuse_with: Some(code), soap_faults, ..Faults::default() });
            assert_eq!(sender.told(&mms(None)).await, format!("{class} MM7 {code}"));
        }
    }
    for (status, told) in [(200, "InDoubt HTTP 200, unreadable"), (500, "InDoubt HTTP 500"), (503, "Retry HTTP 503")] {
        mmsc.change_faults(|faults| *faults = Faults { http_status: Some(status), ..Faults::default() });
        assert_eq!(sender.told(&mms(None)).await, told);
    }
    mmsc.change_faults(|faults| *faults = Faults { hang_up: true, ..Faults::default() });
    sender.expect(&mms(None), "InDoubt").await;
    assert_eq!(mmsc.counts().accepted, 1);
}

#[tokio::test]
async fn partial_success_is_not_sent_again_and_digest_alone_never_shows_the_password() {
    let mut server = Server::start().await;
    let mut sender = sender(Mm7Settings { auth: Auth::Digest, ..own(Form::ThreeGpp) }, server.url.clone()).await;
    let status = "<Status><StatusCode> 1100 </StatusCode></Status><MessageID>007</MessageID>";
    server.answer(200, &format!("<Envelope><Body><SubmitRsp>{status}</SubmitRsp></Body></Envelope>"));
    assert_eq!(sender.accepted(&mms(None)).await, "007");
    let headers = server.next().await.headers;
    assert_eq!((headers.get("authorization"), headers["soapaction"].as_bytes()), (None, &b"\"\""[..]));
}

#[tokio::test]
async fn a_digest_challenge_is_answered_once_and_a_wrong_password_is_the_accounts_fault() {
    for (digest, auth, challenges) in [(false, Auth::Basic, 0), (true, Auth::Basic, 1), (true, Auth::Digest, 1)] {
        let mmsc = centre(digest).await;
        let kind = ProviderKind::Mm7(Mm7Settings { auth, ..own(Form::ThreeGpp) }.into());
        let mut right = Sender::new(settings(kind.clone(), mmsc.endpoint())).await;
        for _ in 0..3 {
            right.accepted(&mms(None)).await;
        }
        assert_eq!(mmsc.counts().unauthorized, challenges);
        let mut wrong =
            Sender::new(ProviderSettings { password: "wrong".into(), ..settings(kind, mmsc.endpoint()) }).await;
        assert_eq!(wrong.told(&mms(None)).await, "Account HTTP 401");
        assert_eq!(mmsc.counts().accepted, 3);
    }
}

#[tokio::test]
async fn a_centre_that_goes_back_from_digest_to_basic_gets_the_password_only_if_the_channel_allows_it() {
    for (auth, plain) in [(Auth::Basic, "Basic"), (Auth::Digest, "none")] {
        let mut server = Server::start().await;
        let mut sender = sender(Mm7Settings { auth, ..own(Form::ThreeGpp) }, server.url.clone()).await;
        for (offer, expected) in [(r#"Digest realm="r", nonce="n""#, [plain, "Digest"]), ("Basic", ["Digest", plain])] {
            server.challenge(offer);
            assert_eq!(sender.told(&mms(None)).await, "Account HTTP 401");
            for scheme in expected {
                let headers = server.next().await.headers;
                let login = headers.get("authorization").map_or("none", |value| value.to_str().unwrap());
                assert!(login.starts_with(scheme), "{offer}: {login}");
            }
        }
    }
}

#[tokio::test]
async fn a_service_replaces_the_code_and_says_who_pays() {
    let mmsc = centre(false).await;
    let mut sender = sender(own(Form::ChinaMobile), mmsc.endpoint()).await;
    let service = |fee_type| Billing {
        service: "news".into(),
        code: "-ZB".into(),
        fee_type,
        fee_code: 0,
        needs_subscription: false,
    };
    let linked = Submit { link_id: Some("L1".into()), ..mms(Some(service(FeeType::PerMessage))) };
    for submit in [mms(None), mms(Some(service(FeeType::Free))), linked] {
        sender.accepted(&submit).await;
    }
    let seen = mmsc.received().into_iter().map(|it| it.request);
    let seen: Vec<_> = seen.map(|it| [it.service_code, it.charged_party, it.linked_id]).collect();
    assert_eq!(seen, [["USUAL", "", ""], ["-ZB", "Sender", ""], ["-ZB", "Recipient", "L1"]]);
    sender.expect(&Submit { to: Number::from_digits(14155550100), ..mms(None) }, "Destination").await;
    sender.expect(&templated(1), "Other this channel takes only MMS").await;
}
