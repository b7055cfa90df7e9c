//! Proving and checking who is connecting.

use super::dialect::{Command, Facts};
use super::layout::{Field, Record, padded};
use crate::fields::{fill_digits, name};
use hongyan_core::Name;
use md5::{Digest as _, Md5};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use subtle::ConstantTimeEq;

/// How an account that is shorter than its field enters the digest. Gateways disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Digest {
    Padded,
    Bare,
}

/// What we log in with. The strings must fit their fields.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub name: String,
    pub password: SecretString,
    /// Absent: the protocol's usual form.
    pub digest: Option<Digest>,
}

/// What a login shows for a password.
pub(super) fn proof(facts: &Facts, account: &[u8], password: &str, stamp: u32, form: Option<Digest>) -> [u8; 16] {
    let Some((gap, usual)) = facts.digest else {
        return padded(password.as_bytes());
    };
    let padding = match form.unwrap_or(usual) {
        Digest::Padded => facts.room(Command::Login, Field::Account).saturating_sub(account.len()),
        Digest::Bare => 0,
    };
    let mut time = [0; 10];
    fill_digits(stamp.into(), &mut time);
    md5(&[account, &[0; 32][..padding + gap], password.as_bytes(), &time])
}

fn md5(pieces: &[&[u8]]) -> [u8; 16] {
    pieces.iter().fold(Md5::new(), Md5::chain_update).finalize().into()
}

/// A peer's login. It has no `Debug`, because in SGIP it holds a password.
pub struct Login {
    pub account: Name,
    /// The peer means this connection to carry submits.
    pub submits: bool,
    /// The peer means this connection to carry receipts and inbound texts.
    pub delivers: bool,
    facts: &'static Facts,
    /// As it was hashed, which the trimmed name may not be.
    written_account: Vec<u8>,
    proof: [u8; 16],
    stamp: u32,
}

/// Our own proof that we know the password. The default proves nothing, which few clients notice.
#[derive(Clone, Copy, Default)]
pub struct Welcome(pub(super) [u8; 16]);

impl Login {
    pub(super) fn read(facts: &'static Facts, record: &Record<'_>) -> Self {
        let [submits, delivers, both] = facts.modes.map(|mode| mode == Some(record.int(Field::Mode)));
        Self {
            account: name(record.bytes(Field::Account)),
            submits: submits || both,
            delivers: delivers || both,
            facts,
            written_account: record.bytes(Field::Account).into(),
            proof: padded(record.bytes(Field::Proof)),
            stamp: record.int(Field::Timestamp),
        }
    }

    /// `None` unless the peer knows this password. Either form of digest will do.
    pub fn check(&self, password: &SecretString) -> Option<Welcome> {
        let (facts, password) = (self.facts, password.expose_secret());
        let proves = |form| proof(facts, &self.written_account, password, self.stamp, Some(form)).ct_eq(&self.proof);
        // A longer password would be compared by its start alone.
        let fits = facts.digest.is_some() || password.len() <= self.proof.len();
        let status: &[u8] = if facts.version == 0x20 { &[0] } else { &[0; 4] };
        (fits && bool::from(proves(Digest::Padded) | proves(Digest::Bare)))
            .then(|| Welcome(md5(&[status, &self.proof, password.as_bytes()])))
    }
}
