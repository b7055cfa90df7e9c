//! What a provider remembers, and whether it takes a message, whichever vendor it is.

use super::Faults;
use foldhash::{HashMap, HashSet};
use hongyan_core::Number;
use jiff::{SignedDuration, Timestamp};
use std::collections::VecDeque;
use tokio::sync::broadcast;

/// Two generations of so many nonces are remembered.
const NONCES: usize = 250_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub connections: u64,
    pub requests: u64,
    /// Requests whose credentials, signature, time or nonce were wrong.
    pub unauthorized: u64,
    pub accepted: u64,
    pub refused: u64,
    /// Questions about messages.
    pub queries: u64,
    /// Callbacks that were answered with success.
    pub called_back: u64,
    /// Tries at a callback that were not.
    pub failed_callbacks: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TemplateState {
    #[default]
    Approved,
    /// Shown as approved, but still refused: an approval takes effect late.
    NotYetInEffect,
    Pending,
    Rejected,
    Missing,
}

/// What a request asks to have sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    pub from: String,
    pub text: String,
    pub template: String,
    pub signature: String,
    pub params: Vec<(String, String)>,
    pub reference: String,
    pub callback_url: Option<String>,
}

/// A message that was taken. What its vendor or its request did not have is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    /// The provider's.
    pub id: String,
    pub to: Number,
    pub from: String,
    /// Only of a message without a template.
    pub text: String,
    pub template: String,
    pub signature: String,
    /// Sorted by name. Tencent's are in their order, and named "1", "2" and so on.
    pub params: Vec<(String, String)>,
    /// The sender's own id: `OutId` or `SessionContext`.
    pub reference: String,
    pub at: Timestamp,
    pub(super) is_delivered: bool,
    pub(super) shows_at: Option<Timestamp>,
}

impl Sent {
    /// Whether it was delivered, once that shows.
    pub(super) fn fate(&self, now: Timestamp) -> Option<bool> {
        self.shows_at.is_some_and(|at| at <= now).then_some(self.is_delivered)
    }
}

pub(super) enum Refusal {
    Template,
    /// A fault's code.
    Code(String),
}

pub(super) struct Books {
    pub faults: Faults,
    pub counts: Counts,
    pub templates: HashMap<String, TemplateState>,
    pub callback_url: Option<String>,
    pub phones: broadcast::Sender<Sent>,
    /// What the request in hand has had taken, each with where its receipt goes.
    pub taken: Vec<(Sent, Option<String>)>,
    keep: usize,
    /// By rising serial.
    sent: VecDeque<(u64, Sent)>,
    by_number: HashMap<Number, VecDeque<u64>>,
    nonces: [HashSet<String>; 2],
    serial: u64,
}

impl Books {
    pub(super) fn new(faults: Faults, keep: usize) -> Self {
        Self {
            faults,
            counts: Counts::default(),
            templates: HashMap::default(),
            callback_url: None,
            phones: broadcast::Sender::new(4096),
            taken: Vec::new(),
            keep,
            sent: VecDeque::new(),
            by_number: HashMap::default(),
            nonces: Default::default(),
            // So that a restarted simulator repeats no id.
            serial: Timestamp::now().as_microsecond().unsigned_abs(),
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::now() + self.faults.clock_ahead
    }

    pub(super) fn is_fresh(&self, time: Timestamp, minutes: i64) -> bool {
        self.now().duration_since(time).abs() <= SignedDuration::from_mins(minutes)
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// False if it was used before.
    pub(super) fn use_nonce(&mut self, nonce: &str) -> bool {
        if self.nonces[0].len() == NONCES {
            self.nonces[1] = std::mem::take(&mut self.nonces[0]);
        }
        !self.nonces[1].contains(nonce) && self.nonces[0].insert(nonce.into())
    }

    pub(super) fn template(&self, id: &str) -> TemplateState {
        self.templates.get(id).copied().unwrap_or_default()
    }

    /// `id` writes a serial in the vendor's way.
    pub(super) fn take(&mut self, to: Number, order: Order, id: impl FnOnce(u64) -> String) -> Result<Sent, Refusal> {
        let code = self.faults.refuse_numbers.get(&to).or(self.faults.refuse_with.as_ref()).cloned();
        let is_unusable = self.template(&order.template) != TemplateState::Approved;
        if let Some(refusal) = code.map(Refusal::Code).or(is_unusable.then_some(Refusal::Template)) {
            self.counts.refused += 1;
            return Err(refusal);
        }
        let (serial, at) = (self.next_serial(), self.now());
        let Order { from, text, template, signature, params, reference, callback_url } = order;
        let shows_at = at.checked_add(self.faults.receipt_delay).ok().filter(|_| !self.faults.no_receipts);
        let is_delivered = !self.faults.undelivered;
        let sent =
            Sent { id: id(serial), to, from, text, template, signature, params, reference, at, is_delivered, shows_at };
        self.counts.accepted += 1;
        if is_delivered && self.phones.receiver_count() > 0 {
            drop(self.phones.send(sent.clone()));
        }
        self.taken.push((sent.clone(), callback_url));
        self.remember(serial, sent.clone());
        Ok(sent)
    }

    fn remember(&mut self, serial: u64, sent: Sent) {
        self.by_number.entry(sent.to).or_default().push_back(serial);
        self.sent.push_back((serial, sent));
        if self.sent.len() > self.keep
            && let Some((_, oldest)) = self.sent.pop_front()
            && let Some(serials) = self.by_number.get_mut(&oldest.to)
        {
            serials.pop_front();
            if serials.is_empty() {
                self.by_number.remove(&oldest.to);
            }
        }
    }

    pub(super) fn all(&self) -> impl DoubleEndedIterator<Item = &Sent> {
        self.sent.iter().map(|(_, sent)| sent)
    }

    pub(super) fn get(&self, serial: u64) -> Option<&Sent> {
        self.sent.binary_search_by_key(&serial, |entry| entry.0).ok().map(|at| &self.sent[at].1)
    }

    /// Newest first.
    pub(super) fn sent_to(&self, number: Number) -> impl Iterator<Item = &Sent> {
        self.by_number.get(&number).into_iter().flatten().rev().filter_map(|serial| self.get(*serial))
    }
}
