//! hongyan, with its default settings but for the window.

use super::Door;
use super::kannel::{reported, sendsms};
use super::{ACCOUNT, Feedback, Gateway, Launch, Link, PASSWORD, SENDER, WINDOW, Wiring, between};
use crate::http::Message;
use crate::inputs::Inputs;
use crate::stage::Setup;
use hongyan_sim::providers;
use serde_json::{Value, json};
use std::fmt::{self, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::path::PathBuf;

/// The first. Each has its number after these, in its name and in its key.
pub(crate) const TENANT: &str = "bench-0";
const KEY: &str = "made-up-key-of-the-benchmark-";
pub(crate) const TOKEN: &str = "made-up-token-of-the-benchmark";

pub(crate) struct Hongyan {
    pub(crate) wiring: Wiring,
    pub(crate) setup: Setup,
    pub(crate) binary: PathBuf,
    /// Without one, the store is SQLite.
    pub(crate) database_url: Option<String>,
    pub(crate) broker_url: Option<String>,
    /// The pseudo-terminal of a simulated one.
    pub(crate) modem: Option<String>,
    /// What the process is started with.
    pub(crate) environment: Vec<String>,
}

pub(crate) fn request_head(
    out: &mut String,
    line: [&str; 2],
    tenant: usize,
    content_type: &str,
    length: usize,
) -> fmt::Result {
    let [method, path] = line;
    write!(
        out,
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}{tenant}\r\n\
         Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n"
    )
}

pub(crate) fn post_head(out: &mut String, path: &str, content_type: &str, length: usize) -> fmt::Result {
    request_head(out, ["POST", path], 0, content_type, length)
}

pub(crate) fn post(out: &mut String, path: &str, body: &str) -> fmt::Result {
    post_head(out, path, "application/json", body.len()).and_then(|()| out.write_str(body))
}

impl Hongyan {
    fn channel(&self, place: usize, address: SocketAddr) -> Value {
        let mut channel = match self.wiring.link {
            Link::Smpp => json!({"kind": "smpp"}),
            Link::Cmpp2 => json!({"kind": "cmpp", "version": "2.0"}),
            Link::Cmpp3 => json!({"kind": "cmpp", "version": "3.0"}),
            Link::Sgip => json!({"kind": "sgip", "node_id": 3_010_012_345u32, "listen": self.wiring.extra}),
            Link::Smgp => json!({"kind": "smgp"}),
            Link::Modem => unreachable!("a modem has no address"),
            Link::Mm7 => {
                return json!({
                    "name": "mmsc", "kind": "mm7", "endpoint": format!("http://{address}/mm7"), "sender": SENDER,
                    "window": WINDOW, "callback_from": ["127.0.0.1"],
                });
            }
            Link::Twilio => {
                return json!({
                    "name": "provider", "kind": "twilio", "endpoint": format!("http://{address}"), "sender": SENDER,
                    "account": providers::ACCOUNT, "password": providers::PASSWORD,
                    "window": super::PROVIDER_WINDOW, "receipts": false,
                });
            }
        };
        for (key, value) in [
            ("name", json!(format!("carrier-{place}"))),
            ("address", json!(address)),
            ("account", json!(ACCOUNT)),
            ("password", json!(PASSWORD)),
            ("sender", json!(SENDER)),
            ("window", json!(WINDOW)),
            ("receipts", json!(matches!(self.wiring.feedback, Feedback::Receipts | Feedback::Callbacks))),
        ] {
            channel[key] = value;
        }
        self.setup.link_rate.into_iter().for_each(|rate| channel["rate"] = json!(rate));
        channel
    }

    fn tenant(&self, number: usize) -> Value {
        let mut tenant = json!({"name": format!("bench-{number}"), "api_keys": [format!("{KEY}{number}")]});
        match self.setup.door {
            Door::Smpp | Door::Cmpp => tenant["login"] = json!([{"account": ACCOUNT, "password": PASSWORD}]),
            Door::Sendsms => tenant["callback_networks"] = json!(["127.0.0.1"]),
            Door::Json if self.setup.names_callback => tenant["callback_networks"] = json!(["127.0.0.1"]),
            Door::Amqp | Door::AmqpRelay => {}
            Door::Json | Door::Phones { .. } if self.wiring.feedback == Feedback::Callbacks => {
                tenant["webhook_url"] = json!(format!("http://{}/", self.wiring.sink));
            }
            Door::Json | Door::Phones { .. } => {}
        }
        tenant
    }
}

