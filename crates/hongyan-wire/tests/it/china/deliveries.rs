//! Receipts and inbound texts, by the book and as gateways vary them.

use super::*;
use hongyan_core::traffic::{Concat, Content, InboundPart, Receipt, ReceiptState};
use hongyan_wire::link::Refusal;

fn inbound(kind: Kind, bytes: &[u8]) -> InboundPart {
    let Delivery::Inbound(part) = delivery(kind, bytes) else { panic!("no inbound part") };
    part
}

pub(super) fn receipt(kind: Kind, content: &[u8]) -> Receipt {
    let bytes = if kind == Sgip { frame(Sgip, 5, 7, content) } else { deliver(kind, true, 0, 0, content, "") };
    let Delivery::Receipt(receipt) = delivery(kind, &bytes) else { panic!("no receipt") };
    receipt
}

fn units(text: &str) -> Content {
    Content::Text(text.encode_utf16().collect())
}

#[test]
fn an_inbound_text_is_read_by_its_own_coding() {
    for kind in KINDS {
        for (coding, bytes, content) in [
            (0, b"TD@".to_vec(), units("TD@")),
            (8, ucs2("退订😀"), units("退订😀")),
            (0x18, ucs2("闪"), units("闪")),
            (15, b"\xcd\xcb\xb6\xa9\x94\x39\xfc\x36".to_vec(), units("退订😀")),
            (3, vec![1, 2], Content::Binary(vec![1, 2])),
            (4, vec![1, 2], Content::Binary(vec![1, 2])),
            (0xF6, vec![1, 2], Content::Binary(vec![1, 2])),
        ] {
            let (from, to) = ("+8613800000001".into(), "10690000".into());
            let link_id = (kind != Cmpp2).then(|| "L1".into());
            let expected = InboundPart { from, to, content, concat: None, link_id };
            assert_eq!(inbound(kind, &deliver(kind, false, 0, coding, &bytes, "L1")), expected, "{kind:?}");
        }
    }
}

#[test]
fn a_header_is_found_under_either_flag_and_kept_if_it_is_nonsense() {
    let second = [&[6, 8, 4, 1, 7, 2, 2][..], &ucs2("好")].concat();
    for (kind, udhi) in KINDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 0x40)]) {
        let part = inbound(kind, &deliver(kind, false, udhi, 8, &second, ""));
        let place = Some(Concat { reference: 0x107, total: 2, index: 2 });
        assert_eq!((part.content, part.concat, part.link_id), (units("好"), place, None));
        let part = inbound(kind, &deliver(kind, false, udhi, 8, &[0x59, 0x7D], ""));
        assert_eq!(part.content, Content::Binary(vec![0x59, 0x7D]));
    }
}

#[test]
fn a_short_tail_is_taken_and_short_content_costs_one_error_reply() {
    let whole = deliver(Cmpp3, false, 0, 0, b"hello", "LINK5678");
    let cut = |bytes: usize| frame(Cmpp3, 5, 7, &whole[12..whole.len() - bytes]);
    assert_eq!(inbound(Cmpp3, &cut(16)).link_id.unwrap(), "LINK");
    assert_eq!(inbound(Cmpp3, &cut(20)).content, units("hello"));
    let mut client = linked(profile(Cmpp3)).0;
    assert!(matches!(hear(&mut client, &cut(21))[..], [Event::Refused(Refusal::Malformed)]));
    assert_eq!(written(&mut client), frame(Cmpp3, RESPONSE | 5, 7, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]));
    assert_eq!(client.state(), State::Open);
}

#[test]
fn the_answer_repeats_the_outer_id_and_asks_again_for_what_was_not_stored() {
    for (kind, command, id, status, busy) in
        [(Cmpp2, 5, 8, 1, 8), (Cmpp3, 5, 8, 4, 8), (Sgip, 4, 0, 1, 11), (Smgp, 3, 10, 4, 1)]
    {
        for (stored, code) in [(true, 0), (false, busy)] {
            let mut client = linked(profile(kind)).0;
            let events = hear(&mut client, &deliver(kind, false, 0, 0, b"a", ""));
            let [Event::Request { id: request, .. }] = events[..] else { panic!("no delivery") };
            client.reply(Instant::now(), request, stored);
            let body = [vec![0x11; id], vec![0; status - 1], vec![code], vec![0; if kind == Sgip { 8 } else { 0 }]];
            assert_eq!(written(&mut client), frame(kind, RESPONSE | command, 7, &body.concat()));
        }
    }
}

