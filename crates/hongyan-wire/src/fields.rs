//! The pieces that frames are made of in every protocol.

use hongyan_core::Name;

/// Appends a frame, and then fills in the length that it starts with.
pub(crate) fn write_frame(out: &mut Vec<u8>, header: &[u32], body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    header.iter().for_each(|word| out.extend_from_slice(&word.to_be_bytes()));
    body(out);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// The value must be under 64 KiB.
pub fn write_tlv(tag: u16, value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice([tag, value.len() as u16].map(u16::to_be_bytes).as_flattened());
    out.extend_from_slice(value);
}

/// The value of an optional parameter. Any that the frame cuts short counts as absent.
pub fn find_tlv(mut tlvs: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let (tag, length) = (number(tlvs.split_off(..2)?), number(tlvs.split_off(..2)?));
        let value = tlvs.split_off(..length as usize)?;
        if tag == u32::from(wanted) {
            return Some(value);
        }
    }
}

/// A big-endian number of up to four bytes.
pub(crate) fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

/// The string that the bytes start with: up to the first NUL, or else the end.
pub fn read_string(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

/// A field of the peer's as text: UTF-8 if it is that, else Latin-1, and never of absurd length.
pub(crate) fn name(field: &[u8]) -> Name {
    let field = field[..field.len().min(128)].trim_ascii();
    match str::from_utf8(field) {
        Ok(text) => Name::new(text),
        Err(_) => field.iter().copied().map(char::from).collect(),
    }
}

/// The decimal digits of a number, without the cost of `format!`.
pub(crate) fn digits(mut number: u64, buffer: &mut [u8; 20]) -> &[u8] {
    let mut start = buffer.len();
    loop {
        start -= 1;
        buffer[start] = b'0' + (number % 10) as u8;
        number /= 10;
        if number == 0 {
            return &buffer[start..];
        }
    }
}

/// Fills a field with the last digits of a number, with zeros in front.
pub(crate) fn fill_digits(mut number: u64, field: &mut [u8]) {
    for digit in field.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
