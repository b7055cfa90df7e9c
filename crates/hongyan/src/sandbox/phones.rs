//! The sandbox's phones, as a page and as JSON. They need no token, so that a browser can open them.

use super::SENDER;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::get;
use axum::{Extension, Json, Router};
use hongyan_core::text::{TextFormat, count_parts};
use hongyan_core::{Number, Time};
use hongyan_doors::{Context, Payload, Problem};
use hongyan_engine::limits;
use hongyan_sim::{Received, Simulator};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

type Carrier = Extension<Arc<Simulator>>;

pub(super) fn routes(carrier: Arc<Simulator>) -> Router<Arc<Context>> {
    Router::new()
        .route("/", get(page).post(send_form))
        .route("/sandbox/phones", get(list).post(send_json))
        .layer(Extension(carrier))
}

async fn list(carrier: Carrier) -> Json<Value> {
    let shown = |Received { from, to, text, parts, at, .. }| json!({"at": Time::from(at).to_string(), "to": to, "from": from, "parts": parts, "text": text});
    Json(json!({"data": carrier.received().into_iter().rev().map(shown).collect::<Vec<_>>(), "next": null}))
}

async fn page(carrier: Carrier) -> Html<String> {
    let rows: String = carrier.received().iter().rev().map(row).collect();
    Html(include_str!("phones.html").replace("<!-- rows -->", &rows))
}

fn row(Received { from, to, text, parts, at, .. }: &Received) -> String {
    let cell =
        |content: &str| format!("<td>{}</td>", content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    format!("<tr>{}</tr>\n", [&*Time::from(*at).to_string(), to, from, &parts.to_string(), text].map(cell).concat())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    from: String,
    to: Option<String>,
    text: String,
}

fn send(carrier: &Simulator, Text { from, to, text }: Text) -> Result<(), Problem> {
    let from = Number::parse(&from, "CN".parse().ok()).map_err(|error| Problem::invalid("from", error))?;
    let to = to.as_deref().unwrap_or(SENDER);
    if !(1..=limits::SENDER_BYTES).contains(&to.len()) || !to.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Problem::invalid("to", format!("expected 1 to {} ASCII characters", limits::SENDER_BYTES)));
    }
    if text.is_empty() || count_parts(&text, TextFormat::default()) > limits::PARTS {
        return Err(Problem::invalid("text", format!("must fill from 1 to {} parts", limits::PARTS)));
    }
    carrier.send_text(&from.to_string(), to, &text);
    Ok(())
}

async fn send_form(carrier: Carrier, payload: Payload) -> Result<Redirect, Problem> {
    send(&carrier, payload.form()?).map(|()| Redirect::to("/"))
}

async fn send_json(carrier: Carrier, payload: Payload) -> Result<StatusCode, Problem> {
    send(&carrier, payload.json()?).map(|()| StatusCode::ACCEPTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_text_or_a_sender_is_shown_and_not_obeyed() {
        let at = std::time::UNIX_EPOCH;
        let row = row(&Received {
            from: "<i>".into(),
            to: "+1".into(),
            text: "<script>&lt;".into(),
            parts: 1,
            at,
            validity: None,
            link_id: None,
        });
        assert!(row.ends_with("<td>&lt;i&gt;</td><td>1</td><td>&lt;script&gt;&amp;lt;</td></tr>\n"), "{row}");
    }
}
