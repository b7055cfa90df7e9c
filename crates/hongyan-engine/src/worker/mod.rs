//! Keeps one worker on each connection slot, and replaces one that hangs or crashes.

mod run;
mod window;

use crate::ChannelSettings;
use crate::ledger::{Desk, SlotNews};
use crate::metrics::Metrics;
use hongyan_store::Store;
use run::{Exit, Worker};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Slot {
    pub channel: Arc<ChannelSettings>,
    /// From 1 to the channel's `connections`.
    pub number: usize,
    pub desk: Arc<Desk>,
    pub drain: watch::Receiver<Option<Instant>>,
}

impl Slot {
    /// Each worker gets a lease of its own. Ending the lease is what takes its work back, exactly
    /// as after a crash of the whole process.
    pub(crate) async fn supervise(mut self, store: Arc<dyn Store>, metrics: Arc<Metrics>) {
        let name = format!("{}/{}", self.channel.name, self.number);
        while self.drain.borrow().is_none() {
            if let Ok(Some(term)) = store.acquire(&name) {
                let (sender, orders) = mpsc::unbounded_channel();
                self.desk.tell(SlotNews::Opened { term, channel: self.channel.clone(), orders: sender });
                // A set, so that the worker ends with this task.
                let mut worker = JoinSet::new();
                let slot = self.clone();
                worker.spawn(async move { Worker::new(slot, term, orders).run().await });
                let exit = worker.join_next().await;
                let _ = store.release(term);
                self.desk.tell(SlotNews::Closed { term });
                if matches!(exit, Some(Ok(Exit::Drained))) {
                    return;
                }
                metrics.replaced_workers.inc();
                let how = if matches!(exit, Some(Ok(Exit::Hung))) { "hung" } else { "crashed" };
                tracing::error!(
                    link = name,
                    "the link's worker {how}; its messages are taken back, and it is replaced"
                );
            }
            tokio::select! { () = sleep(PAUSE) => {}, _ = self.drain.changed() => {} }
        }
    }
}
