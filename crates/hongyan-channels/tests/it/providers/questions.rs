//! Polling, approvals, and trying the credentials.

use super::*;
use hongyan_channels::{Approval, Provider, Question};
use hongyan_core::time::HOUR;
use hongyan_core::traffic::ReceiptState;
use hongyan_sim::providers::{Faults, TemplateState};

#[tokio::test]
async fn a_poll_tells_only_a_final_state_and_only_of_its_own_message() {
    for (vendor, failure) in VENDORS.into_iter().zip(["UNDELIV", "UNDELIV FAIL", "undelivered 30003"]) {
        let (mut sender, provider) = Sender::to(vendor).await;
        for (faults, expected) in [
            (Faults::default(), Some(ReceiptState::Delivered)),
            (Faults { receipt_delay: HOUR, ..Faults::default() }, None),
            (Faults { undelivered: true, ..Faults::default() }, Some(ReceiptState::Undelivered)),
        ] {
            provider.change_faults(|old| *old = faults);
            let carrier_id = sender.accepted(&message(vendor, 1)).await;
            let question = Question { id: MessageId(1), to: part().to, carrier_id, sent_at: now() };
            let receipt = sender.channel.poll(&question).await.unwrap();
            assert_eq!(receipt.as_ref().map(|receipt| receipt.state), expected);
            if let Some(receipt) = receipt.filter(|receipt| receipt.state == ReceiptState::Undelivered) {
                assert_eq!((receipt.carrier_id, &*receipt.raw), (question.carrier_id, failure));
            }
        }
    }
}

#[tokio::test]
async fn approval_is_read_in_each_vendors_own_numbers() {
    for vendor in [Vendor::Aliyun, Vendor::Tencent] {
        let (mut sender, provider) = Sender::to(vendor).await;
        for (state, approval, outcome) in [
            (TemplateState::Approved, "Approved", "Accepted"),
            (TemplateState::NotYetInEffect, "Approved", "Template"),
            (TemplateState::Pending, "Pending", "Template"),
            (TemplateState::Rejected, "Rejected(\"rejected by", "Template"),
            (TemplateState::Missing, "Rejected", "Template"),
        ] {
            provider.set_template(TEMPLATE, state);
            let found = format!("{:?}", sender.channel.approval(TEMPLATE).await.unwrap());
            assert!(found.starts_with(approval), "{found}");
            sender.expect(&templated(1), outcome).await;
        }
        provider.change_faults(|faults| faults.http_status = Some(503));
        assert_eq!(sender.channel.approval(TEMPLATE).await, Err("the provider answered HTTP 503".into()));
    }
    assert_eq!(Sender::to(Vendor::Twilio).await.0.channel.approval(TEMPLATE).await, Ok(Approval::NotAsked));
}

#[tokio::test]
async fn a_check_proves_the_credentials_and_measures_the_clock() {
    for (vendor, refusal) in VENDORS.into_iter().zip(["SignatureDoesNotMatch", "AuthFailure.SignatureFailure", "20003"])
    {
        let (sender, provider) = Sender::to(vendor).await;
        provider.change_faults(|faults| faults.clock_ahead = jiff::SignedDuration::from_secs(-100));
        let checked = sender.channel.check().await.unwrap();
        assert!(checked.has_credentials_proven && (100..110).contains(&checked.clock_ahead.unwrap().as_secs()));
        let wrong = ProviderSettings { password: "hush".into(), ..settings(kind(vendor), provider.endpoint()) };
        let error = ProviderChannel::new(wrong).unwrap().check().await.unwrap_err();
        assert!(error.contains(refusal) && !error.contains("hush"), "{error}");
        assert_eq!(provider.counts().accepted, 0);
    }
}

#[tokio::test]
async fn the_simulator_refuses_a_stale_or_repeated_request() {
    for (vendor, code) in
        [(Vendor::Aliyun, "InvalidTimeStamp.Expired"), (Vendor::Tencent, "AuthFailure.SignatureExpire")]
    {
        let (mut sender, provider) = Sender::to(vendor).await;
        provider.change_faults(|faults| faults.clock_ahead = jiff::SignedDuration::from_mins(20));
        sender.expect(&templated(1), &format!("Account {code}")).await;
    }
    // The older signature leaves out the host, so a request caught elsewhere can be played to the simulator.
    let (mut server, provider) = (server::Server::start().await, simulator(Vendor::Aliyun).await);
    Sender::new(settings(ProviderKind::Aliyun(AliyunSigning::Rpc), server.url.clone())).await.send(&templated(1)).await;
    let request = format!("POST {} HTTP/1.1\r\nconnection: close\r\n\r\n", server.next().await.target);
    for code in ["\"OK\"", "SignatureNonceUsed"] {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let (mut socket, mut answer) =
            (tokio::net::TcpStream::connect(provider.address()).await.unwrap(), String::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains(code), "{answer}");
    }
}
