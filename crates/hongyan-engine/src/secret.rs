//! The uses of the store's secret, each under a key of its own.

use crate::WebhookKey;
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use aws_lc_rs::rand::{SecureRandom, SystemRandom};
use hongyan_core::Text;
use secrecy::{ExposeSecret, SecretString};
use std::borrow::Cow;

/// Lets a store tell whether two nodes have the same secret, without learning it.
pub fn secret_check(secret: &SecretString) -> [u8; 16] {
    Secret::new(secret).digest(&[Some(b"secret check")])
}

pub(crate) struct Secret {
    requests: hmac::Key,
    webhooks: hmac::Key,
    codes: LessSafeKey,
}

impl Secret {
    pub(crate) fn new(secret: &SecretString) -> Self {
        let root = hmac::Key::new(HMAC_SHA256, secret.expose_secret().as_bytes());
        let derive = |purpose: &str| hmac::sign(&root, purpose.as_bytes());
        let codes = UnboundKey::new(&AES_256_GCM, derive("codes").as_ref()).expect("a SHA-256 tag is 32 bytes");
        Self {
            requests: hmac::Key::new(HMAC_SHA256, derive("requests").as_ref()),
            webhooks: hmac::Key::new(HMAC_SHA256, derive("webhooks").as_ref()),
            codes: LessSafeKey::new(codes),
        }
    }

    /// Keyed, because a plain digest of a request would give its six-digit code away.
    pub(crate) fn digest(&self, fields: &[Option<&[u8]>]) -> [u8; 16] {
        let mut bytes = Vec::with_capacity(512);
        for field in fields {
            bytes.extend(field.map_or(u32::MAX, |field| field.len() as u32).to_le_bytes());
            bytes.extend(field.unwrap_or_default());
        }
        *hmac::sign(&self.requests, &bytes).as_ref().first_chunk().expect("a SHA-256 tag is 32 bytes")
    }

    pub(crate) fn webhook_key(&self, tenant: &str) -> WebhookKey {
        WebhookKey::new(hmac::sign(&self.webhooks, tenant.as_bytes()).as_ref())
    }

    pub(crate) fn seal(&self, text: String) -> Text {
        let (mut nonce, mut sealed) = ([0; NONCE_LEN], text.into_bytes());
        SystemRandom::new().fill(&mut nonce).expect("the system has random numbers");
        self.codes
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed)
            .expect("a text is short");
        sealed.extend(nonce);
        Text::Sealed(sealed)
    }

    /// `None` if it is erased, or was sealed under another secret.
    pub(crate) fn open<'a>(&self, text: &'a Text) -> Option<Cow<'a, str>> {
        match text {
            Text::Plain(text) => Some(text.into()),
            Text::Sealed(sealed) => {
                let (sealed, &nonce) = sealed.split_last_chunk()?;
                let mut bytes = sealed.to_vec();
                let text =
                    self.codes.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?;
                Some(str::from_utf8(text).ok()?.to_owned().into())
            }
            Text::Erased => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_opens_only_under_its_own_secret() {
        let (ours, other) = (Secret::new(&"one".into()), Secret::new(&"two".into()));
        let sealed = ours.seal("Code 493021".into());
        assert!(matches!(&sealed, Text::Sealed(bytes) if !bytes.windows(6).any(|run| run == b"493021")));
        assert_eq!(ours.open(&sealed).as_deref(), Some("Code 493021"));
        assert_eq!(other.open(&sealed), None);
    }

    #[test]
    fn a_digest_depends_on_the_secret_and_on_where_fields_end() {
        let digest = |secret: &str, fields: &[Option<&[u8]>]| Secret::new(&secret.into()).digest(fields);
        assert_ne!(digest("one", &[Some(b"a")]), digest("two", &[Some(b"a")]));
        assert_ne!(digest("one", &[Some(b"a"), None]), digest("one", &[None, Some(b"a")]));
        assert_ne!(digest("one", &[Some(b"")]), digest("one", &[None]));
    }
}
