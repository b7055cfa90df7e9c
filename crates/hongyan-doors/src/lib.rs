//! The ways in. A door turns its protocol's requests into calls on the engine, and decides nothing.
//!
//! [`server`] owns sockets and their limits, and knows no route. [`api`] owns routes, and knows no socket.

mod api;
mod problem;
mod server;

pub use api::{Context, Door, Payload, Reloaded, reload_route};
pub use problem::Problem;
pub use server::{Limits, Listener, Serving};
