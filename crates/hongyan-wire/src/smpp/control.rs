//! The frames that both roles treat alike: heartbeats, goodbyes and refusals.

use super::Status;
use super::pdu::{BindKind, Header, Message, command, write_string};
use super::receipt::{self, ReceiptIds};
use crate::fields::{name, read_string};
use crate::link::{Frame, Protocol, Refusal, Summary};
use std::ops::RangeInclusive;

/// The longest holds a `message_payload` of 64 KiB, with room to spare for the other fields.
pub(super) const FRAME_LENGTHS: RangeInclusive<usize> = Header::LENGTH..=72 * 1024;

#[derive(Default)]
pub(super) struct Sequence(u32);

impl Sequence {
    pub(super) fn next(&mut self) -> u32 {
        self.0 = self.0 % 0x7FFF_FFFF + 1;
        self.0
    }
}

/// Reads a frame that means nothing special to the role.
pub(super) fn read<P: Protocol<ReplyTo = Header>>(header: Header) -> Frame<P> {
    match header.command_id {
        command::ENQUIRE_LINK => Frame::Heartbeat(header),
        command::UNBIND => Frame::Goodbye(header),
        command::UNBIND_RESP => Frame::GoodbyeAnswer,
        command::GENERIC_NACK => Frame::Answer { sequence: header.sequence_number },
        // These two have no response, and answering a response could start an endless exchange.
        command::OUTBIND | command::ALERT_NOTIFICATION | command::RESPONSE.. => Frame::Other,
        _ => Frame::Refused(header, Refusal::Unsupported),
    }
}

/// The status and body of a response.
pub(super) fn read_answer(frame: &[u8]) -> (Status, &[u8]) {
    match Header::read(frame) {
        // A `generic_nack` is a refusal even if it gives no reason.
        Some((header, body)) if (header.command_id, header.command_status) != (command::GENERIC_NACK, Status::OK) => {
            (header.command_status, body)
        }
        _ => (Status::UNKNOWN_ERROR, &[]),
    }
}

pub(super) fn write_bare(header: Header, out: &mut Vec<u8>) {
    header.write(out, |_| {});
}

/// Answers `submit_sm`, `deliver_sm` or `data_sm`, or refuses a bind.
pub(super) fn write_response(to: Header, status: Status, message_id: &[u8], out: &mut Vec<u8>) {
    let bodiless_on_error = to.command_id == command::SUBMIT_SM || BindKind::of(to.command_id).is_some();
    to.response(status).write(out, |out| {
        if status == Status::OK || !bodiless_on_error {
            write_string(message_id, out);
        }
    });
}

pub(super) fn write_refusal(to: Header, refusal: Refusal, out: &mut Vec<u8>) {
    let status = match refusal {
        Refusal::Malformed => Status::INVALID_COMMAND_LENGTH,
        Refusal::NotLoggedIn => Status::INVALID_BIND_STATUS,
        Refusal::AlreadyLoggedIn => Status::ALREADY_BOUND,
        Refusal::Unsupported => {
            let nack = Header { command_id: command::GENERIC_NACK, ..to };
            return write_bare(nack.response(Status::INVALID_COMMAND_ID), out);
        }
    };
    write_response(to, status, b"", out);
}

pub(super) fn summarise(frame: &[u8]) -> Summary {
    let Some((Header { command_id, command_status, sequence_number }, body)) = Header::read(frame) else {
        return Summary::default();
    };
    let mut summary = Summary { command: command::name(command_id), sequence: sequence_number, ..Summary::default() };
    if command_id & command::RESPONSE != 0 {
        summary.status = command_status.raw();
    }
    match (command_id, Message::read(command_id, body)) {
        (command::SUBMIT_SM_RESP, _) => summary.id = name(read_string(body)),
        (command::SUBMIT_SM, Some(message)) => summary.phone = name(message.destination.addr),
        (command::DELIVER_SM | command::DATA_SM, Some(message)) => {
            summary.phone = name(message.source.addr);
            if let Some(receipt) = receipt::read(&message, ReceiptIds::Exact, false) {
                (summary.id, summary.status) = (receipt.carrier_id, receipt.raw);
            }
        }
        _ => {}
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequence_numbers_start_at_one_and_wrap_before_the_top_bit() {
        assert_eq!(Sequence::default().next(), 1);
        let mut sequence = Sequence(0x7FFF_FFFE);
        assert_eq!([sequence.next(), sequence.next()], [0x7FFF_FFFF, 1]);
    }
}
