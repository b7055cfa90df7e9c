//! Where providers report. Each channel authenticates its own calls.

use super::{Answer, Payload, Shared};
use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use hongyan_engine::Callback;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Uri};

const START: &str = "/callbacks/";

pub(super) fn routes() -> Router<Shared> {
    Router::new().route(&format!("{START}{{*rest}}"), get(callback).post(callback))
}

async fn callback(
    State(context): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    payload: Payload,
) -> Answer {
    let rest = uri.path().strip_prefix(START).unwrap_or_default();
    let (channel, secret) = rest.split_once('/').unwrap_or((rest, ""));
    let path_and_query = uri.path_and_query().map_or("", |it| it.as_str());
    let call = Callback { method: &method, secret, path_and_query, headers: &headers, body: payload.bytes() };
    let (content_type, answer) = context.engine.callback(channel, &call).await?;
    Ok(([(CONTENT_TYPE, content_type)], answer).into_response())
}
