//! Login, window, timers, framing and close.

use crate::harness::*;
use hongyan_core::traffic::Outcome;
use hongyan_wire::link::{Ending, Refusal, RequestId, SendError, State};

fn in_doubt(ticket: u64) -> Seen {
    Seen::Unanswered { ticket, written: true }
}

fn text_frame(sequence: u32) -> Vec<u8> {
    frame(DELIVER, 0, sequence, &message(0, 0, b"hi", b""))
}

#[test]
fn the_bind_comes_first_and_nothing_is_sent_before_its_answer() {
    let mut link = Harness::dial(profile());
    assert_eq!(link.written(), frame(0x09, 0, 1, b"user\0secret\0\0\x34\0\0\0"));
    assert_eq!(link.session.send(link.now, 1, &part()), Err(SendError::NotOpen));
    assert_eq!(link.wait(9), []);
    assert_eq!(link.wait(1), [Seen::Closed(Ending::LoginTimeout)]);
}

#[test]
fn a_refused_bind_says_whether_the_credentials_are_at_fault() {
    for (command, status, credentials) in [
        (BIND_RESP, 0x0E, true),
        (BIND_RESP, 0x0F, true),
        (BIND_RESP, 0x53, true),
        (BIND_RESP, 0x05, false),
        (BIND_RESP, 0x0D, false),
        (NACK, 0x03, false),
        (NACK, 0, false),
    ] {
        let seen = Harness::dial(profile()).hear(&frame(command, status, 0, b""));
        let [Seen::Closed(Ending::LoginRefused(refusal))] = seen.as_slice() else {
            panic!("{seen:?}");
        };
        assert_eq!(refusal.credentials, credentials, "{status:#x}");
    }
}

#[test]
fn a_delivery_may_overtake_the_answer_to_the_bind() {
    let seen = Harness::dial(profile()).hear(&[text_frame(1), frame(BIND_RESP, 0, 1, b"")].concat());
    assert!(matches!(seen[..], [Seen::Delivery(..), Seen::Open]), "{seen:?}");
}

#[test]
fn a_full_window_takes_no_part_but_still_answers_the_peer() {
    let mut link = Harness::bound(profile());
    link.send(10, &part());
    link.send(11, &part());
    assert_eq!(link.session.send(link.now, 12, &part()), Err(SendError::WindowFull));
    link.hear(&frame(ENQUIRE, 0, 0xA285_9F22, b"\0"));
    assert_eq!(link.written(), frame(ENQUIRE_RESP, 0, 0xA285_9F22, b""));
    assert_eq!(link.hear(&frame(SUBMIT_RESP, 0, 3, b"b\0")), [accepted(11, "b")]);
    assert_eq!(link.session.room(), 1);
}

#[test]
fn each_request_times_out_by_itself_and_a_late_answer_is_dropped() {
    let mut link = Harness::bound(profile());
    link.send(10, &part());
    link.wait(20);
    link.send(11, &part());
    assert_eq!(link.wait(39), []);
    assert_eq!(link.wait(1), [in_doubt(10)]);
    assert_eq!(link.session.room(), 1);
    let answers = [frame(SUBMIT_RESP, 0, 2, b"a\0"), frame(SUBMIT_RESP, 0, 3, b"b\0")];
    assert_eq!(link.hear(&answers.concat()), [accepted(11, "b")]);
}

#[test]
fn a_silent_peer_is_asked_once_and_any_frame_will_do_as_its_answer() {
    let mut link = Harness::bound(profile());
    link.wait(29);
    assert_eq!(link.written(), b"");
    link.wait(1);
    assert_eq!(link.written(), frame(ENQUIRE, 0, 2, b""));
    link.wait(59);
    link.hear(&text_frame(1));
    assert_eq!(link.wait(89), []);
    assert_eq!(link.written(), frame(ENQUIRE, 0, 3, b""));
    assert_eq!(link.wait(1), [Seen::Closed(Ending::Silent)]);
}

#[test]
fn a_peer_that_answers_only_heartbeats_is_left() {
    let mut link = Harness::bound(profile());
    for ticket in 0..8 {
        assert_eq!(link.session.state(), State::Open);
        link.send(ticket, &part());
        assert_eq!(link.wait(60), [in_doubt(ticket)]);
        link.hear(&frame(ENQUIRE_RESP, 0, 0, b""));
    }
    assert_eq!(link.wait(2), [Seen::Closed(Ending::Stalled)]);
}

#[test]
fn a_lost_connection_leaves_only_whole_written_frames_in_doubt() {
    let mut link = Harness::bound(profile());
    link.send(10, &part());
    link.session.send(link.now, 11, &part()).unwrap();
    link.session.advance(link.session.output().len() - 1);
    link.session.handle_loss(link.now, "reset".into());
    let unsent = Seen::Unanswered { ticket: 11, written: false };
    assert_eq!(link.events(), [in_doubt(10), unsent, Seen::Closed(Ending::Lost("reset".into()))]);
    assert_eq!(link.written(), b"");
}

#[test]
fn a_peer_that_does_not_read_loses_the_link() {
    let mut link = Harness::bound(profile());
    link.session.send(link.now, 10, &part()).unwrap();
    let unsent = Seen::Unanswered { ticket: 10, written: false };
    assert_eq!(link.wait(60), [unsent, Seen::Closed(Ending::NotReading)]);

    let mut link = Harness::bound(profile());
    let mebibyte = frame(ENQUIRE, 0, 1, b"").repeat(1 << 16);
    let seen: Vec<_> = (0..10).flat_map(|_| link.hear(&mebibyte)).collect();
    assert_eq!(seen, [Seen::Closed(Ending::NotReading)]);
}

