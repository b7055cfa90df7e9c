//! Several real processes on one PostgreSQL database. `--nocapture` shows the times that they take.

mod campaigns;
mod codes;
mod database;
#[allow(dead_code, unused_imports, reason = "the tests of one gateway use the rest")]
#[path = "../gateway/harness/mod.rs"]
mod harness;
mod membership;
mod nodes;
mod relay;
mod roles;
mod rolling;
mod sharing;
mod takeover;
