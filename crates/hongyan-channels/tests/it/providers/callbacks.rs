//! Callbacks as the simulators post them, handed to the channel as the gateway would.

use super::server::{Heard, Server};
use super::*;
use hongyan_channels::{CallbackError, Provider};
use hongyan_core::traffic::{Content, ReceiptState};

async fn called(vendor: Vendor) -> (Sender, Simulator, Server) {
    let (provider, gateway) = (simulator(vendor).await, Server::start().await);
    provider.call_back(&format!("{}/callbacks/x", gateway.url)).unwrap();
    let settings =
        ProviderSettings { public_url: Some(gateway.url.clone()), ..settings(kind(vendor), provider.endpoint()) };
    (Sender::new(settings).await, provider, gateway)
}

#[tokio::test]
async fn a_receipt_names_its_message_and_is_answered_in_the_vendors_form() {
    let answers = [r#"{"code":0,"msg":"ok"}"#, r#"{"result":0,"errmsg":"OK"}"#, "<Response/>"];
    for (vendor, answer) in VENDORS.into_iter().zip(answers) {
        let (mut sender, provider, mut gateway) = called(vendor).await;
        assert!(sender.channel.has_callbacks());
        for state in [ReceiptState::Delivered, ReceiptState::Undelivered] {
            provider.change_faults(|faults| faults.undelivered = state == ReceiptState::Undelivered);
            let carrier_id = sender.accepted(&message(vendor, 1)).await;
            let called = sender.channel.callback(&gateway.next().await.as_callback(SECRET)).unwrap();
            let [receipt] = &called.receipts[..] else { panic!("{called:?}") };
            assert_eq!((&receipt.carrier_id, receipt.state, &*called.answer), (&carrier_id, state, answer));
            assert_eq!(part().to.agrees_with(&receipt.phone), Some(true));
        }
    }
}

#[tokio::test]
async fn a_text_from_a_phone_keeps_its_name_when_it_is_repeated() {
    for vendor in VENDORS {
        let (sender, provider, mut gateway) = called(vendor).await;
        let mut names = Vec::new();
        for text in [AWKWARD, "R"] {
            provider.send_text(part().to, "01", text);
            let heard = gateway.next().await;
            let [(part, name), (_, again)] =
                [(); 2].map(|()| sender.channel.callback(&heard.as_callback(SECRET)).unwrap().inbound.remove(0));
            assert_eq!((&*part.from, &*part.to, &name), ("+8613800000001", "01", &again));
            assert_eq!(part.content, Content::Text(text.encode_utf16().collect()));
            names.push(name);
        }
        assert_ne!(names[0], names[1]);
    }
}

#[tokio::test]
async fn a_callback_needs_the_secret_or_the_signature() {
    for vendor in VENDORS {
        let (mut sender, provider, mut gateway) = called(vendor).await;
        sender.accepted(&message(vendor, 1)).await;
        let mut heard = gateway.next().await;
        let is_forbidden = |channel: &ProviderChannel, heard: &Heard, secret| {
            channel.callback(&heard.as_callback(secret)) == Err(CallbackError::Forbidden)
        };
        let unset = ProviderSettings { callback_secret: None, ..settings(kind(vendor), provider.endpoint()) };
        let unset = ProviderChannel::new(unset).unwrap();
        assert!(!unset.has_callbacks() && is_forbidden(&unset, &heard, ""));
        if vendor == Vendor::Twilio {
            assert_eq!(heard.target, "/callbacks/%E4%BA%91");
            assert!(!is_forbidden(&sender.channel, &heard, ""));
            heard.body += "&ErrorCode=1";
            assert!(is_forbidden(&sender.channel, &heard, SECRET));
            heard.headers.clear();
            assert!(is_forbidden(&sender.channel, &heard, SECRET));
        } else {
            assert!(["", &SECRET[1..], &SECRET.to_uppercase()].iter().all(|wrong| is_forbidden(
                &sender.channel,
                &heard,
                wrong
            )));
        }
    }
}

#[tokio::test]
async fn one_bad_entry_does_not_lose_the_others() {
    let (mut sender, _provider, mut gateway) = called(Vendor::Aliyun).await;
    sender.accepted(&templated(1)).await;
    let mut heard = gateway.next().await;
    heard.body = heard.body.replacen('[', r#"[7, {"biz_id": "1"},"#, 1);
    assert_eq!(sender.channel.callback(&heard.as_callback(SECRET)).unwrap().receipts.len(), 1);
    for body in ["", "{", "[7]"] {
        heard.body = body.into();
        assert!(
            matches!(sender.channel.callback(&heard.as_callback(SECRET)), Err(CallbackError::Malformed(_))),
            "{body}"
        );
    }
}
