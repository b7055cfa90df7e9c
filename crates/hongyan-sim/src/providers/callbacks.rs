//! Posts receipts and phones' texts, and only ever to this machine.

use super::Shared;
use super::exchange::Push;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

const AT_ONCE: usize = 64;
const TRIES: usize = 3;
const BETWEEN_TRIES: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: usize = 64 << 10;

pub(super) fn is_loopback(url: &str) -> bool {
    let is_local = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    url.parse().is_ok_and(|url: http::Uri| url.scheme_str() == Some("http") && url.host().is_some_and(is_local))
}

pub(super) struct Caller {
    client: Client<HttpConnector, Full<Bytes>>,
    turns: Semaphore,
}

impl Caller {
    pub(super) fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self { client: Client::builder(TokioExecutor::new()).build(connector), turns: Semaphore::new(AT_ONCE) }
    }

    async fn post(&self, Push { url, headers, body }: Push) -> bool {
        let _turn = self.turns.acquire().await;
        let exchange = async {
            let request = headers
                .into_iter()
                .fold(http::Request::post(url), |request, (name, value)| request.header(name, value));
            let (head, body) = self.client.request(request.body(body.into()).ok()?).await.ok()?.into_parts();
            Limited::new(body, LONGEST_ANSWER).collect().await.ok()?;
            Some(head.status.is_success())
        };
        timeout(PATIENCE, exchange).await == Ok(Some(true))
    }
}

pub(super) fn send(shared: &Arc<Shared>, push: Push, delay: Duration, repeats: u8) {
    if !is_loopback(&push.url) {
        return;
    }
    let shared = Arc::downgrade(shared);
    tokio::spawn(async move {
        let (mut owed, mut failures, mut pause) = (1 + usize::from(repeats), 0, delay);
        while owed > 0 && failures < TRIES {
            sleep(pause).await;
            let Some(shared) = shared.upgrade() else {
                return;
            };
            if shared.caller.post(push.clone()).await {
                (owed, pause) = (owed - 1, Duration::ZERO);
                shared.change(|books| books.counts.called_back += 1);
            } else {
                (failures, pause) = (failures + 1, BETWEEN_TRIES);
                shared.change(|books| books.counts.failed_callbacks += 1);
            }
        }
    });
}
