//! What passes over a carrier link: one state machine, and a codec for each protocol.
//!
//! Nothing here knows a socket or a clock. Bytes and the time come in as arguments, and no input
//! causes a panic.

pub mod china;
mod class;
mod explain;
mod fields;
pub mod link;
#[cfg(feature = "signing")]
pub mod signing;
pub mod smpp;
mod user_data;

pub use class::{Class, SenderOf};
pub use explain::{Explanation, explain};
pub use user_data::UserData;
