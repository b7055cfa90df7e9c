//! A carrier to test against. It takes parts, shows them to its "phones", sends receipts, and
//! misbehaves on request.
//!
//! Only `smpp` knows a protocol. `carrier` decides, and `connection` and `simulator` do the I/O.

mod carrier;
mod connection;
mod faults;
mod outbox;
mod phones;
mod sandbox;
mod simulator;
mod smpp;

pub use carrier::Counts;
pub use faults::{Faults, ReceiptParts};
pub use outbox::Receipt;
pub use phones::Received;
pub use sandbox::{Behaviour, SANDBOX_NUMBERS, SandboxNumber};
pub use simulator::{Credentials, Options, Simulator, TimedOut};
