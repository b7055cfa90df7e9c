//! The list for all tenants, and each tenant's own.

use super::exported;
use crate::serve::Outcome;
use crate::view::{Block, Form, Page, Purpose, Table, buttons, count, field, required, text};
use crate::visit::{PAGE, V, Visit, link, scope};
use hongyan_core::Number;
use hongyan_core::consent::BlockScope;
use hongyan_sheets::Format;

fn address(v: &Visit) -> String {
    link("/blocklist", [("tenant", v.field("tenant"))])
}

fn list_name(v: &Visit) -> String {
    v.given("tenant").unwrap_or("all tenants".into())
}

pub(super) async fn show(v: V) -> Outcome {
    let tenant = v.tenant()?;
    let mut entries = match v.given("number").map(|number| v.engine.recipient(&number)).transpose()? {
        Some(number) => Vec::from_iter(v.engine.blocked(scope(&tenant), number).map(|blocked| (number, blocked))),
        None => {
            v.engine.blocklist(scope(&tenant), v.parsed("first")?.filter(|_| v.may_change()).unwrap_or(0), PAGE + 1)
        }
    };
    // The list is in order of number, so paging through it would tell a viewer the hidden digits.
    let next = entries.drain(entries.len().min(PAGE)..).next().filter(|_| v.may_change());
    let next =
        next.map(|(it, _)| link("/blocklist", [("tenant", v.field("tenant")), ("first", &it.digits().to_string())]));
    let form = |purpose, action, button| Form::new(purpose, action, button).hiding("tenant", v.field("tenant"));
    let row = |&(number, blocked): &(Number, BlockScope)| {
        let remove = form(Purpose::Change, "/blocklist", "remove").hiding("number", number).asking("ask-unblock");
        [text(number), text(v.word("scope", blocked)), buttons([remove])]
    };
    let filter =
        form(Purpose::Filter, "/blocklist", "filter").with([field("number", "tel").holding(v.field("number"))]);
    let page = v.tenants_page("blocklist", v.field("tenant"), Some("all-tenants"));
    let scopes = || v.choice("scope", None, "scope", BlockScope::WORDS);
    let add = form(Purpose::Change, "/blocklist", "block").primary().with([required("number", "tel"), scopes()]);
    let import = form(Purpose::Change, "/blocklist/import", "import")
        .with([required("file", "file").hinting("list-hint"), scopes()]);
    Page { actions: vec![form(Purpose::Download, "/blocklist/export", "export")], ..page }
        .card("block-number", 6, [Block::Form(add)])
        .card("import-list", 6, [Block::Form(import)])
        .card("", 12, [Block::Form(filter), Table::new(["number", "scope", ""], entries.iter().map(row)).then(next)])
        .show()
}

pub(super) async fn change(v: V) -> Outcome {
    let (number, blocked) = (v.engine.recipient(v.field("number"))?, v.parsed::<BlockScope>("scope")?);
    v.engine.block(scope(&v.tenant()?), number, blocked).await?;
    let detail = format!("{}: {} {}", list_name(&v), number.masked(), v.field("scope"));
    v.done(if blocked.is_some() { "blocklist.add" } else { "blocklist.remove" }, detail.trim_end(), &address(&v)).await
}

pub(super) async fn import(v: V) -> Outcome {
    let result = v.engine.import_blocklist(scope(&v.tenant()?), v.file()?, None, v.needed("scope")?).await;
    // What was read before an error stays on the list.
    let added = result.as_ref().map_or("broke off".into(), |import| format!("{} added", import.added));
    v.audit("blocklist.import", format!("{}: {added}", list_name(&v))).await;
    let import = result?;
    let figures =
        [("rows", import.total), ("added", import.added), ("unchanged", import.unchanged), ("invalid", import.invalid)];
    let rejected = import.rejected.iter().map(|(sheet, row, reason)| [text(sheet), count(row), text(reason)]);
    Page {
        actions: vec![Form::new(Purpose::Filter, "/blocklist", "blocklist").hiding("tenant", v.field("tenant"))],
        ..v.page("imported")
    }
    .card("", 12, [Block::Figures(figures.map(|(key, number)| (key, count(number))).into())])
    .card("rejected-rows", 12, Table::new(["sheet", "row>", "why"], rejected).if_any())
    .show()
}

pub(super) async fn export(v: V) -> Outcome {
    exported(&v, "blocklist", list_name(&v), v.engine.export_blocklist(scope(&v.tenant()?), Format::Xlsx).await?).await
}
