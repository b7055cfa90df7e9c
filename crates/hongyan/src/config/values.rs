//! Values that check themselves as they are read.

use crate::secrets::SHORTEST;
use crate::store::Location;
use hongyan_core::Name;
use hongyan_core::callback::normal_url;
use hongyan_core::money::{Money, MoneyError};
use hongyan_core::reading::Period;
use hongyan_core::time::DAY;
use ipnet::IpNet;
use secrecy::SecretString;
use serde::Deserialize;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tracing::level_filters::LevelFilter;

/// Far enough for any setting, and near enough that no clock overflows.
const LONGEST_WAIT: Duration = DAY.saturating_mul(36_500);

/// Defines a wrapper that is read by a function, and that turns into what it holds.
macro_rules! checked {
    ($($(#[$doc:meta])* $name:ident($inner:ty) from $written:ty: $read:expr;)+) => {$(
        $(#[$doc])*
        pub(super) struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let read: fn($written) -> Result<$inner, String> = $read;
                read(<$written>::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
            }
        }

        impl From<$name> for $inner {
            fn from(value: $name) -> Self {
                value.0
            }
        }
    )+};
}

checked! {
    /// It may be zero.
    Pause(Duration) from Period: pause;
    Wait(Duration) from Pause: wait;
    /// It goes into logs, metrics and URLs.
    Label(Name) from String: label;
    Secret(SecretString) from String: secret;
    Listen(SocketAddr) from String: listen;
    Url(String) from String: |url| normal_url(&url, None).map_err(|error| error.to_string());
    Level(LevelFilter) from String: crate::log::level;
    Network(IpNet) from String: network;
    /// Without its brackets, whether or not it was written with them.
    Signature(String) from String: signature;
    Amount(Money) from Written: amount;
    StoreUrl(Location) from String: Location::parse;
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an amount, such as \"0.045\"")]
enum Written {
    Text(String),
    /// Its shortest form is what was written, for any amount of up to 15 digits.
    Number(f64),
}

fn amount(written: Written) -> Result<Money, String> {
    match written {
        Written::Text(text) => text,
        Written::Number(number) => number.to_string(),
    }
    .parse()
    .map_err(|error: MoneyError| error.to_string())
}

fn pause(Period(duration): Period) -> Result<Duration, String> {
    (duration <= LONGEST_WAIT).then_some(duration).ok_or("is too long; use at most 100 years".into())
}

fn wait(Pause(duration): Pause) -> Result<Duration, String> {
    (duration.as_millis() > 0).then_some(duration).ok_or("is too short; use \"1ms\" or more".into())
}

fn label(name: String) -> Result<Name, String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    let fits = (1..=64).contains(&name.chars().count());
    (is_plain && fits).then(|| name.into()).ok_or("use 1 to 64 letters, digits, dashes, dots and underscores".into())
}

fn secret(text: String) -> Result<SecretString, String> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("holds a space, a line break or a character outside ASCII; remove it".into());
    }
    (text.len() >= SHORTEST).then(|| text.into()).ok_or(format!("is too short; use {SHORTEST} characters or more"))
}

fn listen(text: String) -> Result<SocketAddr, String> {
    text.parse().map_err(|_| "expected an IP address and a port, such as \"127.0.0.1:8080\" or \"[::]:8080\"".into())
}

fn network(text: String) -> Result<IpNet, String> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected a network such as \"10.0.0.0/8\", or one IP address".into())
}

fn signature(written: String) -> Result<String, String> {
    let name = written.trim().trim_start_matches('【').trim_end_matches('】');
    let is_plain = !name.contains(|c: char| c.is_control() || matches!(c, '【' | '】'));
    let fits = (1..=20).contains(&name.chars().count());
    (is_plain && fits).then(|| name.into()).ok_or("use 1 to 20 characters, as registered with the carriers".into())
}
