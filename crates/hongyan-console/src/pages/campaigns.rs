//! Campaigns: a file becomes a draft, which is its dry run; then it is started and followed.

use super::exported;
use crate::serve::Outcome;
use crate::view::{Block, Cell, Form, Page, Purpose, Table, bar, count, field, figure, maybe, required, text};
use crate::visit::V;
use crate::words::{grouped, percent, rounded};
use hongyan_core::campaign::{Brief, Campaign, CampaignStatus, Steering};
use hongyan_core::{CampaignId, Status};
use hongyan_doors::Problem;
use hongyan_engine::Outlook;
use hongyan_sheets::Format;
use std::time::Duration;

/// On one page. Each costs a read of its totals.
const LISTED: usize = 20;

fn path(campaign: &Campaign) -> String {
    format!("/campaigns/{}/{}", campaign.tenant, campaign.id)
}

fn name(campaign: &Campaign) -> String {
    campaign.brief.name.clone().unwrap_or_else(|| campaign.id.to_string())
}

fn progress(Campaign { done, findings, .. }: &Campaign) -> Cell {
    let share = f64::from(*done) / f64::from(findings.rows.valid.max(1));
    bar(share, percent(share))
}

pub(super) async fn list(v: V) -> Outcome {
    let tenant = v.one_tenant()?;
    let found = v.engine.campaigns(&tenant, v.before(), LISTED).await?;
    let row = |Outlook { campaign, messages, .. }: &Outlook| {
        [
            text(name(campaign)).to(path(campaign)).above(v.time(campaign.created_at)),
            v.badge(campaign.status),
            progress(campaign),
            count(campaign.findings.rows.valid),
            count(messages[&Status::Delivered]),
            count(campaign.findings.cost),
        ]
    };
    let heads = ["campaign", "status", "progress", "recipients>", "is-delivered>", "estimated-cost>"];
    let templates = v.engine.templates(&tenant).into_iter().map(|it| it.name);
    let upload = Form::change("/campaigns", "dry-run").primary().hiding("tenant", &tenant.name).with([
        field("name", "text"),
        required("file", "file").hinting("list-hint"),
        field("column", "text").hinting("column-hint"),
        field("text", "textarea").hinting("campaign-text-hint"),
        v.names("template", Some("none"), templates),
        v.choice("class", Some("usual"), "class", &["marketing", "transactional"]),
        field("from", "text"),
        field("rate", "number"),
    ]);
    v.tenants_page("campaigns", &tenant.name, None)
        .live()
        .card("", 12, [Table::new(heads, found.items.iter().map(row)).or("no-campaigns").then(v.older(found.next))])
        .card("new-campaign", 12, [Block::Form(upload)])
        .show()
}

pub(super) async fn create(v: V) -> Outcome {
    let [name, text, template, from, column] = ["name", "text", "template", "from", "column"].map(|it| v.given(it));
    let brief =
        Brief { name, text, template, from, class: v.parsed("class")?, rate: v.parsed("rate")?, ..Brief::default() };
    let campaign = v.engine.create_campaign(v.one_tenant()?, brief, None, Some(v.file()?), column).await?.campaign;
    v.done("campaign.create", format!("{} {}", campaign.tenant, campaign.id), &path(&campaign)).await
}

fn actions(campaign: &Campaign) -> Vec<Form> {
    use CampaignStatus::*;
    let (status, rows) = (campaign.status, campaign.findings.rows);
    let form = |purpose, order, button| Form::new(purpose, format!("{}/{order}", path(campaign)), button);
    let offered = [
        (rows.valid < rows.total, form(Purpose::Download, "rejected", "rejected-rows")),
        (status != Draft, form(Purpose::Download, "results", "results")),
        (!matches!(status, Cancelled | Finished), form(Purpose::Change, "cancel", "cancel").asking("ask-cancel")),
        (matches!(status, Running | Scheduled), form(Purpose::Change, "pause", "pause")),
        (status == Paused, form(Purpose::Change, "resume", "resume").primary()),
    ];
    offered.into_iter().filter_map(|(applies, form)| applies.then_some(form)).collect()
}

