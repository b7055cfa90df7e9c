//! Receipts and inbound texts on their way to the client. Each is kept until it is acknowledged.

use hongyan_core::Name;
use hongyan_core::text::Alphabet;
use hongyan_core::traffic::Concat;
use hongyan_wire::link::Report;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::Notify;

/// With no connection to take them, the oldest parcels beyond this many are lost.
const MOST_WAITING: usize = 2_000_000;

/// A receipt, field by field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub id: Name,
    pub phone: Name,
    pub sender: Name,
    /// Such as `DELIVRD` or `UNDELIV`.
    pub stat: Name,
    pub err: Name,
}

impl Receipt {
    pub(crate) fn report<'a>(&'a self, date: &'a str) -> Report<'a> {
        let Self { id, phone, sender, stat, err } = self;
        Report { id, phone, sender, stat, err, submit_date: date, done_date: date }
    }
}

pub(crate) enum Parcel {
    Receipt(Receipt),
    Text { from: Name, to: Name, alphabet: Alphabet, content: Vec<u8>, concat: Option<Concat>, link_id: Option<Name> },
}

pub(crate) type ConnectionId = u64;

/// Which connection a parcel should take. Any other will do if there is no such one.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    Any,
    By(ConnectionId),
    NotBy(ConnectionId),
}

/// What waits for one connection.
pub(crate) struct Tray {
    id: ConnectionId,
    /// It is logged in to receive.
    receives: bool,
    pub(crate) logged_in: bool,
    pub(crate) parcels: VecDeque<Parcel>,
    pub(crate) raw: Vec<u8>,
    pub(crate) hang_up: bool,
    pub(crate) wake: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) trays: Vec<Tray>,
    /// Due, but no connection receives.
    waiting: VecDeque<Parcel>,
    later: BTreeMap<(Instant, u64), (Way, Parcel)>,
    serial: u64,
    /// Told when something falls due sooner than all else.
    pub(crate) reschedule: Arc<Notify>,
}

impl Outbox {
    pub(crate) fn add_tray(&mut self, wake: Arc<Notify>) -> ConnectionId {
        self.serial += 1;
        self.trays.push(Tray {
            id: self.serial,
            receives: false,
            logged_in: false,
            parcels: VecDeque::new(),
            raw: Vec::new(),
            hang_up: false,
            wake,
        });
        self.serial
    }

    pub(crate) fn tray(&mut self, id: ConnectionId) -> Option<&mut Tray> {
        self.trays.iter_mut().find(|tray| tray.id == id)
    }

    pub(crate) fn log_in(&mut self, id: ConnectionId, receives: bool) {
        if let Some(tray) = self.trays.iter_mut().find(|tray| tray.id == id) {
            (tray.logged_in, tray.receives) = (true, receives);
            if receives {
                tray.parcels.append(&mut self.waiting);
            }
        }
    }

    /// What waited for this connection goes to another.
    pub(crate) fn remove_tray(&mut self, id: ConnectionId) {
        if let Some(place) = self.trays.iter().position(|tray| tray.id == id) {
            for parcel in self.trays.remove(place).parcels {
                self.post(Way::Any, parcel);
            }
        }
    }

    pub(crate) fn post(&mut self, way: Way, parcel: Parcel) {
        let unsuited = |id| match way {
            Way::Any => false,
            Way::By(wanted) => id != wanted,
            Way::NotBy(unwanted) => id == unwanted,
        };
        let receivers = self.trays.iter_mut().filter(|tray| tray.receives);
        if let Some(tray) = receivers.min_by_key(|tray| unsuited(tray.id)) {
            if tray.parcels.is_empty() {
                tray.wake.notify_one();
            }
            tray.parcels.push_back(parcel);
        } else {
            if self.waiting.len() >= MOST_WAITING {
                self.waiting.pop_front();
            }
            self.waiting.push_back(parcel);
        }
    }

    pub(crate) fn post_at(&mut self, now: Instant, due: Instant, way: Way, parcel: Parcel) {
        if due <= now {
            return self.post(way, parcel);
        }
        if self.next_due().is_none_or(|next| due < next) {
            self.reschedule.notify_one();
        }
        self.serial += 1;
        self.later.insert((due, self.serial), (way, parcel));
    }

    pub(crate) fn post_due(&mut self, now: Instant) {
        while let Some(entry) = self.later.first_entry().filter(|entry| entry.key().0 <= now) {
            let (way, parcel) = entry.remove();
            self.post(way, parcel);
        }
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.later.first_key_value().map(|(key, _)| key.0)
    }
}
