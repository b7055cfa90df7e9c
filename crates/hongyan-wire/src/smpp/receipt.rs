//! Delivery receipts. The specification gives only an example of their text, and carriers vary it.

use super::pdu::{Message, esm, tag};
use crate::class::receipt_state;
use crate::fields::{name, read_string};
use hongyan_core::traffic::{Receipt, ReceiptState};
use hongyan_core::{Name, notation};
use serde::Deserialize;

/// How an id changes between the answer to a submit and the receipt. Reading a receipt undoes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReceiptIds {
    #[default]
    Exact,
    /// Answers are in hexadecimal and receipts in decimal.
    HexToDecimal,
    /// Answers are in decimal and receipts in hexadecimal.
    DecimalToHex,
}

/// The words for `message_state`, from 1 up.
pub(super) const STATES: [&str; 8] =
    ["ENROUTE", "DELIVRD", "EXPIRED", "DELETED", "UNDELIV", "ACCEPTD", "UNKNOWN", "REJECTD"];

/// The fields that matter in a receipt's text. An absent one is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReceiptText<'a> {
    pub id: &'a [u8],
    pub stat: &'a [u8],
    pub err: &'a [u8],
}

impl<'a> ReceiptText<'a> {
    /// Takes keys in any order and case. Nothing after `text:` is looked at, since the echo of a
    /// message can hold a secret, or words that look like keys.
    pub fn parse(text: &'a [u8]) -> Self {
        let mut fields = Self::default();
        let words = before_echo(text).split(|&byte| byte <= b' ');
        let mut words = words.filter(|word| !word.is_empty()).peekable();
        while let Some(word) = words.next() {
            let Some(colon) = word.iter().position(|&byte| byte == b':') else {
                continue;
            };
            let field = match &word[..colon] {
                key if is(key, "id") => &mut fields.id,
                key if is(key, "stat") || is(key, "status") => &mut fields.stat,
                key if is(key, "err") || is(key, "error") => &mut fields.err,
                _ => continue,
            };
            let starts_key = |word: &[u8]| word.contains(&b':') || is(word, "submit") || is(word, "done");
            let value = match &word[colon + 1..] {
                [] => words.next_if(|word| !starts_key(word)).unwrap_or_default(),
                value => value,
            };
            if field.is_empty() {
                *field = value;
            }
        }
        fields
    }
}

fn is(word: &[u8], expected: &str) -> bool {
    word.eq_ignore_ascii_case(expected.as_bytes())
}

fn before_echo(text: &[u8]) -> &[u8] {
    let echo = text.windows(5).position(|key| key[4] == b':' && (is(key, "text:") || is(key, " txt:")));
    &text[..echo.unwrap_or(text.len())]
}

/// `None` if the message is not a receipt. One that names no id gets an empty one.
pub(super) fn read(message: &Message<'_>, ids: ReceiptIds, by_content: bool) -> Option<Receipt> {
    let message_type = message.esm_class & esm::MESSAGE_TYPE;
    let intermediate = message_type & esm::INTERMEDIATE_NOTICE != 0;
    let flagged = intermediate || message_type & esm::RECEIPT != 0 || message_type == esm::DELIVERY_ACKNOWLEDGEMENT;
    if !flagged && !by_content {
        return None;
    }
    let text = ReceiptText::parse(message.user_data());
    let carrier_id = carrier_id(message, text.id, ids);
    let stat = stat(message, text.stat);
    if !flagged && (carrier_id.is_empty() || stat.is_empty()) {
        return None;
    }
    let state = match receipt_state(stat) {
        // Such a notice tells of one failed try, and the carrier goes on trying.
        ReceiptState::Undelivered | ReceiptState::Unknown if intermediate => ReceiptState::Pending,
        state => state,
    };
    Some(Receipt {
        carrier_id,
        phone: name(message.source.addr),
        sender: name(message.destination.addr),
        state,
        raw: raw(message, stat, text.err),
    })
}

fn carrier_id(message: &Message<'_>, in_text: &[u8], ids: ReceiptIds) -> Name {
    let in_tlv = read_string(message.tlv(tag::RECEIPTED_MESSAGE_ID).unwrap_or_default());
    let id = name(if in_tlv.is_empty() { in_text } else { in_tlv });
    let convert = match ids {
        ReceiptIds::Exact => return id,
        ReceiptIds::HexToDecimal => notation::decimal_to_hex,
        ReceiptIds::DecimalToHex => notation::hex_to_decimal,
    };
    // A carrier that writes the id in two ways gives the parameter the notation of its answer.
    let differ =
        !in_text.is_empty() && !id.trim_start_matches('0').eq_ignore_ascii_case(name(in_text).trim_start_matches('0'));
    if differ { id } else { convert(&id).unwrap_or(id) }
}

/// The parameter wins, but where the text agrees with it the text's own word says more.
fn stat<'a>(message: &Message<'_>, in_text: &'a [u8]) -> &'a [u8] {
    let number = message.tlv_number(tag::MESSAGE_STATE);
    match number.and_then(|number| STATES.get(number.checked_sub(1)? as usize)) {
        Some(word) if in_text.is_empty() || receipt_state(in_text) != receipt_state(word.as_bytes()) => word.as_bytes(),
        _ => in_text,
    }
}

fn raw(message: &Message<'_>, stat: &[u8], in_text: &[u8]) -> Name {
    let in_tlv = match message.tlv(tag::NETWORK_ERROR_CODE) {
        Some(&[.., high, low]) => u16::from_be_bytes([high, low]),
        _ => 0,
    };
    let stat = name(stat);
    match (in_tlv, in_text) {
        (0, []) => stat,
        (0, err) => [&stat, " err:", &name(err)].into_iter().collect(),
        (err, _) => smol_str::format_smolstr!("{stat} err:{err:03}"),
    }
}
