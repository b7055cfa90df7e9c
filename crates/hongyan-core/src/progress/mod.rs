//! What has become of one message, and every rule by which that changes.
//!
//! Each method is safe to repeat and safe to call late: input that no longer applies changes no status.

mod attempt;
#[cfg(test)]
mod tests;
mod timeline;

pub use attempt::{Attempt, Cause, Part, Receipts, Resend, Settle, Verdict, comparable_id, is_listed};
pub use timeline::{Entry, Fault, Step};

use crate::policy::{ClassPolicy, InDoubt, back_off};
use crate::routing::Way;
use crate::status::{Status, Trigger};
use crate::time::HOUR;
use crate::traffic::{Outcome, Receipt, ReceiptState, Rejection};
use crate::{Message, Name, Time};
use attempt::{accepted_parts, settling_receipt};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A long outage or a chattering carrier must not make one record grow without end.
const MOST_ENTRIES: usize = 100;
const MOST_ATTEMPTS: usize = 20;

/// Three sends in all.
const MOST_RESENDS: u8 = 2;

const FIRST_THROTTLE_WAIT: Duration = Duration::from_millis(100);
const LONGEST_THROTTLE_WAIT: Duration = Duration::from_secs(30);

/// One tenure of a connection slot. No two leases ever share a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Term(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// In its lane.
    Waiting {
        due: Time,
    },
    /// With a link, and perhaps on the wire.
    Claimed {
        term: Term,
    },
    AwaitingReceipt {
        until: Time,
    },
    Ended,
}

/// Stores keep this in its serde form, so its fields and their order are part of the store's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    status: Status,
    version: u32,
    stage: Stage,
    way: Name,
    expires_at: Time,
    /// Since acceptance or the last replay.
    failures: u32,
    throttles: u32,
    resends: u8,
    /// Attempts made so far, kept or not.
    made: u32,
    /// Attempts up to this number came before the last replay or resend: only their delivery still counts.
    replayed_after: u32,
    /// Attempts up to this number carried another recipient or text, and count for nothing.
    amended_after: u32,
    attempts: Vec<Attempt>,
    timeline: Vec<Entry>,
}

/// The channel that an attempt goes to.
#[derive(Clone, Debug)]
pub struct Offer<'a> {
    pub term: Term,
    pub channel: &'a Name,
    pub account: &'a Name,
    pub receipts: Option<Receipts>,
    pub resend: Resend,
    /// Parts of the text on this channel.
    pub total: u8,
    /// For the concatenation header, unless an earlier attempt's is carried on.
    pub reference: u8,
}

/// A channel's word on one part of one attempt.
#[derive(Clone, Debug)]
pub struct Answer {
    pub attempt: u32,
    pub index: u8,
    pub outcome: Outcome,
    pub millis: u32,
}

/// What the rules for a failed attempt depend on.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances<'a> {
    pub now: Time,
    pub policy: &'a ClassPolicy,
    /// The channel is failing as a whole, so a failure says nothing about this message.
    pub outage: bool,
    /// Another channel of its route works, and it has not tried that one.
    pub can_move: bool,
    /// From 0 to 1.
    pub chance: f64,
}

/// Where in a record a carrier's id was found. Later attempts compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub sent_at: Time,
    attempt: usize,
    part: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("the message has already gone to a channel")]
    HandedOver,
    #[error("the message is {0}")]
    Status(Status),
}

