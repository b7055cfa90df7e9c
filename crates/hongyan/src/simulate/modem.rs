//! `hongyan simulate modem`.

use crate::log::Log;
use crate::process::Signals;
use crate::sandbox;
use anyhow::{Context, Result};
use clap::{Args, value_parser};
use hongyan_core::inbound::Inbound;
use hongyan_sim::modem::{Counts, Faults, Modem};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Args)]
pub(crate) struct Options {
    /// Make this a symbolic link to the pseudo-terminal, whose own name changes from run to run
    #[arg(long, value_name = "PATH")]
    link: Option<PathBuf>,
    /// Lock the SIM with this PIN
    #[arg(long)]
    pin: Option<String>,
    /// Do not print what the phones receive
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten, next_help_heading = "Faults")]
    faults: FaultFlags,
}

#[derive(Args)]
struct FaultFlags {
    /// Refuse every PDU with this +CMS ERROR, such as 42
    #[arg(long, value_name = "CODE")]
    refuse: Option<u16>,
    /// Let every Nth PDU reach its phone, and never answer it
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    ignore_every: Option<u64>,
    /// Report every part as undelivered
    #[arg(long)]
    undelivered: bool,
    /// Send no status report
    #[arg(long)]
    no_receipts: bool,
    /// Store no status report, and send each as +CDS
    #[arg(long)]
    direct_reports: bool,
    /// Find no network
    #[arg(long)]
    no_network: bool,
    /// Answer nothing at all
    #[arg(long)]
    silent: bool,
}

impl From<FaultFlags> for Faults {
    fn from(flags: FaultFlags) -> Self {
        const NOT_OBTAINABLE: u8 = 0x43;
        Self {
            refuse_with: flags.refuse,
            unanswered_one_in: flags.ignore_every,
            report_status: if flags.undelivered { NOT_OBTAINABLE } else { 0 },
            no_receipts: flags.no_receipts,
            direct_reports: flags.direct_reports,
            no_network: flags.no_network,
            silent: flags.silent,
            ..Self::default()
        }
    }
}

fn tell(Inbound { to, text, binary, .. }: Inbound) -> String {
    format!("Phone {to} received: {text}{}", hex::encode(binary))
}

pub(super) async fn run(Options { link, pin, quiet, faults }: Options) -> Result<()> {
    Log::default().start()?;
    let mut signals = Signals::catch()?;
    let modem = Arc::new(Modem::start(pin, faults.into(), 0).context("cannot open a pseudo-terminal")?);
    let texts = modem.watch();
    if let Some(link) = &link {
        std::os::unix::fs::symlink(modem.path(), link)
            .with_context(|| format!("cannot make {}; remove it, or choose another --link", link.display()))?;
    }
    let device = link.clone().unwrap_or(modem.path().into());
    if !quiet {
        let opening = format!("Give the channel device = {device:?}\nType a number, a space and a text to send it one");
        sandbox::narrate(opening, texts, tell);
    }
    let typed_to = modem.clone();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            line.split_once(' ').inspect(|(from, text)| typed_to.send_text(from, text));
        }
    });
    tracing::info!(device = %device.display(), "listening");
    signals.stop(|| {}).await;
    link.map(std::fs::remove_file).transpose().context("cannot remove the --link")?;
    let Counts { submits, setups, stored, .. } = modem.counts();
    tracing::info!(submits, setups, stored, "stopped");
    Ok(())
}
