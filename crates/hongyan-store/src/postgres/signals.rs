//! Wakes other nodes through LISTEN and NOTIFY.
//!
//! NOTIFY takes one lock for the whole server until its transaction ends. So it is never part of a
//! synced commit: it goes afterwards, on a connection of its own, and at a bounded rate.

use super::target::Target;
use crate::{Result, Signal};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_postgres::AsyncMessage;

pub(super) const NOTIFY: &str = "SELECT pg_notify('hongyan', $1)";
const WORDS: [(Signal, &str); 3] =
    [(Signal::Work, "work"), (Signal::Cluster, "cluster"), (Signal::Documents, "documents")];
const SPACING: Duration = Duration::from_millis(10);
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Signals {
    raised: [AtomicBool; WORDS.len()],
    bell: Notify,
}

impl Signals {
    pub(super) fn raise(&self, signal: Signal) {
        if !self.raised[signal as usize].swap(true, Ordering::Relaxed) {
            self.bell.notify_one();
        }
    }

    pub(super) async fn run(self: Arc<Self>, target: Arc<Target>, mut hear: Box<dyn Fn(Signal) + Send>) {
        loop {
            if let Err(error) = self.converse(&target, &mut hear).await {
                tracing::debug!(%error, "the connection for signals between nodes failed");
            }
            sleep(PAUSE).await;
        }
    }

    async fn converse(&self, target: &Target, hear: &mut Box<dyn Fn(Signal) + Send>) -> Result<()> {
        let (client, mut connection) = target.dial("hongyan signals").await?;
        let own_process = std::sync::OnceLock::<i32>::new();
        let own_process = &own_process;
        let listen = async move {
            while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(heard) = message?
                    && own_process.get() != Some(&heard.process_id())
                {
                    WORDS.iter().filter(|(_, word)| *word == heard.payload()).for_each(|&(signal, _)| hear(signal));
                }
            }
            Ok(())
        };
        let speak = async {
            let _ = own_process.set(client.query_one("SELECT pg_backend_pid()", &[]).await?.get(0));
            client.batch_execute("LISTEN hongyan").await?;
            let notify = client.prepare(NOTIFY).await?;
            loop {
                for (signal, word) in WORDS {
                    if self.raised[signal as usize].swap(false, Ordering::Relaxed) {
                        client.execute(&notify, &[&word]).await?;
                    }
                }
                sleep(SPACING).await;
                self.bell.notified().await;
            }
        };
        tokio::select! { ended = listen => ended, ended = speak => ended }
    }
}
