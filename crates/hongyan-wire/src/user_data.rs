//! A part's content behind its optional header, as all the protocols take it over from GSM.

use hongyan_core::text::{Alphabet, udh};
use hongyan_core::traffic::{Concat, Content};

/// One part's content, ready to be put in a message.
#[derive(Clone, Copy, Debug)]
pub struct UserData<'a> {
    pub alphabet: Alphabet,
    pub content: &'a [u8],
    pub concat: Option<Concat>,
}

pub(crate) fn with_header<'a>(concat: Concat, content: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    buffer.extend_from_slice(&udh::header(concat));
    buffer.extend_from_slice(content);
    buffer
}

/// `decode` gives `None` for content that is not text. `None` if the header is nonsense.
pub(crate) fn unpack(
    user_data: &[u8],
    has_header: bool,
    decode: impl FnOnce(&[u8]) -> Option<Vec<u16>>,
) -> Option<(Content, Option<Concat>)> {
    let (concat, bytes) = if has_header { udh::split(user_data)? } else { (None, user_data) };
    Some((decode(bytes).map_or_else(|| Content::Binary(bytes.to_vec()), Content::Text), concat))
}

/// With a header that is nonsense there is no telling where the text starts, so all of it is kept.
pub(crate) fn undecoded(user_data: &[u8]) -> (Content, Option<Concat>) {
    (Content::Binary(user_data.to_vec()), None)
}

/// GSM's data coding scheme. `None` for binary data and for alphabets that we cannot read.
pub(crate) fn alphabet(coding: u8, default: Alphabet) -> Option<Alphabet> {
    match coding {
        // From 0x10 up these are flash, class and waiting signs.
        0x00 | 0x10..=0x13 | 0xC0..=0xDF | 0xF0..=0xF3 | 0xF8..=0xFB => Some(default),
        0x08 | 0x18..=0x1B | 0xE0..=0xEF => Some(Alphabet::Ucs2),
        _ => None,
    }
}
