mod any_input;
mod deliveries;
mod harness;
mod manual;
mod server;
mod session;
mod submits;
mod vectors;
