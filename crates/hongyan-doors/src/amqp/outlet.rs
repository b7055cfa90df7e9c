//! One tenant's events, from the outbox to its exchange. While the broker cannot take them no sink is attached, so
//! they wait in the store and use up no retries.

use super::duty::{Duty, Fault, answer};
use super::letter::TRACEPARENT;
use super::publish::{Fate, Outgoing, publish};
use super::topology;
use futures_util::future::BoxFuture;
use hongyan_core::Name;
use hongyan_core::address::Destination;

use hongyan_engine::{Handover, Parcel, Sink};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Connection};
use serde::Deserialize;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// Events that the outbox hands over before it hears of the first.
const WINDOW: usize = 1000;
/// The outbox refills one half of the window while the broker confirms the other.
const BATCH: usize = WINDOW / 2;

type Order = (Parcel, oneshot::Sender<Handover>);

/// The window bounds it.
struct Outlet(mpsc::UnboundedSender<Order>);

impl Sink for Outlet {
    fn deliver(&self, parcel: Parcel) -> BoxFuture<'static, Handover> {
        let (reply, handover) = oneshot::channel();
        let _ = self.0.send((parcel, reply));
        Box::pin(async { handover.await.unwrap_or(Handover::NotTried) })
    }
}

pub(super) async fn keep(tenant: Name, mut duty: Duty) {
    let shared = duty.shared.clone();
    while let Some(connection) = duty.connection(&shared.publishing).await {
        let served = tokio::select! {
            served = serve(&connection, &tenant, &mut duty) => served,
            () = shared.publishing.unusable(&connection) => Ok(()),
        };
        shared.figures.unconfirmed(&tenant).set(0);
        if let Err(fault) = served {
            duty.failed(&connection, &fault).await;
        }
    }
}

async fn serve(connection: &Connection, tenant: &Name, duty: &mut Duty) -> Result<(), Fault> {
    let (shared, exchange) = (duty.shared.clone(), topology::exchange(tenant));
    let begin = async {
        let channel = topology::declare_exchange(connection, tenant).await?;
        answer(channel.confirm_select(Default::default())).await.map(|()| channel)
    };
    let Some(channel) = duty.stop.or(begin).await.transpose()? else { return Ok(()) };
    let ((sender, mut orders), mut batch) = (mpsc::unbounded_channel(), Vec::<Order>::new());
    // Declared last, so that it is detached before any order is dropped as not tried.
    let _attachment = shared.engine.attach(tenant, &Destination::Broker, WINDOW, Arc::new(Outlet(sender)));
    duty.works();
    let unconfirmed = shared.figures.unconfirmed(tenant);
    let counters = ["confirmed", "returned", "nacked"].map(|outcome| shared.figures.events(tenant, outcome));
    while let Some(1..) = duty.stop.or(orders.recv_many(&mut batch, BATCH)).await {
        unconfirmed.set((batch.len() + orders.len()) as i64);
        let messages = batch.iter().map(|(parcel, _)| outgoing(parcel)).collect();
        let fates = match answer(publish(&channel, &exchange, messages)).await {
            Ok(fates) => fates,
            Err(fault) => {
                // The fault is these events' own, unless it is the whole connection's.
                if connection.status().connected() {
                    batch.drain(..).for_each(|(_, reply)| drop(reply.send(Handover::Failed(fault.clone()))));
                }
                return Err(fault);
            }
        };
        for ((_, reply), fate) in batch.drain(..).zip(fates) {
            counters[fate as usize].inc();
            let _ = reply.send(match fate {
                Fate::Confirmed => Handover::Done,
                Fate::Returned => Handover::Failed(format!("no queue took it; bind one to the exchange {exchange}")),
                Fate::Nacked => Handover::Failed(format!("the broker refused it; a queue on {exchange} may be full")),
            });
        }
        unconfirmed.set(orders.len() as i64);
    }
    Ok(())
}

fn outgoing(Parcel { event, address }: &Parcel) -> Outgoing<'_> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        r#type: &'a str,
    }
    let kind = ShortString::truncated(serde_json::from_str(&event.body).map_or("unknown", |it: Envelope| it.r#type));
    let mut properties = BasicProperties::default()
        .with_message_id(event.id.to_string().into())
        .with_type(kind.clone())
        .with_content_type("application/json".into());
    if let Some(trace) = address.trace {
        let mut headers = FieldTable::default();
        headers.insert(TRACEPARENT.into(), AMQPValue::LongString(trace.to_string().into()));
        properties = properties.with_headers(headers);
    }
    Outgoing { routing_key: kind, properties, body: event.body.as_bytes() }
}
