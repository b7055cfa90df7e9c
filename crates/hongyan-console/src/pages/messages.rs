//! Lists of messages, and what can be done to one.

use crate::serve::Outcome;
use crate::view::{Block, Cell, Form, Purpose, Table, code, maybe, text};
use crate::visit::{PAGE, V, Visit, scope};
use hongyan_core::progress::Entry;
use hongyan_core::{Message, MessageId, Record, Status, Text};
use hongyan_engine::{Amendment, Scope, Search, Unmatched};
use hongyan_wire::explain;

const TABS: [(&str, &str); 2] = [("latest", "/messages"), ("unmatched", "/messages/unmatched")];
const EXCERPT: usize = 48;

/// A code is never shown, since whoever sees it can log in as its owner.
pub(super) fn words(v: &Visit, message: &Message) -> String {
    if let Text::Plain(text) = &message.text { text.clone() } else { v.t("code-hidden") }
}

/// It is masked before it is cut, or the start of a number would be left to see.
pub(super) fn excerpt(v: &Visit, whole: &str) -> Cell {
    let whole = v.shield(whole);
    let cut = whole.char_indices().nth(EXCERPT).map(|(at, _)| format!("{}…", &whole[..at]));
    text(cut.unwrap_or(whole)).classed("words")
}

/// What a carrier's code means, and what to do about it.
pub(super) fn meaning(v: &Visit, raw: &str) -> Option<(&'static str, &'static str)> {
    explain(raw).map(|it| v.language.pick((it.reason, it.advice), (it.reason_zh, it.advice_zh)))
}

pub(super) fn fault(v: &Visit, entry: &Entry) -> Option<String> {
    entry.fault.map(|fault| v.language.find(&format!("fault-{fault}"), &[]).unwrap_or_else(|| fault.detail().into()))
}

/// The carrier's reason if we know its code, and else our own.
pub(super) fn reason(v: &Visit, entry: &Entry) -> String {
    let theirs = entry.raw.as_ref().and_then(|raw| meaning(v, raw));
    theirs.map(|(reason, _)| reason.into()).or_else(|| fault(v, entry)).unwrap_or_default()
}

pub(super) fn recipient(message: &Message) -> Cell {
    text(message.to).to(format!("/messages/{}", message.id))
}

pub(super) fn table(v: &Visit, records: &[Record]) -> Table {
    let row = |Record { message, progress }: &Record| {
        [
            v.when(message.created_at),
            recipient(message),
            v.badge(progress.status()),
            excerpt(v, &words(v, message)),
            text(&message.tenant).classed("whole"),
            text(v.word("class", message.class)).classed("whole"),
            maybe(progress.last_attempt().map(|attempt| &attempt.channel)).classed("whole"),
        ]
    };
    Table::new(["time", "to", "status", "text", "tenant", "class", "channel"], records.iter().map(row))
}

pub(super) async fn list(v: V) -> Outcome {
    let (status, ids) = (v.parsed("status")?, 0..v.before());
    let search = Search { tenant: None, to: None, reference: None, carrier_id: None, status, ids, limit: PAGE };
    let found = v.engine.search(scope(&v.tenant()?), search).await?;
    let fields = [v.tenants(Some("any")), v.choice("status", Some("any"), "is", Status::WORDS)];
    let filter = Form::new(Purpose::Filter, "/messages", "filter").with(fields);
    let mut page = v.page("messages");
    page.tabs = v.tabs(&TABS);
    page.card("", 12, [Block::Form(filter), table(&v, &found.items).then(v.older(found.next))]).show()
}

pub(super) async fn unmatched(v: V) -> Outcome {
    let found = v.engine.unmatched_receipts(v.before(), PAGE).await?;
    let row = |Unmatched { heard, .. }: &Unmatched| {
        let (receipt, reason) = (&heard.receipt, meaning(&v, &heard.receipt.raw).unwrap_or_default().0);
        let raw = code(&receipt.raw).above(reason);
        [v.when(heard.at), text(&heard.channel), code(&receipt.carrier_id), text(&receipt.phone), raw]
    };
    let table = Table::new(["time", "channel", "carrier-id", "to", "receipt"], found.items.iter().map(row));
    let mut page = v.page("unmatched");
    page.tabs = v.tabs(&TABS);
    let channels = v.engine.health().channels.into_iter();
    let cures = channels.filter_map(|it| Some(Block::Banner("warn", it.name.into(), vec![it.advice?.into()])));
    page.card("", 12, cures.chain([table.then(v.older(found.next))])).show()
}

pub(super) async fn replay(v: V) -> Outcome {
    let id: MessageId = v.needed("id")?;
    let message = v.engine.message(Scope::Operator, id).await?.message;
    // The form comes back whole, and only what differs is a change.
    let changed = |name, old: &str| v.given(name).filter(|new| new != old.replace("\r\n", "\n").trim());
    let amendment = Amendment {
        to: changed("to", &message.to.to_string()),
        text: changed("text", &words(&v, &message)),
        from: changed("from", message.from.as_deref().unwrap_or_default()),
        ..Amendment::default()
    };
    let edits = [(" to", &amendment.to), (" text", &amendment.text), (" from", &amendment.from)];
    let edits: String = edits.iter().filter(|(_, new)| new.is_some()).map(|(name, _)| *name).collect();
    v.engine.replay(Scope::Operator, id, amendment).await?;
    let detail = if edits.is_empty() { id.to_string() } else { format!("{id}, changing{edits}") };
    v.done("message.replay", detail, &format!("/messages/{id}")).await
}

pub(super) async fn cancel(v: V) -> Outcome {
    let id = v.needed("id")?;
    v.engine.cancel(Scope::Operator, id).await?;
    v.done("message.cancel", id, &format!("/messages/{id}")).await
}
