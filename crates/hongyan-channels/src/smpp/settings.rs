//! What an operator can set on an SMPP channel, and the checks on it.

use crate::error::{require, require_fit};
use crate::{SettingsError, transport};
use hongyan_core::text::Alphabet;
use hongyan_wire::smpp::client::Profile;
use hongyan_wire::smpp::pdu::{self, BindKind};
use hongyan_wire::smpp::receipt::ReceiptIds;
use hongyan_wire::smpp::{LongTexts, Status, is_valid_sender};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Duration;

/// Only `address` and `account` have no usable default.
#[derive(Clone, Debug)]
pub struct SmppSettings {
    /// `host:port`.
    pub address: String,
    /// The bind's `system_id`.
    pub account: String,
    pub password: SecretString,
    pub system_type: String,
    pub bind: Bind,
    /// The addresses whose inbound texts the bind asks for. Few carriers read it.
    pub address_range: String,
    pub tls: bool,
    /// The authorities to trust, as PEM, instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// The name in the carrier's certificate, if it is not the host in `address`.
    pub tls_name: Option<String>,

    /// The most unanswered parts on one link.
    pub window: usize,
    /// For each of the name lookup, the connection, the TLS handshake and the login.
    pub connect_timeout: Duration,
    /// How long the carrier may be silent before it is asked for a sign of life.
    pub heartbeat: Duration,
    pub response_timeout: Duration,

    /// For messages with no sender of their own. Empty: the carrier fills it in.
    pub sender: String,
    pub service_type: String,
    /// Absent, these four follow from each address.
    pub source_ton: Option<u8>,
    pub source_npi: Option<u8>,
    pub destination_ton: Option<u8>,
    pub destination_npi: Option<u8>,
    /// Numbers with this country code are sent without it.
    pub strip_country_code: Option<u16>,
    /// The alphabet for texts that fit it. The rest go as UCS-2.
    pub alphabet: Alphabet,
    /// What the carrier means by `data_coding` 0.
    pub default_alphabet: Alphabet,
    pub long_texts: LongTexts,
    /// Whether to tell the carrier how long it may keep trying. Some refuse relative times.
    pub send_validity: bool,
    /// Sent with every part.
    pub tlvs: Vec<Tlv>,
    /// The vague and vendor codes that this carrier uses for passing faults.
    pub retry_codes: Vec<u32>,

    /// Whether to ask for receipts.
    pub receipts: bool,
    pub receipt_ids: ReceiptIds,
    /// Channels with the same scope match each other's receipts. Absent: `account@address`.
    pub receipt_scope: Option<String>,
    /// Also take for a receipt what only reads like one, although a person can type that.
    pub receipts_by_content: bool,
}

/// The connections that make up one link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bind {
    /// One, for both directions.
    #[default]
    Transceiver,
    /// A transmitter and a receiver.
    Separate,
    /// One that only sends.
    Transmitter,
}

/// An optional parameter that a carrier demands, such as a registered sender's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tlv {
    pub tag: u16,
    /// The value as text, sent with no NUL at its end.
    pub text: Option<String>,
    /// The value as bytes, in place of `text`.
    pub hex: Option<String>,
}

impl Default for SmppSettings {
    fn default() -> Self {
        Self {
            address: String::new(),
            account: String::new(),
            password: SecretString::default(),
            system_type: String::new(),
            bind: Bind::default(),
            address_range: String::new(),
            tls: false,
            ca_file: None,
            tls_name: None,
            window: transport::WINDOW,
            connect_timeout: transport::CONNECT_TIMEOUT,
            heartbeat: transport::HEARTBEAT,
            response_timeout: transport::RESPONSE_TIMEOUT,
            sender: String::new(),
            service_type: String::new(),
            source_ton: None,
            source_npi: None,
            destination_ton: None,
            destination_npi: None,
            strip_country_code: None,
            alphabet: Alphabet::Gsm,
            default_alphabet: Alphabet::Gsm,
            long_texts: LongTexts::default(),
            send_validity: true,
            tlvs: Vec::new(),
            retry_codes: Vec::new(),
            receipts: true,
            receipt_ids: ReceiptIds::default(),
            receipt_scope: None,
            receipts_by_content: false,
        }
    }
}

impl Bind {
    /// The bind that sends, and the one that only receives.
    pub(super) fn kinds(self) -> (BindKind, Option<BindKind>) {
        match self {
            Self::Transceiver => (BindKind::Transceiver, None),
            Self::Separate => (BindKind::Transmitter, Some(BindKind::Receiver)),
            Self::Transmitter => (BindKind::Transmitter, None),
        }
    }
}

impl SmppSettings {
    pub(super) fn check(&self) -> Result<(), SettingsError> {
        // Carriers issue longer credentials than the specification allows, so those limits are loose.
        for (setting, value, longest) in [
            ("account", self.account.as_str(), 64),
            ("password", self.password.expose_secret(), 128),
            ("system_type", &self.system_type, 64),
            ("address_range", &self.address_range, 40),
            ("service_type", &self.service_type, 5),
        ] {
            require_fit(setting, value, longest)?;
        }
        require(is_valid_sender(&self.sender), "sender", "does not fit its field; use at most 20 ASCII characters")?;
        require(
            self.default_alphabet != Alphabet::Ucs2,
            "default_alphabet",
            "is \"ucs2\"; use \"gsm\", \"latin1\" or \"ascii\"",
        )?;
        require(
            self.alphabet != Alphabet::Gsm || self.default_alphabet == Alphabet::Gsm,
            "alphabet",
            "is \"gsm\", which SMPP carries only as the default alphabet; set it to the same as `default_alphabet`",
        )?;
        require(
            self.strip_country_code.is_none_or(|code| (1..=999).contains(&code)),
            "strip_country_code",
            "is no country code; use 1 to 999, such as 86",
        )?;
        for status in self.retry_codes.iter().copied().map(Status) {
            require(
                status.class().may_pass(),
                "retry_codes",
                format!("lists {status}, whose meaning is fixed; remove it"),
            )?;
        }
        Ok(())
    }

    pub(super) fn into_profile(self) -> Result<Profile, SettingsError> {
        let mut tlvs = Vec::new();
        for tlv in &self.tlvs {
            pdu::write_tlv(tlv.tag, &tlv.value()?, &mut tlvs);
        }
        require(tlvs.len() <= 1024, "tlvs", "are too long; use at most 1024 bytes in all")?;
        Ok(Profile {
            system_id: self.account,
            password: self.password,
            system_type: self.system_type,
            address_range: self.address_range,
            service_type: self.service_type,
            sender: self.sender,
            source_ton: self.source_ton,
            source_npi: self.source_npi,
            destination_ton: self.destination_ton,
            destination_npi: self.destination_npi,
            strip_country_code: self.strip_country_code,
            receipts: self.receipts,
            send_validity: self.send_validity,
            default_alphabet: self.default_alphabet,
            long_texts: self.long_texts,
            receipt_ids: self.receipt_ids,
            receipts_by_content: self.receipts_by_content,
            retry_codes: self.retry_codes,
            tlvs,
        })
    }
}

impl Tlv {
    fn value(&self) -> Result<Vec<u8>, SettingsError> {
        let value = match (&self.text, &self.hex) {
            (Some(text), None) => Some(text.clone().into_bytes()),
            (None, Some(digits)) => hex::decode(digits).ok(),
            _ => None,
        };
        value.ok_or_else(|| {
            let problem = format!(
                "has no usable value for tag {:#06x}; give either `text`, or `hex` with two digits to a byte",
                self.tag
            );
            SettingsError::new("tlvs", problem)
        })
    }
}
