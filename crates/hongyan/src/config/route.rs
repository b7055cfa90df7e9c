//! `[[route]]`, and the lists under `[numbers]` that routes match on.

use super::document::{Mistake, require};
use super::values::{Label, Wait};
use hongyan_core::number::Region;
use hongyan_core::reading::Parsed;
use hongyan_core::routing::{Conditions, ListError, Route, Segments};
use hongyan_core::{Class, Name};
use hongyan_engine::{HIGHEST_WEIGHT, Settings};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

/// Some forty million ported numbers.
const LARGEST_LIST: u64 = 1 << 30;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [numbers]")]
pub(super) struct Numbers {
    segments: Option<PathBuf>,
    ported: Option<PathBuf>,
}

fn read_list(key: &str, path: &Path, read: impl FnOnce(&str) -> Result<(), ListError>) -> Result<(), Mistake> {
    let mistake = |problem: &dyn std::fmt::Display| {
        Mistake::new(format!("numbers.{key}"), format!("{}: {problem}", path.display()))
    };
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_LIST) {
        return Err(mistake(&"is larger than 1 GiB"));
    }
    let bytes = std::fs::read(path).map_err(|error| mistake(&error))?;
    read(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| mistake(&error))
}

impl Numbers {
    pub(super) fn read(self, folder: &Path, region: Option<Region>) -> Result<Segments, Mistake> {
        let mut segments = Segments::built_in();
        if let Some(path) = self.segments {
            read_list("segments", &folder.join(path), |list| segments.read_prefixes(list))?;
        }
        if let Some(path) = self.ported {
            read_list("ported", &folder.join(path), |list| segments.read_ported(list, region))?;
        }
        Ok(segments)
    }
}

/// One string, or a list of them that is not empty.
struct AnyOf<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for AnyOf<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string, or a list of strings")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(StrDeserializer::new(text)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                let all = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                if all.is_empty() {
                    Err(Error::custom("is empty, and would match nothing; leave it out"))
                } else {
                    Ok(all)
                }
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

fn each<T, U>(given: Option<AnyOf<T>>, convert: impl Fn(T) -> U) -> Vec<U> {
    given.into_iter().flat_map(|any| any.0).map(convert).collect()
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { country = \"CN\" }")]
struct Match {
    country: Option<AnyOf<Parsed<Region>>>,
    prefix: Option<AnyOf<String>>,
    carrier: Option<AnyOf<String>>,
    class: Option<AnyOf<Class>>,
    tenant: Option<AnyOf<String>>,
    tag: Option<AnyOf<String>>,
    template: Option<AnyOf<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [[route]]")]
pub(super) struct Section {
    name: Label,
    #[serde(default, rename = "match")]
    conditions: Match,
    channels: BTreeMap<Name, u32>,
    #[serde(default)]
    fallback: Vec<Name>,
    resend_otp_after: Option<Wait>,
}

pub(super) fn all_known<'a>(
    place: &str,
    given: impl IntoIterator<Item = &'a Name>,
    known: &[&Name],
) -> Result<(), Mistake> {
    match given.into_iter().find(|name| !known.contains(name)) {
        None => Ok(()),
        Some(name) => {
            let known: Vec<_> = known.iter().take(20).map(|name| name.as_str()).collect();
            Err(Mistake::new(place, format!("there is no {name:?}; expected one of: {}", known.join(", "))))
        }
    }
}

impl Section {
    fn read(self, settings: &Settings) -> Result<Route, Mistake> {
        let Match { country, prefix, carrier, class, tenant, tag, template } = self.conditions;
        let prefixes = each(prefix, |prefix| Conditions::prefix(&prefix, settings.default_region))
            .into_iter()
            .collect::<Option<_>>();
        let conditions = Conditions {
            countries: each(country, |country| country.0),
            prefixes: prefixes.ok_or_else(|| {
                Mistake::new("match.prefix", "expected digits after their country code, such as \"+86138\"")
            })?,
            carriers: each(carrier, Name::from),
            classes: each(class, |class| class),
            tenants: each(tenant, Name::from),
            tags: each(tag, Name::from),
            templates: each(template, Name::from),
        };
        let channels: Vec<_> = settings.channels.iter().map(|channel| &channel.name).collect();
        all_known("match.carrier", &conditions.carriers, &settings.segments.carriers().iter().collect::<Vec<_>>())?;
        all_known(
            "match.tenant",
            &conditions.tenants,
            &settings.tenants.iter().map(|tenant| &tenant.name).collect::<Vec<_>>(),
        )?;
        all_known("channels", self.channels.keys(), &channels)?;
        all_known("fallback", &self.fallback, &channels)?;
        let heaviest = self.channels.values().max().copied().unwrap_or(0);
        require(
            (1..=HIGHEST_WEIGHT).contains(&heaviest),
            "channels",
            format!("use weights from 0 to {HIGHEST_WEIGHT}, and give one channel more than 0"),
        )?;
        let (channels, resend_otp_after) = (self.channels.into_iter().collect(), self.resend_otp_after.map(Into::into));
        let route = Route { name: self.name.0, conditions, channels, fallback: self.fallback, resend_otp_after };
        require(
            route.has_choice() || resend_otp_after.is_none(),
            "resend_otp_after",
            "needs a second channel; add a fallback",
        )?;
        Ok(route)
    }
}

/// `settings` has its tenants, channels and segments.
pub(super) fn read_all(sections: Vec<Section>, settings: &Settings) -> Result<Vec<Route>, Mistake> {
    let mut routes: Vec<Route> = Vec::new();
    for (at, section) in sections.into_iter().enumerate() {
        let route = section.read(settings).map_err(|mistake| mistake.within(format!("route.{at}")))?;
        require(
            routes.iter().all(|earlier| earlier.name != route.name),
            format!("route.{at}.name"),
            "an earlier route has this name; rename one",
        )?;
        let is_reached = routes.iter().all(|earlier| earlier.conditions != Conditions::default());
        require(is_reached, format!("route.{at}"), "comes after a route that matches everything; move it up")?;
        routes.push(route);
    }
    Ok(routes)
}
