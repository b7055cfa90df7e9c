//! What a cloud provider can prove without sending a message.

use super::Report;
use crate::store::Location;
use anyhow::{Result, anyhow};
use hongyan_channels::{Approval, Checked, Provider};
use hongyan_core::Name;
use hongyan_store::{Postgres, Sqlite};
use secrecy::ExposeSecret;
use std::collections::BTreeSet;

/// Providers refuse a clock that is five minutes off, and one that is a minute off is drifting there.
const MOST_SKEW_SECONDS: u64 = 60;

/// Each channel with the id of each stored template there.
pub(super) fn template_ids(store: &Location) -> Result<BTreeSet<(Name, String)>> {
    let documents = match store {
        Location::Sqlite(path) => Sqlite::documents(path),
        Location::Postgres(url) => tokio::task::block_in_place(|| Postgres::documents(url.expose_secret())),
    };
    Ok(hongyan_engine::provider_ids(&documents?))
}

pub(super) async fn check_account(subject: &str, provider: &dyn Provider, report: &mut Report) -> Result<()> {
    let Checked { has_credentials_proven, clock_ahead } = match provider.check().await {
        Ok(checked) => checked,
        Err(error) => return report.add(subject, Err(anyhow!(error))),
    };
    let finding = if has_credentials_proven {
        "takes the credentials"
    } else {
        "takes connections; only a message can try its credentials"
    };
    report.add(subject, Ok(finding.into()))?;
    match clock_ahead.map(|ahead| ahead.as_secs()) {
        Some(ahead) if ahead.unsigned_abs() > MOST_SKEW_SECONDS => report.add(
            subject,
            Err(anyhow!("this machine's clock is {ahead:+} s from the provider's; set it, and keep it set")),
        ),
        Some(_) => report.add(subject, Ok("this machine's clock agrees with the provider's".into())),
        None => Ok(()),
    }
}

pub(super) async fn check_template(
    subject: &str,
    provider: &dyn Provider,
    id: &str,
    report: &mut Report,
) -> Result<()> {
    let finding = match provider.approval(id).await {
        Ok(Approval::NotAsked) => return Ok(()),
        Ok(Approval::Approved) => Ok(format!("template {id} is approved")),
        Ok(Approval::Pending) => Err(anyhow!("template {id} is not approved yet")),
        Ok(Approval::Rejected(reason)) => Err(anyhow!("template {id} is rejected: {reason}")),
        Err(error) => Err(anyhow!("template {id} could not be asked about: {error}")),
    };
    report.add(subject, finding)
}
