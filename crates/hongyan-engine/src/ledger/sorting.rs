//! Finds whom each text from a phone is for, stores it and makes its event.

use super::batch::Batch;
use super::clerk::Clerk;
use super::subscribing::{Offer, offers, order_place};
use crate::Tenant;
use crate::blocklist::EVERYONE;
use foldhash::HashMap;
use hongyan_core::address::{Conversation, Destination};
use hongyan_core::consent::{fold, is_opt_out};
use hongyan_core::extras::FeeType;
use hongyan_core::extras::Report;
use hongyan_core::inbound::{Inbound, Received};
use hongyan_core::keywords::fits_number;
use hongyan_core::mms::Named;
use hongyan_core::progress::Attempt;
use hongyan_core::time::DAY;
use hongyan_core::{InboundId, Name, Number, Record, event};
use hongyan_store::Result;
use smallvec::smallvec;

/// The book of totals by which a silence is noticed.
pub(crate) const TRAFFIC: &str = "traffic";

struct Claim {
    tenant: Name,
    service: Option<Name>,
    /// A business URL, and whether the operator chose it.
    url: Option<(String, bool)>,
    login: Option<Name>,
    /// It is one of a service's own words.
    is_command: bool,
}

impl Claim {
    fn of(tenant: &Name) -> Self {
        Self { tenant: tenant.clone(), service: None, url: None, login: None, is_command: false }
    }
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
    batch
        .changes
        .documents
        .extend(owners.into_iter().filter_map(|owner| batch.catalog.blocklists.opt_out(owner, from)));
}

/// The operator's rules come first. Then the service with the longest number, or of several the one whose keyword it has.
fn by_rule(batch: &Batch, channel: &str, Inbound { to, text, .. }: &Inbound) -> Option<Claim> {
    let rules = &batch.plan.settings.inbound;
    let mut services: Vec<_> =
        offers(batch).filter(|offer| offer.service.is_on(to) && offer.is_tenants(batch.plan)).collect();
    if rules.is_empty() && services.is_empty() {
        return None;
    }
    let text = fold(text);
    if let Some(rule) = rules.iter().find(|rule| rule.matches(channel, to, &text)) {
        let (url, login) = (rule.url.clone().map(|url| (url, true)), rule.login.clone());
        return Some(Claim { url, login, ..Claim::of(&rule.tenant) });
    }
    let longest = services.iter().map(|offer| offer.service.access_number.len()).max()?;
    services.retain(|offer| offer.service.access_number.len() == longest);
    let only = services.first().filter(|_| services.len() == 1);
    let Offer { tenant, name, service } = *services.iter().find(|offer| offer.service.has_keyword(&text)).or(only)?;
    Some(Claim {
        service: Some(name.clone()),
        url: service.url.clone().map(|url| (url, false)),
        ..Claim::of(&tenant.name)
    })
}

/// Whoever last wrote to the phone from the number that it has answered.
fn by_history(batch: &Batch, channel: &str, to: &str, history: &[Record]) -> Option<Claim> {
    let sent_at = |Record { message, progress }: &Record| {
        let is_answered = |attempt: &&Attempt| {
            let usual = || batch.plan.channel(&attempt.channel)?.settings.sender.as_ref();
            // A modem and some providers do not say which number was written to, or have none of ours.
            let sender = message.from.as_ref().or_else(usual).filter(|_| !to.is_empty());
            attempt.may_have_reached_carrier()
                && sender.map_or(attempt.channel == channel, |sender| fits_number(sender, to))
        };
        Some((progress.attempts().iter().rfind(is_answered)?.at, message.id))
    };
    let message =
        &history.iter().filter(|record| sent_at(record).is_some()).max_by_key(|record| sent_at(record))?.message;
    let logins = &batch.plan.tenant(&message.tenant)?.logins;
    let login = match &message.extras().report {
        Some(Report::Login(by)) if logins.iter().any(|login| login.account == by.account) => Some(by.account.clone()),
        _ => None,
    };
    Some(Claim { login, ..Claim::of(&message.tenant) })
}

