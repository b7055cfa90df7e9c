//! A tenant's templates, and their ids with providers. What a form does not show stays as it is.

use super::messages::excerpt;
use crate::serve::Outcome;
use crate::view::{Block, Form, Page, Table, buttons, code, field, maybe, required, text};
use crate::visit::{PAGE, V, Visit, link};
use hongyan_core::Class;
use hongyan_core::template::{Mapping, Template, TemplateStatus};
use hongyan_engine::{Registered, Tenant};

fn address(tenant: &Tenant, name: &str) -> String {
    link("/templates", [("tenant", &*tenant.name), ("name", name)])
}

fn editor(v: &Visit, form: Form, template: &Template) -> Block {
    let gray = Vec::from_iter(template.gray_numbers.iter().map(|number| number.to_string()));
    Block::Form(form.primary().with([
        v.choice("status", None, "is", TemplateStatus::WORDS).holding(template.status),
        v.choice("class", Some("any"), "class", Class::WORDS).holding(template.class.map_or("", Class::as_str)),
        required("text", "textarea").holding(&template.text).hinting("template-text-hint"),
        field("gray-numbers", "text").holding(gray.join(", ")).hinting("gray-hint"),
    ]))
}

fn one(v: &Visit, tenant: &Tenant, Registered { name, template, approvals }: Registered) -> Outcome {
    let form = |action, button| Form::change(action, button).hiding("tenant", &tenant.name).hiding("name", &name);
    let rows = template.providers.iter().map(|(channel, mapping)| {
        let standing =
            approvals.get(channel).map(|it| v.badge(it.review).above(it.reason.as_deref().unwrap_or_default()));
        [
            text(channel),
            code(&mapping.id).above(mapping.signature.as_deref().unwrap_or_default()),
            standing.unwrap_or(maybe(None::<u8>)),
            buttons([form("/templates/provider", "remove").hiding("channel", channel)]),
        ]
    });
    let providers = Table::new(["channel", "provider-id", "approval", ""], rows).or("no-providers").whole();
    let add = form("/templates/provider", "save").with([
        v.channels(None),
        required("provider-id", "text"),
        field("signature", "text"),
    ]);
    let actions = vec![form("/templates/delete", "delete").asking("ask-delete")];
    let (subtitle, badge) = (tenant.name.to_string(), Some(v.badge(template.status)));
    let shown = Block::Bubble(template.text.clone(), template.variables().unwrap_or_default().join(", "));
    Page { title: name.to_string(), subtitle, badge, actions, ..Page::default() }
        .card("template", 6, [shown, editor(v, form("/templates", "save"), &template)])
        .card("providers", 6, [providers, Block::Form(add)])
        .show()
}

pub(super) async fn show(v: V) -> Outcome {
    let tenant = v.one_tenant()?;
    if let Some(name) = v.given("name") {
        return one(&v, &tenant, v.engine.template(&tenant, &name)?);
    }
    let (all, skip) = (v.engine.templates(&tenant), v.parsed::<u16>("skip")?.map_or(0, usize::from));
    let row = |Registered { name, template, approvals }: &Registered| {
        let providers = Vec::from_iter(template.providers.keys().map(|it| it.as_str())).join(", ");
        let worst = approvals.values().map(|standing| standing.review).max();
        [
            text(name).to(address(&tenant, name)),
            v.badge(template.status),
            excerpt(&v, &template.text),
            maybe(template.class.map(|class| v.word("class", class))),
            worst.map_or(maybe(None::<u8>), |review| v.badge(review)).above(providers),
        ]
    };
    let table = Table::new(["name", "status", "text", "class", "approval"], all.iter().skip(skip).take(PAGE).map(row));
    let next = (all.len() > skip + PAGE).then(|| format!("{}&skip={}", address(&tenant, ""), skip + PAGE));
    let new = Form::change("/templates", "save")
        .hiding("tenant", &tenant.name)
        .hiding("new", "yes")
        .with([required("name", "text")]);
    v.tenants_page("templates", &tenant.name, None)
        .card("", 12, [table.then(next)])
        .card("new-template", 12, [editor(&v, new, &Template::new(String::new()))])
        .show()
}

async fn put(v: &Visit, tenant: &Tenant, template: Template) -> Outcome {
    let name = v.engine.put_template(tenant, v.field("name"), template).await?.name;
    v.done("template.save", format!("{} {name}", tenant.name), &address(tenant, &name)).await
}

pub(super) async fn save(v: V) -> Outcome {
    let tenant = v.one_tenant()?;
    let old = v.engine.template(&tenant, v.field("name")).ok().map(|it| it.template);
    if old.is_some() && v.given("new").is_some() {
        return Err(hongyan_doors::Problem::invalid("name", "is taken").into());
    }
    let gray = v.field("gray-numbers").split([',', '，']).filter(|number| !number.trim().is_empty());
    let mut template = Template {
        text: v.given("text").unwrap_or_default(),
        class: v.parsed("class")?,
        status: v.needed("status")?,
        gray_numbers: gray.map(|number| v.engine.recipient(number)).collect::<Result<_, _>>()?,
        ..old.unwrap_or(Template::new(String::new()))
    };
    template.max_lengths.retain(|variable, _| template.text.contains(&format!("${{{variable}}}")));
    put(&v, &tenant, template).await
}

pub(super) async fn map(v: V) -> Outcome {
    let tenant = v.one_tenant()?;
    let mut template = v.engine.template(&tenant, v.field("name"))?.template;
    let old = template.providers.remove(v.field("channel"));
    if let Some(id) = v.given("provider-id") {
        let (params, names) = old.map(|old| (old.params, old.names)).unwrap_or_default();
        template
            .providers
            .insert(v.field("channel").into(), Mapping { id, signature: v.given("signature"), params, names });
    }
    put(&v, &tenant, template).await
}

pub(super) async fn delete(v: V) -> Outcome {
    let tenant = v.one_tenant()?;
    v.engine.delete_template(&tenant, v.field("name")).await?;
    v.done("template.delete", format!("{} {}", tenant.name, v.field("name")), &address(&tenant, "")).await
}
