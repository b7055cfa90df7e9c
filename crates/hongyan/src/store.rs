//! Opening the store that the file names, and the `store` commands.

use crate::config::Config;
use crate::secrets;
use crate::terminal::say;
use anyhow::{Context, Result, bail, ensure};
use hongyan_engine::secret_check;
use hongyan_store::{Postgres, Sqlite, Store};
use indicatif::{ProgressBar, ProgressStyle};
use secrecy::{ExposeSecret, SecretString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    /// It may hold a password.
    Postgres(SecretString),
}

impl Location {
    pub(crate) fn parse(url: String) -> Result<Self, String> {
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            return Ok(Self::Postgres(url.into()));
        }
        let path = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"));
        let path = path
            .filter(|path| !path.is_empty() && !path.starts_with(':') && !path.ends_with('/') && !path.contains('?'));
        let cure =
            "expected \"sqlite:\" and the path of a file, as in \"sqlite:data/hongyan.db\", or a postgres:// URL";
        path.map(|path| Self::Sqlite(path.into())).ok_or(cure.into())
    }
}

/// Where a SQLite store's secret is kept if the file gives none.
pub(crate) fn secret_file(store: &Path) -> PathBuf {
    store.with_added_extension("secret")
}

/// Blocks. Returns the store's secret too.
pub(crate) fn open(location: &Location, secret: Option<SecretString>) -> Result<(Arc<dyn Store>, SecretString)> {
    match location {
        Location::Sqlite(path) => {
            // The lock comes first, so that two processes cannot each make a secret.
            let store = Sqlite::open(path)?;
            Ok((Arc::new(store), secret.map_or_else(|| secrets::kept_in(&secret_file(path)), Ok)?))
        }
        Location::Postgres(url) => {
            let secret = secret.context("PostgreSQL needs store.secret")?;
            Ok((Arc::new(Postgres::open(url.expose_secret(), &secret_check(&secret))?), secret))
        }
    }
}

fn sqlite_of(file: &Path, otherwise: &str) -> Result<(PathBuf, Option<SecretString>)> {
    let Config { store: Location::Sqlite(path), secret, .. } = Config::read(file)? else {
        bail!("store.url names PostgreSQL; {otherwise}");
    };
    ensure!(path.exists(), "there is no store at {} yet", path.display());
    Ok((path, secret))
}

pub(crate) fn backup(file: &Path, to: &Path) -> Result<()> {
    let (from, secret) = sqlite_of(file, "back it up with pg_dump or pg_basebackup")?;
    Sqlite::backup(&from, to).context("cannot back up the store")?;
    say(format!(
        "Wrote {}. To restore, stop the gateway and make it the only file named {}*.",
        to.display(),
        from.display()
    ))?;
    if secret.is_none() {
        say(format!(
            "The exception is {}, which is not in the backup: keep a copy of it.",
            secret_file(&from).display()
        ))?;
    }
    Ok(())
}

pub(crate) fn copy(file: &Path, url: String) -> Result<()> {
    let (path, given) = sqlite_of(file, "this command copies from SQLite to PostgreSQL")?;
    let Ok(Location::Postgres(url)) = Location::parse(url) else {
        bail!("the target must be a postgres:// URL");
    };
    let from = Sqlite::open(&path).context("stop the gateway before copying its store")?;
    let secret = given.clone().map_or_else(|| secrets::read(&secret_file(&path)), Ok)?;
    let to = Postgres::open(url.expose_secret(), &secret_check(&secret)).context("cannot open the target")?;
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} rows, {eta} left")?);
    let counts = hongyan_store::copy(&from, &to, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    say(format!(
        "Copied, and the counts agree: {}.\nNow set store.url to the target.",
        counts.context("cannot copy the store")?
    ))?;
    if given.is_none() {
        say(format!("Set store.secret to the content of {}.", secret_file(&path).display()))?;
    }
    Ok(())
}
