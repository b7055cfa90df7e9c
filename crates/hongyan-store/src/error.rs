//! Why a store could not be opened or used.

use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another hongyan is using {0}; a SQLite store serves one process")]
    InUse(PathBuf),
    #[error("the store has format {found}, and this hongyan reads up to {known}; run a newer one")]
    TooNew { found: usize, known: usize },
    #[error("the database holds another program's data; give hongyan one of its own")]
    Foreign,
    #[error("{path}: {source}")]
    File { path: PathBuf, source: std::io::Error },
    /// The disk or the database failed. Whether a commit took effect is not known.
    #[error("{0}")]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Failed(error.into())
    }
}
