//! Posts one event and says how it went. When to post, and when again, is the ledger's business.

mod connection;
mod key;

pub use key::{WebhookKey, WebhookKeyError};

use crate::plan::Plan;
use connection::Connection;
use foldhash::HashMap;
use hongyan_core::callback::split_origin;
use hongyan_store::Post;
use http::header::{CONTENT_TYPE, HOST, RETRY_AFTER, USER_AGENT};
use http::{HeaderName, HeaderValue, Request, response};
use http_body_util::Full;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

const LONGEST_IDLE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// Never holds the URL's path or query, which may be a secret.
    pub reason: String,
    pub retry_after: Duration,
}

impl<T: ToString> From<T> for Failure {
    fn from(reason: T) -> Self {
        Self { reason: reason.to_string(), retry_after: Duration::ZERO }
    }
}

/// Holds idle connections by tenant and server, so that none checked under one tenant's
/// `callback_networks` serves another.
#[derive(Default)]
pub(crate) struct Poster {
    idle: Mutex<HashMap<i64, Vec<Connection>>>,
}

impl Poster {
    pub(crate) async fn post(&self, plan: &Plan, post: &Post) -> Result<(), Failure> {
        let limit = plan.settings.webhooks.timeout;
        let head = tokio::time::timeout(limit, self.exchange(plan, post))
            .await
            .map_err(|_| format!("no answer in {limit:?}"))??;
        if head.status.is_success() {
            return Ok(());
        }
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let hint = if head.status.is_redirection() { "; redirects are not followed" } else { "" };
        Err(Failure {
            reason: format!("HTTP {}{hint}", head.status.as_u16()),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        })
    }

    async fn exchange(&self, plan: &Plan, post: &Post) -> Result<response::Parts, Failure> {
        let name = &post.event.tenant;
        let (tenant, key) =
            plan.tenant(name).zip(plan.webhook_key(name)).ok_or("the tenant is no longer configured")?;
        let url = post.url.as_ref().or(tenant.webhook_url.as_ref()).ok_or("the tenant has no webhook_url")?;
        let (origin, target) = split_origin(url);
        // The operator's own URL may lead anywhere.
        let (server, networks) = (post.endpoint.server(), post.url.as_ref().map(|_| &tenant.callback_networks[..]));
        let mut kept =
            self.idle.lock().get_mut(&server).and_then(Vec::pop).filter(|kept| kept.serves(origin, networks));
        loop {
            let is_new = kept.is_none();
            let mut connection = match kept.take() {
                Some(kept) => kept,
                None => Box::pin(Connection::open(origin, networks)).await?,
            };
            match connection.send(request(post, key, connection.host.clone(), target)?).await {
                Ok((head, is_reusable)) => {
                    if is_reusable {
                        self.idle.lock().entry(server).or_default().push(connection);
                    }
                    return Ok(head);
                }
                Err(error) if is_new => return Err(error.into()),
                // The server may have closed it while it lay idle.
                Err(_) => {}
            }
        }
    }

    pub(crate) fn close_idle(&self) {
        self.idle.lock().retain(|_, connections| {
            connections.retain(|connection| connection.used_at.elapsed() < LONGEST_IDLE);
            !connections.is_empty()
        });
    }
}

fn request(
    post: &Post,
    key: &WebhookKey,
    host: HeaderValue,
    target: &str,
) -> Result<Request<Full<bytes::Bytes>>, http::Error> {
    let (id, timestamp) = (post.event.id.to_string(), (crate::now().0 / 1000).to_string());
    let signature = key.sign(&id, &timestamp, &post.event.body);
    Request::post(target)
        .header(HOST, host)
        .header(CONTENT_TYPE, const { HeaderValue::from_static("application/json") })
        .header(USER_AGENT, const { HeaderValue::from_static(concat!("hongyan/", env!("CARGO_PKG_VERSION"))) })
        .header(const { HeaderName::from_static("webhook-id") }, id)
        .header(const { HeaderName::from_static("webhook-timestamp") }, timestamp)
        .header(const { HeaderName::from_static("webhook-signature") }, signature)
        .body(Full::new(bytes::Bytes::from_owner(Arc::<[u8]>::from(post.event.body.clone()))))
}
