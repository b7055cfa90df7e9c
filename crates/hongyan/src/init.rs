//! `hongyan init`.

use crate::secrets::{fresh, random_bytes, write_new};
use crate::terminal::say;
use anyhow::{Result, anyhow};
use hongyan_engine::WebhookKey;
use secrecy::ExposeSecret;
use std::io::ErrorKind;
use std::path::Path;

fn text() -> String {
    include_str!("init.toml")
        .replace("<admin token>", &fresh())
        .replace("<store secret>", &fresh())
        .replace("<api key>", &fresh())
        .replace("<webhook secret>", WebhookKey::new(&random_bytes()).shown().expose_secret())
}

pub(crate) fn run(path: &Path) -> Result<()> {
    let file = path.display();
    write_new(path, &text()).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{file} exists, and is left as it is; move it, or name another with --config")
        }
        ErrorKind::NotFound => anyhow!("cannot write {file}: its folder does not exist"),
        kind => anyhow!("cannot write {file}: {kind}"),
    })?;
    Ok(say(format!(
        "Wrote {file}, with a new API key in it. Fill in [[channel]], then run `hongyan check` and `hongyan serve`."
    ))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn the_file_is_valid_with_and_without_its_optional_keys() {
        let text = text();
        assert!(!text.contains('<'));
        let uncommented =
            text.lines().map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
        for (text, rate) in [(text.clone(), None), (uncommented.collect::<Vec<_>>().join("\n"), Some(100.0))] {
            assert_eq!(
                Config::parse(Path::new("hongyan.toml"), &text, &|_| None).unwrap().engine.channels[0].rate,
                rate
            );
        }
    }
}
