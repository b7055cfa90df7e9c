//! Bytes from other projects' tests, which cannot share a mistake with our own encoder.

use super::deliveries::receipt;
use super::*;
use hongyan_core::traffic::Content;
use hongyan_wire::china::layout::{Field, Form, Layout, Record};
use hongyan_wire::china::{Command, Header, find_tlv, read_cmpp_report};
use serde_json::{Map, Value, json};

fn bytes(hex: &Value) -> Vec<u8> {
    hex::decode(hex.as_str().unwrap()).unwrap()
}

/// In the notation of the vectors.
fn fields(layout: Layout, record: &Record<'_>, expected: &Value) -> Map<String, Value> {
    let text = |bytes| Value::from(str::from_utf8(bytes).unwrap());
    let value = |&(name, field, form): &(&str, Field, Form)| {
        let value = match form {
            Form::Int(0) | Form::Text(0) | Form::Bytes(0) | Form::TaggedInt(_) | Form::TaggedText(..) => return None,
            Form::Int(_) | Form::Elastic(_) => record.int(field).into(),
            Form::Text(_) => text(record.bytes(field)),
            Form::List(_) => record.phones().map(text).collect(),
            Form::Bytes(12) => record.bytes(field).as_chunks().0.iter().map(|word| u32::from_be_bytes(*word)).collect(),
            Form::Bytes(_) | Form::Counted => hex::encode(record.bytes(field)).into(),
            Form::Rest => Value::from_iter(expected[name].as_array().unwrap().iter().map(|tlv| {
                let value = find_tlv(record.bytes(field), tlv["tag"].as_u64().unwrap() as u16);
                json!({"tag": tlv["tag"], "value": value.map(hex::encode)})
            })),
        };
        Some((name.to_owned(), value))
    };
    layout.iter().filter_map(value).collect()
}

fn check_frame(kind: Kind, vector: &Value) {
    let (frame, expected) = (bytes(&vector["hex"]), &vector["fields"]);
    let version = if vector["version"] == "1.3" { 0x13 } else { kind.dialect().facts().version };
    let facts = kind.dialect().for_version(version.into()).facts();
    let (header, body) = Header::read(facts, &frame).unwrap();
    let pdu = header.pdu(facts).unwrap();
    let (layout, ending) = if header.is_response() { (pdu.response, "_resp") } else { (pdu.request, "") };
    assert!(vector["pdu"].as_str().unwrap().eq_ignore_ascii_case(&format!("{}{ending}", pdu.name)));
    let record = Record::read(layout, body).unwrap();

    let (length, Header { command_id, origin: [node, stamp], sequence }) = (frame.len(), header);
    let mut found = match kind {
        Cmpp2 | Cmpp3 => json!({"Total_Length": length, "Command_Id": command_id, "Sequence_Id": sequence}),
        Sgip => {
            json!({"header": {"MessageLength": length, "CommandID": command_id, "SequenceNumber": [node, stamp, sequence]}})
        }
        Smgp => json!({"PacketLength": length, "RequestID": command_id, "SequenceID": sequence}),
    };
    found.as_object_mut().unwrap().extend(fields(layout, &record, expected));
    assert_eq!(&found, expected, "{}", vector["id"]);

    let mut again = Vec::new();
    header.write(facts, layout, &record, &mut again);
    let has_stray_byte = vector["pdu"] == "Active_Test_Resp" && vector["note"].is_string();
    assert!(again == frame || has_stray_byte, "{}", vector["id"]);
    if !header.is_response() {
        check_meaning(kind, version, pdu.command, &frame, vector);
    }
}

/// What the roles make of it.
fn check_meaning(kind: Kind, version: u8, command: Command, frame: &[u8], vector: &Value) {
    let derived = &vector["derived"];
    let text = derived["text"].as_str().map(|text| Content::Text(text.encode_utf16().collect()));
    match command {
        Command::Login => {
            let Some(Event::Login(login)) = hear(&mut listen(kind), frame).pop() else { panic!("no login") };
            let secret = derived["secret"].as_str().or(vector["fields"]["LoginPassword"].as_str()).unwrap();
            assert!(login.check(&secret.into()).is_some(), "{}", vector["id"]);
        }
        Command::Submit => {
            let (mut server, mut login) = (listen(kind), written(&mut dial(profile(kind))));
            if kind == Smgp {
                login[41] = version;
            }
            hear(&mut server, &login);
            server.answer_login(Instant::now(), Ok(Default::default()));
            let Some(Event::Request { request, .. }) = hear(&mut server, frame).pop() else { panic!("no submit") };
            assert_eq!((Some(request.content), request.concat.is_some()), (text, derived["udh"].is_string()));
            assert_eq!(request.also_to.len(), usize::from(vector["fields"]["UserCount"] == 2));
        }
        Command::Deliver => match delivery(kind, frame) {
            Delivery::Inbound(part) => assert_eq!(Some(part.content), text),
            Delivery::Receipt(receipt) => {
                assert_eq!((&vector["fields"]["IsReport"], &*receipt.carrier_id), (&json!(1), ""))
            }
        },
        _ => {}
    }
}

fn check_report(kind: Kind, vector: &Value) {
    let (content, expected) = (bytes(&vector["hex"]), &vector["fields"]);
    let found = receipt(kind, &content);
    if kind == Smgp {
        // The counts, the dates and the echo are never read.
        let raw = format!("{} err:{} SMGP", expected["Stat"].as_str().unwrap(), expected["Err"].as_str().unwrap());
        assert_eq!(json!([found.carrier_id, found.raw]), json!([expected["Id"], raw]));
    } else {
        let (layout, record) = read_cmpp_report(&content).unwrap();
        assert_eq!(&Value::from(fields(layout, &record, expected)), expected);
        assert_eq!(found.carrier_id.as_str(), vector["derived"]["Msg_Id"]["decimal"]);
    }
}

#[test]
#[cfg_attr(not(vectors), ignore = "HONGYAN_VECTORS is not set")]
fn every_vector_decodes_to_its_fields_and_encodes_back() {
    let folder = option_env!("HONGYAN_VECTORS_FOLDER").unwrap_or_default();
    for (file, kind) in [("cmpp", Cmpp3), ("sgip", Sgip), ("smgp", Smgp)] {
        let vectors: Vec<Value> =
            serde_json::from_slice(&std::fs::read(format!("{folder}/{file}.json")).unwrap()).unwrap();
        assert!(vectors.len() >= 9);
        for vector in &vectors {
            let kind = if vector["version"] == "2.0" { Cmpp2 } else { kind };
            let is_content = kind != Sgip && vector["pdu"].as_str().unwrap().eq_ignore_ascii_case("report");
            if is_content { check_report(kind, vector) } else { check_frame(kind, vector) }
        }
    }
}
