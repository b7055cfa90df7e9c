//! What passes between the ledger and those who hold its slots.

use crate::plan::Bound;
use hongyan_channels::DeliveryId;
use hongyan_core::cluster::{Cluster, Lease};
use hongyan_core::progress::{Answer, Term};
use hongyan_core::traffic::{InboundPart, Receipt, Submit};
use hongyan_core::{Class, MessageId, Name, Time};
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedSender;

pub(crate) enum SlotNews {
    Opened {
        lease: Lease,
        channel: Arc<Bound>,
        orders: UnboundedSender<Orders>,
    },
    Report(Report),
    /// Its lease is to end.
    Closed {
        term: Term,
    },
    Cluster {
        me: Term,
        cluster: Arc<Cluster>,
    },
    /// Another node has stored some, or changed a document.
    Work,
}

pub(crate) struct Report {
    pub term: Term,
    pub state: LinkState,
    pub replies: Vec<Reply>,
    pub deliveries: Vec<(DeliveryId, Delivery)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LinkState {
    Connecting,
    Up(Credit),
    Down(Name),
    /// Closing by choice, which says nothing of the channel.
    Draining,
}

/// Counts of parts since the slot was opened. A worker says how many it is willing to have been
/// given in all, so a report and a claim that cross on their way cannot overfill it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Credit {
    pub shared: i64,
    /// For `otp` alone.
    pub codes: i64,
}

impl Credit {
    pub(crate) fn of(&mut self, codes: bool) -> &mut i64 {
        if codes { &mut self.codes } else { &mut self.shared }
    }
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub id: MessageId,
    pub answer: Answer,
    /// The part was on the wire.
    pub written: bool,
}

#[derive(Clone)]
pub(crate) enum Delivery {
    Receipt(Receipt),
    Inbound(InboundPart),
}

/// What a commit means for one link.
#[derive(Default)]
pub(crate) struct Orders {
    /// Claimed, and the claims are on disk.
    pub parts: Vec<Outgoing>,
    /// Reports that are dealt with, and the written parts in them.
    pub reports: usize,
    pub written: usize,
    /// To be answered, as stored or not.
    pub deliveries: Vec<DeliveryId>,
    pub stored: bool,
    pub trace: Option<bool>,
}

pub(crate) struct Outgoing {
    pub id: MessageId,
    pub attempt: u32,
    pub class: Class,
    pub expires_at: Time,
    /// The first part of its attempt.
    pub leads: bool,
    pub on_code_credit: bool,
    pub submit: Submit,
}

impl Outgoing {
    pub(crate) fn reply(&self, outcome: hongyan_core::traffic::Outcome, took: Option<std::time::Duration>) -> Reply {
        let index = self.submit.concat.map_or(1, |concat| concat.index);
        let millis = took.map_or(0, |took| took.as_millis() as u32);
        Reply {
            id: self.id,
            answer: Answer { attempt: self.attempt, index, outcome, millis, note: None },
            written: took.is_some(),
        }
    }
}
