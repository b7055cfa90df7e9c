//! Texts with variables, and their names at the providers that send nothing else.

use crate::{Class, Name, Number, signature};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Characters in a variable's value, unless the template says otherwise.
pub const LONGEST_VALUE: usize = 200;
const LONGEST_NAME: usize = 40;
pub const MOST_VARIABLES: usize = 30;
/// Bounds the search for a way to read a text as a template.
const MOST_TRIES: usize = 20_000;
/// What following a match costs, beside one for each place that is looked at.
const MATCH: usize = 50;

pub type Params = BTreeMap<String, String>;

words! {
    pub enum TemplateStatus {
        Draft = "draft",
        /// Only for its `gray_numbers`.
        Gray = "gray",
        Enabled = "enabled",
    }
}

words! {
    /// What a provider has made of a template.
    pub enum Review {
        Approved = "approved",
        Pending = "pending",
        Rejected = "rejected",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// Variables are written `${name}`.
    pub text: String,
    /// Absent: the request's.
    pub class: Option<Class>,
    pub status: TemplateStatus,
    pub gray_numbers: Vec<Number>,
    pub max_lengths: BTreeMap<String, usize>,
    /// By channel.
    pub providers: BTreeMap<Name, Mapping>,
}

/// A template as one provider knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    pub id: String,
    pub signature: Option<String>,
    /// Our variables in the provider's order. Absent: all, in the order of the text.
    pub params: Option<Vec<String>>,
    /// The provider's name for each of our variables that it calls something else.
    pub names: BTreeMap<String, String>,
}

/// It names variables, and never holds a value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    #[error("a variable is written ${{name}}, with up to {LONGEST_NAME} letters, digits and underscores")]
    Syntax,
    #[error("a template may have {MOST_VARIABLES} variables")]
    TooMany,
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} is not a variable of the template")]
    Extra(String),
    #[error("{0} is longer than {1} characters")]
    TooLong(String, usize),
}

/// The text before the first variable, then each variable with the text after it.
type Pieces<'a> = (&'a str, Vec<(&'a str, &'a str)>);

fn pieces(text: &str) -> Result<Pieces<'_>, TemplateError> {
    let is_name = |name: &str| {
        (1..=LONGEST_NAME).contains(&name.chars().count()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let mut pieces = text.split("${");
    let start = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once('}').filter(|(name, _)| is_name(name)).ok_or(TemplateError::Syntax));
    Ok((start, rest.collect::<Result<_, _>>()?))
}

fn extra(name: &str) -> TemplateError {
    TemplateError::Extra(name.chars().take(LONGEST_NAME).collect())
}

impl Template {
    /// Enabled, and known to no provider.
    pub fn new(text: String) -> Self {
        let (gray_numbers, max_lengths, providers) = Default::default();
        Self { text, class: None, status: TemplateStatus::Enabled, gray_numbers, max_lengths, providers }
    }

    /// Each once, in the order of the text.
    pub fn variables(&self) -> Result<Vec<&str>, TemplateError> {
        let (all, mut names) = (pieces(&self.text)?.1, Vec::new());
        if all.len() > MOST_VARIABLES {
            return Err(TemplateError::TooMany);
        }
        for (name, _) in all {
            names.extend((!names.contains(&name)).then_some(name));
        }
        Ok(names)
    }

    /// Returns the field at fault too.
    pub fn check(&self) -> Result<(), (&'static str, TemplateError)> {
        let variables = self.variables().map_err(|error| ("text", error))?;
        let mapped =
            self.providers.values().flat_map(|mapping| mapping.params.iter().flatten().chain(mapping.names.keys()));
        let mut named =
            mapped.map(|name| ("providers", name)).chain(self.max_lengths.keys().map(|name| ("max_lengths", name)));
        named
            .find(|(_, name)| !variables.contains(&name.as_str()))
            .map_or(Ok(()), |(field, name)| Err((field, extra(name))))
    }

    pub fn reaches(&self, to: Number) -> bool {
        self.status == TemplateStatus::Enabled
            || (self.status == TemplateStatus::Gray && self.gray_numbers.contains(&to))
    }

    fn longest(&self, variable: &str) -> usize {
        self.max_lengths.get(variable).copied().unwrap_or(LONGEST_VALUE)
    }

    /// In one pass, so that a value which looks like a variable stays text.
    pub fn render(&self, params: &Params) -> Result<String, TemplateError> {
        let (start, rest) = pieces(&self.text)?;
        let mut text = start.to_owned();
        for &(name, after) in &rest {
            let value = params.get(name).ok_or_else(|| TemplateError::Missing(name.into()))?;
            if value.chars().count() > self.longest(name) {
                return Err(TemplateError::TooLong(name.into(), self.longest(name)));
            }
            text.extend([value, after]);
        }
        params
            .keys()
            .find(|given| rest.iter().all(|(name, _)| name != given))
            .map_or(Ok(text), |given| Err(extra(given)))
    }