#[test]
fn reading_pauses_while_the_owner_is_far_behind() {
    let mut link = Harness::bound(profile());
    link.hear(&text_frame(1).repeat(16_384));
    assert!(!link.session.wants_input());
    link.session.reply(link.now, RequestId(7), true);
    assert!(link.session.wants_input());
}

#[test]
fn a_frame_cut_by_a_pause_is_not_lost() {
    let mut link = Harness::bound(profile());
    let bytes = [text_frame(1), text_frame(2), text_frame(3)].concat();
    assert_eq!(link.hear(&bytes[..4]), []);
    assert_eq!(link.wait(40), []);
    assert_eq!(link.hear(&bytes[4..]).len(), 3);
}

#[test]
fn a_bad_frame_costs_one_error_reply() {
    let cut_short = &message(0, 0, b"hello", b"")[..38];
    for (bad, refusal, reply) in [
        (frame(DELIVER, 0, 7, cut_short), Refusal::Malformed, frame(DELIVER_RESP, 0x02, 7, b"\0")),
        (frame(DELIVER, 0, 7, b""), Refusal::Malformed, frame(DELIVER_RESP, 0x02, 7, b"\0")),
        (frame(0x7777, 0, 7, b"junk"), Refusal::Unsupported, frame(NACK, 0x03, 7, b"")),
    ] {
        let mut link = Harness::bound(profile());
        let seen = link.hear(&[bad, text_frame(8)].concat());
        assert!(matches!(seen[..], [Seen::Refused(why), Seen::Delivery(..)] if why == refusal), "{seen:?}");
        assert_eq!(link.written(), reply);
    }
}

#[test]
fn frames_that_need_no_answer_get_none() {
    let mut link = Harness::bound(profile());
    for command in [NACK, SUBMIT_RESP, BIND_RESP, UNBIND_RESP, 0x8000_7777, 0x0B, 0x102] {
        assert_eq!(link.hear(&frame(command, 0x02, 99, b"")), []);
    }
    assert_eq!((link.written(), link.session.state()), (vec![], State::Open));
}

#[test]
fn an_absurd_length_closes_the_link_on_its_first_four_bytes() {
    for length in [0, 15, 1 << 20, u32::MAX] {
        let seen = Harness::bound(profile()).hear(&u32::to_be_bytes(length));
        assert_eq!(seen, [Seen::Closed(Ending::FrameLength(length))]);
    }
}

#[test]
fn a_delivery_is_answered_once_and_only_when_the_owner_says() {
    let mut link = Harness::bound(profile());
    link.hear(&[text_frame(7), text_frame(8)].concat());
    assert_eq!(link.written(), b"");
    for (id, stored) in [(1, false), (0, true), (0, true), (5, true)] {
        link.session.reply(link.now, RequestId(id), stored);
    }
    assert_eq!(link.written(), [frame(DELIVER_RESP, 0x64, 8, b"\0"), frame(DELIVER_RESP, 0, 7, b"\0")].concat());
}

#[test]
fn closing_waits_for_answers_before_the_goodbye() {
    for farewell in [UNBIND_RESP, NACK] {
        let mut link = Harness::bound(profile());
        link.send(10, &part());
        link.session.close(link.now);
        assert_eq!(link.session.send(link.now, 11, &part()), Err(SendError::NotOpen));
        assert_eq!(link.written(), b"");
        assert_eq!(link.hear(&frame(SUBMIT_RESP, 0, 2, b"a\0")), [accepted(10, "a")]);
        assert_eq!(link.written(), frame(UNBIND, 0, 3, b""));
        assert_eq!(link.hear(&frame(farewell, 0, 3, b"")), [Seen::Closed(Ending::Requested)]);
    }
}

#[test]
fn closing_takes_four_seconds_at_most() {
    let mut link = Harness::bound(profile());
    link.send(10, &part());
    link.session.close(link.now);
    assert_eq!(link.wait(4), [in_doubt(10), Seen::Closed(Ending::Requested)]);
    assert_eq!(link.session.poll_timeout(), None);
}

#[test]
fn the_peers_goodbye_is_answered_after_what_it_is_owed() {
    let mut link = Harness::bound(profile());
    link.hear(&[text_frame(7), frame(UNBIND, 0, 8, b"")].concat());
    link.session.reply(link.now, RequestId(0), true);
    assert_eq!(link.events(), [Seen::Closed(Ending::PeerLeft)]);
    assert_eq!(link.written(), [frame(DELIVER_RESP, 0, 7, b"\0"), frame(UNBIND_RESP, 0, 8, b"")].concat());
}

#[test]
fn a_lapsed_login_gives_the_part_back_and_ends_the_session() {
    let mut link = Harness::bound(profile());
    link.send(10, &part());
    assert_eq!(link.hear(&frame(SUBMIT_RESP, 0x04, 2, b"")), [Seen::Outcome(10, Outcome::Unsent)]);
    assert_eq!(link.hear(&frame(UNBIND_RESP, 0x04, 3, b"")), [Seen::Closed(Ending::LoginLapsed)]);
}
