//! What a gateway decides, apart from how it is stored or sent.
//!
//! Nothing here reads a clock, a socket or a database: time and chance come in as arguments.

pub mod number;
pub mod text;
pub mod traffic;

pub use number::Number;

/// A short string that is cheap to copy: the name of a tenant or channel, a carrier's id or code.
pub type Name = smol_str::SmolStr;
