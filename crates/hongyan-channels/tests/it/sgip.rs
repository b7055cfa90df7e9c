//! SGIP's two peculiarities: a link that rests, and a port that the carrier connects back to.

use crate::harness::{ANY_PORT, Client, PATIENCE, part};
use hongyan_channels::{Channel, CheckLogin, ChinaChannel, ChinaKind, ChinaSettings, LinkEvent};
use hongyan_core::traffic::{Outcome, Submit};
use hongyan_sim::{Credentials, Faults, Options, Protocol, Simulator};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

/// A carrier, and settings whose `listen` is a port that the returned socket still holds.
async fn scene() -> (Simulator, ChinaSettings, TcpListener) {
    let carrier = Simulator::new(Protocol::Sgip, ANY_PORT.parse().unwrap(), Options::default()).await.unwrap();
    let holder = TcpListener::bind(ANY_PORT).unwrap();
    let settings = ChinaSettings {
        address: carrier.address().to_string(),
        account: "user".into(),
        password: "secret".into(),
        node_id: Some(3_010_012_345),
        listen: Some(holder.local_addr().unwrap()),
        ..ChinaSettings::new(ChinaKind::Sgip)
    };
    (carrier, settings, holder)
}

fn call_back(carrier: &Simulator, address: SocketAddr) {
    carrier.call_back(address, Credentials { account: "user".into(), password: "secret".into() });
}

async fn up(channel: &Arc<dyn Channel>) -> Client {
    let mut client = Client::on(channel.clone());
    assert_eq!(client.next().await, LinkEvent::Up);
    client
}

fn channel(settings: ChinaSettings) -> Arc<dyn Channel> {
    Arc::new(ChinaChannel::new(settings).unwrap())
}

#[tokio::test]
async fn an_idle_link_logs_out_stays_up_and_logs_in_for_its_next_part() {
    let (mut carrier, settings, _holder) = scene().await;
    let mut client = up(&channel(ChinaSettings { heartbeat: Duration::from_millis(50), ..settings })).await;
    for round in 1..=2 {
        client.quiet_until(&carrier, |counts| counts.unbinds == round && counts.connections == 0).await;
        client.link.submit(round, &part());
        client.accepted().await;
    }
    client.quiet_until(&carrier, |counts| counts.unbinds == 3).await;
    carrier.stop().await;
    client.link.submit(3, &part());
    assert_eq!(client.outcome().await, Outcome::Unsent);
    assert!(client.down().await.contains("cannot connect"));
}

#[tokio::test]
async fn a_connection_that_is_lost_with_a_part_is_an_outage() {
    let (carrier, settings, _holder) = scene().await;
    let mut client = up(&channel(settings)).await;
    carrier.set_faults(Faults { drop_every: Some(1), ..Faults::default() });
    client.link.submit(0, &part());
    assert_eq!(client.outcome().await, Outcome::InDoubt);
    client.down().await;
    client.up_again().await;
}

#[tokio::test]
async fn the_port_is_taken_once_free_shared_by_the_links_and_given_up_with_the_last() {
    let (carrier, settings, holder) = scene().await;
    let port = holder.local_addr().unwrap();
    let refusal = ChinaChannel::new(settings.clone()).unwrap().check_login().await.unwrap_err();
    assert!(refusal.reason.contains("change `listen`"), "{refusal}");
    let channel = channel(settings);
    let (first, second) = (Client::on(channel.clone()), Client::on(channel));
    let mut holder = Some(holder);
    for mut client in [first, second] {
        assert_eq!(client.next().await, LinkEvent::Up);
        if holder.take().is_some() {
            call_back(&carrier, port);
        }
        client.link.submit(0, &part());
        let mut ids = Vec::new();
        while ids.len() < 2 {
            match client.next().await {
                LinkEvent::Outcome { outcome: Outcome::Accepted { carrier_id }, .. } => ids.push(carrier_id),
                LinkEvent::Receipt { delivery, receipt } => {
                    client.link.acknowledge(delivery, true);
                    ids.push(receipt.carrier_id);
                }
                other => panic!("{other:?}"),
            }
        }
        assert_eq!(ids[0], ids[1]);
        assert!(TcpListener::bind(port).is_err());
        client.link.close();
        assert_eq!(client.next().await, LinkEvent::Closed);
    }
    TcpListener::bind(port).unwrap();
    assert_eq!(carrier.wait_until(PATIENCE, |counts| counts.acknowledged == 2).await.unwrap().redeliveries, 0);
}

/// Keeps the link working until it has closed this connection, on which it must write nothing.
async fn await_hang_up(client: &mut Client, caller: &mut TcpStream) {
    tokio::select! {
        read = caller.read_u8() => assert!(read.is_err()),
        event = client.next() => panic!("{event:?}"),
    }
}

#[tokio::test]
async fn callers_are_bounded_in_number_and_in_the_time_to_log_in() {
    let (_carrier, settings, holder) = scene().await;
    let port = holder.local_addr().unwrap();
    drop(holder);
    let mut client = up(&channel(ChinaSettings { connect_timeout: Duration::from_secs(3), ..settings })).await;
    let mut callers = Vec::new();
    for _ in 0..65 {
        callers.push(TcpStream::connect(port).await.unwrap());
    }
    await_hang_up(&mut client, &mut callers[64]).await;
    assert_eq!(callers[0].try_read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    await_hang_up(&mut client, &mut callers[0]).await;
}

#[tokio::test]
async fn a_trace_covers_both_connections_and_holds_no_secret() {
    let (carrier, settings, holder) = scene().await;
    call_back(&carrier, holder.local_addr().unwrap());
    drop(holder);
    let mut client = Client::on(channel(settings));
    client.link.trace(true);
    let mut lines = String::new();
    while !lines.contains("out report_resp") || !lines.contains("in submit_resp") {
        match client.next().await {
            LinkEvent::Trace(line) => lines += &format!("{line}\n"),
            LinkEvent::Up => client.link.submit(0, &Submit { content: b"hush".into(), ..part() }),
            LinkEvent::Receipt { delivery, .. } => client.link.acknowledge(delivery, true),
            _ => {}
        }
    }
    for words in [
        "out bind seq=",
        "state LoggingIn -> Open",
        "phone=86138****0001",
        " rtt=",
        "receiver: in bind",
        "status=DELIVRD",
    ] {
        assert!(lines.contains(words), "no {words:?} in {lines}");
    }
    assert!(["secret", "hush", "13800000001"].iter().all(|secret| !lines.contains(secret)), "{lines}");
}
