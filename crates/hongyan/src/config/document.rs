//! The file as a tree that remembers its lines, so that an error can point without quoting.

use super::variables::{self, Environment};
use anyhow::{Error, Result, anyhow};
use hongyan_core::reading::without_value;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use std::fmt::Display;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

/// A wrong value, and its cure. It never holds a secret.
pub(super) struct Mistake {
    /// Keys and positions from the root: `channel.0.window`.
    place: String,
    problem: String,
}

impl Mistake {
    pub(super) fn new(place: impl Display, problem: impl Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }

    pub(super) fn within(self, outer: impl Display) -> Self {
        Self { place: format!("{outer}.{}", self.place), ..self }
    }
}

pub(super) fn require(holds: bool, place: impl Display, problem: impl Display) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake::new(place, problem)) }
}

pub(super) struct Document<'a> {
    path: &'a Path,
    text: &'a str,
    root: Spanned<DeValue<'a>>,
}

fn line_of(path: &Path, text: &str, offset: Option<usize>) -> String {
    let line =
        offset.map(|offset| format!(", line {}", 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()));
    format!("{}{}", path.display(), line.unwrap_or_default())
}

impl<'a> Document<'a> {
    pub(super) fn parse(path: &'a Path, text: &'a str, environment: Environment) -> Result<Self> {
        // The library's own rendering would quote the line.
        let table = DeTable::parse(text).map_err(|error| {
            anyhow!("{}: {}", line_of(path, text, error.span().map(|span| span.start)), error.message())
        })?;
        let mut document = Self { path, text, root: Spanned::new(table.span(), DeValue::Table(table.into_inner())) };
        expand(document.root.get_mut(), environment).map_err(|mistake| document.explain(mistake))?;
        Ok(document)
    }

    pub(super) fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(ValueDeserializer::from(self.root.clone())).map_err(|error| {
            let step = |segment: &Segment| match segment {
                Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            };
            let place = error.path().iter().map(step).collect::<Vec<_>>().join(".");
            let complaint = error.inner().message();
            self.explain(if let Some(key) = complaint.strip_prefix("missing field ") {
                Mistake::new(key.trim_matches('`'), "is missing").within(place)
            } else if let Some((_, known)) =
                complaint.strip_prefix("unknown field ").and(complaint.rsplit_once("`, expected "))
            {
                Mistake::new(place, format!("unknown key; expected {known}"))
            } else {
                Mistake::new(place, without_value(complaint))
            })
        })
    }

    /// Such as `hongyan.toml, line 21: channel "a": window: is 0; use 1 to 10000`.
    pub(super) fn explain(&self, Mistake { place, problem }: Mistake) -> Error {
        let (mut node, mut offset, mut shown) = (Some(&self.root), None, String::new());
        for step in place.split('.').filter(|step| !step.is_empty()) {
            let position = step.parse::<usize>().ok().filter(|_| node.is_some_and(|node| node.get_ref().is_array()));
            node = node.and_then(|node| {
                position.map_or_else(|| node.get_ref().get(step), |position| node.get_ref().get(position))
            });
            offset = node.map(|node| node.span().start).or(offset);
            shown += &match (position, node.and_then(|node| node.get_ref().get("name")?.get_ref().as_str())) {
                (Some(_), Some(name)) => format!(" {name:?}: "),
                (Some(position), None) => format!(" number {}: ", position + 1),
                (None, _) if shown.is_empty() || shown.ends_with(' ') => step.into(),
                (None, _) => format!(".{step}"),
            };
        }
        anyhow!("{}: {}: {problem}", line_of(self.path, self.text, offset), shown.trim_end_matches(": "))
    }
}

/// After parsing, so that comments are left alone and no variable's value is read as TOML.
fn expand(value: &mut DeValue, environment: Environment) -> Result<(), Mistake> {
    let inside = |step: &dyn Display, value: &mut Spanned<DeValue>| {
        expand(value.get_mut(), environment).map_err(|mistake| mistake.within(step))
    };
    match value {
        DeValue::String(text) => {
            *text = variables::expand(text, environment).map_err(|problem| Mistake::new("", problem))?.into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().enumerate().try_for_each(|(position, item)| inside(&position, item)),
        DeValue::Table(table) => table.iter_mut().try_for_each(|(key, item)| inside(key.get_ref(), item)),
        _ => Ok(()),
    }
}
