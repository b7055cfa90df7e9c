//! The two roles of SMPP.

use crate::{Player, Script, Text};
use hongyan_wire::link::Session;
use hongyan_wire::smpp::client::{Client, Profile};
use hongyan_wire::smpp::pdu::BindKind;
use hongyan_wire::smpp::receipt::ReceiptIds;
use hongyan_wire::smpp::server::{Deliver, Server};
use hongyan_wire::smpp::{LongTexts, Status};
use std::sync::Arc;
use std::time::Instant;

impl Player for Client {
    fn request(session: &mut Session<Self>, now: Instant, ticket: u64, text: &Text<'_>) -> bool {
        session.send(now, ticket, &text.submit()).is_ok()
    }

    fn reply() -> bool {
        true
    }
}

impl Player for Server {
    fn request(session: &mut Session<Self>, now: Instant, ticket: u64, text: &Text<'_>) -> bool {
        let deliver = if text.is_receipt {
            Deliver::Receipt(text.report("1234"))
        } else {
            let long_texts = [LongTexts::Udh, LongTexts::Sar][ticket as usize % 2];
            Deliver::Text { from: "+8613800000001", to: "10690000", data: text.data(), long_texts }
        };
        session.send(now, ticket, deliver).is_ok()
    }

    fn reply() -> Result<&'static str, Status> {
        Ok("1234")
    }
}

pub fn play(script: &Script<'_>) {
    let profile = Profile {
        send_validity: true,
        receipts_by_content: script.option(0),
        long_texts: if script.option(1) { LongTexts::Sar } else { LongTexts::Udh },
        receipt_ids: match (script.option(2), script.option(3)) {
            (false, _) => ReceiptIds::Exact,
            (true, false) => ReceiptIds::HexToDecimal,
            (true, true) => ReceiptIds::DecimalToHex,
        },
        ..Profile::default()
    };
    script.play(Client::new(Arc::new(profile), BindKind::Transceiver), Server::new("fuzz".into()), |_| Ok(()));
}
