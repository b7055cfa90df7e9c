//! A tenant's templates.

use super::caller::AsTenant;
use super::input::Id;
use super::page::List;
use super::view::Shown;
use super::{Answer, Payload, Shared, json, openapi};
use crate::Problem;
use axum::extract::State;
use axum::response::IntoResponse;
use hongyan_core::reading::Parsed;
use hongyan_core::template::{self, Review, TemplateStatus};
use hongyan_core::{Class, Name, Number, Time};
use hongyan_engine::Registered;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroU16;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTemplate {
    /// Variables are written `${name}`.
    #[schema(example = "Your code is ${code}.")]
    text: String,
    /// By default that of each request.
    #[schema(value_type = Option<openapi::Class>)]
    class: Option<Parsed<Class>>,
    /// By default `enabled`.
    #[schema(value_type = Option<openapi::TemplateStatus>)]
    status: Option<Parsed<TemplateStatus>>,
    /// The only numbers that a `gray` template reaches.
    gray_numbers: Option<Vec<String>>,
    /// The most characters in each variable's value. By default 200.
    #[schema(value_type = Option<BTreeMap<String, u16>>)]
    max_lengths: Option<BTreeMap<String, NonZeroU16>>,
    /// By channel.
    providers: Option<BTreeMap<String, NewMapping>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMapping {
    /// The provider's id for the template.
    #[schema(value_type = String)]
    id: super::input::Word,
    /// By default the one in front of the text, else the channel's.
    signature: Option<String>,
    /// The variables in the provider's order. By default all, in the order of the text.
    params: Option<Vec<String>>,
    /// The provider's name for each variable that it calls something else.
    names: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, ToSchema)]
struct Template<'a> {
    name: &'a str,
    text: &'a str,
    variables: Vec<&'a str>,
    #[schema(value_type = Option<openapi::Class>)]
    class: Option<Class>,
    #[schema(value_type = openapi::TemplateStatus)]
    status: TemplateStatus,
    #[schema(value_type = Vec<String>)]
    gray_numbers: Vec<Shown<Number>>,
    max_lengths: &'a BTreeMap<String, usize>,
    providers: BTreeMap<&'a str, Mapping<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Mapping<'a> {
    id: &'a str,
    signature: Option<&'a str>,
    params: Option<&'a [String]>,
    names: &'a BTreeMap<String, String>,
    /// Null if the provider has not said. The channel is then used.
    approval: Option<Approval<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Approval<'a> {
    #[schema(value_type = openapi::Review)]
    status: Review,
    reason: Option<&'a str>,
    /// When the gateway learnt of it.
    #[schema(value_type = String, format = DateTime)]
    since: Shown<Time>,
}

impl<'a> From<&'a Registered> for Template<'a> {
    fn from(Registered { name, template, approvals }: &'a Registered) -> Self {
        let mapping = |(channel, template::Mapping { id, signature, params, names }): (&'a Name, &'a _)| {
            let approval = approvals.get(channel).map(|it| Approval {
                status: it.review,
                reason: it.reason.as_deref(),
                since: Shown(it.since),
            });
            (
                channel.as_str(),
                Mapping { id, signature: signature.as_deref(), params: params.as_deref(), names, approval },
            )
        };
        Self {
            name,
            text: &template.text,
            variables: template.variables().unwrap_or_default(),
            class: template.class,
            status: template.status,
            gray_numbers: template.gray_numbers.iter().copied().map(Shown).collect(),
            max_lengths: &template.max_lengths,
            providers: template.providers.iter().map(mapping).collect(),
        }
    }
}

/// Create or replace a template
#[utoipa::path(
    put, path = "/v1/templates/{name}", tag = "templates", request_body = NewTemplate, params(("name" = String, Path)),
    responses((status = 200, description = "It is on disk and in force.", body = Template)),
)]
pub(super) async fn put_template(
    State(context): State<Shared>,
    AsTenant(tenant): AsTenant,
    Id(name): Id<String>,
    payload: Payload,
) -> Answer {
    let NewTemplate { text, class, status, gray_numbers, max_lengths, providers } = payload.json()?;
    let number = |(place, number): (usize, &String)| {
        let refused = |refusal: hongyan_engine::Refusal| {
            Problem::invalid(&format!("gray_numbers[{place}]"), refusal.detail.trim_start_matches("to: "))
        };
        context.engine.recipient(number).map_err(refused)
    };
    let mapping = |(channel, NewMapping { id, signature, params, names }): (String, _)| {
        (channel.into(), template::Mapping { id: id.0, signature, params, names: names.unwrap_or_default() })
    };
    let template = template::Template {
        text,
        class: class.map(|class| class.0),
        status: status.map_or(TemplateStatus::Enabled, |status| status.0),
        gray_numbers: gray_numbers.iter().flatten().enumerate().map(number).collect::<Result<_, _>>()?,
        max_lengths: max_lengths.into_iter().flatten().map(|(name, most)| (name, most.get().into())).collect(),
        providers: providers.into_iter().flatten().map(mapping).collect(),
    };
    Ok(json(StatusCode::OK, &Template::from(&context.engine.put_template(&tenant, &name, template).await?)))
}

/// Get a template
#[utoipa::path(
    get, path = "/v1/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = 200, description = "With what its providers have said of it.", body = Template)),
)]
pub(super) async fn get_template(
    State(context): State<Shared>,
    AsTenant(tenant): AsTenant,
    Id(name): Id<String>,
) -> Answer {
    Ok(json(StatusCode::OK, &Template::from(&context.engine.template(&tenant, &name)?)))
}

/// Delete a template
///
/// Its waiting messages can then leave only by channels that take free text.
#[utoipa::path(
    delete, path = "/v1/templates/{name}", tag = "templates", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone.")),
)]
pub(super) async fn delete_template(
    State(context): State<Shared>,
    AsTenant(tenant): AsTenant,
    Id(name): Id<String>,
) -> Answer {
    context.engine.delete_template(&tenant, &name).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// List the templates
#[utoipa::path(
    get, path = "/v1/templates", tag = "templates",
    responses((status = 200, description = "All, in order of name.", body = List<Template>)),
)]
pub(super) async fn list_templates(State(context): State<Shared>, AsTenant(tenant): AsTenant) -> Answer {
    Ok(json(StatusCode::OK, &List::new(context.engine.templates(&tenant).iter().map(Template::from), None)))
}
