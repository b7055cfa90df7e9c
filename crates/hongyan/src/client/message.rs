//! A message as the API gives it, told as a story for a person.

use crate::terminal::harmless;
use hongyan_core::Status;
use serde::Deserialize;
use std::fmt::{self, Display};

#[derive(Deserialize)]
pub(super) struct Message {
    id: String,
    to: String,
    pub status: Status,
    #[serde(rename = "final")]
    pub is_final: bool,
    class: String,
    parts: u8,
    text: Option<String>,
    reference: Option<String>,
    error: Option<Error>,
    attempts: Vec<Attempt>,
    timeline: Vec<Entry>,
}

#[derive(Deserialize)]
struct Error {
    code: String,
    detail: String,
}

#[derive(Deserialize)]
struct Attempt {
    number: u32,
    channel: String,
    millis: Option<u32>,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    carrier_id: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    at: String,
    status: String,
    step: String,
    attempt: Option<u32>,
    part: Option<u8>,
    raw: Option<String>,
    error: Option<Error>,
}

impl Message {
    fn step(&self, entry: &Entry) -> String {
        let mut facts = vec![entry.step.clone()];
        let attempt = self.attempts.iter().find(|attempt| Some(attempt.number) == entry.attempt);
        if let Some(attempt) = attempt.filter(|_| entry.step == "answer") {
            facts.push(format!("attempt {} on {}", attempt.number, attempt.channel));
            facts.extend(attempt.millis.map(|millis| format!("{millis} ms")));
            facts.extend(attempt.parts.iter().filter_map(|part| Some(format!("id {}", part.carrier_id.as_ref()?))));
        }
        facts.extend(entry.part.filter(|_| self.parts > 1).map(|part| format!("part {part}")));
        facts.extend(entry.error.as_ref().map(|error| error.code.clone()));
        facts.extend(entry.raw.clone());
        format!("  {}  {:<11}  {}", entry.at, entry.status, facts.join(", "))
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, status, to, class, parts, .. } = self;
        let mut lines =
            vec![format!("{id}  {status}  to {to}, {class}, {parts} part{}", if *parts == 1 { "" } else { "s" })];
        lines.extend(self.text.as_ref().map(|text| format!("  text: {text}")));
        lines.extend(self.reference.as_ref().map(|reference| format!("  reference: {reference}")));
        lines.extend(self.timeline.iter().map(|entry| self.step(entry)));
        lines.extend(self.error.as_ref().map(|error| format!("  {}", error.detail)));
        f.write_str(&lines.iter().map(|line| harmless(line)).collect::<Vec<_>>().join("\n"))
    }
}
