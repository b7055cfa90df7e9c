//! The life of one connection, in any protocol and either role: login, window, timers, heartbeat
//! and close. Connecting, and connecting again, are left to the driver.

mod protocol;
mod requests;
mod session;
mod states;
mod window;

pub use protocol::{Answered, Dialling, Frame, Listening, LoginRefusal, Protocol, Refusal};
pub use requests::{Delivery, Submitted};
pub use session::{Ending, Event, Limits, RequestId, SendError, Session};
pub use states::{Input, State, markdown_table};
