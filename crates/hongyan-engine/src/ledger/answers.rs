//! Puts channels' answers on their messages, and counts the attempts that they end.

use super::batch::Batch;
use super::hearing::Answered;
use super::outlets::Outlets;
use super::routing::Routing;
use super::sampling::Sign;
use crate::metrics::Metrics;
use hongyan_core::progress::{Attempt, Circumstances, Stage, Term, Verdict};
use hongyan_core::routing::Way;
use hongyan_core::traffic::{Outcome, Rejection};
use hongyan_core::{MessageId, Name, Record, Time};

/// An attempt whose last part has been answered.
pub(super) struct Concluded {
    id: MessageId,
    way: Name,
    template: Option<Name>,
    /// The recipient's, if the message is a verification's.
    code_network: Option<Name>,
    attempt: Attempt,
}

pub(super) fn record(
    batch: &mut Batch,
    answers: &[Answered],
    node: Term,
    routing: &Routing,
    outlets: &Outlets,
) -> Vec<Concluded> {
    let (plan, catalog, now, mut opt_outs) = (batch.plan, batch.catalog, batch.now, Vec::new());
    let record = |Answered { channel, node: heard_by, term, key, reply }: &Answered| {
        let changed = batch.edit(reply.id)?;
        if matches!(reply.answer.outcome, Outcome::Rejected { cause: Rejection::OptedOut, .. }) {
            // Or the next campaign would reach the phone by another channel.
            opt_outs.extend(catalog.blocklists.opt_out(&changed.record.message.tenant, changed.record.message.to));
        }
        if *heard_by != node {
            changed.record.progress.note_late(&reply.answer, now);
            return None;
        }
        // After a claim was rolled back, another node may have made its own under the same number.
        if matches!(changed.record.progress.stage(), Stage::Claimed { term: holder } if holder != *term) {
            return None;
        }
        changed.keys.extend(*key);
        let Record { message, progress } = &mut changed.record;
        // In a long text, the part that failed need not be the last to be answered.
        let may_have_failed = reply.answer.outcome.verdict() != Verdict::Accepted
            || progress.last_attempt().is_some_and(|it| it.total > 1);
        let outlet = outlets.place(channel).map(|place| &outlets[place]);
        let approved_at = message
            .template
            .as_ref()
            .filter(|_| may_have_failed)
            .and_then(|template| routing.catalog.approved_at(channel, &message.tenant, template));
        let circumstances = Circumstances {
            outage: outlet.is_some_and(|outlet| outlet.breaker.is_open()),
            can_move: may_have_failed
                && routing.with_another_channel(progress.way(), &message.tenant, channel, outlets).is_some(),
            is_newly_approved: approved_at
                .zip(outlet)
                .is_some_and(|(at, outlet)| now < at + outlet.channel.settings.approval_delay),
            ..Batch::circumstances(plan, now, message.class)
        };
        let attempt = progress.answer(reply.answer.clone(), &circumstances)?;
        let (template, code_network) = (message.template.clone(), progress.entered().map(|_| plan.network(message.to)));
        Some(Concluded { id: message.id, way: progress.way().clone(), template, code_network, attempt })
    };
    let concluded = answers.iter().filter_map(record).collect();
    batch.changes.documents.extend(opt_outs);
    concluded
}

impl Concluded {
    pub(super) fn committed(&self, outlets: &mut Outlets, metrics: &Metrics, now: Time) {
        let Self { id, way, template, code_network, attempt } = self;
        let Some((outlet, verdict)) = outlets.named(&attempt.channel).zip(attempt.outcome().map(|it| it.verdict()))
        else {
            return;
        };
        outlet.metrics.attempted(attempt, verdict, template.as_ref());
        if verdict != Verdict::Accepted {
            return;
        }
        code_network.iter().for_each(|network| metrics.code(&attempt.channel, network, "sent"));
        let (network, signs) = (
            Way::network_of(way),
            [attempt.receipts.map(|_| Sign::Receipt), code_network.as_ref().map(|_| Sign::Entry)],
        );
        for sign in signs.into_iter().flatten().filter(|_| !network.is_empty()) {
            outlet.sampler.sent(network, sign, *id, attempt.number, now);
        }
    }
}
