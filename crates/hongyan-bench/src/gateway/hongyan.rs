//! hongyan, with its default settings but for the window.

use super::{ACCOUNT, Feedback, Gateway, Launch, Link, PASSWORD, SENDER, WINDOW, Wiring, between};
use crate::http::Message;
use crate::inputs::Inputs;
use hongyan_sim::providers;
use serde_json::{Value, json};
use std::fmt::{self, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::path::PathBuf;

const KEY: &str = "made-up-key-of-the-benchmark";

pub(crate) struct Hongyan {
    pub(crate) wiring: Wiring,
    pub(crate) binary: PathBuf,
    /// Without one, the store is SQLite.
    pub(crate) database_url: Option<String>,
    pub(crate) idempotency_keys: bool,
    pub(crate) sends_codes: bool,
    pub(crate) link_rate: Option<u32>,
}

pub(crate) fn post_head(out: &mut String, path: &str, content_type: &str, length: usize) -> fmt::Result {
    write!(
        out,
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n\
         Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n"
    )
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
        self.link_rate.into_iter().for_each(|rate| channel["rate"] = json!(rate));
        channel
    }

    fn message(&self, inputs: &Inputs, index: usize, out: &mut String) -> fmt::Result {
        write!(out, r#"{{"to":"+{}","text":"{}""#, inputs.number(index), inputs.text(index).plain)?;
        if self.idempotency_keys {
            // As long and as unordered as the UUIDs that applications use.
            write!(out, r#","idempotency_key":"{:032x}""#, fastrand::Rng::with_seed(inputs.number(index)).u128(..))?;
        }
        out.write_str(if self.sends_codes { r#","class":"otp"}"# } else { "}" })
    }
}

impl Gateway for Hongyan {
    fn configuration(&self) -> anyhow::Result<(&'static str, String)> {
        let Wiring { feedback, carriers, sink, http, admin, .. } = &self.wiring;
        let mut file = json!({
            "default_region": "CN",
            "http": {"listen": http},
            "admin": {"listen": admin},
            "store": match &self.database_url {
                Some(url) => json!({"url": url, "secret": "made-up-secret-that-keys-the-stored-digests"}),
                None => json!({"url": "sqlite:hongyan.db"}),
            },
            "tenant": [{"name": "bench", "api_keys": [KEY]}],
            "channel": carriers.iter().enumerate().map(|(place, &at)| self.channel(place, at)).collect::<Value>(),
        });
        if *feedback == Feedback::Callbacks {
            file["tenant"][0]["webhook_url"] = json!(format!("http://{sink}/"));
        }
        Ok(("hongyan.toml", toml::to_string(&file)?))
    }

    fn launches(&self) -> Vec<Launch> {
        let probe = (self.wiring.http, "/readyz".into(), "ok");
        vec![Launch { name: "hongyan", program: self.binary.clone(), arguments: &["serve"], probe }]
    }

    fn request(&self, inputs: &Inputs, indexes: Range<usize>, body: &mut String, out: &mut String) -> fmt::Result {
        if self.wiring.feedback == Feedback::Entries {
            write!(body, r#"{{"to":"+{}"}}"#, inputs.number(indexes.start))?;
            return post(out, "/v1/verifications", body);
        }
        let (path, opening, closing) = match indexes.len() {
            1 => ("/v1/messages", "", ""),
            _ => ("/v1/messages/batch", r#"{"messages":["#, "]}"),
        };
        for index in indexes {
            body.push_str(if body.is_empty() { opening } else { "," });
            self.message(inputs, index, body)?;
        }
        body.push_str(closing);
        post(out, path, body)
    }

    fn delivered_to<'a>(&self, callback: &Message<'a>) -> Option<&'a str> {
        between(callback.body, r#""to":""#, '"').filter(|_| callback.body.contains(r#""type":"message.delivered""#))
    }
}
