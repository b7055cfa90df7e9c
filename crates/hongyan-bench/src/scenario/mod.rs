//! The scenarios, and the order in which their runs are made.
//!
//! A new one is a variant here, with its [`Setup`] and the scene that is played on it.

mod backlog;
mod campaign;
mod failover;
mod history;
mod silent;
mod steady;
mod verify;

use crate::gateway::{Door, Feedback, Link, WINDOW};
use crate::load::{CONNECTIONS, Pace};
use crate::report::{Figures, Report, ratios};
use crate::stage::{Setup, Stage};
use crate::{Options, name};
use anyhow::{Context, Result};
use clap::ValueEnum;
use hongyan_sheets::Format;
use std::time::Duration;

const CYCLE: Setup = Setup {
    is_kannel: false,
    door: Door::Json,
    connections: CONNECTIONS,
    tenants: 1,
    is_templated: false,
    names_callback: false,
    media_bytes: 0,
    carrier_delay: Duration::ZERO,
    receipt_jitter: Duration::ZERO,
    sync_delay: Duration::ZERO,
    link: Link::Smpp,
    carriers: 1,
    feedback: Feedback::Callbacks,
    idempotency_keys: false,
    sends_codes: false,
    link_rate: None,
    has_blocklist: false,
    parts: 1,
    pace: Pace { batch: 1, per_second: None },
    messages: 200_000,
};
const SUBMIT: Setup = Setup { feedback: Feedback::None, ..CYCLE };
const TWO_CHANNELS: Setup = Setup { carriers: 2, feedback: Feedback::Receipts, ..CYCLE };
const BATCHES: Pace = Pace { batch: 100, per_second: None };
const CAMPAIGN: Setup = Setup {
    sends_codes: true,
    pace: Pace { batch: 1, per_second: Some(campaign::CODES_PER_SECOND) },
    messages: 2_000_000,
    ..SUBMIT
};
const PROTOCOLS: [(&str, Link); 4] =
    [("cmpp2", Link::Cmpp2), ("cmpp3", Link::Cmpp3), ("sgip", Link::Sgip), ("smgp", Link::Smgp)];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Scenario {
    /// Request, submit, receipt and webhook, as fast as they go; beside Kannel
    Cycle,
    /// Request and submit, with no receipts; beside Kannel
    Submit,
    /// `cycle` with an idempotency key in each request
    CycleKeys,
    /// `submit` with 100 messages in each request
    Batch,
    /// `cycle` with texts of three parts
    Long,
    /// `cycle` at 500 a second: the time from a request to the carrier; beside Kannel
    Latency,
    /// Accept with the carrier down, kill -9, restart and drain
    Backlog,
    /// `cycle` over CMPP 2.0, CMPP 3.0, SGIP and SMGP, each in pairs with SMPP
    Protocols,
    /// The first of two carriers dies under a backlog
    Failover,
    /// The first of two carriers accepts but stops delivering, then heals; ignores --messages
    Silent,
    /// A verification started, sent and checked, in pairs with `submit`
    Verify,
    /// `submit` to a provider that takes 100 ms over each answer
    Provider,
    /// A CSV file imported and sent, beside 50 codes a second
    Campaign,
    /// The same from an xlsx file
    CampaignXlsx,
    /// The same for 20 s on a link that takes 100 a second
    CampaignSlow,
    /// `cycle` with 5,000,000 numbers blocked, in pairs with none
    Blocklist,
    /// `cycle` through Kannel's interface and the SMPP and CMPP listeners, each in pairs with the JSON API
    Doors,
    /// `cycle` through RabbitMQ, in pairs with a consumer that only acknowledges and publishes one event
    Amqp,
    /// Texts from phones to a webhook and to a business URL, each in pairs with `cycle`
    Inbound,
    /// `cycle` over MM7 with a picture of 50 KB, in pairs with one of 1 KB
    Mms,
    /// `cycle` through a modem that answers at once, on a pseudo-terminal
    Modem,
    /// `cycle` with templates, 1,000 connections and 500 tenants, each in pairs with the plain one
    Shapes,
    /// `cycle` over one connection, with a carrier 50 ms away, and on a disk whose syncs take 5 ms
    Waits,
    /// `cycle` with receipts up to 90 s late, so that a million are outstanding
    Outstanding,
    /// `cycle` on an empty store and again with 10,000,000 messages in it; then the console under traffic
    History,
}

