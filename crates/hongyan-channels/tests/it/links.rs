//! A link's promises, over real sockets.

use crate::harness::*;
use hongyan_channels::{Bind, CheckLogin, LinkEvent, LongTexts, ReceiptIds, SmppChannel, SmppSettings};
use hongyan_core::traffic::{Content, Outcome, ReceiptState, Submit};
use hongyan_sim::{Credentials, Faults, Options};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

const SHORT: Duration = Duration::from_millis(500);

#[tokio::test]
async fn a_part_reaches_the_phone_and_its_receipt_comes_back() {
    for (bind, binds) in [(Bind::Transceiver, 1), (Bind::Separate, 2)] {
        let carrier = carrier(Faults::default()).await;
        let mut watcher = carrier.watch();
        let mut client = Client::up_with(SmppSettings { bind, ..settings(carrier.address()) }).await;
        client.quiet_until(&carrier, |counts| counts.binds == binds).await;
        client.link.submit(1, &part());
        let id = client.accepted().await;
        let (delivery, receipt) = client.receipt().await;
        assert_eq!((receipt.carrier_id, receipt.state), (id, ReceiptState::Delivered));
        client.link.acknowledge(delivery, true);
        client.link.close();
        assert_eq!(client.next().await, LinkEvent::Closed);

        let counts = carrier.wait_until(PATIENCE, |counts| counts.connections == 0).await.unwrap();
        assert_eq!((counts.acknowledged, counts.unbinds), (1, binds));
        let text = watcher.try_recv().unwrap();
        assert_eq!((&*text.from, &*text.to, &*text.text), ("10690000", "+8613800000001", "hi"));
        assert_eq!(text.validity, Some(Duration::from_secs(300)));
    }
}

#[tokio::test]
async fn a_long_text_arrives_whole_in_each_way() {
    let text = "测".repeat(66) + "😀" + &"测".repeat(90);
    for (long_texts, parts) in [(LongTexts::Udh, 3), (LongTexts::Sar, 3), (LongTexts::Payload, 1)] {
        let carrier = carrier(Faults::default()).await;
        let settings = SmppSettings { long_texts, receipts: false, ..settings(carrier.address()) };
        let mut client = Client::up_with(settings).await;
        for _ in 0..client.submit_text(&text) {
            client.accepted().await;
        }
        let received: Vec<_> = carrier.received().into_iter().map(|text| (text.text, text.parts)).collect();
        assert_eq!((received, carrier.counts().deliveries), (vec![(text.clone(), parts)], 0));
    }
}

#[tokio::test]
async fn a_stream_of_parts_keeps_to_the_window() {
    let carrier = carrier_with(Options { keep: 10, ..Options::default() }).await;
    let mut client = Client::up(&carrier).await;
    client.pump(5000).await;
    let counts = client.quiet_until(&carrier, |counts| counts.acknowledged == 5000).await;
    assert_eq!((counts.texts, counts.most_unanswered, counts.binds), (5000, 16, 1));
    assert_eq!(carrier.received().len(), 10);
}

#[tokio::test]
async fn closing_writes_what_is_queued_and_hears_its_answers() {
    let carrier =
        carrier(Faults { response_delay: Duration::from_millis(50), no_receipts: true, ..Faults::default() }).await;
    let mut client = Client::up(&carrier).await;
    client.link.submit(1, &part());
    client.link.close();
    client.accepted().await;
    assert_eq!(client.next().await, LinkEvent::Closed);
}

#[tokio::test]
async fn a_link_outlives_its_carrier_and_gives_back_what_it_could_not_send() {
    let mut carrier = carrier(Faults::default()).await;
    let mut client = Client::up(&carrier).await;
    carrier.stop().await;
    client.down().await;
    client.link.submit(1, &part());
    assert_eq!(client.outcome().await, Outcome::Unsent);
    assert!(client.down().await.starts_with("cannot connect to 127.0.0.1:"));
    carrier.start().await.unwrap();
    client.up_again().await;
    client.pump(1).await;
}

