//! A message's progress as both back ends store it.

use crate::Result;
use hongyan_core::progress::Stage;
use hongyan_core::{MessageId, Name, Record, Status};
use serde::{Deserialize, Serialize};

/// A row of `progress`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Filed {
    pub tenant: Name,
    pub status: Status,
    /// A time, or minus the term under which it is claimed. Absent once it has ended.
    pub wake: Option<i64>,
    #[serde(with = "serde_bytes")]
    pub state: Box<[u8]>,
}

impl Filed {
    pub(crate) fn new(Record { message, progress }: &Record, scratch: &mut Vec<u8>) -> Result<Self> {
        let wake = match progress.stage() {
            Stage::Claimed { term } => Some(-term.0),
            _ => progress.wakes_at().map(|at| at.0),
        };
        scratch.clear();
        *scratch = postcard::to_extend(progress, std::mem::take(scratch))?;
        Ok(Self { tenant: message.tenant.clone(), status: progress.status(), wake, state: scratch[..].into() })
    }
}

/// One damaged row must not stop the rest, so it is reported and then treated as absent.
pub(crate) fn readable<T>(id: MessageId, read: std::result::Result<T, impl std::fmt::Display>) -> Option<T> {
    read.inspect_err(|error| tracing::error!(%id, %error, "a stored message cannot be read")).ok()
}
