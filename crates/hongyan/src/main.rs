//! The command line, and the wiring of the libraries into one gateway.

mod check;
mod client;
mod config;
mod gateway;
mod init;
mod log;
mod process;
mod sandbox;
mod secrets;
mod simulate;
mod terminal;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A self-hosted SMS gateway. To try it: hongyan serve --sandbox
#[derive(Parser)]
#[command(name = "hongyan", version)]
enum Command {
    /// Run the gateway
    Serve {
        #[command(flatten)]
        file: File,
        #[command(flatten)]
        sandbox: sandbox::Options,
    },
    /// Write a commented configuration file with fresh secrets
    Init(File),
    /// Check the configuration, the store, the ports, the channels' logins and the webhooks
    Check(File),
    /// Send a message through a running gateway, named by HONGYAN_URL and HONGYAN_KEY
    Send(client::Send),
    /// Show what became of a message, or of the latest messages to a number
    Trace(client::Trace),
    /// Run a carrier to test against
    #[command(subcommand)]
    Simulate(Simulated),
}

#[derive(Args)]
struct File {
    /// The configuration file
    #[arg(long, short, value_name = "FILE", default_value = "hongyan.toml")]
    config: PathBuf,
}

#[derive(Subcommand)]
enum Simulated {
    /// An SMSC that speaks SMPP 3.4, with faults on request
    Smpp(simulate::Options),
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve { sandbox, .. } if sandbox.sandbox => process::run(sandbox::serve(sandbox)),
        Command::Serve { file, .. } => process::run(gateway::serve(&file.config)),
        Command::Init(file) => init::run(&file.config),
        Command::Check(file) => process::run(check::run(&file.config)),
        Command::Send(send) => send.run(),
        Command::Trace(trace) => trace.run(),
        Command::Simulate(Simulated::Smpp(options)) => process::run(simulate::smpp(options)),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "hongyan: {}", terminal::harmless(&format!("{error:#}")));
    ExitCode::FAILURE
}