impl Gateway for Hongyan {
    fn message(&self, inputs: &Inputs, index: usize, out: &mut String) -> fmt::Result {
        let text = &inputs.text(index).plain;
        write!(out, r#"{{"to":"+{}","#, inputs.number(index))?;
        if self.setup.is_templated {
            let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
            write!(out, r#""template":"halves","params":{{"start":"{start}","end":"{end}"}}"#)?;
        } else {
            write!(out, r#""text":"{text}""#)?;
        }
        if let Some(medium) = inputs.medium.get() {
            write!(out, r#","subject":"早报","media":["{medium}"]"#)?;
        }
        if self.setup.names_callback {
            write!(out, r#","callback_url":"http://{}/?to={}""#, self.wiring.sink, inputs.number(index))?;
        }
        if self.setup.idempotency_keys {
            // As long and as unordered as the UUIDs that applications use.
            write!(out, r#","idempotency_key":"{:032x}""#, fastrand::Rng::with_seed(inputs.number(index)).u128(..))?;
        }
        out.write_str(if self.setup.sends_codes { r#","class":"otp"}"# } else { "}" })
    }

    fn configuration(&self) -> anyhow::Result<(&'static str, String)> {
        let Wiring { carriers, sink, http, admin, extra, .. } = &self.wiring;
        let mut file = json!({
            "default_region": "CN",
            "http": {"listen": http},
            "admin": {"listen": admin, "token": TOKEN},
            "store": match &self.database_url {
                Some(url) => json!({"url": url, "secret": "made-up-secret-that-keys-the-stored-digests"}),
                None => json!({"url": "sqlite:hongyan.db"}),
            },
            "tenant": (0..self.setup.tenants).map(|number| self.tenant(number)).collect::<Value>(),
            "channel": carriers.iter().enumerate().map(|(place, &at)| self.channel(place, at)).collect::<Value>(),
        });
        if let Some(device) = &self.modem {
            file["channel"] = json!([{"name": "modem", "kind": "modem", "device": device, "sender": "+8613900000009"}]);
        }
        match self.setup.door {
            Door::Smpp => file["listener"] = json!([{"kind": "smpp", "listen": extra}]),
            Door::Cmpp => file["listener"] = json!([{"kind": "cmpp", "listen": extra}]),
            Door::Amqp => file["amqp"] = json!({"url": self.broker_url}),
            Door::Phones { has_rule: true } => {
                file["inbound"] = json!([{"to": SENDER, "tenant": TENANT, "url": format!("http://{sink}/")}])
            }
            _ => {}
        }
        Ok(("hongyan.toml", toml::to_string(&file)?))
    }

    fn launches(&self) -> Vec<Launch> {
        let probe = (self.wiring.http, "/readyz".into(), "ok");
        let arguments = [self.environment.clone(), vec![self.binary.display().to_string(), "serve".into()]].concat();
        Vec::from_iter((self.setup.door != Door::AmqpRelay).then(|| Launch {
            name: "hongyan",
            program: "env".into(),
            arguments,
            probe,
        }))
    }

    fn request(&self, inputs: &Inputs, indexes: Range<usize>, body: &mut String, out: &mut String) -> fmt::Result {
        if self.wiring.feedback == Feedback::Entries {
            write!(body, r#"{{"to":"+{}"}}"#, inputs.number(indexes.start))?;
            return post(out, "/v1/verifications", body);
        }
        if self.setup.door == Door::Sendsms {
            return sendsms(&self.wiring, [TENANT, &format!("{KEY}0")], inputs, indexes, out);
        }
        let tenant = indexes.start / indexes.len() % self.setup.tenants;
        let (path, opening, closing) = match indexes.len() {
            1 => ("/v1/messages", "", ""),
            _ => ("/v1/messages/batch", r#"{"messages":["#, "]}"),
        };
        for index in indexes {
            body.push_str(if body.is_empty() { opening } else { "," });
            self.message(inputs, index, body)?;
        }
        body.push_str(closing);
        request_head(out, ["POST", path], tenant, "application/json", body.len()).and_then(|()| out.write_str(body))
    }

    fn delivered_to<'a>(&self, callback: &Message<'a>) -> Option<&'a str> {
        let (kind, field) = match self.setup.door {
            Door::Sendsms => return reported(callback),
            Door::Phones { .. } => (r#""type":"message.received""#, r#""from":""#),
            _ => (r#""type":"message.delivered""#, r#""to":""#),
        };
        between(callback.body, field, '"').filter(|_| callback.body.contains(kind))
    }
}
