//! The layouts of the PDUs, under the specification's field names. What is read borrows the frame.
//!
//! Reading accepts over-long fields, a missing last NUL and stray bytes at the end. Writing takes
//! fields that the caller has checked.

use super::Status;
use crate::fields::{self, find_tlv};
pub use crate::fields::{read_string, write_tlv};

pub mod command {
    pub const RESPONSE: u32 = 0x8000_0000;
    pub const GENERIC_NACK: u32 = RESPONSE;
    pub const BIND_RECEIVER: u32 = 0x01;
    pub const BIND_TRANSMITTER: u32 = 0x02;
    pub const SUBMIT_SM: u32 = 0x04;
    pub const DELIVER_SM: u32 = 0x05;
    pub const UNBIND: u32 = 0x06;
    pub const BIND_TRANSCEIVER: u32 = 0x09;
    pub const OUTBIND: u32 = 0x0B;
    pub const ENQUIRE_LINK: u32 = 0x15;
    pub const ALERT_NOTIFICATION: u32 = 0x102;
    pub const DATA_SM: u32 = 0x103;
    pub const SUBMIT_SM_RESP: u32 = RESPONSE | SUBMIT_SM;
    pub const DELIVER_SM_RESP: u32 = RESPONSE | DELIVER_SM;
    pub const UNBIND_RESP: u32 = RESPONSE | UNBIND;

    /// Such as `submit_sm_resp`, or the number of a command that we do not know.
    pub fn name(id: u32) -> hongyan_core::Name {
        let request = match id & !RESPONSE {
            BIND_RECEIVER => "bind_receiver",
            BIND_TRANSMITTER => "bind_transmitter",
            BIND_TRANSCEIVER => "bind_transceiver",
            SUBMIT_SM => "submit_sm",
            DELIVER_SM => "deliver_sm",
            DATA_SM => "data_sm",
            UNBIND => "unbind",
            ENQUIRE_LINK => "enquire_link",
            _ if id == GENERIC_NACK => return "generic_nack".into(),
            _ => return format!("{id:#010X}").into(),
        };
        [request, if id & RESPONSE == 0 { "" } else { "_resp" }].into_iter().collect()
    }
}

pub mod tag {
    pub const RECEIPTED_MESSAGE_ID: u16 = 0x001E;
    pub const SAR_MSG_REF_NUM: u16 = 0x020C;
    pub const SAR_TOTAL_SEGMENTS: u16 = 0x020E;
    pub const SAR_SEGMENT_SEQNUM: u16 = 0x020F;
    pub const SC_INTERFACE_VERSION: u16 = 0x0210;
    pub const NETWORK_ERROR_CODE: u16 = 0x0423;
    pub const MESSAGE_PAYLOAD: u16 = 0x0424;
    pub const MESSAGE_STATE: u16 = 0x0427;
}

/// Bits of `esm_class`.
pub mod esm {
    pub const MESSAGE_TYPE: u8 = 0x3C;
    pub const RECEIPT: u8 = 0x04;
    pub const DELIVERY_ACKNOWLEDGEMENT: u8 = 0x08;
    pub const INTERMEDIATE_NOTICE: u8 = 0x20;
    pub const UDH: u8 = 0x40;
}

pub const VERSION_3_4: u8 = 0x34;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub command_id: u32,
    pub command_status: Status,
    pub sequence_number: u32,
}

impl Header {
    pub const LENGTH: usize = 16;

    pub fn request(command_id: u32, sequence_number: u32) -> Self {
        Self { command_id, command_status: Status::OK, sequence_number }
    }

    /// The header of the response to this request.
    pub fn response(self, command_status: Status) -> Self {
        Self { command_id: self.command_id | command::RESPONSE, command_status, ..self }
    }

    /// Parts a whole frame into header and body.
    pub fn read(frame: &[u8]) -> Option<(Self, &[u8])> {
        let (header, body) = frame.split_first_chunk::<{ Self::LENGTH }>()?;
        let word = |index: usize| u32::from_be_bytes(header.as_chunks().0[index]);
        let header = Self { command_id: word(1), command_status: Status(word(2)), sequence_number: word(3) };
        Some((header, body))
    }

    /// Appends a whole frame.
    pub fn write(self, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        fields::write_frame(out, &[self.command_id, self.command_status.0, self.sequence_number], body);
    }
}

/// Which way messages go on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindKind {
    Transmitter,
    Receiver,
    Transceiver,
}

impl BindKind {
    pub fn command_id(self) -> u32 {
        match self {
            Self::Transmitter => command::BIND_TRANSMITTER,
            Self::Receiver => command::BIND_RECEIVER,
            Self::Transceiver => command::BIND_TRANSCEIVER,
        }
    }

