//! A campaign's rows as a file: those that were rejected, and what became of the others.

use crate::{Engine, Refusal, Tenant, bulk};
use foldhash::HashMap;
use hongyan_core::campaign::{Campaign, CampaignStatus, Fate, Origin, RejectedRow, ValidRow};
use hongyan_core::money::Money;
use hongyan_core::{CampaignId, Record};
use hongyan_sheets::{Cell, Export, Format};
use hongyan_store::PieceKind;
use serde::de::DeserializeOwned;
use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;

/// Reads one kind of a campaign's pieces, in order.
struct Pieces<'a> {
    engine: &'a Engine,
    id: CampaignId,
    kind: PieceKind,
    next: u32,
}

impl Pieces<'_> {
    /// Empty at the end.
    fn next<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<Vec<T>, Refusal> {
        let (id, place) = (self.id, self.kind.place(self.next));
        let items = bulk::wait(
            self.engine
                .readers
                .read(move |reader| reader.piece(id, place)?.map_or(Ok(Vec::new()), |piece| piece.items())),
        )?;
        self.next += items.len() as u32;
        Ok(items)
    }
}

fn place(campaign: &Campaign, Origin(sheet, row): Origin) -> [Cell<'_>; 2] {
    [Cell::Text(campaign.findings.sheets.get(sheet as usize).map_or("", String::as_str)), Cell::Integer(row.into())]
}

fn rejected(engine: &Engine, campaign: &Campaign, format: Format) -> Result<File, Refusal> {
    let mut export = Export::new(format, &["sheet", "row", "value", "kind", "reason"])?;
    let mut pieces = Pieces { engine, id: campaign.id, kind: PieceKind::Rejected, next: 0 };
    loop {
        let rows: Vec<RejectedRow> = pieces.next()?;
        for RejectedRow { origin, written, rejection, reason } in &rows {
            let [sheet, row] = place(campaign, *origin);
            export.row(&[sheet, row, Cell::Text(written), Cell::Text(rejection.as_str()), Cell::Text(reason)])?;
        }
        if rows.is_empty() {
            return Ok(export.finish()?);
        }
    }
}

/// Id, status, channel, error and raw code; then parts and cost.
fn outcome(Record { message, progress }: &Record) -> ([String; 5], u32, Money) {
    let (error, channel) =
        (progress.trouble().and_then(|entry| entry.error()), progress.last_attempt().map(|it| it.channel.as_str()));
    let [code, raw] = error.map_or(["", ""], |error| [error.code.as_str(), error.raw.map_or("", |raw| raw)]);
    let bills = || progress.attempts().iter().map(|attempt| progress.bill(attempt));
    let words =
        [&message.id.to_string(), progress.status().as_str(), channel.unwrap_or_default(), code, raw].map(String::from);
    (words, bills().map(|bill| bill.parts).sum(), bills().map(|bill| bill.cost).sum())
}

fn results(engine: &Engine, campaign: &Campaign, format: Format) -> Result<File, Refusal> {
    let mut export =
        Export::new(format, &["sheet", "row", "phone", "id", "status", "channel", "error", "raw", "parts", "cost"])?;
    let [mut valid, mut fated] =
        [PieceKind::Valid, PieceKind::Fates].map(|kind| Pieces { engine, id: campaign.id, kind, next: 0 });
    let (mut fates, unsent) =
        (VecDeque::<Fate>::new(), if campaign.status == CampaignStatus::Cancelled { "cancelled" } else { "pending" });
    loop {
        let rows: Vec<ValidRow> = valid.next()?;
        // No piece of fates reaches over the end of a piece of rows.
        while fated.next < valid.next.min(campaign.done) {
            let before = fates.len();
            fates.extend(fated.next::<Fate>()?);
            if fates.len() == before {
                return Err(Refusal::no_such_campaign());
            }
        }
        let ids: Vec<_> = fates.iter().flatten().map(|id| id.0).collect();
        let records = bulk::wait(engine.readers.read(move |reader| reader.messages(&ids)))?;
        let records: HashMap<_, _> = records.into_iter().map(|record| (record.message.id, record)).collect();
        for ValidRow { origin, to, .. } in &rows {
            let plain =
                |id: &str, status: &str, error: &str| ([id, status, "", error, ""].map(String::from), 0, Money(0));
            let (words, parts, cost) = match fates.pop_front() {
                Some(Ok(id)) => records.get(&id).map_or_else(|| plain(&id.to_string(), "deleted", ""), outcome),
                Some(Err(reason)) => plain("", "skipped", &reason),
                None => plain("", unsent, ""),
            };
            let (cost, start) = (cost.to_string(), place(campaign, *origin).into_iter().chain([Cell::Phone(*to)]));
            let cells = start
                .chain(words.iter().map(|word| Cell::Text(word)))
                .chain([Cell::Integer(parts.into()), Cell::Decimal(&cost)]);
            export.row(&Vec::from_iter(cells))?;
        }
        if rows.is_empty() {
            return Ok(export.finish()?);
        }
    }
}

impl Engine {
    pub async fn rejected_rows(
        self: &Arc<Self>,
        tenant: &Tenant,
        id: CampaignId,
        format: Format,
    ) -> Result<File, Refusal> {
        let campaign = self.stored_campaign(tenant, id).await?;
        self.in_bulk(move |engine| rejected(engine, &campaign, format)).await
    }

    /// One row for each valid row of the file, in its order.
    pub async fn campaign_results(
        self: &Arc<Self>,
        tenant: &Tenant,
        id: CampaignId,
        format: Format,
    ) -> Result<File, Refusal> {
        let campaign = self.stored_campaign(tenant, id).await?;
        self.in_bulk(move |engine| results(engine, &campaign, format)).await
    }
}
