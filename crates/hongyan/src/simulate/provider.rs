//! `hongyan simulate aliyun`, `tencent` and `twilio`.

use crate::log::Log;
use crate::process::Signals;
use crate::sandbox;
use anyhow::{Context, Result};
use clap::{Args, value_parser};
use hongyan_core::time::parse_duration;
use hongyan_sim::Credentials;
use hongyan_sim::providers::{self, ACCOUNT, Counts, Faults, PASSWORD, Sent, Simulator, TemplateState, Vendor};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

#[derive(Args)]
pub(crate) struct Options {
    /// Instead of the provider's port on 127.0.0.1
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// The key's id
    #[arg(long, default_value = ACCOUNT)]
    account: String,
    /// The key's secret, with which signatures are checked
    #[arg(long, default_value = PASSWORD)]
    password: String,
    /// Where Aliyun and Tencent post receipts: a URL on this machine. Twilio is told with each message
    #[arg(long, value_name = "URL")]
    call_back: Option<String>,
    /// Do not print what the phones receive
    #[arg(long, short)]
    quiet: bool,
    /// A template that is still in review. Any that is not named is approved
    #[arg(long, value_name = "ID")]
    pending: Vec<String>,
    /// A template that was rejected
    #[arg(long, value_name = "ID")]
    rejected: Vec<String>,
    #[command(flatten, next_help_heading = "Faults")]
    faults: FaultFlags,
}

#[derive(Args)]
struct FaultFlags {
    /// Wait so long before every answer
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    delay: Duration,
    /// Answer every request with this HTTP status, such as 503
    #[arg(long, value_name = "STATUS", value_parser = value_parser!(u16).range(200..600))]
    status: Option<u16>,
    /// Refuse every message with this code of the provider's, such as isv.OUT_OF_SERVICE
    #[arg(long, value_name = "CODE")]
    refuse: Option<String>,
    /// Take messages, and never answer for them
    #[arg(long)]
    never_answer: bool,
    /// Take messages, and close the connection instead of answering
    #[arg(long)]
    hang_up: bool,
    /// Wait so long before a message's fate shows
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    receipt_delay: Duration,
    /// Never tell a message's fate
    #[arg(long)]
    no_receipts: bool,
    /// Tell a message's fate only when asked
    #[arg(long)]
    no_callbacks: bool,
    /// Post each receipt so many more times
    #[arg(long, value_name = "N", default_value_t = 0)]
    repeat_receipts: u8,
    /// Report every message as undelivered
    #[arg(long)]
    undelivered: bool,
}

impl From<FaultFlags> for Faults {
    fn from(flags: FaultFlags) -> Self {
        Self {
            delay: flags.delay,
            http_status: flags.status,
            refuse_with: flags.refuse,
            never_answer: flags.never_answer,
            hang_up: flags.hang_up,
            receipt_delay: flags.receipt_delay,
            no_receipts: flags.no_receipts,
            no_callbacks: flags.no_callbacks,
            repeat_callbacks: flags.repeat_receipts,
            undelivered: flags.undelivered,
            ..Self::default()
        }
    }
}

fn tell(Sent { to, from, text, template, signature, params, .. }: Sent) -> String {
    if template.is_empty() {
        return format!("Phone {to} received from {from}: {text}");
    }
    let params: String = params.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    format!("Phone {to} received from {signature}{from}: template {template}{params}")
}

pub(super) async fn run(vendor: Vendor, port: u16, options: Options) -> Result<()> {
    let Options { listen, account, password, call_back, quiet, pending, rejected, faults } = options;
    let listen = listen.unwrap_or((Ipv4Addr::LOCALHOST, port).into());
    Log::default().start()?;
    let mut signals = Signals::catch()?;
    let credentials = Credentials { account, password };
    let simulator =
        Simulator::new(vendor, listen, providers::Options { credentials, faults: faults.into(), ..Default::default() })
            .await
            .with_context(|| format!("cannot listen on {listen}; choose another address with --listen"))?;
    call_back.map(|url| simulator.call_back(&url)).transpose().context("--call-back")?;
    pending.iter().for_each(|id| simulator.set_template(id, TemplateState::Pending));
    rejected.iter().for_each(|id| simulator.set_template(id, TemplateState::Rejected));
    if !quiet {
        sandbox::narrate(format!("Give the channel endpoint = {:?}", simulator.endpoint()), simulator.watch(), tell);
    }
    tracing::info!(?vendor, address = %simulator.address(), "listening");
    signals.stop(|| {}).await;
    let Counts { requests, accepted, refused, unauthorized, queries, called_back, .. } = simulator.counts();
    tracing::info!(requests, accepted, refused, unauthorized, queries, called_back, "stopped");
    Ok(())
}
