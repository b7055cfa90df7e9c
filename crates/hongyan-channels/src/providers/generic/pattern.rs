//! Strings with `{{variables}}`. They are cut up once, when the file is read, so that nothing in a
//! variable's value is ever taken for another variable.

use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Variable {
    To,
    ToDigits,
    ToCountry,
    ToNational,
    From,
    Text,
    BareText,
    Signature,
    Template,
    Params,
    ParamValues,
    Id,
    Ttl,
    Time,
    TimeMs,
    TimeIso,
    TimeBeijing,
    Nonce,
    Account,
    Password,
    PasswordMd5,
    Basic,
    CallbackUrl,
    Sign,
    Fields,
    Body,
    #[serde(skip)]
    Param(String),
}

impl Variable {
    /// The name is not quoted, since a password with braces in it may have been taken for one.
    fn named(name: &str) -> Result<Self, String> {
        if let Some(param) = name.strip_prefix("param.") {
            return Ok(Self::Param(param.into()));
        }
        Self::deserialize(Value::from(name)).map_err(|error| {
            let error = error.to_string().replace('`', "");
            format!(
                "has an unknown variable; use param.NAME or {}",
                error.rsplit("expected ").next().unwrap_or_default()
            )
        })
    }

    /// Whether its value is well-formed JSON whatever the message holds.
    fn is_json(&self) -> bool {
        matches!(
            self,
            Self::Params | Self::ParamValues | Self::Ttl | Self::Time | Self::TimeMs | Self::ToDigits | Self::ToCountry
        )
    }
}

#[derive(Clone)]
enum Piece {
    Plain(String),
    Variable(Variable),
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Vec<Piece>);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("has a {{ with no }} after it")?;
            pieces.extend([Piece::Plain(before.into()), Piece::Variable(Variable::named(name.trim())?)]);
            rest = after;
        }
        pieces.push(Piece::Plain(rest.into()));
        Ok(Self(pieces))
    }
}

/// Gives each variable's value.
pub(super) type Values<'a> = &'a dyn Fn(&Variable) -> String;

impl Pattern {
    pub(super) fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().filter_map(|piece| if let Piece::Variable(variable) = piece { Some(variable) } else { None })
    }

    pub(super) fn fill(&self, values: Values) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Plain(text) => Cow::from(text),
            Piece::Variable(variable) => values(variable).into(),
        });
        pieces.collect()
    }
}

/// A body whose strings are patterns. It is filled as a tree, so no value can change its shape.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Json(Node);

#[derive(Clone)]
enum Node {
    Fixed(Value),
    Text(Pattern),
    /// `{{name|json}}`: a number, list or object rather than a string.
    Unquoted(Variable),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl TryFrom<Value> for Json {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(Self(match value {
            Value::String(text) => match text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("|json}}")) {
                Some(name) => Node::Unquoted(
                    Some(Variable::named(name)?)
                        .filter(Variable::is_json)
                        .ok_or("has |json on a variable that is text; use it on params, param_values or a number")?,
                ),
                None => Node::Text(text.try_into()?),
            },
            Value::Array(items) => Node::List(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?),
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, value.try_into()?)));
                Node::Object(fields.collect::<Result<_, String>>()?)
            }
            fixed => Node::Fixed(fixed),
        }))
    }
}

impl Json {
    pub(super) fn variables(&self) -> Vec<&Variable> {
        match &self.0 {
            Node::Fixed(_) => Vec::new(),
            Node::Text(pattern) => pattern.variables().collect(),
            Node::Unquoted(variable) => vec![variable],
            Node::List(items) => items.iter().flat_map(Self::variables).collect(),
            Node::Object(fields) => fields.iter().flat_map(|(_, value)| value.variables()).collect(),
        }
    }

    /// Those of its top level.
    pub(super) fn fields(&self) -> &[(String, Self)] {
        if let Node::Object(fields) = &self.0 { fields } else { &[] }
    }

    pub(super) fn fill(&self, values: Values) -> Value {
        match &self.0 {
            Node::Fixed(value) => value.clone(),
            Node::Text(pattern) => pattern.fill(values).into(),
            Node::Unquoted(variable) => values(variable).parse().unwrap_or_default(),
            Node::List(items) => items.iter().map(|item| item.fill(values)).collect(),
            Node::Object(fields) => fields.iter().map(|(name, value)| (name, value.fill(values))).collect(),
        }
    }
}