    pub fn of(command_id: u32) -> Option<Self> {
        let kinds = [Self::Transmitter, Self::Receiver, Self::Transceiver];
        kinds.into_iter().find(|kind| kind.command_id() == command_id)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address<'a> {
    pub ton: u8,
    pub npi: u8,
    pub addr: &'a [u8],
}

impl Address<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[self.ton, self.npi]);
        write_string(self.addr, out);
    }
}

/// The body of all three binds. It has no `Debug`, because it holds a password.
#[derive(Clone, Copy)]
pub struct Bind<'a> {
    pub system_id: &'a [u8],
    pub password: &'a [u8],
    pub system_type: &'a [u8],
    pub interface_version: u8,
    pub address_range: Address<'a>,
}

impl<'a> Bind<'a> {
    pub fn read(body: &'a [u8]) -> Option<Self> {
        let mut body = Reader(body);
        Some(Self {
            system_id: body.string(),
            password: body.string(),
            system_type: body.string(),
            interface_version: body.byte()?,
            address_range: body.address()?,
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        for field in [self.system_id, self.password, self.system_type] {
            write_string(field, out);
        }
        out.push(self.interface_version);
        self.address_range.write(out);
    }
}

/// The body of `submit_sm` and `deliver_sm`. That of `data_sm` has some of the same fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Message<'a> {
    pub service_type: &'a [u8],
    pub source: Address<'a>,
    pub destination: Address<'a>,
    pub esm_class: u8,
    pub protocol_id: u8,
    pub priority_flag: u8,
    pub schedule_delivery_time: &'a [u8],
    pub validity_period: &'a [u8],
    pub registered_delivery: u8,
    pub replace_if_present_flag: u8,
    pub data_coding: u8,
    pub sm_default_msg_id: u8,
    pub short_message: &'a [u8],
    /// As on the wire; see [`tlv`](Self::tlv) and [`write_tlv`].
    pub tlvs: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn read(command_id: u32, body: &'a [u8]) -> Option<Self> {
        let mut body = Reader(body);
        let start = Self {
            service_type: body.string(),
            source: body.address()?,
            destination: body.address()?,
            esm_class: body.byte()?,
            ..Self::default()
        };
        if command_id == command::DATA_SM {
            return Some(Self { registered_delivery: body.byte()?, data_coding: body.byte()?, tlvs: body.0, ..start });
        }
        Some(Self {
            protocol_id: body.byte()?,
            priority_flag: body.byte()?,
            schedule_delivery_time: body.string(),
            validity_period: body.string(),
            registered_delivery: body.byte()?,
            replace_if_present_flag: body.byte()?,
            data_coding: body.byte()?,
            sm_default_msg_id: body.byte()?,
            short_message: body.byte().and_then(|length| body.bytes(length.into()))?,
            tlvs: body.0,
            ..start
        })
    }

    /// Writes the layout of `submit_sm` and `deliver_sm`.
    pub fn write(&self, out: &mut Vec<u8>) {
        write_string(self.service_type, out);
        self.source.write(out);
        self.destination.write(out);
        out.extend_from_slice(&[self.esm_class, self.protocol_id, self.priority_flag]);
        write_string(self.schedule_delivery_time, out);
        write_string(self.validity_period, out);
        out.extend_from_slice(&[
            self.registered_delivery,
            self.replace_if_present_flag,
            self.data_coding,
            self.sm_default_msg_id,
            self.short_message.len() as u8,
        ]);
        out.extend_from_slice(self.short_message);
        out.extend_from_slice(self.tlvs);
    }

    /// The value of an optional parameter. Any that the frame cuts short counts as absent.
    pub fn tlv(&self, wanted: u16) -> Option<&'a [u8]> {
        find_tlv(self.tlvs, wanted)
    }

    /// A numeric parameter, at whatever width the peer wrote it.
    pub fn tlv_number(&self, wanted: u16) -> Option<u32> {
        self.tlv(wanted).filter(|value| (1..=4).contains(&value.len())).map(fields::number)
    }

    /// The content, from whichever of its two places holds it.
    pub fn user_data(&self) -> &'a [u8] {
        let payload = self.tlv(tag::MESSAGE_PAYLOAD).filter(|payload| !payload.is_empty());
        payload.unwrap_or(self.short_message)
    }
}

pub fn write_string(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(value);
    out.push(0);
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Up to the next NUL, or else the end.
    fn string(&mut self) -> &'a [u8] {
        let string = read_string(self.0);
        self.0 = self.0.get(string.len() + 1..).unwrap_or_default();
        string
    }

    fn address(&mut self) -> Option<Address<'a>> {
        Some(Address { ton: self.byte()?, npi: self.byte()?, addr: self.string() })
    }
}
