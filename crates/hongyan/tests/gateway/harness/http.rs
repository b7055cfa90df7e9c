//! An HTTP client that never retries or reconnects, so that a test sees all that a user would.

use super::in_time;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use std::io;
use std::net::SocketAddr;
use tokio::net::TcpStream;

#[derive(Debug)]
pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// Checks that this is a problem document with this status and code, and returns it.
    #[track_caller]
    pub(crate) fn refused(&self, status: u16, code: &str) -> Value {
        let problem = self.json(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(problem["code"], code, "{problem}");
        assert_eq!(problem["status"], status);
        if matches!(status, 429 | 503) {
            assert!(self.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 0);
        }
        problem
    }
}

pub(crate) struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub(crate) async fn open(address: SocketAddr) -> io::Result<Self> {
        let (sender, driver) =
            handshake(TokioIo::new(TcpStream::connect(address).await?)).await.map_err(io::Error::other)?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    pub(crate) async fn exchange(&mut self, request: Request<Full<Bytes>>) -> hyper::Result<Answer> {
        in_time("an answer", async {
            self.0.ready().await?;
            let (head, body) = self.0.send_request(request).await?.into_parts();
            let text = String::from_utf8(body.collect().await?.to_bytes().into()).unwrap();
            Ok(Answer { status: head.status.as_u16(), headers: head.headers, text })
        })
        .await
    }
}

/// One listener, and the headers that go with every request to it.
#[derive(Clone)]
pub(crate) struct Client {
    pub address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

impl Client {
    pub(crate) fn anonymous(address: SocketAddr) -> Self {
        Self { address, headers: Vec::new() }
    }

    pub(crate) fn new(address: SocketAddr, key: &str) -> Self {
        Self::anonymous(address).with("authorization", &format!("Bearer {key}"))
    }

    pub(crate) fn with(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((header, value.into()));
        client
    }

    pub(crate) fn request(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Request<Full<Bytes>> {
        let mut request = Request::builder().method(method).uri(path).header("host", self.address.to_string());
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        request.header("content-type", "application/json").body(Full::new(body.into())).unwrap()
    }

    /// On a connection of its own.
    pub(crate) async fn call(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Answer {
        let mut connection = Connection::open(self.address).await.unwrap();
        connection.exchange(self.request(method, path, body)).await.unwrap()
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "").await
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Answer {
        self.call("POST", path, body.to_string()).await
    }
}
