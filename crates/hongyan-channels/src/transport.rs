//! The settings that every carrier protocol has, for the connection and the state machine.

use crate::SettingsError;
use crate::driver::{Dialler, Tls};
use crate::error::require;
use hongyan_core::Name;
use hongyan_wire::link::Limits;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const WINDOW: usize = 16;
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(30);
pub(crate) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_WINDOW: usize = 10_000;
const LONGEST_TIMER: Duration = Duration::from_secs(86_400);

pub(crate) struct TransportSettings<'a> {
    pub(crate) address: &'a str,
    pub(crate) account: &'a str,
    pub(crate) receipt_scope: Option<&'a str>,
    pub(crate) tls: bool,
    pub(crate) ca_file: Option<&'a Path>,
    pub(crate) tls_name: Option<&'a str>,
    pub(crate) window: usize,
    pub(crate) connect_timeout: Duration,
    pub(crate) heartbeat: Duration,
    pub(crate) response_timeout: Duration,
}

/// Picks the [`TransportSettings`] out of any kind's settings, which name them alike.
macro_rules! transport_of {
    ($settings:expr) => {
        $crate::transport::Transport::new($crate::transport::TransportSettings {
            address: &$settings.address,
            account: &$settings.account,
            receipt_scope: $settings.receipt_scope.as_deref(),
            tls: $settings.tls,
            ca_file: $settings.ca_file.as_deref(),
            tls_name: $settings.tls_name.as_deref(),
            window: $settings.window,
            connect_timeout: $settings.connect_timeout,
            heartbeat: $settings.heartbeat,
            response_timeout: $settings.response_timeout,
        })
    };
}
pub(crate) use transport_of;

pub(crate) struct Transport {
    pub(crate) dialler: Arc<Dialler>,
    pub(crate) limits: Limits,
    /// Within which the carrier's ids are unique.
    pub(crate) scope: Name,
}

impl Transport {
    /// Checks the settings and reads the certificates.
    pub(crate) fn new(settings: TransportSettings<'_>) -> Result<Self, SettingsError> {
        let TransportSettings { address, account, window, connect_timeout, heartbeat, response_timeout, .. } = settings;
        require(!account.is_empty(), "account", "is empty; use the login name that the carrier gave you")?;
        require_window(window)?;
        require_timer("connect_timeout", connect_timeout)?;
        require_timer("heartbeat", heartbeat)?;
        require_timer("response_timeout", response_timeout)?;
        for (setting, set) in [("ca_file", settings.ca_file.is_some()), ("tls_name", settings.tls_name.is_some())] {
            require(settings.tls || !set, setting, "has no effect without TLS; set `tls = true` or remove it")?;
        }
        let tls = settings.tls.then_some(Tls {
            ca_file: settings.ca_file,
            name: settings.tls_name,
            set_by: "`tls`, `ca_file` and `tls_name`",
        });
        let login_timeout = connect_timeout.min(response_timeout);
        Ok(Self {
            dialler: Arc::new(Dialler::new(address, connect_timeout, tls)?),
            limits: Limits { window, login_timeout, response_timeout, heartbeat: Some(heartbeat) },
            scope: scope(settings.receipt_scope, account, address)?,
        })
    }
}

pub(crate) fn require_window(window: usize) -> Result<(), SettingsError> {
    require((1..=LARGEST_WINDOW).contains(&window), "window", format!("is {window}; use 1 to {LARGEST_WINDOW}"))
}

pub(crate) fn require_timer(setting: &'static str, timer: Duration) -> Result<(), SettingsError> {
    let usable = !timer.is_zero() && timer <= LONGEST_TIMER;
    require(usable, setting, format!("is {timer:?}; use more than zero and at most a day"))
}

pub(crate) fn scope(given: Option<&str>, account: &str, address: &str) -> Result<Name, SettingsError> {
    require(given != Some(""), "receipt_scope", "is empty; give it a name or remove it")?;
    Ok(given.map_or_else(|| format!("{account}@{address}").into(), Name::new))
}
