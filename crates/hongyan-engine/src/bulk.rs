//! Work on whole files, which takes a thread for seconds or minutes.

use crate::{Code, Engine, Refusal};
use std::sync::Arc;

/// On each node. Others wait their turn.
pub(crate) const AT_ONCE: usize = 2;

/// For use inside [`Engine::in_bulk`].
pub(crate) fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(work)
}

impl Engine {
    pub(crate) async fn in_bulk<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (turn, engine) = (self.bulk_turns.clone().acquire_owned().await, self.clone());
        let done = tokio::task::spawn_blocking(move || (work(&engine), turn).0);
        done.await.map_err(|_| Refusal::new(Code::Unavailable, "the work on the file broke off"))?
    }
}

impl From<hongyan_sheets::Error> for Refusal {
    fn from(error: hongyan_sheets::Error) -> Self {
        match () {
            () if error.is_io() => Self::new(Code::Unavailable, error),
            () if error.is_too_large() => Self::of_field(Code::FileTooLarge, error.field(), error),
            () => Self::of_field(Code::InvalidFile, error.field(), error),
        }
    }
}
