mod faults;
mod harness;
mod links;
mod settings;
mod sgip;
mod tls;
