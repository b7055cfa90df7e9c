//! Starts a gateway with all that surrounds it, on loopback, and ends it with its test.

mod api;
pub(crate) mod campaigns;
pub(crate) mod config;
mod http;
mod json;
mod load;
mod node;
pub(crate) mod peer;
pub(crate) mod process;
mod receiver;
mod rig;
mod wait;

pub(crate) use self::http::{Answer, Client, Connection};
pub(crate) use api::{code_in, message, numbered};
pub(crate) use json::{assert_has, column, has, string, time};
pub(crate) use load::Load;
pub(crate) use node::Node;
pub(crate) use process::Process;
pub(crate) use receiver::{Manner, Post, Receiver};
pub(crate) use rig::{Rig, simulator};
pub(crate) use wait::{PATIENCE, in_time, until};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";
pub(crate) const PHONE: &str = "+8613800000001";
pub(crate) const OTHER_PHONE: &str = "+8613800000002";
/// The channel's own.
pub(crate) const SENDER: &str = "10690000";

/// The first loopback address in a line of output.
pub(crate) fn loopback_address(line: &str) -> std::net::SocketAddr {
    let (_, rest) = line.split_once("127.0.0.1:").unwrap_or_else(|| panic!("no address in {line}"));
    let port = rest.split(|it: char| !it.is_ascii_digit()).next().unwrap();
    ([127, 0, 0, 1], port.parse().unwrap()).into()
}