#[tokio::test]
async fn a_link_that_is_down_closes_at_once() {
    let carrier = carrier(Faults { refuse_logins_with: Some(0x0E), ..Faults::default() }).await;
    let mut client = Client::open(settings(carrier.address()));
    assert!(client.down().await.contains("ESME_RINVPASWD"));
    client.link.close();
    assert_eq!(client.next().await, LinkEvent::Closed);
}

#[tokio::test]
async fn outcomes_come_before_down_and_no_socket_is_left_behind() {
    let carrier = carrier(Faults { drop_every: Some(2), no_receipts: true, ..Faults::default() }).await;
    let mut client = Client::up(&carrier).await;
    for _ in 0..5 {
        client.link.submit(1, &part());
        client.link.submit(2, &part());
        client.accepted().await;
        assert_eq!(client.next().await, LinkEvent::Outcome { ticket: 2, outcome: Outcome::InDoubt });
        client.down().await;
        client.up_again().await;
    }
    drop(client);
    let counts = carrier.wait_until(PATIENCE, |counts| counts.connections == 0).await.unwrap();
    assert_eq!((counts.binds, counts.most_connections, counts.texts), (6, 1, 5));
}

#[tokio::test]
async fn an_unanswered_part_is_in_doubt_and_frees_its_place() {
    let faults = Faults { unanswered_one_in: Some(1), deliver_unanswered: true, ..Faults::default() };
    let carrier = carrier(faults).await;
    let mut client =
        Client::up_with(SmppSettings { window: 1, response_timeout: SHORT, ..settings(carrier.address()) }).await;
    client.link.submit(1, &part());
    assert_eq!(client.outcome().await, Outcome::InDoubt);
    carrier.set_faults(Faults::default());
    client.pump(1).await;
    assert_eq!((carrier.counts().texts, carrier.counts().binds), (2, 1));
}

#[tokio::test]
async fn a_silent_carrier_is_noticed_and_left_until_it_speaks() {
    let carrier = carrier(Faults::default()).await;
    let timers = SmppSettings { heartbeat: SHORT / 10, response_timeout: SHORT, ..settings(carrier.address()) };
    let mut client = Client::up_with(timers).await;
    carrier.set_faults(Faults { silent: true, ..Faults::default() });
    assert!(client.down().await.contains("heartbeat"));
    assert!(client.down().await.contains("login"));
    carrier.set_faults(Faults::default());
    client.up_again().await;
    client.quiet_until(&carrier, |counts| counts.connections == 1).await;
}

#[tokio::test]
async fn a_lapsed_login_is_made_again_without_bouncing_parts() {
    let carrier = carrier(Faults { refuse_with: Some(0x04), ..Faults::default() }).await;
    let mut client = Client::up(&carrier).await;
    client.link.submit(1, &part());
    assert_eq!(client.outcome().await, Outcome::Unsent);
    client.link.submit(2, &part());
    assert_eq!(client.outcome().await, Outcome::Unsent);
    assert_eq!((carrier.counts().unbinds, carrier.counts().submits), (1, 1));
    client.down().await;
    carrier.set_faults(Faults::default());
    client.up_again().await;
    client.pump(1).await;
}

#[tokio::test]
async fn a_carrier_that_stops_reading_costs_the_link_and_not_the_unwritten_parts() {
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let settings = SmppSettings { window: 500, response_timeout: SHORT, ..settings(listener.local_addr().unwrap()) };
    let deaf = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all([16, 0x8000_0009, 0, 1].map(u32::to_be_bytes).as_flattened()).await.unwrap();
        socket
    });
    let mut client = Client::up_with(settings).await;
    let _socket = deaf.await.unwrap();
    let large = Submit { content: vec![b'a'; 60_000], ..part() };
    (0..500).for_each(|ticket| client.link.submit(ticket, &large));
    let mut outcomes = Vec::new();
    for _ in 0..500 {
        outcomes.push(client.outcome().await);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [Outcome::InDoubt, Outcome::Unsent]);
    assert!(client.down().await.contains("stopped reading"));
}

