//! A tenant's blocklist, and for the operator the one that holds for all.

use super::caller::Caller;
use super::campaigns::{AsFile, Paging};
use super::files::{Upload, download};
use super::input::{Id, Params};
use super::page::List;
use super::view::Shown;
use super::{Answer, Payload, Shared, json, openapi};
use crate::Problem;
use axum::extract::State;
use axum::response::IntoResponse;
use hongyan_core::Number;
use hongyan_core::consent::BlockScope;
use hongyan_core::reading::Parsed;
use hongyan_engine::{BlocklistImport, Code};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
struct Blocked {
    #[schema(value_type = String)]
    number: Shown<Number>,
    #[schema(value_type = openapi::BlockScope)]
    scope: BlockScope,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Block {
    /// By default `marketing`.
    #[schema(value_type = Option<openapi::BlockScope>)]
    scope: Option<Parsed<BlockScope>>,
}

fn or_marketing(scope: Option<Parsed<BlockScope>>) -> BlockScope {
    scope.map_or(BlockScope::Marketing, |scope| scope.0)
}

/// Block a number
#[utoipa::path(
    put, path = "/blocklist/{number}", tag = "blocklist", params(("number" = String, Path)), request_body = Option<Block>,
    responses((status = 200, description = "It holds for waiting messages too.", body = Blocked)),
)]
pub(super) async fn block(
    State(context): State<Shared>,
    caller: Caller,
    Id(number): Id<String>,
    payload: Payload,
) -> Answer {
    let Block { scope } = if payload.is_blank() { Block::default() } else { payload.json()? };
    let (number, scope) = (context.engine.recipient(&number)?, or_marketing(scope));
    context.engine.block(caller.scope(), number, Some(scope)).await?;
    Ok(json(StatusCode::OK, &Blocked { number: Shown(number), scope }))
}

/// Take a number off the list
#[utoipa::path(
    delete, path = "/blocklist/{number}", tag = "blocklist", params(("number" = String, Path)),
    responses((status = 204, description = "It is not on this list.")),
)]
pub(super) async fn unblock(State(context): State<Shared>, caller: Caller, Id(number): Id<String>) -> Answer {
    context.engine.block(caller.scope(), context.engine.recipient(&number)?, None).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Look a number up
#[utoipa::path(
    get, path = "/blocklist/{number}", tag = "blocklist", params(("number" = String, Path)),
    responses((status = 200, description = "It is on this list.", body = Blocked)),
)]
pub(super) async fn blocked(State(context): State<Shared>, caller: Caller, Id(number): Id<String>) -> Answer {
    let number = context.engine.recipient(&number)?;
    let scope = context
        .engine
        .blocked(caller.scope(), number)
        .ok_or_else(|| Problem::new(Code::NotFound, "the number is not on this list"))?;
    Ok(json(StatusCode::OK, &Blocked { number: Shown(number), scope }))
}

/// List the blocked numbers
#[utoipa::path(
    get, path = "/blocklist", tag = "blocklist", params(Paging),
    responses((status = 200, description = "A page, in order of digits.", body = List<Blocked>)),
)]
pub(super) async fn list_blocked(
    State(context): State<Shared>,
    caller: Caller,
    Params(Paging { cursor, limit }): Params<Paging>,
) -> Answer {
    let page = context.engine.blocklist(caller.scope(), cursor.0.unwrap_or(0).unsigned_abs(), limit.0 + 1);
    let next = page.get(limit.0).map(|(number, _)| number.digits().cast_signed());
    Ok(json(
        StatusCode::OK,
        &List::new(
            page.into_iter().take(limit.0).map(|(number, scope)| Blocked { number: Shown(number), scope }),
            next,
        ),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BlockMany {
    #[serde(skip_deserializing)]
    #[schema(value_type = String, format = Binary)]
    #[allow(dead_code, reason = "it is here to be described")]
    file: (),
    /// By default `marketing`.
    #[schema(value_type = Option<openapi::BlockScope>)]
    scope: Option<Parsed<BlockScope>>,
    /// The column of the numbers: its header, letter or number.
    column: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Imported {
    total: u32,
    added: u32,
    unchanged: u32,
    invalid: u32,
    /// The first 100 invalid rows.
    rejected: Vec<Rejected>,
}

#[derive(Serialize, ToSchema)]
struct Rejected {
    sheet: String,
    row: u32,
    reason: String,
}

/// Block the numbers in a file
#[utoipa::path(
    post, path = "/blocklist/import", tag = "blocklist", request_body(content = BlockMany, content_type = "multipart/form-data"),
    responses((status = 200, description = "They are on disk.", body = Imported)),
)]
pub(super) async fn import_blocklist(State(context): State<Shared>, caller: Caller, upload: Upload) -> Answer {
    let BlockMany { scope, column, .. } = upload.fields()?;
    let BlocklistImport { total, added, unchanged, invalid, rejected } =
        context.engine.import_blocklist(caller.scope(), upload.file, column, or_marketing(scope)).await?;
    let rejected = rejected.into_iter().map(|(sheet, row, reason)| Rejected { sheet, row, reason }).collect();
    Ok(json(StatusCode::OK, &Imported { total, added, unchanged, invalid, rejected }))
}

/// Download the list
#[utoipa::path(
    get, path = "/blocklist/export", tag = "blocklist", params(AsFile),
    responses((status = 200, description = "With the columns `phone` and `scope`.", content_type = "text/csv")),
)]
pub(super) async fn export_blocklist(
    State(context): State<Shared>,
    caller: Caller,
    Params(file): Params<AsFile>,
) -> Answer {
    Ok(download(context.engine.export_blocklist(caller.scope(), file.format()).await?, file.format(), "blocklist"))
}
