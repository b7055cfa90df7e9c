//! Addresses as people write them, and their type of number (TON) and numbering plan (NPI).

use super::pdu::Address;
use crate::fields::name;
use hongyan_core::Name;

const INTERNATIONAL: u8 = 1;
const ALPHANUMERIC: u8 = 5;
const E164: u8 = 1;

/// Whether `source_addr` can hold it: up to 20 printable ASCII characters after any plus sign.
pub fn is_valid_sender(sender: &str) -> bool {
    let addr = Address::parse(sender).addr;
    addr.len() <= 20 && addr.iter().all(|byte| (b' '..=b'~').contains(byte))
}

impl<'a> Address<'a> {
    /// `+8613800000001` is international, `10690000` of unknown type, and `Shop` alphanumeric.
    pub fn parse(written: &'a str) -> Self {
        let numeric = |addr: &[u8]| addr.iter().all(u8::is_ascii_digit);
        match written.as_bytes() {
            [b'+', addr @ ..] if numeric(addr) => Self::international(addr),
            addr if numeric(addr) => Self { ton: 0, npi: 0, addr },
            addr => Self { ton: ALPHANUMERIC, npi: 0, addr },
        }
    }

    pub(super) fn international(addr: &'a [u8]) -> Self {
        Self { ton: INTERNATIONAL, npi: E164, addr }
    }

    pub(super) fn national(addr: &'a [u8]) -> Self {
        Self { ton: 0, npi: E164, addr }
    }

    pub(super) fn overridden(self, ton: Option<u8>, npi: Option<u8>) -> Self {
        Self { ton: ton.unwrap_or(self.ton), npi: npi.unwrap_or(self.npi), ..self }
    }

    /// With a plus sign in front if the peer marked it as international.
    pub(super) fn written(self) -> Name {
        let addr = name(self.addr);
        // No country code starts with 0, so such an address has a prefix of its own.
        if self.ton == INTERNATIONAL && addr.starts_with(|first| ('1'..='9').contains(&first)) {
            return ["+", &addr].into_iter().collect();
        }
        addr
    }
}
