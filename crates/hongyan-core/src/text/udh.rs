//! The user data header, which tells a phone where a part belongs in a long text.

use crate::traffic::Concat;

const CONCAT_8_BIT: u8 = 0x00;
const CONCAT_16_BIT: u8 = 0x08;

/// The header for which [`encode`](super::encode) leaves room. It holds the reference's low byte.
pub fn header(concat: Concat) -> [u8; 6] {
    [5, CONCAT_8_BIT, 3, concat.reference as u8, concat.total, concat.index]
}

/// Parts user data that starts with a header into the place that the header gives, if any, and the
/// content. `None` if the header overruns the data or one of its elements overruns the header.
pub fn split(user_data: &[u8]) -> Option<(Option<Concat>, &[u8])> {
    let (mut elements, content) = take_counted(user_data)?;
    let mut concat = None;
    while let Some((&id, rest)) = elements.split_first() {
        let (value, rest) = take_counted(rest)?;
        match (id, value) {
            (CONCAT_8_BIT, &[reference, total, index]) => {
                concat = place(reference.into(), total, index);
            }
            (CONCAT_16_BIT, &[high, low, total, index]) => {
                concat = place(u16::from_be_bytes([high, low]), total, index);
            }
            _ => {}
        }
        elements = rest;
    }
    Some((concat, content))
}

/// A place as a peer gave it. `None` for the only part of a text, and for an impossible place.
pub fn place(reference: u16, total: u8, index: u8) -> Option<Concat> {
    (total > 1 && (1..=total).contains(&index)).then_some(Concat { reference, total, index })
}

fn take_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = bytes.split_first()?;
    rest.split_at_checked(length.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_has_an_eight_bit_reference() {
        let concat = Concat { reference: 0x1234, total: 3, index: 2 };
        assert_eq!(header(concat), [5, 0, 3, 0x34, 3, 2]);
    }

    #[test]
    fn every_element_is_walked() {
        let at = |reference, total, index| Some(Concat { reference, total, index });
        for (user_data, concat) in [
            ("0500030703026869", at(7, 3, 2)),
            ("060804123402016869", at(0x1234, 2, 1)),
            // Application ports, then the place.
            ("0b05040b8423f000030902026869", at(9, 2, 2)),
            ("0605040b8423f06869", None),
            ("006869", None),
            ("0500030701016869", None),
            ("0500030703006869", None),
            ("0500030703046869", None),
        ] {
            let bytes = hex::decode(user_data).unwrap();
            assert_eq!(split(&bytes), Some((concat, &b"hi"[..])), "{user_data}");
        }
    }

    #[test]
    fn a_header_that_overruns_is_refused() {
        for user_data in [&[][..], &[5, 0, 3, 1], &[3, 0, 3, 1, 2, 1], &[1, 0, 0]] {
            assert_eq!(split(user_data), None, "{user_data:?}");
        }
    }
}
