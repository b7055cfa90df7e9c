//! Clients that keep sending through a fault, and the comparison of what they were told with what happened.

use super::config::HOOK;
use super::{Client, Connection, Rig, column, in_time, numbered, string, until};
use parking_lot::Mutex;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;

const CLIENTS: usize = 6;
/// Between one client's requests, so that tests which run side by side leave each other room.
const PACE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(crate) struct Told {
    /// The id of each numbered message, by its text.
    pub accepted: BTreeMap<String, String>,
    /// Requests that got 503.
    pub refused: usize,
    /// Requests that got no answer.
    pub cut_off: usize,
}

#[derive(Default)]
struct State {
    told: Told,
    numbers: usize,
    is_ending: bool,
}

pub(crate) struct Load {
    state: Arc<Mutex<State>>,
    clients: JoinSet<()>,
}

impl Load {
    /// Spreads clients over these doors. One whose request fails repeats it, under its key, at the next.
    pub(crate) fn start(doors: &[&Client]) -> Self {
        let mut load = Self { state: Arc::default(), clients: JoinSet::new() };
        let mut doors: Vec<Client> = doors.iter().copied().cloned().collect();
        for _ in 0..CLIENTS {
            load.clients.spawn(keep_sending(doors.clone(), load.state.clone()));
            doors.rotate_left(1);
        }
        load
    }

    /// Waits until so many more messages have been accepted.
    pub(crate) async fn await_more(&self, count: usize) {
        let so_far = async || self.state.lock().told.accepted.len();
        let wanted = so_far().await + count;
        until(&format!("{wanted} accepted messages"), so_far, |&so_far| so_far >= wanted).await;
    }

    /// Returns once every message that was begun has been accepted.
    pub(crate) async fn end(self) -> Told {
        self.state.lock().is_ending = true;
        in_time("the clients to end", self.clients.join_all()).await;
        std::mem::take(&mut self.state.lock().told)
    }
}

async fn keep_sending(mut doors: Vec<Client>, state: Arc<Mutex<State>>) {
    let mut kept = None;
    let next_number = || {
        let mut state = state.lock();
        state.numbers += 1;
        (!state.is_ending).then_some(state.numbers)
    };
    while let Some(number) = next_number() {
        let mut message = numbered(number);
        message["idempotency_key"] = json!(number.to_string());
        let id = loop {
            tokio::time::sleep(PACE).await;
            if kept.is_none() {
                kept = Connection::open(doors[0].address).await.ok();
            }
            let request = doors[0].request("POST", "/v1/messages", message.to_string());
            let answer = match &mut kept {
                Some(connection) => connection.exchange(request).await.ok(),
                None => None,
            };
            match answer {
                None => state.lock().told.cut_off += 1,
                Some(answer) if answer.status == 503 => {
                    answer.refused(503, "unavailable");
                    state.lock().told.refused += 1;
                }
                Some(answer) => {
                    kept.take_if(|_| answer.headers.get("connection").is_some_and(|value| value == "close"));
                    break string(&answer.json(202)["id"]);
                }
            }
            kept = None;
            doors.rotate_left(1);
        };
        state.lock().told.accepted.insert(number.to_string(), id);
    }
}

impl Told {
    /// Waits until each accepted message has been reported delivered to the webhook, and checks that
    /// the store holds no other message, and one event for each.
    pub(crate) async fn await_delivery(&self, rig: &Rig) {
        let ids = BTreeSet::from_iter(self.accepted.values().cloned());
        rig.await_deliveries(ids.len()).await;
        let untold = async || {
            let told = rig.hooks.posts(HOOK).iter().map(|post| string(&post.event["data"]["id"])).collect();
            ids.difference(&told).cloned().collect::<Vec<_>>()
        };
        until("an event for every accepted message", untold, Vec::is_empty).await;
        for (list, pointer) in [(rig.shop.search("limit=1000").await, "/id"), (rig.shop.events().await, "/data/id")] {
            let mut stored = column(&list, pointer);
            stored.sort();
            assert!(stored.iter().eq(&ids), "{} at {pointer} for {} accepted", stored.len(), ids.len());
        }
    }

    /// Checks that nothing was lost or invented on the way to the rig's carrier, and counts the duplicates.
    pub(crate) async fn audit(&self, rig: &Rig) -> usize {
        self.await_delivery(rig).await;
        assert!(rig.copies().keys().eq(self.accepted.keys()), "the phones got other texts than were accepted");
        rig.visible_duplicates().await
    }
}
