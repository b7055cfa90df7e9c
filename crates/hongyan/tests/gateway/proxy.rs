//! Stands between a gateway and its carrier, to record their bytes or to cut them up.

use crate::harness::ANY_PORT;
use parking_lot::Mutex;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

/// What one read brought, and whether it came from the side that dialled.
pub(crate) type Segment = (bool, Vec<u8>);

/// It runs until the test's runtime ends.
pub(crate) struct Proxy {
    pub address: SocketAddr,
    segments: Arc<Mutex<Vec<Segment>>>,
}

impl Proxy {
    /// Passes on at most `piece` bytes at a time.
    pub(crate) async fn start(to: SocketAddr, piece: usize) -> Self {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), segments: Arc::default() };
        let segments = proxy.segments.clone();
        tokio::spawn(async move {
            loop {
                let sockets = [listener.accept().await.unwrap().0, TcpStream::connect(to).await.unwrap()];
                let [(from_caller, to_caller), (from_callee, to_callee)] = sockets.map(|socket| {
                    socket.set_nodelay(true).unwrap();
                    socket.into_split()
                });
                tokio::spawn(pass(from_caller, to_callee, piece, true, segments.clone()));
                tokio::spawn(pass(from_callee, to_caller, piece, false, segments.clone()));
            }
        });
        proxy
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        self.segments.lock().clone()
    }
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    piece: usize,
    by_caller: bool,
    segments: Arc<Mutex<Vec<Segment>>>,
) -> io::Result<()> {
    let mut buffer = vec![0; piece];
    while let length @ 1.. = from.read(&mut buffer).await? {
        segments.lock().push((by_caller, buffer[..length].to_vec()));
        to.write_all(&buffer[..length]).await?;
        // Without a gap the pieces would mostly be read together again.
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    Ok(())
}
