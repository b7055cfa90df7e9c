//! `[[channel]]`.

use super::Source;
use super::document::{Mistake, require};
use super::values::{Label, Wait};
use hongyan_channels::{Bind, LongTexts, ReceiptIds, SmppChannel, SmppSettings, Tlv};
use hongyan_core::progress::Settle;
use hongyan_core::text::Alphabet;
use hongyan_engine::ChannelSettings;
use secrecy::SecretString;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MOST_CONNECTIONS: usize = 256;
const RATES: std::ops::RangeInclusive<f64> = 0.001..=1_000_000.0;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Smpp,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [[channel]]")]
pub(super) struct Section {
    name: Label,
    kind: Kind,
    address: String,
    account: String,
    password: Option<SecretString>,
    sender: Option<String>,
    connections: Option<usize>,
    window: Option<usize>,
    rate: Option<f64>,
    connect_timeout: Option<Wait>,
    heartbeat: Option<Wait>,
    response_timeout: Option<Wait>,
    tls: Option<bool>,
    ca_file: Option<PathBuf>,
    tls_name: Option<String>,

    receipts: Option<bool>,
    settle: Option<Settle>,
    receipt_timeout: Option<Wait>,
    receipt_ids: Option<ReceiptIds>,
    receipt_scope: Option<String>,
    receipts_by_content: Option<bool>,

    bind: Option<Bind>,
    system_type: Option<String>,
    service_type: Option<String>,
    address_range: Option<String>,
    source_ton: Option<u8>,
    source_npi: Option<u8>,
    destination_ton: Option<u8>,
    destination_npi: Option<u8>,
    strip_country_code: Option<u16>,
    alphabet: Option<Alphabet>,
    default_alphabet: Option<Alphabet>,
    long_texts: Option<LongTexts>,
    send_validity: Option<bool>,
    tlvs: Option<Vec<Tlv>>,
    retry_codes: Option<Vec<u32>>,
}

impl Section {
    fn read(self, folder: &Path, source: String) -> Result<(ChannelSettings, Arc<SmppChannel>), Mistake> {
        let Kind::Smpp = self.kind;
        let mut smpp = SmppSettings {
            address: self.address,
            account: self.account,
            ca_file: self.ca_file.map(|path| folder.join(path)),
            ..SmppSettings::default()
        };
        given!(self => smpp; password, sender, window, connect_timeout, heartbeat, response_timeout, tls, tls_name);
        given!(self => smpp; receipts, receipt_ids, receipt_scope, receipts_by_content);
        given!(self => smpp; bind, system_type, service_type, address_range, send_validity, tlvs, retry_codes);
        given!(self => smpp; source_ton, source_npi, destination_ton, destination_npi, strip_country_code);
        given!(self => smpp; alphabet, default_alphabet, long_texts);
        // The channel's own complaint would quote the address, password and all.
        require(
            !smpp.address.contains('@'),
            "address",
            "use only a host and a port; the login goes in account and password",
        )?;
        let channel =
            Arc::new(SmppChannel::new(smpp.clone()).map_err(|error| Mistake::new(error.setting, error.problem))?);

        let mut receipts = ChannelSettings::RECEIPTS;
        given!(self => receipts; settle);
        receipts.timeout = self.receipt_timeout.map_or(receipts.timeout, Into::into);
        let mut settings = ChannelSettings {
            // A reload takes up a new certificate under the old file name.
            source: (source + &smpp.ca_file.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default())
                .into(),
            sender: (!smpp.sender.is_empty()).then(|| smpp.sender.into()),
            window: smpp.window,
            receipts: smpp.receipts.then_some(receipts),
            response_timeout: smpp.response_timeout,
            ..ChannelSettings::new(self.name.0, channel.clone())
        };
        given!(self => settings; connections, rate);
        require(
            (1..=MOST_CONNECTIONS).contains(&settings.connections),
            "connections",
            format!("use 1 to {MOST_CONNECTIONS}"),
        )?;
        let cure = format!("use {} to {} parts a second, or leave it out for no limit", RATES.start(), RATES.end());
        require(settings.rate.is_none_or(|rate| RATES.contains(&rate)), "rate", cure)?;
        Ok((settings, channel))
    }
}

pub(super) fn read_all(
    sections: Vec<Section>,
    folder: &Path,
    source: &Source,
) -> Result<(Vec<ChannelSettings>, Vec<Arc<SmppChannel>>), Mistake> {
    require(
        !sections.is_empty(),
        "channel",
        "there is none; add a [[channel]] with a name, kind, address and account",
    )?;
    let mut names = std::collections::HashSet::new();
    let read = |(at, section): (usize, Section)| {
        require(
            names.insert(section.name.0.clone()),
            format!("channel.{at}.name"),
            "an earlier channel has this name; rename one",
        )?;
        let place = format!("channel.{at}");
        section.read(folder, source.of(&place)).map_err(|mistake| mistake.within(place))
    };
    sections.into_iter().enumerate().map(read).collect()
}
