//! Receipts and inbound texts, as carriers really write them.

use crate::harness::*;
use hongyan_core::text::Alphabet;
use hongyan_core::traffic::ReceiptState::*;
use hongyan_core::traffic::{Concat, Content, InboundPart, Receipt};
use hongyan_wire::link::{Delivery, RequestId};
use hongyan_wire::smpp::client::Profile;
use hongyan_wire::smpp::receipt::ReceiptIds;

fn deliver(profile: Profile, body: &[u8]) -> Delivery {
    Harness::bound(profile).delivery(&frame(DELIVER, 0, 1, body))
}

#[track_caller]
fn receipt(profile: Profile, esm_class: u8, text: &str, tlvs: &[u8]) -> Receipt {
    match deliver(profile, &message(esm_class, 8, text.as_bytes(), tlvs)) {
        Delivery::Receipt(receipt) => receipt,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn inbound(body: &[u8]) -> InboundPart {
    match deliver(profile(), body) {
        Delivery::Inbound(part) => part,
        other => panic!("{other:?}"),
    }
}

fn text(text: &str) -> Content {
    Content::Text(text.encode_utf16().collect())
}

#[test]
fn a_receipt_needs_only_an_id_and_a_state() {
    for (text, id, state, raw) in [
        (
            "id:42 sub:001 dlvrd:001 submit date:2701011200 done date:0000000000 stat:FAILED err:002 Text:",
            "42",
            Undelivered,
            "FAILED err:002",
        ),
        ("STAT:delivrd ID:A-1", "A-1", Delivered, "delivrd"),
        ("id: 7 stat: EXPIRED err: done date:1", "7", Undelivered, "EXPIRED"),
        ("id:7\r\nstat:MK:0012\0", "7", Undelivered, "MK:0012"),
        ("smscid:1 id:7 stat:ACCEPTD err:0", "7", Pending, "ACCEPTD err:0"),
        ("id:7 stat:BUFFRED", "7", Pending, "BUFFRED"),
        ("id:7 stat:UNKNOWN", "7", Unknown, "UNKNOWN"),
        ("id: submit date:1 stat:DELIVRD", "", Delivered, "DELIVRD"),
        ("nothing that we know", "", Unknown, ""),
    ] {
        let (phone, sender) = ("8613800000001".into(), "10690000".into());
        let expected = Receipt { carrier_id: id.into(), phone, sender, state, raw: raw.into() };
        assert_eq!(receipt(profile(), 0x04, text, b""), expected, "{text}");
    }
}

#[test]
fn the_echoed_text_is_neither_kept_nor_believed() {
    for text in [
        "id:7 stat:UNDELIV err:1 text:481516 stat:DELIVRD id:8",
        "id:7 stat:UNDELIV err:1TEXT:481516",
        "id:7 stat:UNDELIV err: text:481516",
        "id:7 stat:UNDELIV txt:a err:481516",
    ] {
        let receipt = receipt(profile(), 0x04, text, b"");
        assert_eq!((receipt.carrier_id.as_str(), receipt.state), ("7", Undelivered));
        assert!(!format!("{receipt:?}").contains("481516"), "{text}");
    }
}

#[test]
fn parameters_win_over_the_text_however_they_are_padded() {
    let text = "id:1 stat:DELIVRD err:000";
    for (text, tlvs, raw) in [
        (text, [tlv(0x1E, b"ab\0"), tlv(0x427, &[5]), tlv(0x423, &[3, 0, 27])], "UNDELIV err:027"),
        (text, [tlv(0x1E, b"ab"), tlv(0x427, &[0, 0, 0, 3]), tlv(0x423, &[1, 0])], "EXPIRED err:256"),
        ("", [tlv(0x1400, b"?"), tlv(0x427, &[8]), tlv(0x1E, b"ab")], "REJECTD"),
        ("stat:FAILED", [tlv(0x1E, b"ab"), tlv(0x427, &[5]), vec![0x04]], "FAILED"),
        ("id:ab stat:DELETED", [tlv(0x1E, b"\0"), tlv(0x427, &[99]), vec![]], "DELETED"),
    ] {
        let receipt = receipt(profile(), 0x04, text, &tlvs.concat());
        assert_eq!((receipt.carrier_id.as_str(), receipt.state, receipt.raw.as_str()), ("ab", Undelivered, raw));
    }
}

#[test]
fn an_intermediate_notice_fails_nothing() {
    assert_eq!(receipt(profile(), 0x20, "id:7 stat:UNDELIV", b"").state, Pending);
}

#[test]
fn ids_come_out_in_the_notation_of_the_answer() {
    use ReceiptIds::*;
    for (receipt_ids, in_text, in_tlv, expected) in [
        (Exact, "1715004", "", "1715004"),
        (HexToDecimal, "1715004", "", "1a2b3c"),
        (HexToDecimal, "", "1715004", "1a2b3c"),
        (HexToDecimal, "0001715004", "1715004", "1a2b3c"),
        (HexToDecimal, "16", "10", "10"),
        (HexToDecimal, "not-a-number", "", "not-a-number"),
        (DecimalToHex, "1A2B3C", "1a2b3c", "1715004"),
    ] {
        let text = format!("id:{in_text} stat:DELIVRD");
        let receipt = receipt(Profile { receipt_ids, ..profile() }, 0x04, &text, &tlv(0x1E, in_tlv.as_bytes()));
        assert_eq!(receipt.carrier_id, expected);
    }
}

#[test]
fn a_text_that_reads_like_a_receipt_is_one_only_if_so_set() {
    let by_content = || Profile { receipts_by_content: true, ..profile() };
    assert_eq!(inbound(&message(0, 1, b"id:7 stat:DELIVRD", b"")).content, text("id:7 stat:DELIVRD"));
    assert_eq!(receipt(by_content(), 0, "id:7 stat:DELIVRD", b"").state, Delivered);
    assert!(matches!(deliver(by_content(), &message(0, 1, b"my id:7", b"")), Delivery::Inbound(_)));
}

#[test]
fn inbound_content_is_decoded_by_its_data_coding() {
    for (data_coding, bytes, expected) in [
        (0x00, &b"\0\x11\x1b\x65"[..], text("@_€")),
        (0x01, b"@_", text("@_")),
        (0x03, b"\xe9", text("é")),
        (0x08, b"\x9e\x3f", text("鸿")),
        (0x18, b"\x9e\x3f", text("鸿")),
        (0xF1, b"\0", text("@")),
        (0x08, b"", text("")),
        (0x04, b"\0\xff", Content::Binary(vec![0, 0xFF])),
        (0xF5, b"\0", Content::Binary(vec![0])),
    ] {
        let (from, to) = ("+8613800000001".into(), "10690000".into());
        let expected = InboundPart { from, to, content: expected, concat: None, link_id: None };
        assert_eq!(inbound(&message(0, data_coding, bytes, b"")), expected);
    }
    let latin1 = deliver(Profile { default_alphabet: Alphabet::Latin1, ..profile() }, &message(0, 0, b"@", b""));
    assert!(matches!(latin1, Delivery::Inbound(part) if part.content == text("@")));
}

#[test]
fn a_part_of_a_long_text_is_placed_in_every_form() {
    let sar = [tlv(0x020C, &[0, 7]), tlv(0x020E, &[3]), tlv(0x020F, &[2])].concat();
    for body in [
        message(0x40, 0, b"\x05\0\x03\x07\x03\x02hi", b""),
        message(0x40, 0, b"\x06\x08\x04\0\x07\x03\x02hi", b""),
        message(0x40, 0, b"", &tlv(0x0424, b"\x05\0\x03\x07\x03\x02hi")),
        message(0, 0, b"hi", &sar),
    ] {
        let part = inbound(&body);
        assert_eq!((part.content, part.concat), (text("hi"), Some(Concat { reference: 7, total: 3, index: 2 })));
    }
}

#[test]
fn content_behind_a_nonsensical_header_is_kept_raw() {
    assert_eq!(inbound(&message(0x40, 0, b"hi", b"")).content, Content::Binary(b"hi".to_vec()));
}

#[test]
fn data_sm_carries_both_and_gets_its_own_kind_of_answer() {
    let data_sm = |esm_class: u8, payload: &[u8]| {
        let body = [&b"\0\0\x00138\0\0\x00106\0"[..], &[esm_class, 0, 0], &tlv(0x0424, payload)];
        frame(0x103, 0, 9, &body.concat())
    };
    let mut link = Harness::bound(profile());
    let expected =
        InboundPart { from: "138".into(), to: "106".into(), content: text("hi"), concat: None, link_id: None };
    assert_eq!(link.delivery(&data_sm(0, b"hi")), Delivery::Inbound(expected));
    assert!(
        matches!(link.delivery(&data_sm(4, b"id:7 stat:DELIVRD")), Delivery::Receipt(receipt) if receipt.state == Delivered)
    );
    link.session.reply(link.now, RequestId(0), true);
    assert_eq!(link.written(), frame(0x8000_0103, 0, 9, b"\0"));
}
