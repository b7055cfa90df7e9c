//! Verifications: the usual connections start them, and as many more enter each code as it reaches its phone.

use super::steady;
use crate::gateway::post;
use crate::http::Connection;
use crate::load::{CONNECTIONS, Load};
use crate::report::Figures;
use crate::stage::Stage;
use anyhow::{Context, Result, ensure};
use hongyan_sim::Received;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

pub(super) async fn play(stage: &mut Stage) -> Result<Figures> {
    let mut people = Vec::new();
    for _ in 0..CONNECTIONS {
        let (person, texts) = unbounded_channel();
        let work = enter(stage.load.clone(), stage.connect().await?, texts);
        stage.tasks.spawn(work);
        people.push(person);
    }
    let mut texts = stage.carriers[0].watch();
    stage.tasks.spawn(async move {
        for person in people.iter().cycle() {
            person.send(tokio::task::unconstrained(texts.recv()).await?)?;
        }
        Ok(())
    });
    steady::throughput(stage).await
}

async fn enter(load: Arc<Load>, mut connection: Connection, mut texts: UnboundedReceiver<Received>) -> Result<()> {
    let mut request = String::new();
    while let Some(Received { to, text, .. }) = texts.recv().await {
        let code =
            text.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 6).context("a text has no code")?;
        request.clear();
        post(
            &mut request,
            "/v1/verifications/check",
            &format!(r#"{{"to":"+{}","code":"{code}"}}"#, to.trim_start_matches('+')),
        )?;
        let answer = connection.ask(&request).await?;
        ensure!(answer.body.contains("approved"), "a right code was refused: {answer:?}");
        load.tally.lock().report(&to, Instant::now())?;
    }
    Ok(())
}
