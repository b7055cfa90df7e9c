//! The abuse limits and the verification codes that one transaction touches.

use super::batch::Batch;
use super::desk::Requests;
use crate::intake::{Guarded, Proof};
use crate::{Code, Refusal};
use foldhash::HashMap;
use hongyan_core::guard::{self, Check, Exceeded, GUESSES, Guard, Limit, Quota};
use hongyan_core::{MessageId, Name, Record, Time};
use hongyan_store::{GuardChange, Result};

/// How long a provider's repeat of an inbound text is known as one.
const ONCE: Quota = Quota { minute: 0, hour: 0, day: 1 };

#[derive(Default)]
pub(super) struct Guards {
    stored: HashMap<i64, Guard>,
    changed: HashMap<i64, GuardChange>,
}

impl Guarded {
    fn quotas(&self) -> impl Iterator<Item = (Limit, i64, Quota)> {
        let range = Quota { hour: self.limits.unentered_per_range, ..Quota::default() };
        let all = [
            (Limit::Number, Some(self.number), self.limits.per_number),
            (Limit::ClientIp, self.client, self.limits.per_ip),
            (Limit::Range, self.proof.as_ref().map(|proof| proof.range), range),
        ];
        all.into_iter()
            .filter(|(.., quota)| *quota != Quota::default())
            .filter_map(|(limit, key, quota)| Some((limit, key?, quota)))
    }
}

fn guarded(requests: &Requests) -> impl Iterator<Item = &Guarded> {
    requests.accepts.iter().flat_map(|(entrants, _)| entrants).filter_map(|entrant| entrant.guarded.as_deref())
}

impl Guards {
    pub(super) fn load(batch: &mut Batch, requests: &Requests) -> Result<Self> {
        let counted = guarded(requests).flat_map(|it| it.quotas().map(|(_, key, _)| key).chain([it.number]));
        let checked = requests.checks.iter().flat_map(|(proof, _)| [proof.number, proof.range]);
        let heard = requests.calls.iter().flat_map(|(call, _)| &call.inbound).map(|(_, key)| *key);
        let mut keys: Vec<_> = counted.chain(checked).chain(heard).collect();
        if keys.is_empty() {
            return Ok(Self::default());
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(Self { stored: batch.writer.guards(&keys)?.into_iter().collect(), ..Self::default() })
    }

    fn get(&self, key: i64) -> Option<&Guard> {
        self.changed.get(&key).map(|change| &change.guard).or_else(|| self.stored.get(&key))
    }

    fn edit(&mut self, key: i64) -> &mut Guard {
        let change = self.changed.entry(key).or_insert_with(|| {
            let stored = self.stored.remove(&key);
            GuardChange { key, is_new: stored.is_none(), guard: stored.unwrap_or_default() }
        });
        &mut change.guard
    }

    /// The messages that resends and checks will look at.
    pub(super) fn wanted(&self, requests: &Requests, now: Time) -> Vec<MessageId> {
        let resent = guarded(requests).filter_map(|it| self.last_message(it, now));
        let entered =
            requests.checks.iter().filter_map(|(proof, _)| Some(self.get(proof.number)?.messages_of(&proof.digest)));
        resent.chain(entered.flatten()).collect()
    }

    pub(super) fn last_message(&self, guarded: &Guarded, now: Time) -> Option<MessageId> {
        self.get(guarded.number)?.last_message(&guarded.proof.as_ref()?.purpose, now)
    }

    /// A refusal goes into the number's history.
    pub(super) fn admit(&mut self, guarded: &Guarded, now: Time) -> std::result::Result<(), Refusal> {
        let refusal = guarded.check_country().err().or_else(|| self.longest_wait(guarded, now));
        if let Some(limit) = refusal.as_ref().and_then(|refusal| refusal.limit) {
            self.edit(guarded.number).refuse(limit, now);
        }
        refusal.map_or(Ok(()), Err)
    }

    fn longest_wait(&self, guarded: &Guarded, now: Time) -> Option<Refusal> {
        let exceeded = guarded.quotas().filter_map(|(limit, key, quota)| {
            let Exceeded { most, period, wait } = self.get(key)?.exceeded(quota, now)?;
            let whom = match limit {
                Limit::Number => "one number",
                Limit::ClientIp => "one client_ip",
                _ => "a range of numbers whose codes are not entered",
            };
            Some((wait, limit, format!("the limit for {whom} is {most} {period}")))
        });
        let exhausted = guarded.proof.as_ref().and_then(|proof| {
            let wait = self.get(proof.number)?.exhausted_for(&proof.purpose, now)?;
            Some((wait, Limit::Guesses, format!("this number's {GUESSES} guesses are used up")))
        });
        let (wait, limit, cause) = exceeded.chain(exhausted).max_by_key(|(wait, ..)| *wait)?;
        let seconds = wait.as_millis().div_ceil(1000) as u32;
        let refusal = Refusal::new(Code::RateLimited, format!("{cause}; try again in {seconds} s"));
        Some(Refusal { limit: Some(limit), retry_after: Some(seconds), ..refusal })
    }

    pub(super) fn count(&mut self, guarded: &Guarded, Record { message, progress }: &mut Record) {
        let now = message.created_at;
        guarded.quotas().for_each(|(_, key, quota)| self.edit(key).count(quota, now));
        if let Some(Proof { number, purpose, digest, .. }) = &guarded.proof {
            progress.await_entry();
            let code = guard::Code { digest: *digest, expires_at: progress.expires_at(), message: message.id };
            self.edit(*number).issue(purpose, code, now);
        }
    }

    /// Adds the channel and the network of an entered code to `entered`.
    pub(super) fn check(&mut self, batch: &mut Batch, proof: &Proof, entered: &mut Vec<(Name, Name)>) -> Check {
        let (plan, now) = (batch.plan, batch.now);
        // A guess at a number that has no code must not cost a write.
        if self.get(proof.number).and_then(|guard| guard.last_message(&proof.purpose, now)).is_none() {
            return Check::Expired;
        }
        let id = match self.edit(proof.number).check(&proof.purpose, &proof.digest, now) {
            Ok(id) => id,
            Err(check) => return check,
        };
        if self.get(proof.range).is_some() {
            self.edit(proof.range).forget_counts();
        }
        if let Some(Record { message, progress }) = batch.edit(id).map(|changed| &mut changed.record) {
            progress.note_entry(now);
            entered.extend(progress.last_attempt().map(|attempt| (attempt.channel.clone(), plan.network(message.to))));
        }
        Check::Approved
    }

    pub(super) fn is_first_hearing(&mut self, key: i64, now: Time) -> bool {
        let is_first = self.get(key).is_none_or(|guard| guard.exceeded(ONCE, now).is_none());
        if is_first {
            self.edit(key).count(ONCE, now);
        }
        is_first
    }

    pub(super) fn into_changes(self) -> Vec<GuardChange> {
        let mut changes: Vec<_> = self.changed.into_values().collect();
        changes.sort_unstable_by_key(|change| change.key);
        changes
    }
}