#[test]
fn a_cmpp_report_of_either_length_is_read_on_either_version() {
    for (kind, width) in [(Cmpp2, 21), (Cmpp2, 32), (Cmpp3, 21), (Cmpp3, 32)] {
        for (stat, state) in [
            ("DELIVRD", ReceiptState::Delivered),
            ("ACCEPTD", ReceiptState::Pending),
            ("UNKNOWN", ReceiptState::Unknown),
            ("MK:0012", ReceiptState::Undelivered),
            ("AF:4", ReceiptState::Undelivered),
        ] {
            let content =
                [&[0xFF; 8][..], &text(stat, 7), &[b'1'; 20], &text("8613800000002", width), &[9; 4]].concat();
            let (carrier_id, phone, sender) = (u64::MAX.to_string().into(), "8613800000002".into(), "10690000".into());
            assert_eq!(receipt(kind, &content), Receipt { carrier_id, phone, sender, state, raw: stat.into() });
        }
    }
}

#[test]
fn an_sgip_report_quotes_the_sequence_number_of_its_submit() {
    let id = [NODE, 1021080510, 2].map(u32::to_be_bytes);
    let report = |kind, state, error| {
        [id.as_flattened(), &[kind], &text("8613800000001", 21), &[state, error], &[0; 8]].concat()
    };
    for (code, error, state, raw) in [
        (0, 0, ReceiptState::Delivered, "DELIVRD"),
        (1, 0, ReceiptState::Pending, "ENROUTE"),
        (2, 25, ReceiptState::Undelivered, "UNDELIV err:025 SGIP"),
    ] {
        let (carrier_id, phone) = ("3010012345-1021080510-2".into(), "8613800000001".into());
        let expected = Receipt { carrier_id, phone, sender: "".into(), state, raw: raw.into() };
        assert_eq!(receipt(Sgip, &report(0, code, error)), expected);
    }
    assert_eq!(receipt(Sgip, &report(1, 0, 0)).carrier_id, "");
}

#[test]
fn an_smgp_report_is_read_by_its_labels_and_never_from_its_id_or_its_echo() {
    for (rest, raw) in [
        (
            " sub:001 dlvrd:001 submit date:2701011200 done date:2701011200 stat:EXPIRED err:007 text:",
            "EXPIRED err:007 SMGP",
        ),
        ("ssub:001sdlvrd:001sSubmit_date:2701011200sStat:RT:0148sErr:148sText:", "RT:0148 err:148 SMGP"),
        ("stat:AF:4 err:4", "AF:4 err:4 SMGP"),
        (" stat:DELIVRD txt:err:123456", "DELIVRD"),
        (" Text:stat:DELIVRD", ""),
    ] {
        let found = receipt(Smgp, &[b"id:stat: \0err", rest.as_bytes()].concat());
        assert_eq!((found.carrier_id.as_str(), found.raw.as_str()), ("737461743a2000657272", raw));
    }
}

#[test]
fn a_report_that_is_none_has_no_id_and_keeps_no_text() {
    for kind in [Cmpp3, Smgp] {
        let Receipt { carrier_id, state, raw, .. } = receipt(kind, b"your code is 123456");
        assert_eq!((carrier_id.as_str(), state, raw.as_str()), ("", ReceiptState::Unknown, ""));
    }
}

#[test]
fn heartbeats_notices_and_unknown_commands_leave_the_link_up() {
    let sgip = |command, code| frame(Sgip, RESPONSE | command, 7, &[code, 0, 0, 0, 0, 0, 0, 0, 0]);
    for (kind, command, body, answer) in [
        (Cmpp3, 8, &[][..], frame(Cmpp3, RESPONSE | 8, 7, &[0])),
        (Cmpp3, RESPONSE | 8, &[], vec![]),
        (Cmpp3, 0x10, &[], vec![]),
        (Smgp, 4, &[], frame(Smgp, RESPONSE | 4, 7, &[])),
        (Smgp, RESPONSE | 4, &[0], vec![]),
        (Sgip, 0x11, &[0; 51], sgip(0x11, 0)),
        (Sgip, 0x1000, &[], sgip(0x1000, 7)),
    ] {
        let mut client = linked(profile(kind)).0;
        hear(&mut client, &frame(kind, command, 7, body));
        assert_eq!((written(&mut client), client.state()), (answer, State::Open), "{kind:?} {command:#x}");
    }
}
