//! One message to its sender, several parts on the wire.

use crate::harness::config::channel;
use crate::harness::peer::{HAS_UDH, Link, Submit};
use crate::harness::{PHONE, Rig, assert_has, simulator};
use hongyan_sim::{Faults, ReceiptParts};
use serde_json::json;

const SYSTEM_ERROR: u32 = 0x08;

/// 150 different characters, which make three parts.
fn long_text() -> String {
    ('一'..).take(150).collect()
}

fn ucs2(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

async fn three_parts(link: &mut Link) -> [Submit; 3] {
    [link.submit().await, link.submit().await, link.submit().await]
}

/// Accepts three parts under these ids.
async fn take_three(link: &mut Link, ids: [&str; 3]) {
    for id in ids {
        link.take(id).await;
    }
}

#[tokio::test]
async fn texts_are_cut_by_septets_or_units_and_never_inside_a_character() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    let (a, ce) = (|count| "a".repeat(count), |count| "测".repeat(count));
    let gsm = |parts: &[&str]| {
        (0, parts.iter().map(|part| part.replace('€', "\x1b\x65").into_bytes()).collect::<Vec<_>>(), parts.concat())
    };
    let wide = |parts: &[&str]| (8, parts.iter().map(|part| ucs2(part)).collect(), parts.concat());
    for (data_coding, parts, text) in [
        gsm(&[&a(160)]),
        gsm(&[&a(153), &a(8)]),
        gsm(&[&(a(158) + "€")]),
        gsm(&[&a(153), &(a(6) + "€")]),
        gsm(&[&a(152), "€bbbbbbbbbb"]),
        wide(&[&ce(70)]),
        wide(&[&ce(67), &ce(4)]),
        wide(&[&ce(66), &format!("😀{}", ce(10))]),
    ] {
        assert_eq!(rig.shop.try_send(json!({"text": text})).await.json(202)["parts"], parts.len(), "{text}");
        let mut reference = None;
        for (index, content) in (1..).zip(&parts) {
            let submit = link.take("1").await;
            let (esm_class, header) = match parts.len() as u8 {
                1 => (0, vec![]),
                total => (HAS_UDH, vec![5, 0, 3, *reference.get_or_insert(submit.short_message[3]), total, index]),
            };
            assert_eq!(
                (&*submit.to, submit.esm_class, submit.data_coding),
                (&PHONE[1..], esm_class, data_coding),
                "{text}"
            );
            assert_eq!(submit.short_message, [&header[..], content].concat(), "{text}");
        }
    }
}

#[tokio::test]
async fn with_sar_the_place_of_each_part_is_in_its_parameters() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({"channel": [{"long_texts": "sar"}]})).await;
    rig.shop.send(json!({"text": long_text()})).await;
    let parts = three_parts(&mut link).await;
    for (index, part) in (1..).zip(&parts) {
        assert_eq!(part.tlv(0x020C).unwrap(), parts[0].tlv(0x020C).unwrap());
        assert_eq!((part.esm_class, part.tlv(0x020E).unwrap(), part.tlv(0x020F).unwrap()), (0, &[3][..], &[index][..]));
    }
    assert_eq!(parts.map(|part| part.short_message).concat(), ucs2(&long_text()));
}

#[tokio::test]
async fn with_payload_the_text_goes_whole_and_one_receipt_settles_it() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({"channel": [{"long_texts": "payload"}]})).await;
    let id = rig.shop.send(json!({"text": long_text()})).await;
    let submit = link.take("1").await;
    assert_eq!((submit.short_message.len(), submit.tlv(0x0424).unwrap()), (0, &ucs2(&long_text())[..]));
    link.report(PHONE, "1", "DELIVRD").await;
    assert_has(&rig.shop.message(&id).await, json!({"status": "delivered", "parts": 1}));
}

#[tokio::test]
async fn two_long_texts_to_one_phone_arrive_whole_over_two_links() {
    for long_texts in ["udh", "sar", "payload"] {
        let rig = Rig::with(json!({"channel": [{"long_texts": long_texts, "connections": 2}]})).await;
        let texts = [long_text(), "鸿".repeat(150)];
        rig.shop.send_batch(&texts.each_ref().map(|text| json!({"to": PHONE, "text": text}))).await.json(202);
        rig.await_deliveries(2).await;
        let mut shown = rig.texts();
        shown.sort();
        assert_eq!(shown, texts, "{long_texts}");
    }
}

