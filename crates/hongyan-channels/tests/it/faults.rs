//! The simulator's faults, as a link sees them.

use crate::harness::*;
use hongyan_channels::{LinkEvent, SmppSettings};
use hongyan_core::Number;
use hongyan_core::traffic::{Outcome, ReceiptState, Rejection, Submit};
use hongyan_sim::{Behaviour, Faults, Options, Receipt, ReceiptParts};
use std::time::{Duration, Instant};

fn to(behaviour: Behaviour) -> Submit {
    Submit { to: Number::from_digits(behaviour.number().parse().unwrap()), ..part() }
}

fn word(event: LinkEvent) -> &'static str {
    match event {
        LinkEvent::Outcome { outcome, .. } => match outcome {
            Outcome::Accepted { .. } => "accepted",
            Outcome::Throttled { .. } => "throttled",
            Outcome::Retry { .. } => "retry",
            Outcome::Rejected { cause: Rejection::Destination, .. } => "rejected",
            Outcome::InDoubt => "in-doubt",
            other => panic!("{other:?}"),
        },
        LinkEvent::Receipt { receipt, .. } if receipt.state == ReceiptState::Delivered => "delivered",
        LinkEvent::Receipt { receipt, .. } if receipt.state == ReceiptState::Undelivered => "undelivered",
        LinkEvent::Down { .. } => "down",
        LinkEvent::Up => "up",
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn each_sandbox_number_fails_in_its_own_way() {
    use Behaviour::*;
    for (behaviour, attempts, texts, receipts) in [
        (Refused, &["rejected", "rejected"][..], 0, 0),
        (PassingErrorOnce, &["retry", "accepted delivered"], 1, 1),
        (PassingErrorAlways, &["retry", "retry"], 0, 0),
        (ThrottledOnce, &["throttled", "accepted delivered", "throttled"], 1, 1),
        (Undelivered, &["accepted undelivered"], 0, 1),
        (NoReceipt, &["accepted"], 1, 0),
        (EarlyReceipt, &["delivered accepted"], 1, 1),
        (LateReceipt, &["accepted", "accepted"], 2, 2),
        (NeverAnswered, &["in-doubt"], 0, 0),
        (DroppedOnce, &["in-doubt down up", "accepted delivered"], 1, 1),
    ] {
        let carrier = carrier(Faults::default()).await;
        let response_timeout = if behaviour == NeverAnswered { Duration::from_millis(500) } else { PATIENCE };
        let mut client = Client::up_with(SmppSettings { response_timeout, ..settings(carrier.address()) }).await;
        for attempt in attempts {
            client.link.submit(1, &to(behaviour));
            for expected in attempt.split(' ') {
                assert_eq!(word(client.next().await), expected, "{behaviour:?}");
            }
        }
        assert_eq!((carrier.counts().texts, carrier.counts().deliveries), (texts, receipts), "{behaviour:?}");
    }
}

#[tokio::test]
async fn parts_above_the_rate_are_throttled() {
    let carrier = carrier(Faults { throttle_above: Some(2), no_receipts: true, ..Faults::default() }).await;
    let mut client = Client::up(&carrier).await;
    (0..3).for_each(|ticket| client.link.submit(ticket, &part()));
    for expected in ["accepted", "accepted", "throttled"] {
        assert_eq!(word(client.next().await), expected);
    }
}

#[tokio::test]
async fn receipts_can_be_repeated_and_kept_to_one_part() {
    for (receipt_parts, reported) in [(ReceiptParts::First, 0), (ReceiptParts::Last, 2)] {
        let carrier = carrier(Faults { receipt_parts, repeat_receipts: 1, ..Faults::default() }).await;
        let mut client = Client::up(&carrier).await;
        let mut ids = Vec::new();
        for _ in 0..client.submit_text(&"测".repeat(150)) {
            ids.push(client.accepted().await);
        }
        for _ in 0..2 {
            assert_eq!(client.receipt().await.1.carrier_id, ids[reported]);
        }
        assert_eq!(carrier.counts().deliveries, 2);
    }
}

#[tokio::test]
async fn delay_and_jitter_put_receipts_late_and_out_of_order() {
    let delay = Duration::from_millis(50);
    let carrier = carrier(Faults { receipt_delay: delay, receipt_jitter: delay, ..Faults::default() }).await;
    let (mut client, start) = (Client::up(&carrier).await, Instant::now());
    (0..16).for_each(|ticket| client.link.submit(ticket, &part()));
    let (mut answered, mut reported) = (Vec::new(), Vec::new());
    for _ in 0..16 {
        answered.push(client.accepted().await);
    }
    for _ in 0..16 {
        reported.push(client.receipt().await.1.carrier_id);
        assert!(start.elapsed() >= delay);
    }
    assert_ne!(reported, answered);
    reported.sort();
    assert_eq!(reported, answered);
}

#[tokio::test]
async fn a_receipt_can_come_by_another_connection() {
    let carrier = carrier(Faults { receipts_elsewhere: true, ..Faults::default() }).await;
    let (mut first, mut second) = (Client::up(&carrier).await, Client::up(&carrier).await);
    first.link.submit(1, &part());
    let id = first.accepted().await;
    assert_eq!(second.receipt().await.1.carrier_id, id);
}

#[tokio::test]
async fn an_unanswered_receipt_is_sent_again_and_survives_a_stop() {
    let mut carrier = carrier_with(Options { response_timeout: Duration::from_millis(50), ..Options::default() }).await;
    let (phone, sender) = ("138".into(), "106".into());
    carrier.send_receipt(Receipt { id: "77".into(), phone, sender, stat: "FAILED".into(), err: "002".into() });
    let mut client = Client::up(&carrier).await;
    for _ in 0..2 {
        assert_eq!(client.receipt().await.1.raw, "FAILED err:002");
    }
    carrier.stop().await;
    carrier.start().await.unwrap();
    assert_eq!(Client::up(&carrier).await.receipt().await.1.carrier_id, "77");
}
