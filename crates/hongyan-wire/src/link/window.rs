//! The requests that we sent and the peer has not answered, oldest first.

use std::collections::VecDeque;
use std::time::Instant;

pub(super) struct Sent<N> {
    pub(super) sequence: u32,
    pub(super) ticket: u64,
    pub(super) note: N,
    pub(super) at: Instant,
    /// Where its frame ends in the stream of all that we send.
    pub(super) end: u64,
}

/// All requests wait equally long, so the oldest is always the next to time out. Most answers come
/// in order too, so a search from the front beats a hash map.
pub(super) struct Window<N> {
    sent: VecDeque<Sent<N>>,
    /// Where the newest request ended when the last answer came.
    answered_up_to: u64,
    /// Requests that were sent after the last answer and have timed out.
    ignored: usize,
}

impl<N> Window<N> {
    pub(super) fn new() -> Self {
        Self { sent: VecDeque::new(), answered_up_to: 0, ignored: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.sent.len()
    }

    pub(super) fn ignored(&self) -> usize {
        self.ignored
    }

    pub(super) fn oldest(&self) -> Option<&Sent<N>> {
        self.sent.front()
    }

    pub(super) fn sent_at(&self, sequence: u32) -> Option<Instant> {
        self.sent.iter().find(|sent| sent.sequence == sequence).map(|sent| sent.at)
    }

    pub(super) fn push(&mut self, sent: Sent<N>) {
        self.sent.push_back(sent);
    }

    pub(super) fn answer(&mut self, sequence: u32) -> Option<Sent<N>> {
        let place = self.sent.iter().position(|sent| sent.sequence == sequence)?;
        (self.answered_up_to, self.ignored) = (self.sent.back()?.end, 0);
        self.sent.remove(place)
    }

    pub(super) fn give_up_oldest(&mut self) -> Option<Sent<N>> {
        let sent = self.sent.pop_front()?;
        self.ignored += usize::from(sent.end > self.answered_up_to);
        Some(sent)
    }
}