impl Scenario {
    pub(crate) fn runs_kannel(self, options: &Options) -> bool {
        matches!(self, Self::Cycle | Self::Submit | Self::Latency) && !options.no_kannel
    }

    /// With the number of runs.
    fn defaults(self) -> (Setup, u32) {
        let steadily = |rate| Pace { batch: 1, per_second: Some(rate) };
        match self {
            Self::Cycle | Self::Doors | Self::Inbound | Self::Shapes => (CYCLE, 3),
            Self::Amqp => (Setup { door: Door::Amqp, messages: 100_000, ..CYCLE }, 3),
            Self::Mms => (Setup { link: Link::Mm7, media_bytes: 50_000, messages: 30_000, ..CYCLE }, 3),
            Self::Modem => (Setup { link: Link::Modem, messages: 5000, ..CYCLE }, 3),
            Self::Waits => (Setup { messages: 20_000, ..CYCLE }, 1),
            Self::Outstanding => (Setup { receipt_jitter: Duration::from_secs(90), messages: 3_000_000, ..CYCLE }, 1),
            Self::History => (Setup { messages: 10_000_000, ..CYCLE }, 1),
            Self::Submit => (SUBMIT, 3),
            Self::CycleKeys => (Setup { idempotency_keys: true, ..CYCLE }, 3),
            Self::Batch => (Setup { pace: BATCHES, messages: 500_000, ..SUBMIT }, 3),
            Self::Long => (Setup { parts: 3, messages: 100_000, ..CYCLE }, 3),
            Self::Latency => (Setup { pace: steadily(500), messages: 5000, ..CYCLE }, 3),
            Self::Backlog => (Setup { messages: 1_000_000, ..CYCLE }, 1),
            Self::Protocols => (Setup { messages: 60_000, ..CYCLE }, 5),
            Self::Failover => (Setup { pace: BATCHES, messages: 100_000, ..TWO_CHANNELS }, 3),
            Self::Provider => (Setup { link: Link::Twilio, messages: 50_000, ..SUBMIT }, 3),
            Self::Campaign => (CAMPAIGN, 1),
            Self::CampaignXlsx => (Setup { messages: 1_000_000, ..CAMPAIGN }, 1),
            Self::CampaignSlow => (Setup { link_rate: Some(100), messages: 100_000, ..CAMPAIGN }, 1),
            Self::Blocklist => (Setup { has_blocklist: true, ..CYCLE }, 3),
            Self::Verify => (Setup { feedback: Feedback::Entries, ..CYCLE }, 3),
            Self::Silent => (Setup { pace: steadily(silent::RATE), messages: silent::MOST, ..TWO_CHANNELS }, 1),
        }
    }

    async fn measure(self, options: &Options, setup: Setup) -> Result<Figures> {
        match self {
            Self::Latency => Stage::play(options, setup, steady::latency).await,
            Self::Backlog => Stage::play(options, setup, backlog::play).await,
            // Up to a window of messages is on the wire, and so no part of the backlog.
            Self::Failover => {
                Stage::play(options, Setup { messages: setup.messages + WINDOW, ..setup }, failover::play).await
            }
            Self::Silent => Stage::play(options, setup, silent::play).await,
            Self::History => {
                Stage::play(options, Setup { messages: setup.messages + history::BESIDES, ..setup }, history::play)
                    .await
            }
            Self::Verify if setup.feedback == Feedback::Entries => Stage::play(options, setup, verify::play).await,
            Self::Campaign | Self::CampaignXlsx | Self::CampaignSlow => {
                let format = if self == Self::CampaignXlsx { Format::Xlsx } else { Format::Csv };
                let setup = Setup { messages: campaign::MOST_CODES + setup.messages, ..setup };
                Stage::play(options, setup, async |stage| campaign::play(stage, format).await).await
            }
            _ => Stage::play(options, setup, steady::throughput).await,
        }
    }