pub(super) fn keep(clerk: &mut Clerk, wholes: Vec<(Name, Inbound)>) -> Result<()> {
    let settings = &clerk.batch.plan.settings;
    let only_tenant = settings.tenants.first().filter(|_| settings.tenants.len() == 1);
    let mut sorted = Vec::with_capacity(wholes.len());
    for (channel, mut inbound) in wholes {
        // Carriers often leave the plus out. What is no phone number, such as a short code, stays as it is.
        let read = |from: &str| Number::parse(from, settings.default_region).ok();
        let phone = read(&inbound.from).or_else(|| read(&format!("+{}", inbound.from)));
        inbound.from = phone.map_or(inbound.from, |phone| phone.to_string().into());
        sorted.push((by_rule(clerk.batch, &channel, &inbound), phone, channel, inbound));
    }

    let asks_history = only_tenant.is_none_or(|tenant| !tenant.logins.is_empty());
    let open: Vec<_> = sorted.iter().filter(|it| asks_history && it.0.is_none()).filter_map(|it| it.1).collect();
    let mut history = HashMap::<Number, Vec<Record>>::default();
    for record in if open.is_empty() { Vec::new() } else { clerk.batch.writer.written_to(&open)? } {
        // An answer in this very batch has not reached the store.
        let record = clerk.batch.get(record.message.id).cloned().unwrap_or(record);
        history.entry(record.message.to).or_default().push(record);
    }

    for (mut claim, phone, channel, inbound) in sorted {
        let id = InboundId(clerk.batch.ids.make(clerk.batch.now));
        let conversation = phone.map(|phone| Conversation {
            phone,
            access_number: inbound.to.clone(),
            channel: Some(channel.clone()),
            link_id: inbound.link_id.clone(),
            service: None,
            is_order: false,
        });
        if let Some(conversation @ &Conversation { phone, .. }) = conversation.as_ref() {
            match clerk.obey(conversation, &inbound.text, id)? {
                Some((tenant, service)) => {
                    claim = Some(Claim { service: Some(service), is_command: true, ..Claim::of(&tenant) })
                }
                None => heed_opt_out(clerk.batch, phone, &inbound),
            }
            claim = claim.or_else(|| by_history(clerk.batch, &channel, &inbound.to, history.get(&phone)?));
        }
        let (at, claim) = (clerk.batch.now, claim.or_else(|| Some(Claim::of(&only_tenant?.name))));
        let received =
            Received { id, tenant: None, channel, at, inbound, service: None, subject: None, media: Vec::new() };
        store(clerk.batch, received, claim, conversation)?;
    }
    Ok(())
}

fn store(
    batch: &mut Batch,
    mut received: Received,
    claim: Option<Claim>,
    conversation: Option<Conversation>,
) -> Result<()> {
    received.tenant = claim.as_ref().map(|claim| claim.tenant.clone());
    if let Some(mms) = received.inbound.multimedia.take() {
        let (owner, needed) =
            (received.tenant.as_deref().unwrap_or_default(), batch.now + batch.plan.settings.retention);
        for attachment in mms.attachments {
            let medium = batch.put_medium(owner, &attachment.content_type, &attachment.bytes, needed)?;
            received.media.push(Named { name: attachment.name, medium });
        }
        received.subject = Some(mms.subject);
    }
    if let Some(Claim { tenant, service, url, login, is_command }) = claim {
        received.service = service.clone();
        let sold = service
            .as_ref()
            .and_then(|name| batch.catalog.service(&tenant, name))
            .filter(|it| it.1.fee_type == FeeType::PerMessage && !is_command);
        let order = sold
            .zip(conversation.as_ref())
            .and_then(|((name, _), it)| Some(order_place(&tenant, name, it.phone, it.link_id.as_ref()?)));
        if let Some((book, key)) = &order {
            batch.put_note(book, *key, &(), Some(batch.now + DAY))?;
        }
        let mut addresses = batch.usual_addresses(&tenant);
        // A tenant that has only links gets its texts on the first.
        let first_login = || Some(batch.plan.tenant(&tenant)?.logins.first()?.account.clone());
        if let Some((url, is_trusted)) = url {
            let conversation =
                conversation.map(|conversation| Conversation { service, is_order: order.is_some(), ..conversation });
            let business = Destination::Business { url, is_trusted, conversation };
            addresses = smallvec![batch.in_order(&tenant, business, &received.inbound.from)];
        } else if let Some(account) = login.or_else(|| first_login().filter(|_| addresses.is_empty())) {
            addresses = smallvec![Destination::Login { account, receipt: None }.into()];
        }
        batch.add_event(&tenant, event::received(&received), addresses);
    }
    batch.count(TRAFFIC, "inbound", 1);
    batch.changes.inbound.push(received);
    Ok(())
}
