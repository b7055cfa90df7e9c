mod faults;
mod harness;
mod links;
mod providers;
mod settings;
mod sgip;
mod tls;
