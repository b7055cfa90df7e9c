//! Reading answers and callbacks leniently, and keeping only what is safe to show.

use crate::{CallbackError, Called};
use hongyan_core::Name;
use hongyan_core::traffic::{Content, InboundPart, Receipt, ReceiptState};
use hongyan_wire::signing::sha256_hex;
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;

const LONGEST_WORD: usize = 128;
/// So many digits in a row may be a phone number.
const NUMBER_LENGTH: usize = 7;
/// So many within other words may be a verification code.
const CODE_LENGTH: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    /// Read as an object.
    Form,
    /// Read as a list, cut at white space and at `,` `;` `|`.
    Words,
}

impl Format {
    pub(super) fn read(self, bytes: &[u8]) -> Value {
        match self {
            Self::Json => {
                serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)).unwrap_or_default()
            }
            Self::Form => form_urlencoded::parse(bytes.trim_ascii()).collect(),
            Self::Words => String::from_utf8_lossy(bytes)
                .split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|'))
                .filter(|word| !word.is_empty())
                .collect(),
        }
    }
}

/// Providers write the same field now as a string, now as a number. Empty for anything else.
pub(super) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        _ => "".into(),
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn id(value: &Value) -> Option<Name> {
    let id = text(value);
    ((1..=LONGEST_WORD).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())).then(|| id.into())
}

/// Providers echo texts and numbers in their errors, so only what looks like a code is kept.
pub(super) fn code(value: &Value) -> Option<Name> {
    let code = text(value);
    let is_plain = code.len() <= LONGEST_WORD
        && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte))
        && code
            .split(|c: char| !c.is_ascii_digit())
            .all(|digits| digits.len() < if digits == code { NUMBER_LENGTH } else { CODE_LENGTH });
    (!code.is_empty()).then(|| if is_plain { code.into() } else { "(withheld)".into() })
}

/// As in HTTP and mail.
pub(super) fn date(text: &str) -> Option<jiff::Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

/// A reviewer's words about a template.
pub(super) fn reason(value: &Value) -> String {
    let reason: String = text(value).chars().filter(|c| !c.is_control()).take(200).collect();
    if reason.is_empty() { "no reason was given".into() } else { reason }
}

/// A final word on a message.
pub(super) struct Report {
    state: ReceiptState,
    raw: Name,
}

impl Report {
    pub(super) fn new<const N: usize>(is_delivered: bool, codes: [&Value; N]) -> Self {
        let state = if is_delivered { ReceiptState::Delivered } else { ReceiptState::Undelivered };
        Self { state, raw: codes.into_iter().filter_map(code).collect::<Vec<_>>().join(" ").into() }
    }

    /// Word that a message is on its way.
    pub(super) fn pending(state: &Value) -> Self {
        Self { state: ReceiptState::Pending, ..Self::new(false, [state]) }
    }

    pub(super) fn receipt(self, carrier_id: Name, phone: impl Into<Name>) -> Receipt {
        Receipt { carrier_id, phone: phone.into(), sender: Name::default(), state: self.state, raw: self.raw }
    }
}

/// One entry of a callback.
pub(super) enum Item {
    Receipt(Receipt),
    /// Without an `id`, a repeat is known by a digest of the whole entry.
    Text {
        from: Name,
        to: Name,
        text: String,
        id: Option<Name>,
    },
}

/// Reads a list of entries, or a single one. One that cannot be read does not lose the others.
pub(super) fn called(
    body: &Value,
    read: impl Fn(&Value) -> Option<Item>,
    content_type: &'static str,
    answer: &str,
) -> Result<Called, CallbackError> {
    let entries = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
    let mut called = Called { receipts: Vec::new(), inbound: Vec::new(), content_type, answer: answer.into() };
    let mut unread = 0;
    for entry in entries {
        match read(entry) {
            Some(Item::Receipt(receipt)) => called.receipts.push(receipt),
            Some(Item::Text { from, to, text, id }) => {
                let content = Content::Text(text.encode_utf16().collect());
                let id = id.unwrap_or_else(|| sha256_hex(entry.to_string())[..32].into());
                called.inbound.push((InboundPart { from, to, content, concat: None, link_id: None }, id));
            }
            None => unread += 1,
        }
    }
    if unread > 0 && unread == entries.len() {
        return Err(CallbackError::Malformed("the callback is neither a receipt nor a text from a phone".into()));
    }
    if unread > 0 {
        tracing::warn!(unread, "a callback held entries that are neither a receipt nor a text from a phone");
    }
    Ok(called)
}
