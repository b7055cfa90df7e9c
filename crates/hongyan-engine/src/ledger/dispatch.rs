//! Chooses which messages go to which links, and claims them.

use super::batch::Batch;
use super::lanes::Lanes;
use super::news::Outgoing;
use super::outlets::{Outlet, Outlets};
use crate::intake::limits;
use hongyan_core::progress::{Fault, Offer};
use hongyan_core::text::encode;
use hongyan_core::traffic::{Concat, Submit};
use hongyan_core::turns::ClassTurns;
use hongyan_core::{Class, MessageId, Number, Record, Time};
use hongyan_store::Result;
use std::time::Duration;

/// A prime, so that numbers in any regular pattern spread out.
const REFERENCE_COUNTERS: u64 = 65_521;

pub(super) struct Dispatcher {
    turns: ClassTurns,
    /// Two long texts to one phone must not share a reference. One counter for all phones would
    /// come round to the same value within milliseconds.
    references: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Pick {
    id: MessageId,
    outlet: usize,
    link: usize,
    on_code_credit: bool,
}

/// When a claim can next be made.
pub(super) fn next_claim(lanes: &Lanes, outlets: &mut Outlets, now: Time) -> Option<Time> {
    let outlets = &*outlets.in_play();
    let of_class = |&class: &Class| {
        Some(outlets.iter().filter_map(|outlet| outlet.open_at(class, now)).min()?.max(lanes.first_due(class)?))
    };
    Class::ALL.iter().filter_map(of_class).min()
}

impl Dispatcher {
    pub(super) fn new() -> Self {
        Self { turns: ClassTurns::default(), references: (0..REFERENCE_COUNTERS).map(|_| fastrand::u8(..)).collect() }
    }

    pub(super) fn dispatch(&mut self, batch: &mut Batch, lanes: &mut Lanes, outlets: &mut Outlets) -> Result<()> {
        let (outlets, now) = (outlets.in_play(), batch.now);
        let room = [Class::Otp, Class::Transactional, Class::Marketing].map(|class| {
            let open = outlets.iter().filter(|outlet| outlet.open_at(class, now).is_some_and(|at| at <= now));
            open.map(|outlet| {
                if outlet.breaker.is_open() {
                    1
                } else {
                    outlet.links.iter().map(|link| link.room().open_to(class)).sum()
                }
            })
            .sum::<i64>()
        });
        let mut heads = lanes.heads(batch, |class| room[class as usize])?;
        let mut picks = Vec::new();
        for (place, outlet) in outlets.iter_mut().enumerate() {
            let mut rooms: Vec<_> = outlet.links.iter().map(|link| link.room()).collect();
            while !outlet.breaker.is_open() || outlet.breaker.probe_at(now) <= now {
                let has_work = |class| heads.has(class) && rooms.iter().any(|room| room.open_to(class) > 0);
                let Some((class, queued)) =
                    self.turns.next(has_work).and_then(|class| Some((class, lanes.take(&mut heads, class)?)))
                else {
                    break;
                };
                let link = (0..rooms.len()).max_by_key(|&link| rooms[link].open_to(class)).unwrap_or(0);
                let on_code_credit = class == Class::Otp && rooms[link].codes > 0;
                let room = rooms[link].of(on_code_credit);
                *room = (*room - i64::from(queued.parts)).max(0);
                picks.push(Pick { id: queued.id, outlet: place, link, on_code_credit });
                if outlet.breaker.is_open() {
                    outlet.breaker.probed(now);
                }
            }
        }
        lanes.put_back(heads);
        batch.load_or_set_aside(picks.iter().map(|pick| pick.id))?;
        picks.into_iter().for_each(|pick| self.claim(batch, &mut outlets[pick.outlet], pick));
        Ok(())
    }

    fn claim(&mut self, batch: &mut Batch, outlet: &mut Outlet, Pick { id, link, on_code_credit, .. }: Pick) {
        let (plan, now, link) = (batch.plan, batch.now, &mut outlet.links[link]);
        let Some(Record { message, progress }) = batch.edit(id).map(|changed| &mut changed.record) else {
            return;
        };
        let Some(mut encoded) = plan.secret.open(&message.text).map(|text| encode(&text, link.channel.format)) else {
            return progress.abandon(Fault::TextUnreadable, now);
        };
        if encoded.parts.len() > limits::PARTS {
            return progress.abandon(Fault::TooLong, now);
        }
        let total = encoded.parts.len() as u8;
        let reference = if total > 1 { self.next_reference(message.to) } else { 0 };
        let (channel, receipts) = (&link.channel.settings.name, link.channel.settings.receipts);
        let offer =
            Offer { term: link.lease.term, channel, account: &link.channel.account, receipts, total, reference };
        let expires_at = progress.expires_at();
        let Some(attempt) = progress.claim(&offer, now) else {
            return;
        };
        tracing::debug!(%id, tenant = message.tenant.as_str(), channel = channel.as_str(), attempt = attempt.number, "claiming");
        *link.given.of(on_code_credit) += attempt.parts.len() as i64;
        for (place, part) in attempt.parts.iter().enumerate() {
            let submit = Submit {
                to: message.to,
                from: message.from.clone(),
                alphabet: encoded.alphabet,
                content: std::mem::take(&mut encoded.parts[usize::from(part.index - 1)]),
                concat: (total > 1).then_some(Concat { reference: attempt.reference.into(), total, index: part.index }),
                validity: Duration::ZERO,
                link_id: None,
            };
            link.orders.parts.push(Outgoing {
                id,
                attempt: attempt.number,
                class: message.class,
                expires_at,
                leads: place == 0,
                on_code_credit,
                submit,
            });
        }
    }

    fn next_reference(&mut self, to: Number) -> u8 {
        let counter = &mut self.references[(to.digits() % REFERENCE_COUNTERS) as usize];
        *counter = counter.wrapping_add(1);
        *counter
    }
}
