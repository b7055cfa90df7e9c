//! The ways out. A channel carries parts and reports what its peer said; it holds no business rule.

mod channel;
mod driver;
mod error;
mod smpp;

pub use channel::{Channel, DeliveryId, Link, LinkEvent};
pub use error::{LoginError, SettingsError};
pub use hongyan_wire::smpp::LongTexts;
pub use hongyan_wire::smpp::receipt::ReceiptIds;
pub use hongyan_wire::{Explanation, explain};
pub use smpp::{Bind, SmppChannel, SmppSettings, Tlv};
