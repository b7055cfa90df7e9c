//! A hash whose values are stored, and so must be the same in every version and on every machine.

use siphasher::sip::SipHasher13;
use std::hash::Hasher;

/// SipHash, because tenants choose what is hashed and must not be able to aim at each other's keys.
pub fn stable_hash(fields: &[&[u8]]) -> i64 {
    let mut hasher = SipHasher13::new();
    for field in fields {
        hasher.write(&(field.len() as u32).to_le_bytes());
        hasher.write(field);
    }
    hasher.finish().cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_values_never_change() {
        assert_eq!(stable_hash(&[b"shop", b"order-1"]), -8_227_438_490_046_979_021);
        assert_ne!(stable_hash(&[b"ab", b"c"]), stable_hash(&[b"a", b"bc"]));
    }
}