#[tokio::test]
async fn the_channel_says_which_receipts_settle_a_long_message() {
    use ReceiptParts::{All, First, Last};
    let check = async |settle, settling: &[ReceiptParts]| {
        let rig = Rig::with(json!({"channel": [{"settle": settle, "receipt_timeout": "3s"}]})).await;
        let mut sent = Vec::new();
        for (earlier, receipt_parts) in (0..).zip([First, Last, All]) {
            rig.carrier.set_faults(Faults { receipt_parts, ..Faults::default() });
            sent.push((rig.shop.send(json!({"text": long_text()})).await, receipt_parts));
            rig.await_carrier(|counts| counts.texts > earlier && counts.acknowledged == counts.deliveries).await;
        }
        for (id, reported) in sent {
            let status = if settling.contains(&reported) { "delivered" } else { "unknown" };
            assert_eq!(
                rig.shop.await_message(&id, json!({"final": true})).await["status"],
                status,
                "{settle}, {reported:?}"
            );
        }
    };
    tokio::join!(
        check("all", &[All]),
        check("first", &[First, All]),
        check("last", &[Last, All]),
        check("any", &[First, Last, All])
    );
}

#[tokio::test]
async fn one_undelivered_part_fails_an_attempt_and_any_delivered_attempt_wins() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    let id = rig.shop.send(json!({"text": long_text()})).await;
    take_three(&mut link, ["1", "2", "3"]).await;
    for (part, stat) in [("3", "DELIVRD"), ("2", "UNDELIV"), ("1", "DELIVRD")] {
        link.report(PHONE, part, stat).await;
    }
    assert_eq!(rig.shop.message(&id).await["status"], "undelivered");

    rig.shop.replay(&id, json!({})).await.json(202);
    take_three(&mut link, ["4", "5", "6"]).await;
    // Each part has now been delivered once, but not under one reference.
    link.report(PHONE, "5", "DELIVRD").await;
    assert_eq!(rig.shop.message(&id).await["status"], "submitted");
    link.report(PHONE, "2", "DELIVRD").await;
    assert_eq!(rig.shop.message(&id).await["status"], "delivered");
}

#[tokio::test]
async fn a_retry_sends_only_the_unconfirmed_part_under_the_same_reference() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({"class": {"transactional": {"first_retry": "100ms"}}})).await;
    let id = rig.shop.send(json!({"text": long_text()})).await;
    let [first, second, third] = three_parts(&mut link).await;
    link.accept(&first, "1").await;
    link.refuse(&second, SYSTEM_ERROR).await;
    link.accept(&third, "3").await;
    assert_eq!(link.take("2").await.short_message, second.short_message);
    for part in ["1", "2", "3"] {
        link.report(PHONE, part, "DELIVRD").await;
    }
    let attempts = json!([{"outcome": "retry", "parts": [{"carrier_id": "1"}, {"carrier_id": null}, {"carrier_id": "3"}]}, {"parts": [{"index": 2, "carrier_id": "2"}]}]);
    assert_has(&rig.shop.message(&id).await, json!({"status": "delivered", "attempts": attempts}));
}

#[tokio::test]
async fn another_channel_sends_a_partly_sent_text_whole() {
    let spare = simulator().await;
    let (rig, _peer, mut link) = Rig::with_peer(json!({"channel": [{}, channel("spare", spare.address())]})).await;
    let id = rig.shop.send(json!({"text": long_text()})).await;
    let [first, ..] = three_parts(&mut link).await;
    link.accept(&first, "1").await;
    drop(link);
    let attempts = json!([{"channel": "carrier", "outcome": "in_doubt"}, {"channel": "spare", "parts": [{}, {}, {}]}]);
    assert_has(&rig.shop.await_status(&id, "delivered").await["attempts"], attempts);
    assert_eq!(spare.received()[0].text, long_text());
}

#[tokio::test]
async fn a_partly_sent_text_cannot_be_cancelled_and_ends_unknown_not_expired() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    let id = rig.shop.send(json!({"text": long_text(), "ttl": "4s"})).await;
    let [first, second, third] = three_parts(&mut link).await;
    link.accept(&first, "1").await;
    link.refuse(&second, SYSTEM_ERROR).await;
    link.refuse(&third, SYSTEM_ERROR).await;
    rig.shop.await_message(&id, json!({"attempts": [{"outcome": "retry"}]})).await;
    rig.shop.cancel(&id).await.refused(409, "not_cancellable");
    assert_eq!(rig.shop.await_status(&id, "unknown").await["error"]["code"], "interrupted");
}
