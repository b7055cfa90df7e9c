//! Serves a vendor's API over HTTP/1.1, with the faults that are HTTP's own.

use super::exchange::Request;
use super::{Shared, callbacks};
use bytes::Bytes;
use http::Response;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

const LONGEST_BODY: usize = 1 << 20;
/// A client with a large window opens all its connections at once.
const BACKLOG: u32 = 4096;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>, mut stopped: oneshot::Receiver<()>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stopped => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    shared.change(|books| books.counts.connections += 1);
                    let shared = shared.clone();
                    let service = service_fn(move |request| respond(shared.clone(), request));
                    connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
                }
                // Most likely out of file descriptors, which only time mends.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
    drop(listener);
    connections.shutdown().await;
}

async fn respond(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Full<Bytes>>, Failure> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, LONGEST_BODY).collect().await?.to_bytes();
    let (response, delay, is_silent, hangs_up) = shared.change(|books| {
        books.counts.requests += 1;
        let id = format!("RQ{:032x}", books.next_serial());
        let mut response = Response::builder();
        if !books.faults.clock_ahead.is_zero() {
            response = response.header("date", books.now().strftime("%a, %d %b %Y %T GMT").to_string());
        }
        let response = match books.faults.http_status {
            Some(status) => response.status(status).body(Full::default()),
            None => {
                let request = Request { head: &head, body: &body, credentials: &shared.credentials, id: &id };
                let (status, json) = shared.api.answer(&request, books);
                // Only Twilio has no room for the id in its body, and the others' clients ignore the header.
                let response = response.header("content-type", "application/json").header("twilio-request-id", id);
                response.status(status).body(json.to_string().into())
            }
        };
        let (faults, has_taken) = (&books.faults, !books.taken.is_empty());
        for (sent, url) in books.taken.drain(..) {
            if let Some(url) = url.filter(|_| !faults.no_callbacks && !faults.no_receipts) {
                let push = shared.api.receipt(&sent, &url, &shared.credentials);
                callbacks::send(&shared, push, faults.delay.max(faults.receipt_delay), faults.repeat_callbacks);
            }
        }
        (response, faults.delay, has_taken && faults.never_answer, has_taken && faults.hang_up)
    });
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    if is_silent {
        std::future::pending::<()>().await;
    }
    if hangs_up { Err("hanging up".into()) } else { Ok(response?) }
}
