//! Finds the parts of a description that do not fit together, before a message does.

use super::description::{Algorithm, Description, Json, Method, Pattern, Request};
use super::pattern::Variable;
use crate::SettingsError;
use crate::error::require;
use crate::providers::settings::Account;
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue};

impl Request {
    fn body_variables(&self) -> impl Iterator<Item = &Variable> {
        self.form.values().flat_map(Pattern::variables).chain(self.json.iter().flat_map(Json::variables))
    }

    pub(super) fn uses(&self, is_wanted: impl Fn(&Variable) -> bool) -> bool {
        let head = self.path.iter().chain(self.headers.values()).chain(self.query.values());
        head.flat_map(Pattern::variables).chain(self.body_variables()).any(is_wanted)
    }

    pub(super) fn has_text(&self) -> bool {
        self.uses(|variable| matches!(variable, Variable::Text | Variable::BareText))
    }
}

fn check_request(request: &Request, account: &Account) -> Result<(), SettingsError> {
    let sample = |pattern: &Pattern| pattern.fill(&|_| "x".into());
    let is_path =
        |path: String| path.starts_with('/') && path.parse::<PathAndQuery>().is_ok_and(|parsed| parsed.path() == path);
    require(
        request.path.iter().map(sample).all(is_path),
        "request.path",
        "is no path; start with / and leave out the query",
    )?;
    let is_header = |(name, value): (&String, _)| {
        name.parse::<HeaderName>().is_ok() && sample(value).parse::<HeaderValue>().is_ok()
    };
    require(
        request.headers.iter().all(is_header),
        "request.headers",
        "has a name or a value that HTTP does not allow",
    )?;
    let bodies = usize::from(!request.form.is_empty()) + usize::from(request.json.is_some());
    require(bodies < 2, "request.json", "stands beside `form`; a request has one body")?;
    require(bodies == 0 || request.method != Method::Get, "request.method", "is GET, which has no body; use `query`")?;

    let has_recipient =
        request.uses(|variable| matches!(variable, Variable::To | Variable::ToDigits | Variable::ToNational));
    require(has_recipient, "request", "names no recipient; use {{to}}, {{to_digits}} or {{to_national}}")?;
    let has_template = request.uses(|variable| matches!(variable, Variable::Template));
    require(
        request.has_text() || has_template,
        "request",
        "holds no message; use {{text}}, {{bare_text}} or {{template}}",
    )?;
    let has_misplaced = request.uses(|variable| matches!(variable, Variable::Fields | Variable::Body));
    require(!has_misplaced, "request", "uses {{fields}} or {{body}}, which only `sign.text` may")?;
    let has_url = account.public_url.is_some() && account.callback_secret.is_some();
    let cure = "uses {{callback_url}}; set `http.public_url` and `callback_secret`";
    require(has_url || !request.uses(|variable| *variable == Variable::CallbackUrl), "request", cure)
}

pub(super) fn check(description: &Description, account: &Account) -> Result<(), SettingsError> {
    let Description { request, sign, answer, callback } = description;
    check_request(request, account)?;
    let is_signed = request.uses(|variable| *variable == Variable::Sign);
    require(is_signed == sign.is_some(), "sign", "and a {{sign}} in the request go together; give both or neither")?;
    if let Some(sign) = sign {
        let signs = |wanted| sign.text.variables().any(|variable| *variable == wanted);
        let is_in_body = request.body_variables().any(|variable| *variable == Variable::Sign);
        let is_circular = signs(Variable::Sign) || (signs(Variable::Body) && is_in_body);
        require(
            !is_circular,
            "sign.text",
            "would hold the signature itself; sign {{fields}}, or move {{sign}} to a header",
        )?;
        let is_keyed = matches!(sign.algorithm, Algorithm::HmacSha1 | Algorithm::HmacSha256);
        require(is_keyed || sign.key.is_none(), "sign.key", "is only for an HMAC; put {{password}} in `text`")?;
        let is_derived = |variable: &Variable| matches!(variable, Variable::Sign | Variable::Fields | Variable::Body);
        require(
            !sign.key.iter().flat_map(Pattern::variables).any(is_derived),
            "sign.key",
            "cannot use {{sign}}, {{fields}} or {{body}}",
        )?;
        let fields = request.fields(&|_| String::new());
        let is_known = sign.order.iter().flatten().all(|name| fields.contains_key(name.as_str()));
        require(
            is_known,
            "sign.order",
            "names a parameter that is not in the query or the body, or that holds {{sign}}",
        )?;
    }
    let has_code = answer.code.is_some();
    require(has_code != answer.success.is_empty(), "answer.success", "and `code` go together; give both or neither")?;
    require(has_code || answer.errors.is_empty(), "answer.errors", "needs `code`, which says where to find them")?;
    if let Some(callback) = callback {
        require(
            callback.receipt.is_some() || callback.inbound.is_some(),
            "callback",
            "reads nothing; add `receipt` or `inbound`",
        )?;
        require(
            account.callback_secret.is_some(),
            "callback_secret",
            "is missing, so every callback would be refused",
        )?;
    }
    Ok(())
}
