//! Texts as bytes: which alphabet carries a text, and where it is cut into parts.

use serde::Deserialize;

/// The one-byte alphabet that a channel offers. A text that does not fit it goes as UCS-2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Alphabet {
    /// GSM 03.38, one septet to a byte.
    #[default]
    Gsm,
    Latin1,
    Ascii,
    /// None: every text goes as UCS-2.
    Ucs2,
}

/// How a channel wants its texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextFormat {
    pub alphabet: Alphabet,
    /// The carrier cuts long texts itself, so each goes as one part.
    pub whole: bool,
}

/// A text ready for the wire. The parts hold no concatenation header, but leave room for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoded {
    pub alphabet: Alphabet,
    pub parts: Vec<Vec<u8>>,
}
