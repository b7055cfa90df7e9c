//! Where the log goes, and in what form.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::io::{self, IsTerminal};
use tracing::level_filters::LevelFilter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Log {
    pub level: LevelFilter,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Text,
    Json,
}

impl Default for Log {
    fn default() -> Self {
        Self { level: LevelFilter::INFO, format: Format::Text }
    }
}

/// The library would also take digits, and an empty word for `error`.
pub(crate) fn level(word: String) -> Result<LevelFilter, String> {
    let level = word.parse().ok().filter(|_| word.starts_with(char::is_alphabetic));
    level.ok_or("expected one of: off, error, warn, info, debug".into())
}

impl Log {
    pub(crate) fn start(self) -> Result<()> {
        let asked = std::env::var("HONGYAN_LOG").ok().filter(|level| !level.is_empty());
        let level = asked.map_or(Ok(self.level), level).map_err(anyhow::Error::msg).context("HONGYAN_LOG")?;
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(level)
            .with_target(false)
            .with_writer(io::stderr)
            .with_ansi(io::stderr().is_terminal())
            // It would report a failed write with `eprintln!`, which panics if stderr is closed.
            .log_internal_errors(false);
        match self.format {
            Format::Text => subscriber.init(),
            Format::Json => subscriber.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