pub(super) async fn show(v: V) -> Outcome {
    let Outlook { campaign, messages, expected_finish } = v.engine.campaign(&*v.one_tenant()?, v.needed("id")?).await?;
    let (Campaign { brief, findings, status, .. }, rows) = (&campaign, campaign.findings.rows);
    let is_draft = *status == CampaignStatus::Draft;
    let flagged = |number: i64, tone| count(number).toned(if number > 0 { tone } else { "" });
    let sum = |statuses: &[Status]| statuses.iter().map(|status| messages[status]).sum::<i64>();
    let running = vec![
        ("progress", progress(&campaign).above(format!("{} / {}", grouped(campaign.done), grouped(rows.valid)))),
        ("under-way", count(sum(&[Status::Scheduled, Status::Queued, Status::Submitted]))),
        ("is-delivered", flagged(sum(&[Status::Delivered]), "good")),
        ("not-delivered", flagged(sum(&[Status::Undelivered, Status::Failed, Status::Expired]), "bad")),
        ("is-unknown", flagged(sum(&[Status::Unknown]), "warn")),
        ("skipped", count(i64::from(campaign.skipped) + sum(&[Status::Cancelled]))),
    ];
    let found = vec![
        ("rows", count(rows.total)),
        ("recipients", flagged(rows.valid.into(), "good")),
        ("invalid", flagged(rows.invalid.into(), "warn")),
        ("duplicate", flagged(rows.duplicate.into(), "warn")),
        ("blocked", flagged(rows.blocked.into(), "warn")),
        ("parts", count(findings.parts)),
        ("estimated-cost", count(findings.cost)),
    ];
    let paced = brief.rate.map_or(0.0, |rate| f64::from(rows.valid) / rate);
    let facts = vec![
        ("tenant", text(&campaign.tenant)),
        ("class", maybe(brief.class.map(|class| v.word("class", class)))),
        ("text", maybe(brief.text.as_ref().or(brief.template.as_ref()))),
        ("rate", maybe(brief.rate.map(rounded))),
        (
            "takes",
            maybe(Duration::try_from_secs_f64(findings.seconds.max(paced)).ok().map(|time| v.language.span(time))),
        ),
        ("start-at", maybe(campaign.start_at.map(|at| v.time(at)))),
        ("expected-finish", expected_finish.map_or(maybe(None::<u8>), |at| figure(v.time(at)))),
    ];
    let order = |order| Form::change(format!("{}/{order}", path(&campaign)), order);
    let start = order("start").primary().asking("ask-start").with([
        field("start-at", "datetime-local").hinting("start-at-hint"),
        field("rate", "number").holding(brief.rate.map(|rate| rate.to_string()).unwrap_or_default()),
    ]);
    let (subtitle, badge) = (campaign.id.to_string(), Some(v.badge(status)));
    Page { title: name(&campaign), subtitle, badge, actions: actions(&campaign), ..Page::default() }
        .live()
        .card("", 12, campaign.notice.iter().map(|it| Block::Banner("warn", v.t("campaign-notice"), vec![it.clone()])))
        .card("", 12, (!is_draft).then_some(Block::Figures(running)))
        .card("findings", 12, [Block::Figures(found)])
        .card("try-first", 6, is_draft.then(|| Block::Form(order("test").with([required("to", "tel")]))))
        .card("start-sending", 6, is_draft.then_some(Block::Form(start)))
        .card(
            "samples",
            6,
            findings.samples.iter().take(3).map(|(to, words)| Block::Bubble(words.clone(), to.to_string())),
        )
        .card("particulars", 6, [Block::Facts(facts)])
        .show()
}

pub(super) async fn order(v: V) -> Outcome {
    let (tenant, id): (_, CampaignId) = (v.one_tenant()?, v.needed("id")?);
    let detail = format!("{} {id}", tenant.name);
    let steering = match v.field("order") {
        "start" => Steering::Start(v.moment("start-at")?),
        "pause" => Steering::Pause,
        "resume" => Steering::Resume,
        "cancel" => Steering::Cancel,
        "test" => {
            let sent = v.engine.test_campaign(&tenant, id, v.field("to")).await?.id;
            return v
                .done("campaign.test", format!("{detail} {sent}"), &format!("/campaigns/{}/{id}", tenant.name))
                .await;
        }
        "rejected" => {
            let file = v.engine.rejected_rows(&tenant, id, Format::Xlsx).await?;
            return exported(&v, "rejected-rows", detail, file).await;
        }
        "results" => {
            let file = v.engine.campaign_results(&tenant, id, Format::Xlsx).await?;
            return exported(&v, "campaign-results", detail, file).await;
        }
        _ => return Err(Problem::invalid("order", "is unknown").into()),
    };
    let campaign = v.engine.steer_campaign(&tenant, id, steering, v.parsed("rate")?).await?.campaign;
    v.done(&format!("campaign.{}", v.field("order")), detail, &path(&campaign)).await
}
