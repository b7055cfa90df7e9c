//! Requests that were never answered, and what precedes a second try.

use super::*;
use futures_util::future::join_all;
use hongyan_core::time::HOUR;
use std::time::Duration;

fn doubted(vendor: Vendor, id: i64, since: Time) -> Submit {
    changed(message(vendor, id), |message| message.doubted_since = Some(since))
}

#[tokio::test]
async fn a_message_that_the_provider_took_is_found_and_not_sent_again() {
    join_all(VENDORS.map(async |vendor| {
        let ((mut sender, provider), since) = (Sender::to(vendor).await, now());
        sender.accepted(&changed(message(vendor, 1), |message| message.text += "!")).await;
        // On the connection that is kept from the first, which is where a pool might try again.
        provider.change_faults(|faults| faults.hang_up = true);
        sender.expect(&message(vendor, 2), "InDoubt").await;
        provider.change_faults(|faults| faults.hang_up = false);
        assert_eq!((provider.counts().connections, provider.counts().accepted), (1, 2));

        let carrier_id = sender.accepted(&doubted(vendor, 2, since)).await;
        assert_eq!(provider.counts().accepted, 2);
        let question = hongyan_channels::Question { id: MessageId(2), to: part().to, carrier_id, sent_at: now() };
        let receipt = sender.channel.provider().unwrap().poll(&question).await.unwrap().unwrap();
        assert_eq!(receipt.carrier_id, question.carrier_id);
    }))
    .await;
}

#[tokio::test]
async fn a_message_that_is_not_found_is_sent() {
    join_all(VENDORS.map(async |vendor| {
        let ((mut sender, provider), since) = (Sender::to(vendor).await, now());
        sender.accepted(&changed(message(vendor, 1), |message| message.text += "!")).await;
        sender.accepted(&doubted(vendor, 2, since)).await;
        assert!(provider.counts().queries > 0);
        assert_eq!(provider.counts().accepted, 2);
    }))
    .await;
}

#[tokio::test]
async fn an_older_message_with_the_same_words_is_not_taken_for_the_one_in_doubt() {
    let (mut sender, provider) = Sender::to(Vendor::Twilio).await;
    provider.change_faults(|faults| faults.clock_ahead = jiff::SignedDuration::from_mins(-1));
    let older = sender.accepted(&message(Vendor::Twilio, 1)).await;
    provider.change_faults(|faults| faults.clock_ahead = jiff::SignedDuration::ZERO);
    assert_ne!(sender.accepted(&doubted(Vendor::Twilio, 2, now())).await, older);
}

#[tokio::test]
async fn aliyuns_records_are_read_past_the_first_page() {
    let ((mut sender, provider), since) = (Sender::to(Vendor::Aliyun).await, now());
    for id in 0..120 {
        sender.accepted(&templated(id)).await;
    }
    sender.accepted(&doubted(Vendor::Aliyun, 0, since)).await;
    assert_eq!(provider.counts().accepted, 120);
}

#[tokio::test]
async fn nothing_is_sent_while_the_question_fails_or_once_the_message_has_expired() {
    join_all(VENDORS.map(async |vendor| {
        let ((mut sender, provider), submit) = (Sender::to(vendor).await, doubted(vendor, 1, now() - HOUR));
        provider.change_faults(|faults| faults.http_status = Some(200));
        sender.expect(&submit, "Retry asking about an earlier attempt").await;
        assert_eq!(provider.counts().requests, 1);
        provider.change_faults(|faults| faults.http_status = None);
        sender.expect(&Submit { validity: Duration::from_secs(1), ..submit }, "Unsent").await;
        assert_eq!(provider.counts().accepted, 0);
    }))
    .await;
}

#[tokio::test]
async fn silence_ends_in_doubt_at_the_timeout_or_when_the_link_closes() {
    let provider = simulator(Vendor::Aliyun).await;
    provider.change_faults(|faults| faults.never_answer = true);
    let patient = settings(kind(Vendor::Aliyun), provider.endpoint());
    let hasty = ProviderSettings { response_timeout: Duration::from_secs(1), ..patient.clone() };
    Sender::new(hasty).await.expect(&templated(1), "InDoubt no answer within 1s").await;

    let mut sender = Sender::new(patient).await;
    sender.link.submit(1, &templated(2));
    sender.link.close();
    sender.link.submit(2, &templated(3));
    assert_eq!([sender.outcome().await, sender.outcome().await], [(2, Outcome::Unsent), (1, Outcome::InDoubt)]);
    assert_eq!(sender.next().await, LinkEvent::Closed);
    assert_eq!(provider.counts().accepted, 2);
}
