//! What the API's description holds besides that which the handlers declare.

use crate::problem::{MEDIA_TYPE, Problem};
use hongyan_core::progress;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, ObjectBuilder, OpenApi, Ref, RefOr, ResponseBuilder, Schema, Server, Type};
use utoipa::{PartialSchema, ToSchema};

/// Stands in for one of core's enums, which know nothing of OpenAPI.
macro_rules! words {
    ($($name:ident = $words:ty;)+) => {$(
        pub(super) struct $name;

        impl ToSchema for $name {}

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type(Type::String).enum_values(Some(<$words>::WORDS.iter().copied())).into()
            }
        }
    )+};
}

words! {
    Class = hongyan_core::Class;
    Status = hongyan_core::Status;
    ErrorCode = progress::Fault;
    Outcome = progress::Verdict;
    Step = progress::Step;
    Role = hongyan_core::routing::Role;
    TemplateStatus = hongyan_core::template::TemplateStatus;
    Review = hongyan_core::template::Review;
    Check = hongyan_core::guard::Check;
    Limit = hongyan_core::guard::Limit;
    CampaignStatus = hongyan_core::campaign::CampaignStatus;
    BlockScope = hongyan_core::consent::BlockScope;
}

pub(super) fn describe(mut api: OpenApi, public_url: Option<&str>) -> String {
    api.info = Info::new("hongyan", env!("CARGO_PKG_VERSION"));
    api.servers = public_url.map(|url| vec![Server::new(url)]);
    api.security = Some(vec![SecurityRequirement::new("api_key", [""; 0])]);
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("api_key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let problem = Content::new(Some(Ref::from_schema_name(Problem::name())));
    let refusal = ResponseBuilder::new()
        .description("A refusal. 429 and 503 carry Retry-After.")
        .content(MEDIA_TYPE, problem)
        .build();
    for item in api.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    api.to_pretty_json().expect("the description always serialises")
}
