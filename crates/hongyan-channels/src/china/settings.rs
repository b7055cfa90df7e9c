//! What an operator can set on a CMPP, SGIP or SMGP channel, and the checks on it.

use crate::error::{require, require_fit};
use crate::{SettingsError, transport};
use hongyan_wire::china::layout::Field;
use hongyan_wire::china::{Account, Command, Digest, Encoding, Fee, FeeType, Kind, Payer, Profile, is_valid_sender};
use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

const MOST_FEN: u32 = 99_999;

/// Those that [`SmppSettings`](crate::SmppSettings) has too mean the same here.
#[derive(Clone, Debug)]
pub struct ChinaSettings {
    pub kind: Kind,
    pub address: String,
    pub account: String,
    pub password: SecretString,
    /// Absent: the protocol's usual form.
    pub digest: Option<Digest>,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    pub tls_name: Option<String>,

    pub window: usize,
    pub connect_timeout: Duration,
    /// SGIP has no heartbeat, so after this long it logs out until there is something to send.
    pub heartbeat: Duration,
    pub response_timeout: Duration,

    /// The access number with any extension, for messages with no sender of their own.
    pub sender: String,
    /// The enterprise code. Absent: CMPP's account, the end of SGIP's node id, or none in SMGP.
    pub sp_id: Option<String>,
    pub service_id: String,
    /// SMGP's `MServiceID`.
    pub product_id: String,
    pub fee_type: FeeType,
    /// The price in fen.
    pub fee_code: u32,
    pub fee_payer: Payer,
    pub encoding: Encoding,
    pub send_validity: bool,
    pub retry_codes: Vec<u32>,
    pub receipts: bool,
    pub receipt_scope: Option<String>,

    /// SGIP's: 3, the area code filled to four digits with zeros at its end, and the enterprise code.
    pub node_id: Option<u32>,
    /// Where SGIP's carrier connects to bring receipts and inbound texts.
    pub listen: Option<SocketAddr>,
    /// What it logs in with there. Absent: the same as we do.
    pub listen_account: Option<String>,
    pub listen_password: Option<SecretString>,
    /// Where it may connect from. Absent: the host in `address`.
    pub listen_from: Option<Vec<IpNet>>,
}

impl ChinaSettings {
    /// It still needs `address` and `account`, and for SGIP `node_id` and `listen`.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            address: String::new(),
            account: String::new(),
            password: SecretString::default(),
            digest: None,
            tls: false,
            ca_file: None,
            tls_name: None,
            window: transport::WINDOW,
            connect_timeout: transport::CONNECT_TIMEOUT,
            heartbeat: transport::HEARTBEAT,
            response_timeout: transport::RESPONSE_TIMEOUT,
            sender: String::new(),
            sp_id: None,
            service_id: String::new(),
            product_id: String::new(),
            fee_type: FeeType::default(),
            fee_code: 0,
            fee_payer: Payer::default(),
            encoding: Encoding::default(),
            send_validity: true,
            retry_codes: Vec::new(),
            receipts: true,
            receipt_scope: None,
            node_id: None,
            listen: None,
            listen_account: None,
            listen_password: None,
            listen_from: None,
        }
    }

    pub(super) fn check(&self) -> Result<(), SettingsError> {
        let (dialect, facts) = (self.kind.dialect(), self.kind.dialect().facts());
        let (login, submit) = (|field| facts.room(Command::Login, field), |field| facts.room(Command::Submit, field));
        // A password that is only hashed has no field to fit.
        let password = if facts.digest.is_some() { 128 } else { login(Field::Proof) };
        for (setting, value, longest) in [
            ("account", self.account.as_str(), login(Field::Account)),
            ("password", self.password.expose_secret(), password),
            ("listen_account", self.listen_account.as_deref().unwrap_or_default(), login(Field::Account)),
            ("listen_password", self.listen_password.as_ref().map_or("", ExposeSecret::expose_secret), password),
            ("sp_id", &self.sp_id(), submit(Field::SpId)),
            ("service_id", &self.service_id, submit(Field::Service)),
            ("product_id", &self.product_id, submit(Field::Product)),
        ] {
            require_fit(setting, value, longest)?;
        }
        require(is_valid_sender(&self.sender), "sender", "is no access number; use at most 21 digits")?;
        require(self.fee_code <= MOST_FEN, "fee_code", format!("is too high; use at most {MOST_FEN} fen"))?;
        require(
            self.fee_code == 0 || self.fee_type != FeeType::Free,
            "fee_code",
            "has no effect while messages are free; set `fee_type` or remove it",
        )?;
        for &code in &self.retry_codes {
            let problem = format!("lists {code}, whose meaning is fixed; remove it");
            require(dialect.class(code).may_pass(), "retry_codes", problem)?;
        }
        if self.kind == Kind::Sgip {
            let cure = "use the node id that the carrier gave you, such as 3010012345";
            require(self.node_id.is_some(), "node_id", format!("is missing; {cure}"))?;
            let cure = "use the address that the carrier connects back to, such as \"0.0.0.0:8801\"";
            require(self.listen.is_some(), "listen", format!("is missing; {cure}"))?;
            let is_open = self.listen_from.as_ref().is_none_or(|networks| !networks.is_empty());
            require(is_open, "listen_from", "is empty; list the carrier's addresses or remove it")?;
        }
        Ok(())
    }

    fn sp_id(&self) -> String {
        self.sp_id.clone().unwrap_or_else(|| match self.kind {
            Kind::Cmpp2 | Kind::Cmpp3 => self.account.clone(),
            Kind::Sgip => format!("{:05}", self.node_id.unwrap_or_default() % 100_000),
            Kind::Smgp => String::new(),
        })
    }

    pub(super) fn profile(&self) -> Profile {
        Profile {
            kind: self.kind,
            clock: || SystemTime::now().into(),
            account: Account { name: self.account.clone(), password: self.password.clone(), digest: self.digest },
            sender: self.sender.clone(),
            sp_id: self.sp_id(),
            service_id: self.service_id.clone(),
            product_id: self.product_id.clone(),
            fee: Fee { kind: self.fee_type, fen: self.fee_code, payer: self.fee_payer },
            encoding: self.encoding,
            receipts: self.receipts,
            send_validity: self.send_validity,
            retry_codes: self.retry_codes.clone(),
            node_id: self.node_id.unwrap_or_default(),
            // Low enough that gateways which read it as signed see no negative number for long.
            counter: fastrand::u32(..1 << 30).into(),
        }
    }
}
