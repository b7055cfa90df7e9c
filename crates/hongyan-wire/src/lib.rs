//! What passes over a carrier link: one state machine, and a codec for each protocol.
//!
//! Nothing here knows a socket or a clock. Bytes and the time come in as arguments, and no input
//! causes a panic.

pub mod link;
pub mod smpp;
