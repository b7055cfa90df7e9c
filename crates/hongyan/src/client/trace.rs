//! `hongyan trace`.

use super::message::Message;
use super::{Client, Common};
use crate::terminal::harmless;
use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use hongyan_core::MessageId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Args)]
pub(crate) struct Trace {
    /// A message's id, or a phone number
    #[arg(value_name = "ID|NUMBER")]
    subject: String,
    /// How many of a number's messages to show, newest first
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u16).range(1..=1000))]
    limit: u16,
    #[command(flatten)]
    common: Common,
}

#[derive(Default, Deserialize, Serialize)]
struct List {
    data: Vec<Box<RawValue>>,
    next: Option<String>,
    /// Codes that the abuse limits kept from becoming messages.
    #[serde(default)]
    refusals: Vec<Refused>,
}

#[derive(Deserialize)]
struct History {
    refusals: Vec<Refused>,
}

#[derive(Deserialize, Serialize)]
struct Refused {
    at: String,
    limit: String,
}

impl Trace {
    pub(crate) fn run(self) -> Result<()> {
        let (client, subject) = (Client::new(self.common)?, self.subject.trim());
        if subject.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let answer = client.get(&format!("/v1/messages/{}", subject.parse::<MessageId>()?), &[])?;
            return client.show(&answer.body, client.read::<Message>(&answer)?);
        }
        let mut list = latest(&client, subject, self.limit.into())?;
        let number = percent_encoding::utf8_percent_encode(subject, percent_encoding::NON_ALPHANUMERIC);
        list.refusals = client.read::<History>(&client.get(&format!("/v1/numbers/{number}"), &[])?)?.refusals;
        let stories = list.data.iter().map(|json| Ok(serde_json::from_str::<Message>(json.get())?.to_string()));
        let mut stories = stories.collect::<Result<Vec<_>>>()?;
        let refused =
            |Refused { at, limit }: &Refused| harmless(&format!("{at}  a code was refused by the limit on {limit}"));
        stories.extend(
            (!list.refusals.is_empty()).then(|| Vec::from_iter(list.refusals.iter().rev().map(refused)).join("\n")),
        );
        ensure!(client.json || !stories.is_empty(), "this tenant has no message to that number");
        client.show(&serde_json::to_string(&list)?, stories.join("\n\n"))
    }
}

/// A page can be short although there are more.
fn latest(client: &Client, number: &str, limit: usize) -> Result<List> {
    let mut list = List::default();
    loop {
        let (cursor, wanted) = (list.next.unwrap_or_default(), (limit - list.data.len()).to_string());
        let page: List =
            client.read(&client.get("/v1/messages", &[("to", number), ("limit", &wanted), ("cursor", &cursor)])?)?;
        list.data.extend(page.data);
        list.next = page.next;
        if list.next.is_none() || list.data.len() >= limit {
            return Ok(list);
        }
    }
}
