//! The commands that are clients of a running gateway's API.

mod campaign;
mod files;
mod message;
mod reconcile;
mod send;
mod trace;

pub(crate) use campaign::Campaign;
pub(crate) use reconcile::Reconcile;
pub(crate) use send::Send;
pub(crate) use trace::Trace;

use crate::terminal::{harmless_json, say};
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Deserialize;
use std::time::Duration;
use ureq::config::ConfigBuilder;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
struct Common {
    /// Where the gateway is
    #[arg(long, global = true, env = "HONGYAN_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// Print the API's answer as JSON
    #[arg(long, global = true)]
    json: bool,
}

struct Client {
    agent: Agent,
    url: String,
    authorization: String,
    json: bool,
}

/// An answer with any status.
struct Answer {
    status: u16,
    body: String,
}

/// It follows no redirect, and takes no status for an error.
pub(crate) fn agent_config(timeout: Duration) -> ConfigBuilder<AgentScope> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider.into());
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(timeout))
}

impl Client {
    fn new(Common { url, json }: Common) -> Result<Self> {
        // Not a flag, since other users can read a process's arguments.
        let key = std::env::var("HONGYAN_KEY")
            .ok()
            .filter(|key| !key.trim().is_empty())
            .context("set HONGYAN_KEY to a tenant's API key")?;
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "the URL must begin with http:// or https://"
        );
        let url = url.trim_end_matches('/').into();
        Ok(Self {
            agent: agent_config(TIMEOUT).build().into(),
            url,
            authorization: format!("Bearer {}", key.trim()),
            json,
        })
    }

    fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Answer> {
        let request = self.agent.get(format!("{}{path}", self.url)).query_pairs(query.iter().copied());
        self.take(request.header("authorization", &self.authorization).call())
    }

    fn post(&self, path: &str, body: String) -> Result<Answer> {
        let request = self.agent.post(format!("{}{path}", self.url)).content_type("application/json");
        self.take(request.header("authorization", &self.authorization).send(body))
    }

    fn take(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Answer> {
        let answer = response.and_then(|mut response| {
            Ok(Answer { status: response.status().as_u16(), body: response.body_mut().read_to_string()? })
        });
        answer.map_err(|error| anyhow!("no answer from {}: {error}; start the gateway, or give its --url", self.url))
    }

    /// Turns a refusal into an error, which `--json` also prints as it came.
    fn read<'a, T: Deserialize<'a>>(&self, Answer { status, body }: &'a Answer) -> Result<T> {
        #[derive(Deserialize)]
        struct Problem {
            code: String,
            detail: String,
        }

        let foreign = |_| anyhow!("the answer from {} (HTTP {status}) is not hongyan's; check --url", self.url);
        if (200..300).contains(status) {
            return serde_json::from_str(body).map_err(foreign);
        }
        let Problem { code, detail } = serde_json::from_str(body).map_err(foreign)?;
        if self.json {
            say(harmless_json(body))?;
        }
        Err(anyhow!("{detail} ({code})"))
    }

    /// Prints one of two forms of the same thing.
    fn show(&self, json: &str, for_people: impl std::fmt::Display) -> Result<()> {
        Ok(if self.json { say(harmless_json(json)) } else { say(for_people) }?)
    }
}
