//! The ways out. A channel carries parts and reports what its peer said; it holds no business rule.

mod channel;

pub use channel::{Channel, DeliveryId, Link, LinkEvent};
