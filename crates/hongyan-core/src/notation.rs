//! Carriers' message ids in the other base. Some carriers answer in one and report in the other.

use crate::Name;
use smallvec::SmallVec;

/// `None` unless the id is all hexadecimal digits. The result has no leading zeros.
pub fn hex_to_decimal(id: &str) -> Option<Name> {
    convert(id, 16, 10)
}

/// `None` unless the id is all decimal digits. The result is in lower case, with no leading zeros.
pub fn decimal_to_hex(id: &str) -> Option<Name> {
    convert(id, 10, 16)
}

/// Long multiplication, since ids outgrow every integer type.
fn convert(id: &str, from: u32, to: u32) -> Option<Name> {
    if id.is_empty() {
        return None;
    }
    let mut lowest_first = SmallVec::<[u32; 40]>::from_slice(&[0]);
    for character in id.chars() {
        let mut carry = character.to_digit(from)?;
        for digit in &mut lowest_first {
            let sum = *digit * from + carry;
            (*digit, carry) = (sum % to, sum / to);
        }
        while carry > 0 {
            lowest_first.push(carry % to);
            carry /= to;
        }
    }
    lowest_first.iter().rev().map(|&digit| char::from_digit(digit, to)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_length_convert_both_ways() {
        for (hex, decimal) in [
            ("0", "0"),
            ("1a2b3c", "1715004"),
            ("ffffffffffffffff", "18446744073709551615"),
            ("100000000000000000000000000000000", "340282366920938463463374607431768211456"),
        ] {
            assert_eq!(hex_to_decimal(hex).unwrap(), decimal);
            assert_eq!(decimal_to_hex(decimal).unwrap(), hex);
        }
    }

    #[test]
    fn case_and_leading_zeros_do_not_matter() {
        assert_eq!(hex_to_decimal("001A2B3C").unwrap(), "1715004");
        assert_eq!(decimal_to_hex("0001715004").unwrap(), "1a2b3c");
    }

    #[test]
    fn an_id_in_another_notation_is_not_converted() {
        assert_eq!(decimal_to_hex("1a"), None);
        for id in ["", "100946e4-5a8f", "+1", "１"] {
            assert_eq!(hex_to_decimal(id), None, "{id}");
        }
    }
}