impl Progress {
    pub fn new(message: &Message, way: Name) -> Self {
        let now = message.created_at;
        let due = message.send_at.map_or(now, |send_at| send_at.max(now));
        let mut progress = Self {
            status: if due > now { Status::Scheduled } else { Status::Queued },
            version: 1,
            stage: Stage::Waiting { due },
            way,
            resends: 0,
            expires_at: due + message.ttl,
            failures: 0,
            throttles: 0,
            made: 0,
            replayed_after: 0,
            amended_after: 0,
            attempts: Vec::new(),
            timeline: Vec::new(),
        };
        progress.note(Step::Accepted, now).version = Some(1);
        progress
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// Rises with each change of status.
    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// A [`Way`], in its stored form.
    pub fn way(&self) -> &Name {
        &self.way
    }

    pub fn set_way(&mut self, way: Name) {
        self.way = way;
    }

    pub fn expires_at(&self) -> Time {
        self.expires_at
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    pub fn last_attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    pub fn timeline(&self) -> &[Entry] {
        &self.timeline
    }

    /// The changes of status after `version`, oldest first.
    pub fn changes_after(&self, version: u32) -> impl DoubleEndedIterator<Item = &Entry> {
        self.timeline.iter().filter(move |entry| entry.version > Some(version))
    }

    /// The entry that says what is wrong now, if something is.
    pub fn trouble(&self) -> Option<&Entry> {
        let telling = |entry: &&Entry| entry.version.is_some() || entry.fault.is_some();
        self.timeline.iter().rfind(telling).filter(|entry| entry.fault.is_some())
    }

    pub fn awaits_retry(&self) -> bool {
        self.failures > 0 && matches!(self.stage, Stage::Waiting { .. })
    }

    /// When [`wake`](Self::wake) will next have something to do.
    pub fn wakes_at(&self) -> Option<Time> {
        match self.stage {
            Stage::Waiting { due } if self.status == Status::Scheduled => Some(due),
            Stage::Waiting { .. } => Some(self.expires_at),
            Stage::AwaitingReceipt { until } => Some(self.resends_at().map_or(until, |at| at.min(until))),
            Stage::Claimed { .. } | Stage::Ended => None,
        }
    }

    fn resends_at(&self) -> Option<Time> {
        let last = self.attempts.last().filter(|_| self.resends < MOST_RESENDS)?;
        let Resend::OnSilence(silence) = last.resend else { return None };
        Some(last.at + silence).filter(|&at| at < self.expires_at)
    }

    /// Lets time pass.
    pub fn wake(&mut self, now: Time) {
        while self.wakes_at().is_some_and(|at| at <= now) {
            let (trigger, fault) = match self.stage {
                _ if self.status == Status::Scheduled => {
                    self.change(Trigger::Due, self.stage, Step::Due, now);
                    continue;
                }
                Stage::AwaitingReceipt { until } if now < until => {
                    // A node that was down past the code's life has nothing left to send.
                    if now < self.expires_at {
                        self.avoid_last_channel();
                        self.resend(now, Step::Timeout, Fault::SlowReceipt, None, now);
                    } else {
                        self.resends = MOST_RESENDS;
                    }
                    continue;
                }
                Stage::AwaitingReceipt { .. } => (Trigger::LoseTrack, Fault::NoReceipt),
                _ if self.trouble().is_some_and(|entry| entry.fault == Some(Fault::Undelivered)) => {
                    (Trigger::Undeliver, Fault::Undelivered)
                }
                _ if self.may_have_reached_carrier() => (Trigger::LoseTrack, Fault::Interrupted),
                _ => (Trigger::Expire, Fault::Expired),
            };
            let raw = self.trouble().and_then(|entry| entry.raw.clone());
            self.end(trigger, Step::Timeout, Some(fault), raw, now);
            return;
        }
    }

    /// Begins an attempt, unless the message is no longer waiting or has run out of time.
    pub fn claim(&mut self, offer: &Offer, now: Time) -> Option<&Attempt> {
        self.wake(now);
        if !matches!(self.stage, Stage::Waiting { due } if due <= now) {
            return None;
        }
        self.made += 1;
        let carried_on = self.attempts.last().filter(|last| {
            last.number > self.replayed_after
                && (&last.channel, &last.account, last.total) == (offer.channel, offer.account, offer.total)
        });
        let (split, reference) = carried_on.map_or((self.made, offer.reference), |last| (last.split, last.reference));
        let parts = (1..=offer.total)
            .filter(|&index| accepted_parts(&self.attempts, split).all(|part| part.index != index))
            .map(|index| Part { index, outcome: None, millis: 0, receipt: None, cause: Cause::default() })
            .collect();
        if self.attempts.len() >= MOST_ATTEMPTS
            && let Some(at) = self.attempts.iter().position(|old| !old.may_have_reached_carrier())
        {
            self.attempts.remove(at);
        }
        self.attempts.push(Attempt {
            number: self.made,
            split,
            channel: offer.channel.clone(),
            account: offer.account.clone(),
            receipts: offer.receipts,
            resend: offer.resend,
            at: now,
            reference,
            total: offer.total,
            parts,
        });
        self.stage = Stage::Claimed { term: offer.term };
        self.attempts.last()
    }

    /// Gives up on a waiting message of which no attempt can be made.
    pub fn abandon(&mut self, fault: Fault, now: Time) {
        self.wake(now);
        if matches!(self.stage, Stage::Waiting { .. }) {
            self.end(Trigger::Fail, Step::Abandon, Some(fault), None, now);
        }
    }

    /// Records one part's outcome. Returns the attempt if this was its last part to be answered.
    pub fn answer(&mut self, answer: Answer, circumstances: &Circumstances) -> Option<Attempt> {
        let at = self.attempts.iter().position(|attempt| attempt.number == answer.attempt)?;
        let part = self.attempts[at].parts.iter_mut().find(|part| part.index == answer.index);
        let part = part.filter(|part| part.outcome.is_none())?;
        (part.outcome, part.millis) = (Some(answer.outcome), answer.millis);
        let outcome = self.attempts[at].outcome()?.clone();
        let attempt = self.attempts[at].clone();
        if answer.attempt == self.made && matches!(self.stage, Stage::Claimed { .. }) {
            self.conclude(&attempt, &outcome, circumstances);
        }
        Some(attempt)
    }

    /// Keeps as evidence what a link heard after its lease had ended. It decides nothing, since the
    /// message has another owner by now.
    pub fn note_late(&mut self, answer: &Answer, now: Time) {
        let raw = match &answer.outcome {
            Outcome::Accepted { carrier_id } => format!("accepted as {carrier_id}").into(),
            other => match other.raw() {
                Some(raw) => raw.clone(),
                None => return,
            },
        };
        let entry = self.note(Step::LateAnswer, now);
        (entry.attempt, entry.part, entry.raw) = (Some(answer.attempt), Some(answer.index), Some(raw));
    }

    /// The account and the carrier's id of each part for which a receipt may come.
    pub fn carrier_ids(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let reported = self.attempts.iter().filter(|attempt| attempt.receipts.is_some());
        reported
            .flat_map(|attempt| attempt.parts.iter().filter_map(|part| Some((&attempt.account, part.carrier_id()?))))
    }

    /// Takes a message back from a link that will never answer, giving its open parts this outcome.
    pub fn take_back(&mut self, outcome: &Outcome, circumstances: &Circumstances) -> Option<Attempt> {
        let last = self.attempts.last()?;
        let (attempt, total) = (last.number, last.total);
        (1..=total).find_map(|index| {
            self.answer(Answer { attempt, index, outcome: outcome.clone(), millis: 0 }, circumstances)
        })
    }

    fn conclude(&mut self, attempt: &Attempt, outcome: &Outcome, circumstances: &Circumstances) {
        let &Circumstances { now, policy, outage, can_move, chance } = circumstances;
        // Another channel would have to send the parts that this one has taken all over again.
        let moves = can_move
            && matches!(outcome, Outcome::Retry { .. } | Outcome::AccountFault { .. })
            && accepted_parts(&self.attempts, attempt.split).next().is_none();
        if moves {
            self.avoid_last_channel();
        }
        let raw = outcome.raw().cloned();
        let mut give_up = |trigger, fault| self.end(trigger, Step::Answer, Some(fault), raw.clone(), now);
        let (fault, wait) = match outcome {
            Outcome::Accepted { .. } => return self.hand_over(attempt, now),
            Outcome::Unsent => return self.release(attempt, now),
            Outcome::Rejected { cause: Rejection::Destination, .. } => {
                return give_up(Trigger::Fail, Fault::InvalidDestination);
            }
            Outcome::Rejected { cause: Rejection::Sender, .. } => return give_up(Trigger::Fail, Fault::InvalidSender),
            Outcome::Rejected { .. } => return give_up(Trigger::Fail, Fault::Rejected),
            Outcome::AccountFault { .. } if !outage && !moves => return give_up(Trigger::Fail, Fault::AccountFault),
            Outcome::InDoubt if policy.in_doubt == InDoubt::Hold => return give_up(Trigger::LoseTrack, Fault::InDoubt),
            // The channel's probes are spaced already, and the message must be due when it heals. A
            // move spends no retry either, since each channel is moved from only once.
            Outcome::AccountFault { .. } => (Fault::AccountFault, Duration::ZERO),
            Outcome::Retry { .. } if outage || moves => (Fault::ChannelError, Duration::ZERO),
            Outcome::Throttled { .. } => {
                self.throttles += 1;
                (Fault::Throttled, back_off(FIRST_THROTTLE_WAIT, self.throttles - 1, LONGEST_THROTTLE_WAIT, chance))
            }
            // A doubt counts even in an outage, since each resend may be one more copy on the phone.
            Outcome::Retry { .. } | Outcome::InDoubt => {
                self.failures += 1;
                if self.failures > policy.retries {
                    return self.end(Trigger::Fail, Step::Answer, Some(Fault::AttemptsExhausted), raw, now);
                }
                match outcome {
                    // It has waited for a timeout or a restart already.
                    Outcome::InDoubt => (Fault::InDoubt, Duration::ZERO),
                    _ => (Fault::ChannelError, back_off(policy.first_retry, self.failures - 1, HOUR, chance)),
                }
            }
        };
        self.stage = Stage::Waiting { due: now + wait };
        let entry = self.note(Step::Answer, now);
        (entry.fault, entry.raw) = (Some(fault), raw);
        self.wake(now);
    }

    fn avoid_last_channel(&mut self) {
        if let Some(last) = self.attempts.last() {
            self.way = Way::parse(&self.way).avoiding(&last.channel).to_name();
        }
    }

    /// Returns whether the status allowed it.
    fn resend(&mut self, due: Time, step: Step, fault: Fault, raw: Option<Name>, now: Time) -> bool {
        let Some(entry) = self.change(Trigger::Resend, Stage::Waiting { due }, step, now) else {
            return false;
        };
        (entry.fault, entry.raw) = (Some(fault), raw);
        (self.resends, self.replayed_after) = (self.resends + 1, self.made);
        true
    }

    /// When to send again what this attempt has failed to deliver, if at all.
    fn resend_due(&self, attempt: &Attempt, now: Time) -> Option<Time> {
        let Resend::OnPassingCause(wait) = attempt.resend else { return None };
        let has_failed =
            |part: &&Part| part.receipt.as_ref().is_some_and(|receipt| receipt.0 == ReceiptState::Undelivered);
        let passes = accepted_parts(&self.attempts, attempt.split).filter(has_failed).all(|part| part.cause.is_passing);
        Some(now + wait * (1 << self.resends))
            .filter(|&due| passes && self.resends < MOST_RESENDS && due < self.expires_at)
    }

    /// Whether the attempt with this number was delivered, once its receipts tell. A failure comes
    /// with its cause.
    pub fn fate_of(&self, number: u32) -> Option<Result<(), Cause>> {
        let attempt = self.attempts.iter().find(|attempt| attempt.number == number)?;
        let (state, _) = settling_receipt(&self.attempts, attempt)?;
        let cause =
            || accepted_parts(&self.attempts, attempt.split).map(|part| part.cause).find(|cause| cause.is_recipients);
        Some(if *state == ReceiptState::Delivered { Ok(()) } else { Err(cause().unwrap_or_default()) })
    }

    fn hand_over(&mut self, attempt: &Attempt, now: Time) {
        let stage = attempt.receipts.map_or(Stage::Ended, |rule| Stage::AwaitingReceipt { until: now + rule.timeout });
        self.change(Trigger::HandOver, stage, Step::Answer, now);
        // The first parts' receipts can come before the last part's answer.
        self.settle(self.attempts.len() - 1, now);
    }

    /// Puts the message back at the head of its lane. An attempt that wrote nothing leaves no trace.
    fn release(&mut self, attempt: &Attempt, now: Time) {
        if !attempt.may_have_reached_carrier() {
            self.attempts.pop();
        }
        let waiting_since = self.timeline.last().map_or(now, |entry| entry.at);
        self.stage = Stage::Waiting { due: waiting_since.min(now) };
        self.wake(now);
    }

    /// The newest part to which this account gave this id.
    pub fn find(&self, account: &str, carrier_id: &str) -> Option<Place> {
        let same = |part: &Part| part.carrier_id().is_some_and(|id| comparable_id(id).eq(comparable_id(carrier_id)));
        self.attempts.iter().enumerate().rev().filter(|(_, attempt)| attempt.account == account).find_map(
            |(at, attempt)| {
                // Some carriers give all the parts of a text one id, and report on it once for each.
                let unreported = attempt
                    .parts
                    .iter()
                    .position(|part| same(part) && part.receipt.as_ref().is_none_or(|r| r.0 == ReceiptState::Pending));
                let part = unreported.or_else(|| attempt.parts.iter().position(same))?;
                Some(Place { sent_at: attempt.at, attempt: at, part })
            },
        )
    }

    /// Whether the part has had this news, or stronger.
    pub fn has_heard(&self, place: Place, receipt: &Receipt) -> bool {
        !self.attempts[place.attempt].parts[place.part].is_news(receipt.state)
    }

    /// Records a receipt. Returns whether it told anything new.
    pub fn hear(&mut self, place: Place, receipt: &Receipt, cause: Cause, now: Time) -> bool {
        let attempt = &mut self.attempts[place.attempt];
        let part = &mut attempt.parts[place.part];
        let (number, index, news) = (attempt.number, part.index, part.is_news(receipt.state));
        if news {
            (part.receipt, part.cause) = (Some((receipt.state, receipt.raw.clone())), cause);
        }
        if !(news && self.settle(place.attempt, now)) {
            self.note(Step::Receipt, now).raw = Some(receipt.raw.clone());
        }
        if let Some(entry) = self.timeline.last_mut() {
            (entry.attempt, entry.part) = (Some(number), Some(index));
        }
        news
    }

    fn settle(&mut self, at: usize, now: Time) -> bool {
        let attempt = &self.attempts[at];
        let is_latest = attempt.number > self.replayed_after
            && self.attempts.last().is_some_and(|last| last.split == attempt.split);
        let Some((state, raw)) = settling_receipt(&self.attempts, attempt).cloned() else {
            return false;
        };
        if state == ReceiptState::Undelivered
            && is_latest
            && let Some(due) = self.resend_due(attempt, now)
            && self.resend(due, Step::Receipt, Fault::Undelivered, Some(raw.clone()), now)
        {
            return true;
        }
        let attempt = &self.attempts[at];
        let (trigger, fault) = match state {
            ReceiptState::Delivered if attempt.number > self.amended_after => (Trigger::Deliver, None),
            ReceiptState::Undelivered if is_latest => (Trigger::Undeliver, Some(Fault::Undelivered)),
            ReceiptState::Unknown if is_latest => (Trigger::LoseTrack, Some(Fault::CarrierUnknown)),
            _ => return false,
        };
        let before = self.version;
        self.end(trigger, Step::Receipt, fault, Some(raw), now);
        self.version > before
    }

    /// Cancelling what is already cancelled succeeds, so that a client can repeat its request.
    pub fn cancel(&mut self, now: Time) -> Result<(), Conflict> {
        self.wake(now);
        match self.status {
            Status::Cancelled => Ok(()),
            status if status.after(Trigger::Cancel).is_none() => Err(Conflict::Status(status)),
            _ if self.may_have_reached_carrier() => Err(Conflict::HandedOver),
            _ => {
                self.end(Trigger::Cancel, Step::Cancel, None, None, now);
                Ok(())
            }
        }
    }

    /// Queues an ended message again with all its retries. `amended`: its recipient or text changed.
    pub fn replay(&mut self, ttl: Duration, amended: bool, now: Time) -> Result<(), Conflict> {
        let status = self.status;
        self.change(Trigger::Replay, Stage::Waiting { due: now }, Step::Replay, now).ok_or(Conflict::Status(status))?;
        (self.failures, self.throttles, self.resends, self.expires_at) = (0, 0, 0, now + ttl);
        self.replayed_after = self.made;
        if amended {
            self.amended_after = self.made;
        }
        Ok(())
    }

    fn may_have_reached_carrier(&self) -> bool {
        self.attempts.iter().any(Attempt::may_have_reached_carrier)
    }

    fn end(&mut self, trigger: Trigger, step: Step, fault: Option<Fault>, raw: Option<Name>, now: Time) {
        if let Some(entry) = self.change(trigger, Stage::Ended, step, now) {
            (entry.fault, entry.raw) = (fault, raw);
        }
    }

    fn change(&mut self, trigger: Trigger, stage: Stage, step: Step, now: Time) -> Option<&mut Entry> {
        self.status = self.status.after(trigger)?;
        self.stage = stage;
        self.version += 1;
        let version = self.version;
        let entry = self.note(step, now);
        entry.version = Some(version);
        Some(entry)
    }

    fn note(&mut self, step: Step, now: Time) -> &mut Entry {
        if self.timeline.len() >= MOST_ENTRIES {
            let minor = self.timeline.iter().position(|entry| entry.version.is_none());
            self.timeline.remove(minor.unwrap_or(1));
        }
        self.timeline.push_mut(Entry {
            at: now,
            status: self.status,
            version: None,
            is_final: self.stage == Stage::Ended,
            step,
            attempt: matches!(step, Step::Answer | Step::Receipt).then_some(self.made),
            part: None,
            raw: None,
            fault: None,
        })
    }
}
