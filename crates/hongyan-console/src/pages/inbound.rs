//! Texts from phones, and the subscriptions that come of them.

use crate::serve::Outcome;
use crate::view::{Block, Form, Purpose, Table, buttons, code, count, field, maybe, text};
use crate::visit::{PAGE, V, link, scope};
use hongyan_core::money::Money;
use hongyan_core::subscription::{SubscriptionStatus, Wish};
use hongyan_engine::{InboundSearch, Offered, Received, Subscribed, SubscriptionSearch};

pub(super) async fn texts(v: V) -> Outcome {
    let [from, to] = ["phone", "to"].map(|name| v.given(name).map(Into::into));
    // A search for digits would let a viewer try out the hidden ones.
    let words = v.given("text").filter(|text| v.may_change() || !text.contains(char::is_numeric));
    let search = InboundSearch { tenant: None, from, to, text: words.clone(), ids: 0..v.before(), limit: PAGE };
    let found = v.engine.inbound(scope(&v.tenant()?), search).await?;
    let row = |Received { tenant, channel, at, inbound, service, subject, media, .. }: &Received| {
        let notes = (subject.iter().cloned())
            .chain(media.iter().map(|medium| medium.name.to_string()))
            .chain((!inbound.binary.is_empty()).then(|| v.say("n-bytes", &[("n", &inbound.binary.len().to_string())])))
            .chain(inbound.incomplete.then(|| v.t("incomplete")));
        [
            v.when(*at),
            text(&inbound.from).classed("whole"),
            text(&inbound.text).classed("words").above(Vec::from_iter(notes).join(" · ")),
            text(&inbound.to).classed("whole").above(channel),
            tenant
                .as_ref()
                .map_or_else(|| text(v.t("unclaimed")).toned("warn"), text)
                .above(service.as_deref().unwrap_or_default()),
        ]
    };
    let table = Table::new(["time", "phone", "text", "to", "tenant"], found.items.iter().map(row));
    let filter = Form::new(Purpose::Filter, "/inbound", "filter").with([
        v.tenants(Some("any")),
        field("phone", "tel").holding(v.field("phone")),
        field("to", "text").holding(v.field("to")),
        field("text", "search").holding(words.unwrap_or_default()),
    ]);
    v.page("inbound").live().card("", 12, [Block::Form(filter), table.then(v.older(found.next))]).show()
}

pub(super) async fn subscriptions(v: V) -> Outcome {
    let (tenant, number) = (v.one_tenant()?, v.given("phone").map(|number| v.engine.recipient(&number)).transpose()?);
    let services = v.engine.services(&tenant).await?;
    // The list is in order of number, so paging through it would tell a viewer the hidden digits.
    let cursor = if v.may_change() && v.given("before").is_some() { v.before() } else { 0 };
    let search =
        SubscriptionSearch { service: v.given("service"), number, status: v.parsed("status")?, cursor, limit: PAGE };
    let found = v.engine.subscriptions(&tenant, search).await?;
    let offered = |Offered { name, service, active, paused }: &Offered| {
        let fee = count(Money(i64::from(service.fee_code) * 10_000)).above(v.word("fee", service.fee_type));
        let title = text(&service.title).to(link("/subscriptions", [("tenant", &*tenant.name), ("service", name)]));
        [
            title.above(name),
            code(&service.access_number),
            text(service.subscribe_keywords.join(", ")),
            fee,
            count(active),
            count(paused),
        ]
    };
    let subscribed = |Subscribed { service, number, subscription }: &Subscribed| {
        let wishes: &[Wish] = match subscription.status() {
            Some(SubscriptionStatus::Active) => &[Wish::Pause, Wish::Cancel],
            Some(SubscriptionStatus::Paused) => &[Wish::Resume, Wish::Cancel],
            Some(SubscriptionStatus::Pending) => &[Wish::Cancel],
            _ => &[],
        };
        let form = |wish: &Wish| {
            let mut form = Form::change("/subscriptions", wish.as_str()).hiding("tenant", &tenant.name);
            form.question = (*wish == Wish::Cancel).then_some("ask-cancel");
            form.hiding("service", service).hiding("phone", number).hiding("wish", wish)
        };
        let last = subscription.history().last();
        let change = last.map(|it| {
            text(format!("{} · {}", v.word("wish", it.wish), v.word("source", it.source))).above(&it.evidence)
        });
        [
            text(number),
            text(service),
            subscription.status().map_or(maybe(None::<u8>), |status| v.badge(status)),
            last.map(|it| v.when(it.at)).unwrap_or_default(),
            change.unwrap_or_default(),
            buttons(wishes.iter().map(form)),
        ]
    };
    let filter = Form::new(Purpose::Filter, "/subscriptions", "filter").hiding("tenant", &tenant.name).with([
        v.names("service", Some("any"), services.iter().map(|it| &it.name)),
        v.choice("status", Some("any"), "is", SubscriptionStatus::WORDS),
        field("phone", "tel").holding(v.field("phone")),
    ]);
    let heads = ["service", "access-number", "keywords", "fee>", "is-active>", "is-paused>"];
    let list =
        Table::new(["phone", "service", "status", "time", "last-change", ""], found.items.iter().map(subscribed));
    let list = [Block::Form(filter), list.then(v.older(found.next).filter(|_| v.may_change()))];
    v.tenants_page("subscriptions", &tenant.name, None)
        .card("services", 12, [Table::new(heads, services.iter().map(offered)).or("no-services").whole()])
        .card("subscribers", 12, list.into_iter().filter(|_| !services.is_empty()))
        .show()
}

pub(super) async fn change(v: V) -> Outcome {
    let (tenant, service, number) = (v.one_tenant()?, v.field("service"), v.engine.recipient(v.field("phone"))?);
    let wish: Wish = v.needed("wish")?;
    v.engine.change_subscription(&tenant, service, number, wish, Some(format!("console: {}", v.user()))).await?;
    let back = link("/subscriptions", [("tenant", &*tenant.name), ("service", service)]);
    v.done("subscription.change", format!("{} {service} {}: {wish}", tenant.name, number.masked()), &back).await
}
