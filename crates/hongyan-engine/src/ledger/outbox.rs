//! Which events are posted when. Each endpoint has a line and an allowance of its own, so one
//! that is slow or dead uses up nothing that the others need.

use super::batch::Batch;
use crate::webhook::Failure;
use foldhash::HashMap;
use hongyan_core::Time;
use hongyan_core::callback::Endpoint;
use hongyan_store::{Post, PostChange, PostState, Result};

/// Posts at once to one endpoint. The allowance grows with each success and halves with each failure.
const FIRST_ALLOWANCE: usize = 16;
const MOST_PER_ENDPOINT: usize = 128;
/// Past these two, an endpoint still gets one post at a time.
const MOST_PER_SERVER: usize = 256;
const MOST_IN_ALL: usize = 2048;
/// Each post holds a socket.
const HARD_LIMIT: usize = 4096;

pub(super) struct Posted {
    pub post: Post,
    /// Absent if it was never tried.
    pub result: Option<std::result::Result<(), Failure>>,
}

struct Line {
    first_due: Option<Time>,
    posting: usize,
    allowance: usize,
    is_failing: bool,
}

impl Default for Line {
    fn default() -> Self {
        Self { first_due: None, posting: 0, allowance: FIRST_ALLOWANCE, is_failing: false }
    }
}

impl Line {
    fn waits(&mut self, due: Time) {
        self.first_due = Some(self.first_due.map_or(due, |first| first.min(due)));
    }
}

/// Posts under way.
#[derive(Default)]
struct Load {
    servers: HashMap<i64, usize>,
    total: usize,
}

impl Load {
    fn room(&self, endpoint: Endpoint, line: &Line) -> usize {
        let on_server = self.servers.get(&endpoint.server()).copied().unwrap_or(0);
        let shared = MOST_PER_SERVER.saturating_sub(on_server).min(MOST_IN_ALL.saturating_sub(self.total));
        let own = line.allowance.saturating_sub(line.posting);
        own.min(shared).max(usize::from(line.posting == 0 && self.total < HARD_LIMIT))
    }

    fn start(&mut self, endpoint: Endpoint, line: &mut Line) {
        *self.servers.entry(endpoint.server()).or_default() += 1;
        self.total += 1;
        line.posting += 1;
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    lines: HashMap<Endpoint, Line>,
    load: Load,
    /// Finished, but not yet on disk.
    finished: Vec<Posted>,
    /// Held by the transaction under way, to be posted after it.
    pub started: Vec<Post>,
    pub is_closed: bool,
    /// Nodes differ, so the events of a tenant that this one does not know are left to the others.
    pub is_mixed: bool,
}

impl Outbox {
    pub(super) fn reset(&mut self, endpoints: Vec<(Endpoint, Time)>) {
        self.lines.values_mut().for_each(|line| line.first_due = None);
        endpoints.into_iter().for_each(|(endpoint, due)| self.lines.entry(endpoint).or_default().waits(due));
        self.lines.retain(|_, line| line.posting > 0 || line.first_due.is_some());
        self.load.servers.retain(|_, posting| *posting > 0);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.load.total == 0 && self.finished.is_empty()
    }

    /// When a stored event can next be posted.
    pub(super) fn next_post(&self) -> Option<Time> {
        let lines = self.lines.iter().filter(|_| !self.is_closed);
        lines.filter_map(|(&endpoint, line)| line.first_due.filter(|_| self.load.room(endpoint, line) > 0)).min()
    }

    pub(super) fn hear(&mut self, posted: Posted) {
        let Post { event, endpoint, .. } = &posted.post;
        let line = self.lines.entry(*endpoint).or_default();
        line.posting -= 1;
        self.load.total -= 1;
        self.load.servers.entry(endpoint.server()).and_modify(|posting| *posting -= 1);
        let tenant = event.tenant.as_str();
        match &posted.result {
            Some(Ok(())) => {
                tracing::debug!(event = %event.id, tenant, "event posted");
                (line.allowance, line.is_failing) = ((line.allowance + 1).min(MOST_PER_ENDPOINT), false);
            }
            Some(Err(Failure { reason, .. })) => {
                if line.is_failing {
                    tracing::debug!(event = %event.id, tenant, reason, "event not posted");
                } else {
                    let server = posted
                        .post
                        .url
                        .as_deref()
                        .map_or("webhook_url", |url| hongyan_core::callback::split_origin(url).0);
                    tracing::warn!(event = %event.id, tenant, server, reason, "a webhook is failing; its events will be retried");
                }
                (line.allowance, line.is_failing) = ((line.allowance / 2).max(1), true);
            }
            None => {}
        }
        self.finished.push(posted);
    }

