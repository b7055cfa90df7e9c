mod any_input;
mod china;
mod deliveries;
mod harness;
mod manual;
mod server;
mod session;
#[cfg(feature = "signing")]
mod signing;
mod submits;
mod trace;
mod vectors;
