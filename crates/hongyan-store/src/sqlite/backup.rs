//! A copy of the file that is consistent although a gateway is writing to it.

use super::Sqlite;
use crate::{Error, Result};
use rusqlite::{Connection, OpenFlags};
use std::fs::File;
use std::io;
use std::path::Path;

impl Sqlite {
    /// Writes a store that holds every commit made before the call. `to` appears whole or not at
    /// all, and is never overwritten.
    pub fn backup(from: &Path, to: &Path) -> Result<()> {
        let at = |path: &Path| {
            let path = path.to_owned();
            move |source| Error::File { path, source }
        };
        from.metadata().map_err(at(from))?;
        if to.exists() {
            return Err(at(to)(io::Error::new(io::ErrorKind::AlreadyExists, "it exists; name a new file")));
        }
        let folder = std::path::absolute(to).map_err(at(to))?.with_file_name("");
        let draft = tempfile::NamedTempFile::new_in(&folder).map_err(at(&folder))?;
        let db = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        db.execute("VACUUM INTO ?", [draft.path().to_string_lossy()])?;
        draft.as_file().sync_all().map_err(at(to))?;
        draft.persist_noclobber(to).map_err(|error| at(to)(error.error))?;
        File::open(&folder).and_then(|folder| folder.sync_all()).map_err(at(&folder))
    }
}