    /// Makes dead events wait again.
    pub(super) fn revive(&mut self, batch: &mut Batch, dead: Vec<Post>) {
        for post in dead {
            self.lines.entry(post.endpoint).or_default().waits(batch.now);
            let post = Post { failures: 0, since: batch.now, ..post };
            batch.changes.posts.push(PostChange {
                post,
                before: Some(PostState::Dead),
                after: Some(PostState::Waiting(batch.now)),
            });
        }
    }

    /// Takes up stored events that are due. This comes before anything else that a batch does
    /// here, since it trusts the store for when each line is next due.
    pub(super) fn resume(&mut self, batch: &mut Batch) -> Result<()> {
        let now = batch.now;
        let due = self.lines.iter().filter(|(_, line)| !self.is_closed && line.first_due.is_some_and(|due| due <= now));
        let rooms = due.map(|(&endpoint, line)| (endpoint, self.load.room(endpoint, line)));
        let wanted: Vec<_> = rooms.filter(|(_, room)| *room > 0).map(|(endpoint, room)| (endpoint, room + 1)).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        for ((endpoint, _), stored) in wanted.iter().zip(batch.writer.outbox(&wanted)?) {
            let line = self.lines.entry(*endpoint).or_default();
            line.first_due = None;
            for (due, post) in stored {
                if self.is_mixed && batch.plan.tenant(&post.event.tenant).is_none() {
                    break;
                }
                if due > now || self.load.room(*endpoint, line) == 0 {
                    line.first_due = Some(due);
                    break;
                }
                self.load.start(*endpoint, line);
                self.started.push(post.clone());
                batch.changes.posts.push(PostChange {
                    post,
                    before: Some(PostState::Waiting(due)),
                    after: Some(PostState::Held),
                });
            }
        }
        Ok(())
    }

    /// Records the finished posts, and starts or queues the batch's new events.
    pub(super) fn update(&mut self, batch: &mut Batch) {
        let now = batch.now;
        for Posted { post, result } in &self.finished {
            let mut post = post.clone();
            let after = match result {
                Some(Ok(())) => None,
                None => Some(PostState::Waiting(now)),
                Some(Err(Failure { reason, retry_after })) => {
                    (post.failures, post.error) = (post.failures + 1, Some(reason.clone()));
                    let next = batch.plan.settings.webhooks.next_try(
                        post.failures,
                        post.since,
                        *retry_after,
                        now,
                        fastrand::f64(),
                    );
                    Some(next.map_or(PostState::Dead, PostState::Waiting))
                }
            };
            if let Some(PostState::Waiting(due)) = after {
                self.lines.entry(post.endpoint).or_default().waits(due);
            }
            batch.changes.posts.push(PostChange { post, before: Some(PostState::Held), after });
        }
        for (event, url) in batch.to_post.drain(..) {
            let endpoint = Endpoint::of(&event.tenant, url.as_deref());
            let post = Post { event, endpoint, url, failures: 0, since: now, error: None };
            let line = self.lines.entry(endpoint).or_default();
            let is_foreign = self.is_mixed && batch.plan.tenant(&post.event.tenant).is_none();
            let after = if self.is_closed || is_foreign || self.load.room(endpoint, line) == 0 {
                line.waits(now);
                PostState::Waiting(now)
            } else {
                self.load.start(endpoint, line);
                self.started.push(post.clone());
                PostState::Held
            };
            batch.changes.posts.push(PostChange { post, before: None, after: Some(after) });
        }
    }

    pub(super) fn committed(&mut self) {
        self.finished.clear();
    }

    /// The commit may have taken effect after all, so what it would have held is given back.
    pub(super) fn failed(&mut self) {
        for post in std::mem::take(&mut self.started) {
            self.hear(Posted { post, result: None });
        }
    }
}
