//! `hongyan send`.

use super::message::Message;
use super::{Client, Common};
use crate::terminal::harmless;
use anyhow::{Result, ensure};
use clap::Args;
use hongyan_core::reading::Period;
use hongyan_core::time::parse_duration;
use hongyan_core::{Class, Status};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt;
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct Send {
    #[command(flatten)]
    message: NewMessage,
    /// Wait for the final status, by default up to 5m, and fail unless it is a success
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, num_args = 0..=1, require_equals = true, default_missing_value = "5m")]
    wait: Option<Duration>,
    #[command(flatten)]
    common: Common,
}

/// The gateway does the checking.
#[derive(Args, Serialize)]
struct NewMessage {
    /// The phone number
    to: String,
    /// The text
    #[arg(required_unless_present = "template")]
    text: Option<String>,
    /// A template, in place of the text
    #[arg(long)]
    template: Option<String>,
    /// The values of the template's variables
    #[arg(long, value_name = "JSON", value_parser = json)]
    params: Option<Box<RawValue>>,
    /// The sender, if not the channel's own
    #[arg(long)]
    from: Option<String>,
    /// otp, transactional or marketing
    #[arg(long)]
    class: Option<Class>,
    /// A free word, such as vip
    #[arg(long)]
    tag: Option<String>,
    /// Your own name for the message
    #[arg(long)]
    reference: Option<String>,
    /// Handed back in events
    #[arg(long, value_name = "JSON", value_parser = json)]
    metadata: Option<Box<RawValue>>,
    /// Where to post its events
    #[arg(long, value_name = "URL")]
    callback_url: Option<String>,
    /// When to send it, in RFC 3339
    #[arg(long, value_name = "TIME")]
    send_at: Option<String>,
    /// How long it is worth sending, such as 5m
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// Makes it safe to repeat the command
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

fn json(text: &str) -> serde_json::Result<Box<RawValue>> {
    RawValue::from_string(text.into())
}

#[derive(Deserialize)]
pub(super) struct Accepted {
    id: String,
    status: Status,
}

impl fmt::Display for Accepted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}  {}", harmless(&self.id), self.status)
    }
}

impl Send {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::new(self.common)?;
        let answer = client.post("/v1/messages", serde_json::to_string(&self.message)?)?;
        let accepted: Accepted = client.read(&answer)?;
        match self.wait {
            None => client.show(&answer.body, accepted),
            Some(patience) => follow(&client, &accepted.id, patience).map_err(|error| error.context(accepted.id)),
        }
    }
}

fn follow(client: &Client, id: &str, patience: Duration) -> Result<()> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        std::thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
        let (answer, is_late) = (client.get(&format!("/v1/messages/{id}"), &[]), began.elapsed() >= patience);
        // The message outlives a restart of the gateway, so the wait does too.
        if !is_late && !answer.as_ref().is_ok_and(|answer| answer.status < 500) {
            continue;
        }
        let answer = answer?;
        let message: Message = client.read(&answer)?;
        if message.is_final || is_late {
            client.show(&answer.body, &message)?;
            ensure!(message.is_final, "still {} after {}", message.status, Period(patience));
            ensure!(matches!(message.status, Status::Delivered | Status::Submitted), "ended as {}", message.status);
            return Ok(());
        }
    }
}
