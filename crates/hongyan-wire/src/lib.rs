//! What passes over a carrier link: one state machine, and a codec for each protocol.
//!
//! Nothing here knows a socket or a clock. Bytes and the time come in as arguments, and no input
//! causes a panic.

mod explain;
pub mod link;
pub mod smpp;

pub use explain::{Explanation, explain};
