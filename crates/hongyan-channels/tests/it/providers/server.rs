//! A server that gives one answer to everything, and keeps the requests.

use crate::harness::{ANY_PORT, PATIENCE};
use hongyan_channels::Callback;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

pub(super) struct Heard {
    pub method: http::Method,
    pub target: String,
    pub headers: http::HeaderMap,
    pub body: String,
}

impl Heard {
    pub(super) fn as_callback<'a>(&'a self, secret: &'a str) -> Callback<'a> {
        Callback {
            peer: [127, 0, 0, 1].into(),
            method: &self.method,
            secret,
            path_and_query: &self.target,
            headers: &self.headers,
            body: self.body.as_bytes(),
        }
    }
}

pub(super) struct Server {
    pub url: String,
    answer: Arc<Mutex<String>>,
    pub heard: mpsc::UnboundedReceiver<Heard>,
}

async fn read(socket: &mut BufReader<TcpStream>) -> Option<Heard> {
    let mut lines = (&mut *socket).lines();
    let first = lines.next_line().await.ok()??;
    let (words, mut headers) = (Vec::from_iter(first.split(' ')), http::HeaderMap::new());
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.append(name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.to_str().unwrap().parse().unwrap())];
    socket.read_exact(&mut body).await.ok()?;
    Some(Heard {
        method: words[0].parse().unwrap(),
        target: words[1].into(),
        headers,
        body: String::from_utf8(body).unwrap(),
    })
}

impl Server {
    pub(super) async fn start() -> Self {
        let (listener, (tell, heard)) = (TcpListener::bind(ANY_PORT).await.unwrap(), mpsc::unbounded_channel());
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), answer: Arc::default(), heard };
        server.answer(200, "");
        let answer = server.answer.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (mut socket, answer, tell) = (BufReader::new(socket), answer.clone(), tell.clone());
                tokio::spawn(async move {
                    while let Some(heard) = read(&mut socket).await {
                        let answer = answer.lock().clone();
                        tell.send(heard).ok()?;
                        socket.write_all(answer.as_bytes()).await.ok()?;
                    }
                    Some(())
                });
            }
        });
        server
    }

    /// Every answer names this server as a place to go, which no client may follow.
    pub(super) fn answer(&self, status: u16, body: &str) {
        let (url, length) = (&self.url, body.len());
        *self.answer.lock() =
            format!("HTTP/1.1 {status} X\r\nlocation: {url}/moved\r\ncontent-length: {length}\r\n\r\n{body}");
    }

    /// Asks for a login, whatever the request has.
    pub(super) fn challenge(&self, offer: &str) {
        *self.answer.lock() = format!("HTTP/1.1 401 X\r\nwww-authenticate: {offer}\r\ncontent-length: 0\r\n\r\n");
    }

    pub(super) async fn next(&mut self) -> Heard {
        tokio::time::timeout(PATIENCE, self.heard.recv()).await.unwrap().unwrap()
    }
}
