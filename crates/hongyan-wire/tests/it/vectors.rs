//! Bytes from other projects' tests, which cannot share a mistake with our own encoder.

use crate::harness::*;
use hongyan_core::traffic::ReceiptState;
use hongyan_wire::link::Delivery;
use hongyan_wire::smpp::pdu::{self, Header, Message};
use hongyan_wire::smpp::receipt::ReceiptText;
use serde_json::{Value, json};

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn message_fields(message: &Message<'_>) -> Value {
    json!({
        "service_type": text(message.service_type),
        "source_addr_ton": message.source.ton,
        "source_addr_npi": message.source.npi,
        "source_addr": text(message.source.addr),
        "dest_addr_ton": message.destination.ton,
        "dest_addr_npi": message.destination.npi,
        "destination_addr": text(message.destination.addr),
        "esm_class": message.esm_class,
        "validity_period": text(message.validity_period),
        "registered_delivery": message.registered_delivery,
        "data_coding": message.data_coding,
        "short_message": hex::encode(message.short_message),
    })
}

#[track_caller]
fn check_fields(found: Value, record: &Value) {
    for (name, value) in found.as_object().unwrap() {
        assert_eq!(value, &record["fields"][name], "{name} of {}", record["id"]);
    }
}

fn check_frame(bytes: &[u8], record: &Value) {
    let (header, body) = Header::read(bytes).unwrap();
    let Header { command_id, command_status, sequence_number } = header;
    check_fields(
        json!({"command_id": command_id, "command_status": command_status.0, "sequence_number": sequence_number}),
        record,
    );
    let mut again = Vec::new();
    header.write(&mut again, |out| match command_id {
        DELIVER => {
            let message = Message::read(DELIVER, body).unwrap();
            check_fields(message_fields(&message), record);
            for tlv in record["fields"]["TLVs"].as_array().into_iter().flatten() {
                let value = message.tlv(tlv["tag"].as_u64().unwrap() as u16).unwrap();
                assert_eq!(tlv["value"], hex::encode(value));
            }
            message.write(out);
        }
        NACK => {}
        _ => {
            check_fields(json!({"message_id": text(pdu::read_string(body))}), record);
            pdu::write_string(pdu::read_string(body), out);
        }
    });
    assert_eq!(again, bytes);
    if let Some(id) = record["derived"]["receipt"]["id"].as_str() {
        let Delivery::Receipt(receipt) = Harness::bound(profile()).delivery(bytes) else {
            panic!("no receipt");
        };
        assert_eq!((receipt.carrier_id.as_str(), receipt.state), (id, ReceiptState::Delivered));
    }
}

#[test]
#[cfg_attr(not(vectors), ignore = "HONGYAN_VECTORS is not set")]
fn every_vector_decodes_to_its_fields_and_encodes_back() {
    let folder = option_env!("HONGYAN_VECTORS_FOLDER").unwrap_or_default();
    let records: Vec<Value> = serde_json::from_slice(&std::fs::read(format!("{folder}/smpp.json")).unwrap()).unwrap();
    assert!(records.len() >= 10);
    for record in &records {
        let bytes = hex::decode(record["hex"].as_str().unwrap()).unwrap();
        if record["pdu"] == "receipt_text" {
            let ReceiptText { id, stat, err } = ReceiptText::parse(&bytes);
            check_fields(json!({"id": text(id), "stat": text(stat), "err": text(err)}), record);
        } else {
            check_frame(&bytes, record);
        }
    }
}
