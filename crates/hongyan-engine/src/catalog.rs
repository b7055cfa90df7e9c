//! The store's documents, as every node holds them in memory, and the operator's overrides among them.

use hongyan_core::Time;
use hongyan_store::Document;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// Of the last document that was read from the store.
    pub revision: i64,
    bodies: BTreeMap<Arc<str>, Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub until: Time,
    /// Absent: all of the channel's links.
    pub link: Option<usize>,
}

/// Each is a document of its own, so that two changes never overwrite each other.
#[derive(Clone, Copy)]
pub(crate) enum Override<'a> {
    Pause {
        channel: &'a str,
    },
    /// Without a route, on every route that shares its messages with the channel.
    Weight {
        channel: &'a str,
        route: Option<&'a str>,
    },
    Trace {
        channel: &'a str,
    },
}

impl Override<'_> {
    fn name(self) -> String {
        match self {
            Self::Pause { channel } => format!("pause/{channel}"),
            Self::Weight { channel, route } => format!("weight/{channel}/{}", route.unwrap_or_default()),
            Self::Trace { channel } => format!("trace/{channel}"),
        }
    }

    pub(crate) fn set_to(self, value: Option<impl Serialize>) -> Document {
        Document { name: self.name(), body: value.map(|value| serde_json::to_string(&value).expect("plain data")) }
    }
}

impl Catalog {
    pub(crate) fn with<'a>(&self, documents: impl Iterator<Item = &'a Document>, revision: i64) -> Self {
        let mut bodies = self.bodies.clone();
        for Document { name, body } in documents {
            match body {
                Some(body) => bodies.insert(name.as_str().into(), body.as_str().into()),
                None => bodies.remove(name.as_str()),
            };
        }
        Self { revision, bodies }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, which: Override) -> Option<T> {
        serde_json::from_str(self.bodies.get(which.name().as_str())?).ok()
    }

    pub(crate) fn weight(&self, channel: &str, route: &str) -> Option<u32> {
        [Some(route), None].into_iter().find_map(|route| self.get(Override::Weight { channel, route }))
    }
}
