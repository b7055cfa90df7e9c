//! A provider as the configuration file describes it. Each value checks itself as it is read.

pub use super::pattern::{Json, Pattern};
pub use crate::providers::class::Class;
pub use crate::providers::reading::Format;

use crate::providers::{class, reading};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub request: Request,
    pub sign: Option<Sign>,
    pub answer: Answer,
    pub callback: Option<Callback>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, headed [channel.request]")]
pub struct Request {
    pub method: Method,
    /// Added to the endpoint's.
    pub path: Option<Pattern>,
    pub headers: BTreeMap<String, Pattern>,
    pub query: BTreeMap<String, Pattern>,
    pub form: BTreeMap<String, Pattern>,
    pub json: Option<Json>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    #[default]
    Post,
    Put,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [channel.sign]")]
pub struct Sign {
    pub algorithm: Algorithm,
    pub text: Pattern,
    /// For an HMAC. Absent: the password.
    pub key: Option<Pattern>,
    #[serde(default)]
    pub encoding: Encoding,
    /// The parameters that make up `{{fields}}`. Absent: all, by name.
    pub order: Option<Vec<String>>,
    /// Between a name and its value. Absent: `=`.
    pub equals: Option<String>,
    /// Between two parameters. Absent: `&`.
    pub separator: Option<String>,
    #[serde(default)]
    pub values_only: bool,
    #[serde(default)]
    pub skip_empty: bool,
    /// Whether names and values are signed as they stand in a URL.
    #[serde(default)]
    pub escape: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    HmacSha1,
    HmacSha256,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    #[default]
    Hex,
    UpperHex,
    Base64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, headed [channel.answer]")]
pub struct Answer {
    pub format: Format,
    /// Absent: any status of success means that the message was taken.
    pub code: Option<Pointer>,
    pub success: Codes,
    /// Absent: the provider quotes our own id.
    pub id: Option<Pointer>,
    pub request_id: Option<Pointer>,
    pub errors: BTreeMap<Class, Codes>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section, headed [channel.callback]")]
pub struct Callback {
    pub format: Format,
    /// Where the entries are. Absent: the whole body is one, or a list of them.
    pub entries: Option<Pointer>,
    pub answer: String,
    pub receipt: Option<Receipt>,
    pub inbound: Option<Inbound>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with id, state, delivered and undelivered")]
pub struct Receipt {
    pub id: Pointer,
    pub to: Option<Pointer>,
    pub state: Pointer,
    pub code: Option<Pointer>,
    pub delivered: Codes,
    pub undelivered: Codes,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with from and text")]
pub struct Inbound {
    pub from: Pointer,
    pub to: Option<Pointer>,
    pub text: Pointer,
    pub id: Option<Pointer>,
}

/// As in RFC 6901.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(String);

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.starts_with('/').then_some(Self(text)).ok_or("expected a JSON pointer, such as /code or /data/0/id")
    }
}

/// Null if there is no pointer, or nothing where it points.
pub(super) fn at<'a, 'b>(value: &'a Value, pointer: impl Into<Option<&'b Pointer>>) -> &'a Value {
    pointer.into().and_then(|pointer| value.pointer(&pointer.0)).unwrap_or(&Value::Null)
}

/// Strings, numbers or booleans, compared as text. A final `*` matches any ending.
#[derive(Clone, Default, Deserialize)]
pub struct Codes(Vec<Value>);

impl Codes {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_exactly(&self, code: &str) -> bool {
        self.0.iter().any(|listed| reading::text(listed) == code)
    }

    pub(super) fn has(&self, code: &str) -> bool {
        self.0.iter().any(|pattern| class::matches(&reading::text(pattern), code))
    }
}