    /// Values with which it renders as this text, signatures apart.
    pub fn fit(&self, text: &str) -> Option<Params> {
        let unsigned = |text| signature::split(text).map_or(text, |(_, rest)| rest);
        let (text, template) = (unsigned(text), unsigned(&self.text));
        // Most templates are ruled out here, before anything is allocated.
        let text = text.strip_prefix(template.split("${").next()?)?;
        let (mut params, mut tries) = (Params::new(), MOST_TRIES);
        self.fit_rest(text, &pieces(template).ok()?.1, &mut params, &mut tries).then_some(params)
    }

    fn fit_rest(&self, text: &str, pieces: &[(&str, &str)], params: &mut Params, tries: &mut usize) -> bool {
        let Some((&(name, after), pieces)) = pieces.split_first() else {
            return text.is_empty();
        };
        if let Some(known) = params.get(name) {
            let rest = text.strip_prefix(known.as_str()).and_then(|rest| rest.strip_prefix(after));
            return rest.is_some_and(|rest| self.fit_rest(rest, pieces, params, tries));
        }
        for end in text.char_indices().map(|(at, c)| at + c.len_utf8()).take(self.longest(name)) {
            let Some(left) = tries.checked_sub(1) else { break };
            *tries = left;
            // The last variable takes all that is left, so no other end is worth following.
            if let Some(rest) = text[end..].strip_prefix(after).filter(|rest| rest.is_empty() || !pieces.is_empty()) {
                *tries = left.saturating_sub(MATCH);
                params.insert(name.into(), text[..end].into());
                if self.fit_rest(rest, pieces, params, tries) {
                    return true;
                }
            }
        }
        params.remove(name);
        false
    }

    /// Names and values as a provider takes them. `None` if the template has changed since, and
    /// now has a variable that these values lack.
    pub fn params_for(&self, mapping: &Mapping, params: &Params) -> Option<Vec<(String, String)>> {
        let order = match &mapping.params {
            Some(order) => order.iter().map(String::as_str).collect(),
            None => self.variables().ok()?,
        };
        order
            .into_iter()
            .map(|ours| {
                Some((mapping.names.get(ours).map_or(ours, |theirs| theirs).to_owned(), params.get(ours)?.clone()))
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn template(text: &str) -> Template {
        Template::new(text.into())
    }

    fn params(pairs: &[(&str, &str)]) -> Params {
        pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn a_value_is_only_ever_text() {
        let rendered = template("$5 for ${a}, ${b} and ${a}").render(&params(&[("a", "${b}"), ("b", "}{\"$")]));
        assert_eq!(rendered.as_deref(), Ok("$5 for ${b}, }{\"$ and ${b}"));
    }

    #[test]
    fn a_wrong_variable_is_refused_by_name() {
        let short = Template { max_lengths: [("a".into(), 2)].into(), ..template("${a}") };
        for (given, error) in [
            (&[][..], TemplateError::Missing("a".into())),
            (&[("a", "鸿雁"), ("b", "")], TemplateError::Extra("b".into())),
            (&[("a", "鸿雁飞")], TemplateError::TooLong("a".into(), 2)),
        ] {
            assert_eq!(short.render(&params(given)), Err(error));
        }
        for text in ["${a", "${}", "${a b}"] {
            assert_eq!(template(text).check(), Err(("text", TemplateError::Syntax)), "{text}");
        }
    }

    #[test]
    fn a_text_fits_only_if_the_template_could_have_made_it() {
        let code = template("【商城】Code ${code}, for ${minutes} min. Code: ${code}");
        let fitted = code.fit("Code 1, 2, for 5 min. Code: 1, 2");
        assert_eq!(fitted, Some(params(&[("code", "1, 2"), ("minutes", "5")])));
        for text in ["Code 1, for 5 min. Code: 2", "Code , for 5 min. Code: ", "Code 1, for 5 min. Code: 1!"] {
            assert_eq!(code.fit(text), None, "{text}");
        }
        let many: String = (0..30).map(|n| format!("${{v{n}}}")).collect();
        assert_eq!(template(&(many + "!")).fit(&"a".repeat(3000)), None);
    }

    #[test]
    fn a_provider_gets_its_own_order_and_names() {
        let (ours, values) = (template("${b}${a}${b}"), params(&[("a", "1"), ("b", "2")]));
        let mut mapping =
            Mapping { id: "1".into(), signature: None, params: None, names: [("a".into(), "x".into())].into() };
        assert_eq!(ours.params_for(&mapping, &values).unwrap(), [("b".into(), "2".into()), ("x".into(), "1".into())]);
        mapping.params = Some(vec!["a".into()]);
        assert_eq!(ours.params_for(&mapping, &values).unwrap(), [("x".into(), "1".into())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_fits_renders_the_same_text(between in "[ab鸿]{0,2}", a in "[ab鸿$]{1,5}", b in "[ab鸿}]{1,5}") {
            let template = template(&format!("x${{a}}{between}${{b}}{between}"));
            let text = template.render(&params(&[("a", &a), ("b", &b)])).unwrap();
            prop_assert_eq!(template.render(&template.fit(&text).unwrap()), Ok(text));
        }
    }
}
