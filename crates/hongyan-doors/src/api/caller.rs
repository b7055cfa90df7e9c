//! Who is asking. This is settled from the headers, before any of the body is read.

use super::{Context, Shared};
use crate::problem::{HttpCode, Problem};
use axum::extract::FromRequestParts;
use hongyan_engine::{Scope, Tenant};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use secrecy::{ExposeSecret, SecretString};
use std::sync::Arc;
use subtle::ConstantTimeEq;

/// Whom a listener lets in.
pub(super) enum Access {
    Tenants,
    /// Nobody, without a token.
    Operator(Option<SecretString>),
}

pub(super) enum Caller {
    Tenant(Arc<Tenant>),
    Operator,
}

fn bearer(headers: &HeaderMap) -> Result<&[u8], Problem> {
    let value = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
    let key = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer ")).map(|(_, key)| key.trim_ascii());
    key.ok_or_else(|| Problem::new(HttpCode::Unauthorized, "send the header Authorization: Bearer KEY"))
}

impl Context {
    pub(super) fn tenant(&self, headers: &HeaderMap) -> Result<Arc<Tenant>, Problem> {
        self.engine
            .authenticate(bearer(headers)?)
            .ok_or_else(|| Problem::new(HttpCode::Unauthorized, "no tenant has this API key"))
    }
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Shared) -> Result<Self, Problem> {
        match &context.access {
            Access::Tenants => context.tenant(&parts.headers).map(Self::Tenant),
            Access::Operator(None) => {
                Err(Problem::new(HttpCode::AdminOff, "the operator API is off; set token under [admin] to turn it on"))
            }
            Access::Operator(Some(token)) if bearer(&parts.headers)?.ct_eq(token.expose_secret().as_bytes()).into() => {
                Ok(Self::Operator)
            }
            Access::Operator(Some(_)) => Err(Problem::new(HttpCode::Unauthorized, "this is not the admin token")),
        }
    }
}

/// For what only a tenant can do.
pub(super) struct AsTenant(pub Arc<Tenant>);

impl FromRequestParts<Shared> for AsTenant {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Shared) -> Result<Self, Problem> {
        context.tenant(&parts.headers).map(Self)
    }
}

impl Caller {
    pub(super) fn scope(&self) -> Scope<'_> {
        match self {
            Self::Tenant(tenant) => Scope::Tenant(tenant),
            Self::Operator => Scope::Operator,
        }
    }

    /// Applies the parameter `tenant`, with which the operator acts as one tenant.
    pub(super) fn narrowed(self, context: &Context, tenant: Option<&str>) -> Result<Self, Problem> {
        match (self, tenant) {
            (caller, None) => Ok(caller),
            (Self::Operator, Some(name)) => context
                .engine
                .tenant(name)
                .map(Self::Tenant)
                .ok_or_else(|| Problem::invalid("tenant", "there is no such tenant")),
            (Self::Tenant(_), Some(_)) => Err(Problem::invalid("tenant", "only the operator API has this parameter")),
        }
    }
}
