//! Listening, limits on connections, and a close that cuts off no request.

mod connection;
#[cfg(test)]
mod tests;
mod watched;

use crate::problem::{HttpCode, Problem};
use axum::extract::Request;
use axum::response::Response;
use std::io;
use std::net::IpAddr;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// The kernel lowers it to `net.core.somaxconn`.
const ACCEPT_QUEUE: u32 = 8192;
/// Connections over the limit that are being told so. Further ones are just closed.
const MOST_REFUSALS: usize = 256;
/// An accept fails for want of files or memory, which takes a while to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub connections: u32,
    /// From a request's first byte to the end of its headers.
    pub header_timeout: Duration,
    /// For a request's body to arrive, and again for the answer to be taken. A file may take longer,
    /// and pause for this long.
    pub body_timeout: Duration,
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(30),
            // Longer than proxies keep theirs, so that it is they who close.
            idle_timeout: Duration::from_secs(120),
        }
    }
}

pub(crate) trait Handler: Send + Sync + 'static {
    fn answer(&self, request: Request, peer: IpAddr) -> impl Future<Output = Response> + Send;
}

/// A bound port. Connections queue on it until it is served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

pub struct Serving {
    stopping: Arc<AtomicBool>,
    /// The accept loop and every connection hold a receiver until they end.
    closing: watch::Sender<bool>,
}

struct Server<H> {
    handler: H,
    limits: Limits,
    stopping: Arc<AtomicBool>,
    places: Arc<Semaphore>,
    refusals: Arc<Semaphore>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit it.
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, socket: socket.listen(ACCEPT_QUEUE)? })
    }

    /// With the port that the system chose, if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// For a protocol other than HTTP.
    pub(crate) fn into_socket(self) -> TcpListener {
        self.socket
    }

    pub(crate) fn serve(self, handler: impl Handler, limits: Limits) -> Serving {
        let serving = Serving { stopping: Arc::default(), closing: watch::Sender::new(false) };
        let server = Server {
            handler,
            limits,
            stopping: serving.stopping.clone(),
            places: Semaphore::new(limits.connections as usize).into(),
            refusals: Semaphore::new(MOST_REFUSALS).into(),
        };
        tokio::spawn(Arc::new(server).accept(self, serving.closing.subscribe()));
        serving
    }
}

impl Serving {
    /// From now on each answer ends its connection, which moves clients to other nodes.
    pub fn announce_stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    /// Stops listening. Returns whether every request had been answered within `limit`.
    pub async fn close(self, limit: Duration) -> bool {
        self.announce_stop();
        self.closing.send_replace(true);
        timeout(limit, self.closing.closed()).await.is_ok()
    }
}

impl<H: Handler> Server<H> {
    async fn accept(self: Arc<Self>, Listener { socket, address }: Listener, closing: watch::Receiver<bool>) {
        let mut signal = closing.clone();
        loop {
            let accepted = tokio::select! {
                biased;
                _ = signal.changed() => break,
                accepted = socket.accept() => accepted,
            };
            match accepted {
                Ok((stream, _)) => self.admit(stream, &closing),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%address, %error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        if let Err(error) = self.empty_queue(socket, &closing) {
            tracing::warn!(%address, %error, "cannot accept the last connections");
        }
    }

    /// Closing the socket resets the connections in its queue, whose clients may have sent already.
    fn empty_queue(self: &Arc<Self>, socket: TcpListener, closing: &watch::Receiver<bool>) -> io::Result<()> {
        // This asks the kernel, where tokio would go by the last event that it saw.
        let socket = socket.into_std()?;
        let queued: Vec<_> = socket.incoming().map_while(Result::ok).take(ACCEPT_QUEUE as usize).collect();
        drop(socket);
        for stream in queued {
            stream.set_nonblocking(true)?;
            self.admit(TcpStream::from_std(stream)?, closing);
        }
        Ok(())
    }

    fn admit(self: &Arc<Self>, stream: TcpStream, closing: &watch::Receiver<bool>) {
        if let Ok(place) = self.places.clone().try_acquire_owned() {
            let (server, mut closing) = (self.clone(), closing.clone());
            tokio::spawn(async move {
                connection::serve(&server, stream, &mut closing).await;
                drop(place);
            });
        } else if let Ok(place) = self.refusals.clone().try_acquire_owned() {
            let detail = format!("the gateway has its limit of {} connections open", self.limits.connections);
            tokio::spawn(async move {
                connection::part(stream, Some(Problem::new(HttpCode::Overloaded, detail))).await;
                drop(place);
            });
        }
    }
}
