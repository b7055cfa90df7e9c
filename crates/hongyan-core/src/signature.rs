//! The 【signature】 that every text to the mainland must carry.

use crate::Number;
use crate::text::{Encoded, TextFormat, encode};

pub fn is_mainland(number: Number) -> bool {
    number.starts_with(86)
}

/// The name in a signature at the front, and the text after it.
pub fn split(text: &str) -> Option<(&str, &str)> {
    text.trim_start().strip_prefix('【')?.split_once('】')
}

/// The text with this signature in front, once. A sender that put it at the end keeps it there.
pub fn signed(text: String, name: &str) -> String {
    let is_at_end = || {
        text.trim_end()
            .strip_suffix('】')
            .and_then(|rest| rest.strip_suffix(name))
            .is_some_and(|rest| rest.ends_with('【'))
    };
    if split(&text).is_some_and(|(front, _)| front == name) || is_at_end() {
        text
    } else {
        format!("【{name}】{text}")
    }
}

/// Encodes for a carrier that puts its own signature in front: ours is left out, and the first part
/// leaves room for theirs.
pub fn encode_unsigned(text: &str, carriers: &str, format: TextFormat) -> Encoded {
    let theirs = format!("【{carriers}】");
    let bare = split(text).map_or_else(|| text.trim_end().strip_suffix(&theirs).unwrap_or(text), |(_, rest)| rest);
    // The brackets are in no one-byte alphabet, so this is UCS-2.
    let mut encoded = encode(&format!("{theirs}{bare}"), format);
    encoded.parts[0].drain(..2 * theirs.encode_utf16().count());
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_added_once() {
        for (text, expected) in [
            ("你好", "【商城】你好"),
            ("【商城】你好", "【商城】你好"),
            ("你好【商城】", "你好【商城】"),
            ("你好【大商城】", "【商城】你好【大商城】"),
        ] {
            assert_eq!(signed(text.into(), "商城"), expected);
        }
    }

    #[test]
    fn a_carriers_own_signature_is_counted_and_not_doubled() {
        let units = |text: String| {
            encode_unsigned(&text, "示例科技", TextFormat::default())
                .parts
                .iter()
                .map(|part| part.len() / 2)
                .collect::<Vec<_>>()
        };
        assert_eq!(units("测".repeat(100)), [61, 39]);
        assert_eq!(units(format!("【商城】{}", "测".repeat(100))), [61, 39]);
        assert_eq!(units(format!("{}【示例科技】", "a".repeat(64))), [64]);
        assert_eq!(units("a".repeat(65)), [61, 4]);
    }
}
