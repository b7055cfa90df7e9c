//! An example rather than a binary, so that a plain `cargo run` in the workspace starts the gateway.

use std::process::ExitCode;

fn main() -> ExitCode {
    let Err(error) = hongyan_bench::main() else {
        return ExitCode::SUCCESS;
    };
    error.chain().for_each(|cause| eprintln!("{cause}"));
    ExitCode::FAILURE
}
