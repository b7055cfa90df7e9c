//! Whether a provider's callback would find its way from `http.public_url` to `http.listen`.

use crate::client::agent_config;
use anyhow::{Result, anyhow};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const LONGEST_HEAD: u64 = 64 << 10;
/// Real callbacks may come meanwhile, and must not be taken for stored.
const ANSWER: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

pub(super) enum Reach {
    Here,
    Elsewhere,
    /// The port is taken, so the request's arrival could not be watched.
    Answers,
}

async fn hear(socket: TcpStream, path: &str, has_arrived: &AtomicBool) -> std::io::Result<()> {
    let (reader, mut writer) = socket.into_split();
    let mut lines = BufReader::new(reader.take(LONGEST_HEAD)).lines();
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        has_arrived.fetch_or(line.starts_with(&format!("GET {path} ")), Ordering::Relaxed);
    }
    writer.write_all(ANSWER).await
}

async fn watch(listener: TcpListener, path: String, has_arrived: Arc<AtomicBool>) {
    while let Ok((socket, _)) = listener.accept().await {
        let (path, has_arrived) = (path.clone(), has_arrived.clone());
        tokio::spawn(async move { hear(socket, &path, &has_arrived).await });
    }
}

pub(super) async fn check(public_url: &str, listen: SocketAddr) -> Result<Reach> {
    let (path, has_arrived) = (format!("/callbacks/check-{}", std::process::id()), Arc::new(AtomicBool::new(false)));
    let url = format!("{public_url}{path}");
    let watcher =
        TcpListener::bind(listen).await.ok().map(|listener| tokio::spawn(watch(listener, path, has_arrived.clone())));
    let agent = ureq::Agent::from(agent_config(super::CONNECT_WAIT).proxy(None).build());
    let answer = tokio::task::spawn_blocking(move || agent.get(url).call().map(drop)).await?;
    watcher.iter().for_each(|watcher| watcher.abort());
    answer.map_err(|error| anyhow!("cannot reach {public_url}: {error}; start the proxy in front, or mend the URL"))?;
    Ok(match watcher {
        None => Reach::Answers,
        Some(_) if has_arrived.load(Ordering::Relaxed) => Reach::Here,
        Some(_) => Reach::Elsewhere,
    })
}
