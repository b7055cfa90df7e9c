//! A wrong setting is named, and nothing is connected to find it.

use crate::harness::settings;
use hongyan_channels::{Channel, SmppChannel, SmppSettings, Tlv};
use hongyan_core::text::Alphabet;
use std::time::Duration;

fn changed(change: fn(&mut SmppSettings)) -> SmppSettings {
    let mut settings = settings("127.0.0.1:2775".parse().unwrap());
    change(&mut settings);
    settings
}

#[test]
fn an_error_names_its_setting_and_a_cure() {
    for (setting, settings) in [
        ("address", changed(|it| it.address = "smsc.example.com".into())),
        ("address", changed(|it| it.address = "smpp://smsc.example.com:2775".into())),
        ("address", changed(|it| it.address = ":2775".into())),
        ("account", changed(|it| it.account.clear())),
        ("password", changed(|it| it.password = "hunter2\n".into())),
        ("service_type", changed(|it| it.service_type = "TOOLONG".into())),
        ("sender", changed(|it| it.sender = "鸿雁".into())),
        ("window", changed(|it| it.window = 0)),
        ("heartbeat", changed(|it| it.heartbeat = Duration::ZERO)),
        ("response_timeout", changed(|it| it.response_timeout = Duration::MAX)),
        ("ca_file", changed(|it| it.ca_file = Some("ca.pem".into()))),
        ("ca_file", changed(|it| (it.tls, it.ca_file) = (true, Some("missing.pem".into())))),
        ("ca_file", changed(|it| (it.tls, it.ca_file) = (true, Some("Cargo.toml".into())))),
        ("tls_name", changed(|it| (it.tls, it.tls_name) = (true, Some("no name".into())))),
        ("alphabet", changed(|it| it.default_alphabet = Alphabet::Latin1)),
        ("default_alphabet", changed(|it| it.default_alphabet = Alphabet::Ucs2)),
        ("strip_country_code", changed(|it| it.strip_country_code = Some(0))),
        ("retry_codes", changed(|it| it.retry_codes = vec![0x45, 0x0B])),
        ("tlvs", changed(|it| it.tlvs = vec![Tlv { tag: 0x1400, text: None, hex: Some("f".into()) }])),
    ] {
        let error = SmppChannel::new(settings).err().expect(setting);
        assert_eq!(error.setting, setting);
        assert!(error.problem.contains("; ") && !error.problem.contains("hunter2"), "{error}");
    }
}

#[test]
fn receipts_are_scoped_to_the_account_unless_a_scope_is_named() {
    for (settings, scope) in [
        (changed(|it| it.address = "[::1]:2775".into()), "user@[::1]:2775"),
        (changed(|it| it.receipt_scope = Some("carrier-a".into())), "carrier-a"),
    ] {
        assert_eq!(SmppChannel::new(settings).unwrap().account(), scope);
    }
}

#[test]
fn the_password_is_not_shown() {
    assert!(!format!("{:?}", changed(|it| it.password = "hunter2".into())).contains("hunter2"));
}
