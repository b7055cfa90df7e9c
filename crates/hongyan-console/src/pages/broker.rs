//! What the broker's queues could not take.

use super::dead::{frame, replayed};
use crate::serve::Outcome;
use crate::view::{Block, Form, Purpose, Table, buttons, code, maybe};
use crate::visit::{PAGE, V, Visit, link};
use hongyan_engine::oversight::Replayed;
use hongyan_engine::{Code, Refusal};

fn amqp(v: &Visit) -> Result<&hongyan_doors::amqp::Amqp, Refusal> {
    v.console.settings.amqp.as_deref().ok_or_else(|| Refusal::new(Code::NotFound, "this node has no broker"))
}

/// Many JSON libraries write each Chinese character as an escape.
fn legible(body: &str) -> String {
    serde_json::from_str::<serde_json::Value>(body).map_or_else(|_| body.into(), |json| json.to_string())
}

pub(super) async fn show(v: V) -> Outcome {
    let tenants = Vec::from_iter(v.engine.tenants().into_iter().filter(|tenant| tenant.amqp));
    let Some(tenant) = tenants.iter().find(|it| it.name == v.field("tenant")).or(tenants.first()) else {
        return frame(&v, "broker").show();
    };
    let found = amqp(&v)?.dead_letters(tenant, v.parsed("skip")?.unwrap_or(0), PAGE).await?;
    let replay = |button| Form::change("/dead/broker", button).hiding("tenant", &tenant.name);
    let rows = found.items.iter().map(|letter| {
        [
            letter.refused_at.as_ref().and_then(|at| at.parse().ok()).map(|at| v.when(at)).unwrap_or_default(),
            code(&letter.message_id).above(letter.queue),
            maybe(letter.detail.as_ref()).classed("words").above(letter.code.as_deref().unwrap_or_default()),
            // It may hold a URL with a secret.
            maybe(letter.body.as_deref().filter(|_| v.may_change()).map(legible)).classed("code words"),
            buttons(letter.id.as_ref().map(|id| replay("replay").hiding("id", id))),
        ]
    });
    let table = Table::new(["time", "id", "why", "body", ""], rows).or("nothing-dead");
    let next = found.next.map(|skip| link("/dead/broker", [("tenant", &*tenant.name), ("skip", &skip.to_string())]));
    let filter = Form::new(Purpose::Filter, "/dead/broker", "filter").with([v.names(
        "tenant",
        None,
        tenants.iter().map(|it| &it.name),
    )]);
    let mut page = frame(&v, "broker");
    page.actions.extend((found.total > 0).then(|| replay("replay-all").primary().asking("ask-replay-all")));
    page.card("", 12, [Block::Form(filter), table.then(next)]).show()
}

pub(super) async fn replay(v: V) -> Outcome {
    let (tenant, only) = (v.one_tenant()?, v.given("id"));
    let result = amqp(&v)?.replay_dead_letters(&tenant, only.as_deref()).await;
    replayed(&v, "broker.replay", "broker", result.map(|replayed| Replayed { replayed, skipped: 0 })).await
}