#[tokio::test]
async fn a_receipt_comes_again_until_it_is_stored() {
    let carrier = carrier(Faults::default()).await;
    let mut client = Client::up(&carrier).await;
    client.link.submit(1, &part());
    client.accepted().await;
    let (first, receipt) = client.receipt().await;
    client.link.acknowledge(first, false);
    assert_eq!(client.receipt().await.1, receipt);

    carrier.drop_connections();
    client.up_again().await;
    let (third, again) = client.receipt().await;
    assert_eq!(again, receipt);
    // The first id belongs to the old connection, and must not answer the new one's first delivery.
    client.link.acknowledge(first, false);
    client.link.acknowledge(third, true);
    let counts = client.quiet_until(&carrier, |counts| counts.acknowledged == 1).await;
    assert_eq!(counts.redeliveries, 2);
}

#[tokio::test]
async fn decimal_receipts_match_hexadecimal_answers_once_so_set() {
    let carrier = carrier(Faults { decimal_receipt_ids: true, ..Faults::default() }).await;
    for (receipt_ids, matches) in [(ReceiptIds::Exact, false), (ReceiptIds::HexToDecimal, true)] {
        let mut client = Client::up_with(SmppSettings { receipt_ids, ..settings(carrier.address()) }).await;
        client.link.submit(1, &part());
        let id = client.accepted().await;
        let (delivery, receipt) = client.receipt().await;
        assert_eq!(receipt.carrier_id == id, matches);
        client.link.acknowledge(delivery, true);
        client.link.close();
        assert_eq!(client.next().await, LinkEvent::Closed);
    }
}

#[tokio::test]
async fn inbound_parts_are_handed_over_as_they_come() {
    let carrier = carrier(Faults::default()).await;
    let mut client = Client::up(&carrier).await;
    carrier.send_parts("+8613800000001", "10690000", &"测".repeat(150), &[3, 1]);
    for (index, units) in [(3, 16), (1, 67)] {
        let part = client.inbound().await;
        assert_eq!((&*part.from, &*part.to), ("+8613800000001", "10690000"));
        assert_eq!(part.concat.map(|concat| (concat.index, concat.total)), Some((index, 3)));
        assert_eq!(part.content, Content::Text(vec!['测' as u16; units]));
    }
}

#[tokio::test]
async fn a_malformed_frame_spares_the_link_and_an_absurd_one_does_not() {
    let carrier = carrier(Faults::default()).await;
    let mut client = Client::up(&carrier).await;
    assert!(carrier.send_raw([16, 0x05, 0, 9999].map(u32::to_be_bytes).as_flattened()));
    carrier.send_text("138", "106", "hi");
    assert_eq!(client.inbound().await.concat, None);
    assert!(carrier.send_raw(b"HTTP/1.1 400"));
    assert!(client.down().await.contains("check the port"));
    client.up_again().await;
}

#[tokio::test]
async fn a_trial_login_names_the_setting_at_fault() {
    let credentials = Some(Credentials { account: "user".into(), password: "secret".into() });
    let carrier = carrier_with(Options { credentials, ..Options::default() }).await;
    let check = async |settings| SmppChannel::new(settings).unwrap().check_login().await;
    let right = settings(carrier.address());
    assert_eq!(check(SmppSettings { bind: Bind::Separate, ..right.clone() }).await, Ok(()));
    assert_eq!(carrier.counts().unbinds, 2);
    for (wrong, advice) in [
        (SmppSettings { password: "hunter2".into(), ..right.clone() }, "0x0000000E ESME_RINVPASWD; check `password`"),
        (SmppSettings { account: "other".into(), ..right }, "0x0000000F ESME_RINVSYSID; check `account`"),
    ] {
        assert_eq!(check(wrong).await.unwrap_err().reason, format!("the login was refused with {advice}"));
    }
}
