//! Texts from phones: joined, stored, and made into events.

use super::batch::Batch;
use crate::Tenant;
use crate::blocklist::{EVERYONE, Edit};
use foldhash::HashMap;
use hongyan_core::consent::is_opt_out;
use hongyan_core::hash::stable_hash;
use hongyan_core::inbound::{Assembly, Inbound};
use hongyan_core::traffic::InboundPart;
use hongyan_core::{InboundId, Name, Number, event};
use hongyan_store::{Parked, ParkedItem, Received, Result};

pub(super) struct Arrival {
    pub channel: Name,
    pub account: Name,
    pub part: InboundPart,
}

impl Arrival {
    /// For a part of a long text. Negative, to keep clear of the ids that parked receipts use.
    fn key(&self) -> Option<i64> {
        let InboundPart { from, to, concat, .. } = &self.part;
        let concat = concat.filter(|concat| concat.total > 1)?;
        let text =
            [self.account.as_bytes(), from.as_bytes(), to.as_bytes(), &concat.reference.to_le_bytes(), &[concat.total]];
        Some(stable_hash(&text) | i64::MIN)
    }
}

pub(super) fn receive(batch: &mut Batch, arrivals: Vec<Arrival>) -> Result<()> {
    let keys: Vec<_> = arrivals.iter().filter_map(Arrival::key).collect();
    let stored = if keys.is_empty() { Vec::new() } else { batch.writer.parked(&keys)? };
    let still_parked = stored.into_iter().filter(|parked| !batch.changes.unparked.contains(&parked.key));
    let mut open: HashMap<_, _> = still_parked.map(|parked| (parked.key, parked)).collect();
    let due = batch.now + batch.plan.settings.inbound_wait;
    for arrival in arrivals {
        let (key, Arrival { channel, part, .. }) = (arrival.key(), arrival);
        let whole = match key {
            None => Inbound::join(&[part]),
            Some(key) => {
                let mut assembly = match open.remove(&key).map(|parked| parked.item) {
                    Some(ParkedItem::Parts { assembly, .. }) => assembly,
                    _ => Assembly::default(),
                };
                let whole = assembly.add(part);
                open.insert(key, Parked { key, due, item: ParkedItem::Parts { channel: channel.clone(), assembly } });
                whole
            }
        };
        whole.into_iter().for_each(|whole| keep(batch, channel.clone(), whole));
    }
    batch.changes.parked.extend(open.into_values());
    Ok(())
}

/// It holds for the tenants whose sender it was written to. If that is none of several, it holds for all that heed the word.
fn heed_opt_out(batch: &mut Batch, from: Number, Inbound { to, text, .. }: &Inbound) {
    let tenants = &batch.plan.settings.tenants;
    let heeds = |tenant: &&Tenant| is_opt_out(text, &tenant.opt_out_words);
    let addressed: Vec<_> = tenants.iter().filter(|tenant| tenants.len() == 1 || tenant.has_sender(to)).collect();
    // Any tenant may use a channel's own sender.
    let is_shared = || batch.plan.settings.channels.iter().any(|channel| channel.sender.as_ref() == Some(to));
    let owners: Vec<&str> = match tenants.len() > 1 && (addressed.is_empty() || is_shared()) {
        true if tenants.iter().all(|tenant| heeds(&tenant)) => vec![EVERYONE],
        true => tenants.iter().filter(heeds).map(|tenant| tenant.name.as_str()).collect(),
        false => addressed.into_iter().filter(heeds).map(|tenant| tenant.name.as_str()).collect(),
    };
    let news = owners.into_iter().filter(|owner| batch.catalog.blocklists.get(owner, from).is_none());
    batch.changes.documents.extend(news.map(|owner| Edit::OptOut.document(owner, &[from])));
}

pub(super) fn keep(batch: &mut Batch, channel: Name, mut inbound: Inbound) {
    let region = batch.plan.settings.default_region;
    // Carriers often leave the plus out. What is no phone number, such as a short code, stays as it is.
    if let Ok(number) =
        Number::parse(&inbound.from, region).or_else(|_| Number::parse(&format!("+{}", inbound.from), region))
    {
        inbound.from = number.to_string().into();
        heed_opt_out(batch, number, &inbound);
    }
    let (id, at) = (InboundId(batch.ids.make(batch.now)), batch.now);
    let tenant = batch.plan.inbound_tenant().map(|tenant| tenant.name.clone());
    if let Some(tenant) = &tenant {
        batch.add_event(tenant, event::received(id, &channel, &inbound, at), None);
    }
    batch.changes.inbound.push(Received { id, tenant, channel, at, inbound });
}
