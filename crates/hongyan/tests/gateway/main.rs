//! The real binary, driven as its users drive it: over HTTP, SMPP, signals and the command line.

mod bad_input;
mod commands;
mod dispatch;
mod events;
mod frames;
mod harness;
mod idempotency;
mod inbound;
mod interop;
mod lifecycle;
mod links;
mod long_texts;
mod operations;
mod privacy;
mod receipts;
mod reload;
mod sandbox;
mod search;
mod sending;
mod sqlite_file;
mod stopping;
mod store_commands;
mod tenants;
mod webhooks;
