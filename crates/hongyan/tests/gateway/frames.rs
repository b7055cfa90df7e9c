//! Odd bytes from a carrier.

use crate::harness::peer::{DELIVER_SM, ENQUIRE_LINK, Frame, IS_RECEIPT, Link, RESPONSE};
use crate::harness::{PHONE, Rig, assert_has};
use serde_json::json;

async fn check_link_works(rig: &Rig, link: &mut Link, carrier_id: &str) {
    let id = rig.shop.send(json!({})).await;
    link.take(carrier_id).await;
    link.report(PHONE, carrier_id, "DELIVRD").await;
    rig.shop.await_status(&id, "delivered").await;
}

#[tokio::test]
async fn a_malformed_frame_costs_one_error_reply_and_not_the_link() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    let mut cut_short = Frame::deliver_sm(9, PHONE, IS_RECEIPT, b"id:1 stat:DELIVRD");
    cut_short.body.truncate(20);
    for (frame, command, status) in [
        (Frame::request(DELIVER_SM, 7, b""), DELIVER_SM | RESPONSE, 0x02),
        (Frame::request(DELIVER_SM, 8, &[0xFF; 300]), DELIVER_SM | RESPONSE, 0x02),
        (cut_short, DELIVER_SM | RESPONSE, 0x02),
        (Frame::request(0x7777, 10, b"unheard of"), RESPONSE, 0x03),
    ] {
        link.send(&frame).await;
        let reply = link.next(command).await;
        assert_eq!((reply.status, reply.sequence), (status, frame.sequence));
    }
    // Answers to nothing get no reply at all.
    for command in [RESPONSE, RESPONSE | 0x04, RESPONSE | 0x7777] {
        link.send(&Frame::request(command, 4242, b"")).await;
    }
    check_link_works(&rig, &mut link, "1").await;
    assert_has(&rig.shop.events().await, json!([{"type": "message.delivered"}]));
}

#[tokio::test]
async fn an_absurd_length_closes_the_link_at_once_and_a_new_one_works() {
    let (rig, peer, mut link) = Rig::with_peer(json!({})).await;
    for length in [u32::MAX, 0x7FFF_FFFF, 1 << 20, 15, 0] {
        link.write([length, DELIVER_SM, 0, 1].map(u32::to_be_bytes).as_flattened()).await;
        while let Some(frame) = link.read().await {
            assert_eq!(frame.command, RESPONSE, "only a generic_nack may come before the end");
        }
        link = peer.accept().await;
        check_link_works(&rig, &mut link, &length.to_string()).await;
    }
}

#[tokio::test]
async fn a_frame_that_arrives_in_pieces_while_timers_fire_is_not_lost() {
    let (_rig, _peer, mut link) = Rig::with_peer(json!({"channel": [{"heartbeat": "1s"}]})).await;
    let frames = [1, 2, 3].map(|sequence| Frame::request(ENQUIRE_LINK, sequence, b""));
    let bytes = frames.each_ref().map(Frame::bytes).concat();
    link.write(&bytes[..4]).await;
    link.next(ENQUIRE_LINK).await;
    link.write(&bytes[4..]).await;
    for frame in frames {
        assert_eq!(link.read().await, Some(frame.response(0, b"")));
    }
}

#[tokio::test]
async fn a_refusal_with_or_without_a_body_fails_only_its_message() {
    let (rig, _peer, mut link) = Rig::with_peer(json!({})).await;
    for body in [&b"77\0"[..], b""] {
        let id = rig.shop.send(json!({})).await;
        let refusal = link.submit().await.frame.response(0x0B, body);
        link.send(&refusal).await;
        let error = json!({"code": "invalid_destination", "raw": "0x0000000B ESME_RINVDSTADR"});
        rig.await_event(json!({"type": "message.failed", "data": {"id": id, "error": error}})).await;
    }
    check_link_works(&rig, &mut link, "77").await;
}