    pub(crate) async fn run(self, options: &Options) -> Result<Report> {
        let (mut setup, runs) = self.defaults();
        let runs = options.runs.unwrap_or(runs);
        let mut conditions =
            vec![("store", name(&options.store).into()), ("seed", options.seed.into()), ("runs", runs.into())];
        if self != Self::Silent {
            setup.messages = options.messages.map_or(setup.messages, |messages| messages as usize);
            conditions.push(("messages", setup.messages.into()));
        }
        let mut report = Report::new(name(&self), conditions);
        let beside_cycle = |all: &[(&'static str, Setup)]| all.iter().map(|&it| [it, ("cycle", setup)]).collect();
        let through = |door| Setup { door, ..setup };
        let pairs = match self {
            Self::Doors => beside_cycle(&[
                ("sendsms", through(Door::Sendsms)),
                ("callback_url", Setup { names_callback: true, ..setup }),
                ("smpp", through(Door::Smpp)),
                ("cmpp", through(Door::Cmpp)),
            ]),
            Self::Inbound => beside_cycle(&[
                ("webhook", through(Door::Phones { has_rule: false })),
                ("business", through(Door::Phones { has_rule: true })),
            ]),
            Self::Shapes => beside_cycle(&[
                ("templates", Setup { is_templated: true, ..setup }),
                ("connections", Setup { connections: 1000, ..setup }),
                ("tenants", Setup { tenants: 500, ..setup }),
            ]),
            Self::Amqp => vec![[("hongyan", setup), ("relay", Setup { carriers: 0, ..through(Door::AmqpRelay) })]],
            Self::Mms => vec![[("50 KB", setup), ("1 KB", Setup { media_bytes: 1000, ..setup })]],
            Self::Protocols => PROTOCOLS.map(|(name, link)| [(name, Setup { link, ..setup }), ("smpp", setup)]).into(),
            Self::Blocklist => vec![[("blocklist", setup), ("cycle", Setup { has_blocklist: false, ..setup })]],
            Self::Verify => vec![[("verify", setup), ("submit", Setup { feedback: Feedback::None, ..setup })]],
            _ if self.runs_kannel(options) => {
                vec![[("hongyan", setup), ("kannel", Setup { is_kannel: true, ..setup })]]
            }
            _ => Vec::new(),
        };
        let singles = match self {
            Self::Waits => vec![
                ("one connection", Setup { connections: 1, ..setup }),
                ("far carrier", Setup { carrier_delay: Duration::from_millis(50), ..setup }),
                ("slow disk", Setup { sync_delay: Duration::from_millis(5), ..setup }),
            ],
            _ => Vec::from_iter(pairs.is_empty().then_some(("hongyan", setup))),
        };
        for run in 0..runs {
            for &(subject, setup) in &singles {
                report.add(subject, self.measure(options, setup).await.context(subject)?);
            }
            for &pair in &pairs {
                self.compare(options, pair, run % 2 == 1, &mut report).await?;
            }
        }
        Ok(report)
    }

    /// A machine's speed drifts, so ratios are taken between neighbouring runs, which take turns to go first.
    async fn compare(
        self,
        options: &Options,
        pair: [(&'static str, Setup); 2],
        is_reversed: bool,
        report: &mut Report,
    ) -> Result<()> {
        let mut figures = [Figures::new(), Figures::new()];
        for side in if is_reversed { [1, 0] } else { [0, 1] } {
            let (subject, setup) = pair[side];
            figures[side] = self.measure(options, setup).await.context(subject)?;
            report.add(subject, figures[side].clone());
        }
        report.add(&format!("{}/{}", pair[0].0, pair[1].0), ratios(&figures[0], &figures[1]));
        Ok(())
    }
}
