//! TLS, ended by a relay in front of the simulator.

use crate::harness::*;
use hongyan_channels::{CheckLogin, LinkEvent, SmppChannel, SmppSettings};
use hongyan_sim::{Faults, Simulator};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::ServerConfig;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

const NAME: &str = "smsc.example.com";

pub(crate) fn authority() -> (CertifiedIssuer<'static, KeyPair>, NamedTempFile) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, issuer.pem()).unwrap();
    (issuer, file)
}

/// Returns the relay's address, and the authority of its certificate for `name`.
pub(crate) async fn in_front_of(back: SocketAddr, name: &str) -> (SocketAddr, NamedTempFile) {
    let ((issuer, ca_file), key) = (authority(), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new([name.into()]).unwrap().signed_by(&key, &issuer).unwrap();
    let key = key.serialize_der().try_into().unwrap();

    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let front = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            if let Ok(mut client) = acceptor.accept(socket).await {
                let mut carrier = TcpStream::connect(back).await.unwrap();
                carrier.set_nodelay(true).unwrap();
                let _ = tokio::io::copy_bidirectional(&mut client, &mut carrier).await;
            }
        }
    });
    (front, ca_file)
}

/// Returns the settings that reach the carrier, and the file that they name.
async fn relay(carrier: &Simulator) -> (SmppSettings, NamedTempFile) {
    let (front, ca_file) = in_front_of(carrier.address(), NAME).await;
    let settings = SmppSettings {
        tls: true,
        ca_file: Some(ca_file.path().into()),
        tls_name: Some(NAME.into()),
        ..settings(front)
    };
    (settings, ca_file)
}

#[tokio::test]
async fn traffic_flows_through_tls_and_the_link_comes_back() {
    let carrier = carrier(Faults::default()).await;
    let (settings, _ca_file) = relay(&carrier).await;
    let mut client = Client::up_with(settings).await;
    client.pump(500).await;
    client.quiet_until(&carrier, |counts| counts.acknowledged == 500).await;
    carrier.drop_connections();
    client.up_again().await;
    client.link.close();
    assert_eq!(client.next().await, LinkEvent::Closed);
    assert_eq!(carrier.counts().unbinds, 1);
}

#[tokio::test]
async fn the_password_goes_to_no_one_whose_certificate_is_wrong() {
    let carrier = carrier(Faults::default()).await;
    let ((right, _ca_file), (_, stranger)) = (relay(&carrier).await, authority());
    for wrong in [
        SmppSettings { ca_file: Some(stranger.path().into()), ..right.clone() },
        SmppSettings { tls_name: None, ..right.clone() },
    ] {
        let error = SmppChannel::new(wrong).unwrap().check_login().await.unwrap_err();
        assert!(error.reason.contains("invalid peer certificate"), "{error}");
    }
    // A system that trusts no authority at all is refused earlier, by the settings.
    match SmppChannel::new(SmppSettings { ca_file: None, ..right }) {
        Ok(channel) => assert!(channel.check_login().await.is_err()),
        Err(error) => assert_eq!(error.setting, "tls"),
    }
    assert_eq!(carrier.counts().most_connections, 0);
}

#[tokio::test]
async fn a_handshake_that_hangs_is_given_up() {
    let (listener, (_, ca_file)) = (TcpListener::bind(ANY_PORT).await.unwrap(), authority());
    let mut client = Client::open(SmppSettings {
        tls: true,
        ca_file: Some(ca_file.path().into()),
        connect_timeout: Duration::from_millis(100),
        ..settings(listener.local_addr().unwrap())
    });
    assert!(client.down().await.contains("no answer within 100ms"));
}
