//! What a submit or a delivery carries: its coding, its header and its `LinkID`.

use super::layout::{Field, Record};
use crate::fields::{name, read_string};
use crate::user_data::{self, UserData};
use encoding_rs::{EncoderResult, GB18030, GBK};
use hongyan_core::Name;
use hongyan_core::text::{self, Alphabet};
use hongyan_core::traffic::{Concat, Content};
use serde::Deserialize;

const ASCII: u8 = 0;
const UCS2: u8 = 8;
const CHINESE: u8 = 15;
const LONGEST: usize = 140;
/// The flag by the book, and SMPP's bit, which some gateways pass through.
const HAS_HEADER: u32 = 0x41;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    #[default]
    Ucs2,
    /// For texts of one part that it can hold. How a long text is cut in GBK is not defined.
    Gbk,
}

/// Fills in the content. An alphabet of one byte goes as ASCII. `None` if one part cannot hold it.
pub(super) fn pack<'a>(
    record: &mut Record<'a>,
    data: UserData<'a>,
    encoding: Encoding,
    buffer: &'a mut Vec<u8>,
) -> Option<()> {
    let coding = if data.alphabet == Alphabet::Ucs2 { UCS2 } else { ASCII };
    let (coding, content) = match data.concat {
        Some(concat) => {
            record.set_int(Field::Udhi, 1u8).set_int(Field::Total, concat.total).set_int(Field::Index, concat.index);
            (coding, user_data::with_header(concat, data.content, buffer))
        }
        None if (coding, encoding) == (UCS2, Encoding::Gbk) => {
            to_gbk(data.content, buffer).map_or((UCS2, data.content), |content| (CHINESE, content))
        }
        None => (coding, data.content),
    };
    record.set_int(Field::Coding, coding).set_content(content);
    (content.len() <= LONGEST).then_some(())
}

fn to_gbk<'a>(ucs2: &[u8], buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mut units = [0; LONGEST / 2];
    let units = units.get_mut(..ucs2.len() / 2)?;
    units.iter_mut().zip(ucs2.as_chunks().0).for_each(|(unit, pair)| *unit = u16::from_be_bytes(*pair));
    // The library would write the euro sign as a lone byte that only Windows knows.
    if units.contains(&('€' as u16)) {
        return None;
    }
    buffer.resize(LONGEST + 4, 0);
    let (result, _, length) = GBK.new_encoder().encode_from_utf16_without_replacement(units, buffer, true);
    (result == EncoderResult::InputEmpty).then_some(&buffer[..length])
}

/// Goes by the header alone: the fields that count parts often disagree with it.
pub(super) fn unpack(record: &Record<'_>) -> (Content, Option<Concat>) {
    let decode = |bytes: &[u8]| match record.int(Field::Coding) as u8 {
        CHINESE => Some(GB18030.decode_without_bom_handling(bytes).0.encode_utf16().collect()),
        coding => user_data::alphabet(coding, Alphabet::Ascii).map(|alphabet| text::decode(bytes, alphabet)),
    };
    let content = record.bytes(Field::Content);
    user_data::unpack(content, record.int(Field::Udhi) & HAS_HEADER != 0, decode)
        .unwrap_or_else(|| user_data::undecoded(content))
}

/// SGIP has it in a reserved field, which may hold anything.
pub(super) fn read_link_id(record: &Record<'_>) -> Option<Name> {
    let id = read_string(record.bytes(Field::LinkId)).trim_ascii();
    (!id.is_empty() && id.iter().all(u8::is_ascii_graphic)).then(|| name(id))
}

/// One that the field cannot hold came from another carrier, and would mean nothing to this one.
pub(super) fn set_link_id<'a>(record: &mut Record<'a>, id: Option<&'a str>, room: impl FnOnce() -> usize) {
    if let Some(id) = id.filter(|id| id.len() <= room()) {
        record.set(Field::LinkId, id);
    }
}
