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
    #[error("the database cannot be used: {0}")]
    Url(String),
    #[error("the store was set up with another store.secret; every node needs the same one")]
    OtherSecret,
    #[error(
        "the database is behind a pooler in transaction mode, which breaks prepared statements, LISTEN and the \
         fencing of frozen nodes; connect directly, or pool in session mode"
    )]
    Pooled,
    #[error("the target holds data or has running nodes; copy into an empty database")]
    NotEmpty,
    /// Nothing was written, and the same transaction is likely to succeed at once.
    #[error("the transaction ran into another node's")]
    Conflict,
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

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        use tokio_postgres::error::SqlState;
        match error.as_db_error() {
            Some(db) if [SqlState::UNIQUE_VIOLATION, SqlState::T_R_DEADLOCK_DETECTED].contains(db.code()) => {
                Self::Conflict
            }
            // Without the detail, which may quote a row.
            Some(db) => Self::Failed(format!("PostgreSQL: {}", db.message()).into()),
            None => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                Self::Failed(causes.fold("PostgreSQL".to_owned(), |all, cause| format!("{all}: {cause}")).into())
            }
        }
    }
}
