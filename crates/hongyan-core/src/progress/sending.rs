//! From a claim to the channel's answer: when a message is handed over, tried again or given up.

use super::attempt::accepted_parts;
use super::{Attempt, Cause, Fault, MOST_ATTEMPTS, Note, Part, Progress, Receipts, Resend, Stage, Step, Term};
use crate::policy::{ClassPolicy, InDoubt, back_off};
use crate::routing::Way;
use crate::status::Trigger;
use crate::time::{HOUR, MINUTE};
use crate::traffic::{Outcome, Rejection};
use crate::{Name, Time};
use std::time::Duration;

const FIRST_THROTTLE_WAIT: Duration = Duration::from_millis(100);
const LONGEST_THROTTLE_WAIT: Duration = Duration::from_secs(30);

/// The channel that an attempt goes to.
#[derive(Clone, Debug)]
pub struct Offer<'a> {
    pub term: Term,
    pub channel: &'a Name,
    pub account: &'a Name,
    pub receipts: Option<Receipts>,
    pub resend: Resend,
    pub tariff: crate::money::Tariff,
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
    /// A provider's id for the request, and why it is in doubt if it is.
    pub note: Option<Box<Note>>,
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
    /// The provider approved the template so lately that it may not have taken effect.
    pub is_newly_approved: bool,
    /// From 0 to 1.
    pub chance: f64,
}

impl Progress {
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
            .map(|index| Part { index, outcome: None, millis: 0, receipt: None, cause: Cause::default(), note: None })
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
            tariff: offer.tariff,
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

    /// Ends a waiting message that may no longer be sent.
    pub fn withdraw(&mut self, fault: Fault, now: Time) {
        if matches!(self.stage, Stage::Waiting { .. }) {
            let trigger = if self.may_have_reached_carrier() { Trigger::LoseTrack } else { Trigger::Cancel };
            self.end(trigger, Step::Cancel, Some(fault), None, now);
        }
    }

    /// Keeps a waiting message back. The wait does not count against its `ttl`.
    pub fn postpone(&mut self, until: Time, now: Time) {
        self.wake(now);
        if matches!(self.stage, Stage::Waiting { .. }) {
            (self.stage, self.expires_at) = (Stage::Waiting { due: until }, self.expires_at + until.since(now));
            self.note(Step::Held, now);
        }
    }

    pub fn live_until(&mut self, at_least: Time) {
        self.expires_at = self.expires_at.max(at_least);
    }

    /// Records one part's outcome. Returns the attempt if this was its last part to be answered.
    pub fn answer(&mut self, answer: Answer, circumstances: &Circumstances) -> Option<Attempt> {
        let at = self.attempts.iter().position(|attempt| attempt.number == answer.attempt)?;
        let part = self.attempts[at].parts.iter_mut().find(|part| part.index == answer.index);
        let part = part.filter(|part| part.outcome.is_none())?;
        (part.outcome, part.millis, part.note) = (Some(answer.outcome), answer.millis, answer.note);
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

    /// Takes a message back from a link that will never answer, giving its open parts this outcome.
    pub fn take_back(&mut self, outcome: &Outcome, circumstances: &Circumstances) -> Option<Attempt> {
        let last = self.attempts.last()?;
        let (attempt, total) = (last.number, last.total);
        (1..=total).find_map(|index| {
            self.answer(Answer { attempt, index, outcome: outcome.clone(), millis: 0, note: None }, circumstances)
        })
    }

    /// When the first of this channel's attempts that may have been sent was made.
    pub fn doubted_since(&self, channel: &str) -> Option<Time> {
        let current =
            self.attempts.iter().filter(|attempt| attempt.number > self.replayed_after && attempt.channel == channel);
        current.filter(|attempt| attempt.outcome() == Some(&Outcome::InDoubt)).map(|attempt| attempt.at).next()
    }

    fn conclude(&mut self, attempt: &Attempt, outcome: &Outcome, circumstances: &Circumstances) {
        let &Circumstances { now, policy, outage, can_move, is_newly_approved, chance } = circumstances;
        let is_channels = matches!(
            outcome,
            Outcome::Retry { .. } | Outcome::AccountFault { .. } | Outcome::Rejected { cause: Rejection::Template, .. }
        );
        // Another channel would have to send the parts that this one has taken all over again.
        let has_taken_some = accepted_parts(&self.attempts, attempt.split).next().is_some();
        // And only this one can be asked about an attempt that it never answered.
        let moves =
            can_move && is_channels && !has_taken_some && (outage || self.doubted_since(&attempt.channel).is_none());
        if moves {
            self.avoid_last_channel();
        }
        let raw = attempt.raw().cloned();
        let mut give_up = |trigger, fault| self.end(trigger, Step::Answer, Some(fault), raw.clone(), now);
        let (fault, wait) = match outcome {
            Outcome::Accepted { .. } => return self.hand_over(attempt, now),
            Outcome::Unsent => return self.release(attempt, now),
            Outcome::Rejected { cause: Rejection::Template, .. } if moves => (Fault::TemplateRefused, Duration::ZERO),
            Outcome::Rejected { cause: Rejection::Template, .. } if is_newly_approved => {
                self.throttles += 1;
                (Fault::TemplateRefused, back_off(policy.first_retry, self.throttles - 1, MINUTE, chance))
            }
            Outcome::Rejected { cause, .. } => return give_up(Trigger::Fail, cause.fault()),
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
                let wait = back_off(policy.first_retry, self.failures - 1, HOUR, chance);
                match outcome {
                    // With no code, it has waited for a timeout, a reconnection or a restart already.
                    Outcome::InDoubt if raw.is_none() => (Fault::InDoubt, Duration::ZERO),
                    Outcome::InDoubt => (Fault::InDoubt, wait.saturating_sub(now.since(attempt.at))),
                    _ => (Fault::ChannelError, wait),
                }
            }
        };
        self.stage = Stage::Waiting { due: now + wait };
        let entry = self.note(Step::Answer, now);
        (entry.fault, entry.raw) = (Some(fault), raw);
        self.wake(now);
    }

    pub(super) fn avoid_last_channel(&mut self) {
        if let Some(last) = self.attempts.last() {
            self.way = Way::parse(&self.way).avoiding(&last.channel).to_name();
        }
    }

    fn hand_over(&mut self, attempt: &Attempt, now: Time) {
        let stage = attempt.receipts.map_or(Stage::Ended, |rule| Stage::AwaitingReceipt { until: now + rule.timeout });
        self.poll_at = attempt.receipts.and_then(|rule| rule.poll_after).map(|wait| now + wait);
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
}

impl Rejection {
    fn fault(self) -> Fault {
        match self {
            Self::Destination => Fault::InvalidDestination,
            Self::Sender => Fault::InvalidSender,
            Self::Other => Fault::Rejected,
            Self::Template => Fault::TemplateRefused,
            Self::RecipientLimit => Fault::RecipientLimit,
            Self::OptedOut => Fault::OptedOut,
        }
    }
}
