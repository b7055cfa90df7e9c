mod faults;
mod harness;
mod links;
mod settings;
mod tls;
