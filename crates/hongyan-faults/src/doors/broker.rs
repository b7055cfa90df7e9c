//! A tenant on RabbitMQ: it publishes messages until they are confirmed, and consumes its events.

use super::{compose_json, idempotency_key};
use crate::configuration::TENANT;
use crate::evidence::{Door, Ear};
use crate::scene::Scene;
use crate::tenant::hear_event;
use anyhow::Result;
use fastrand::Rng;
use futures_util::StreamExt;
use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const QUEUE: &str = "events-of-the-fault-run";
const PERSISTENT: u8 = 2;
/// For a broker that takes connections before it answers them.
const TIMEOUT: Duration = Duration::from_secs(10);

async fn connect(url: &str) -> Result<(Connection, Channel)> {
    let connection = Connection::connect(url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    Ok((connection, channel))
}

/// Repeats a step, on a new connection each time, until it works.
async fn insist<T, F: Future<Output = Result<T>>>(
    url: &str,
    kept: &mut Option<(Connection, Channel)>,
    step: impl Fn(Channel) -> F,
) -> T {
    loop {
        let attempt = async {
            let link = match kept.take() {
                Some(link) => link,
                None => connect(url).await?,
            };
            let result = step(link.1.clone()).await?;
            *kept = Some(link);
            anyhow::Ok(result)
        };
        match timeout(TIMEOUT, attempt).await {
            Ok(Ok(result)) => return result,
            _ => sleep(Duration::from_millis(300)).await,
        }
    }
}

/// Waits until the gateways have made the exchange and all consume from both queues. No event may come before this.
pub(crate) async fn subscribe(url: &str, gateways: usize) {
    let bind = async |channel: Channel| {
        for queue in ["send", "otp"] {
            let (queue, passive) = (format!("hongyan.{TENANT}.{queue}"), QueueDeclareOptions::default().passive());
            let queue = channel.queue_declare(queue.into(), passive, Default::default()).await?;
            anyhow::ensure!(queue.consumer_count() as usize == gateways, "a gateway does not consume yet");
        }
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        channel.queue_declare(QUEUE.into(), durable, Default::default()).await?;
        let exchange = format!("hongyan.{TENANT}.events").into();
        Ok(channel.queue_bind(QUEUE.into(), exchange, "#".into(), Default::default(), Default::default()).await?)
    };
    insist(url, &mut None, bind).await;
}

pub(crate) async fn listen(scene: Arc<Scene>, url: String) -> Result<()> {
    let consume = |channel: Channel| async move {
        Ok(channel.basic_consume(QUEUE.into(), "".into(), Default::default(), Default::default()).await?)
    };
    loop {
        let mut link = None;
        let mut events = insist(&url, &mut link, consume).await;
        while let Some(Ok(event)) = events.next().await {
            hear_event(&scene, Ear::Broker, &event.data)?;
            let _ = event.ack(Default::default()).await;
        }
    }
}

pub(crate) async fn send(scene: Arc<Scene>, url: String, mut rng: Rng) -> Result<()> {
    let mut link = None;
    while let Some(count) = scene.turn(&mut rng).await {
        let messages: Vec<_> = (0..count).map(|_| compose_json(&scene, Door::Amqp, &mut rng)).collect();
        // Some are published twice, as by a sender that missed the confirmation.
        for _ in 0..if rng.u8(..5) == 0 { 2 } else { 1 } {
            insist(&url, &mut link, |channel| publish(channel, &messages)).await;
        }
        messages.iter().for_each(|(place, _)| scene.evidence().sent[*place].is_acknowledged = true);
    }
    Ok(())
}

async fn publish(channel: Channel, messages: &[(usize, Value)]) -> Result<()> {
    let mut confirmations = Vec::new();
    for (place, message) in messages {
        let queue = format!("hongyan.{TENANT}.{}", if message["class"] == "otp" { "otp" } else { "send" }).into();
        let (body, mandatory) = (message.to_string(), BasicPublishOptions { mandatory: true, immediate: false });
        let properties =
            BasicProperties::default().with_delivery_mode(PERSISTENT).with_message_id(idempotency_key(*place).into());
        confirmations.push(channel.basic_publish("".into(), queue, mandatory, body.as_bytes(), properties).await?);
    }
    for confirmation in confirmations {
        anyhow::ensure!(matches!(confirmation.await?, Confirmation::Ack(None)), "the broker did not take it");
    }
    Ok(())
}
