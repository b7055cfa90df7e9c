//! Making secrets, and keeping them in files that only their owner reads.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::rand::{SecureRandom, SystemRandom};
use secrecy::SecretString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path};

/// The fewest characters in a key, a token or the store's secret.
pub(crate) const SHORTEST: usize = 16;

pub(crate) fn random_bytes() -> [u8; 24] {
    let mut bytes = [0; _];
    SystemRandom::new().fill(&mut bytes).expect("the system has random numbers");
    bytes
}

pub(crate) fn fresh() -> String {
    hex::encode(random_bytes())
}

/// With mode 0600. The file appears whole and synced, or not at all, and replaces no other.
pub(crate) fn write_new(path: &Path, content: &str) -> io::Result<()> {
    let path = path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(&path)?;
    File::open(folder)?.sync_all()
}

pub(crate) fn read(path: &Path) -> Result<SecretString> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        text.trim().len() >= SHORTEST,
        "{} holds no secret; restore it from a backup, or delete it to have a new one made",
        path.display()
    );
    Ok(text.trim().into())
}

/// The secret in this file, which is made the first time.
pub(crate) fn kept_in(path: &Path) -> Result<SecretString> {
    if !path.exists() {
        write_new(path, &(fresh() + "\n")).with_context(|| format!("cannot write {}", path.display()))?;
        tracing::info!(file = %path.display(), "made a new secret");
    }
    read(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use secrecy::ExposeSecret;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_secret_is_made_once_for_its_owner_alone_and_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("secret");
        let first = kept_in(&path).unwrap();
        assert_eq!(write_new(&path, "other").unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(kept_in(&path).unwrap().expose_secret(), first.expose_secret());
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        fs::write(&path, "\n").unwrap();
        assert!(kept_in(&path).is_err());
    }
}
