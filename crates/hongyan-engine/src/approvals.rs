//! What providers say of templates and of their own credentials, kept up to date in the background.

use crate::catalog::{Catalog, Entry, Standing};
use crate::ledger::Desk;
use crate::now;
use crate::plan::{Bound, Plan};
use hongyan_channels::Approval;
use hongyan_core::Name;
use hongyan_core::template::Review;
use hongyan_core::time::HOUR;
use hongyan_store::Document;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

/// So many are asked about in each round, which keeps under providers' limits on queries.
const AT_ONCE: usize = 5;
const ROUND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);
/// The wait for an approval doubles from one round up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Returns what has changed. A provider that does not answer changes nothing.
pub(crate) async fn ask(
    plan: &Plan,
    catalog: &Catalog,
    ids: impl Iterator<Item = (Name, String)>,
    wait: Duration,
) -> Vec<Document> {
    let mut questions = JoinSet::new();
    for (bound, id) in ids.filter_map(|(channel, id)| Some((plan.channel(&channel)?.clone(), id))) {
        questions.spawn(async move {
            let answer = timeout(wait, bound.settings.channel.provider()?.approval(&id)).await;
            Some((bound.settings.name.clone(), id, answer.unwrap_or_else(|_| Err("no answer came in time".into()))))
        });
    }
    let changed = |(channel, id, answer): (Name, String, Result<Approval, String>)| {
        let (channel, id) = (channel.as_str(), id.as_str());
        let answer =
            answer.inspect_err(|error| tracing::warn!(channel, id, error, "a template's approval could not be read"));
        let (review, reason) = match answer.ok()? {
            Approval::Approved => (Review::Approved, None),
            Approval::Pending => (Review::Pending, None),
            Approval::Rejected(reason) => (Review::Rejected, Some(reason)),
            Approval::NotAsked => {
                return catalog.standing(channel, id).map(|_| Entry::Approval { channel, id }.set_to(None::<()>));
            }
        };
        catalog.standing(channel, id).is_none_or(|old| old.review != review).then(|| {
            tracing::info!(channel, id, reason, "the provider has the template as {review}");
            Entry::Approval { channel, id }.set_to(Some(Standing { review, reason, since: now() }))
        })
    };
    questions.join_all().await.into_iter().flatten().filter_map(changed).collect()
}

async fn try_credentials(bound: Arc<Bound>) {
    let channel = bound.settings.name.as_str();
    if let Some(provider) = bound.settings.channel.provider()
        && let Err(error) = provider.check().await
    {
        tracing::warn!(channel, error, "the channel's credentials could not be proven");
    }
}

/// Runs until it is dropped.
pub(crate) async fn watch(desk: &Desk) {
    let (mut tried, mut checks) = (Vec::<Arc<Bound>>::new(), JoinSet::new());
    // For each channel and id: when to ask next, and how long the wait before that is.
    let mut schedule = BTreeMap::<(Name, String), (Instant, Duration)>::new();
    loop {
        let (plan, catalog) = (desk.plan(), desk.catalog());
        for new in plan.channels.iter().filter(|new| !tried.iter().any(|old| Arc::ptr_eq(old, new))) {
            schedule.retain(|(channel, _), _| *channel != new.settings.name);
            if plan.settings.roles.links_to(&new.settings.name) {
                checks.spawn(try_credentials(new.clone()));
            }
        }
        tried.clone_from(&plan.channels);
        while checks.try_join_next().is_some() {}
        if desk.has_chores() {
            let (now, ids) = (Instant::now(), catalog.provider_ids());
            schedule = ids
                .into_iter()
                .map(|id| (schedule.remove(&id).unwrap_or((now, ROUND)), id))
                .map(|(when, id)| (id, when))
                .collect();
            let mut due: Vec<_> = schedule.iter().filter(|(_, (at, _))| *at <= now).collect();
            due.sort_by_key(|(_, (at, _))| *at);
            let due: Vec<_> = due.into_iter().take(AT_ONCE).map(|(id, _)| id.clone()).collect();
            let mut documents = ask(&plan, &catalog, due.iter().cloned(), PATIENCE).await;
            let unused =
                catalog.approvals().filter(|&(channel, id)| !schedule.contains_key(&(channel.into(), id.into())));
            documents.extend(unused.map(|(channel, id)| Entry::Approval { channel, id }.set_to(None::<()>)));
            if documents.is_empty() || desk.put(documents).await.is_ok() {
                let catalog = desk.catalog();
                for id in due {
                    let review = catalog.standing(&id.0, &id.1).map(|it| it.review);
                    schedule.entry(id).and_modify(|(at, wait)| {
                        *wait = match review {
                            Some(Review::Approved) => HOUR,
                            Some(_) => (*wait * 2).min(LONGEST_WAIT),
                            // The channel is used meanwhile.
                            None => (*wait * 2).min(HOUR),
                        };
                        *at = now + *wait;
                    });
                }
            }
        }
        sleep(ROUND).await;
    }
}
