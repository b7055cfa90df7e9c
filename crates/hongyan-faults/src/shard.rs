//! One shard: a store, its gateways and their peers, from the first message to the verdict.

use crate::carrier::{self, Carrier};
use crate::check::{Verdict, check};
use crate::client::Client;
use crate::configuration::{CONNECTIONS, DISK, TERMS, Wiring};
use crate::doors::{broker, customer, http};
use crate::evidence::Door;
use crate::machine::{self, Machine};
use crate::node::Node;
use crate::plan::{Fault, plan};
use crate::report::Report;
use crate::scene::{Addresses, Scene, pause};
use crate::strike::{Inside, Outside};
use crate::tenant::{self, Endpoint};
use crate::{Options, Store, records};
use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use hongyan_bench::process::ANY_PORT;
use hongyan_testbed::{Broker, Server};
use std::fs::{self, File};
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

pub(crate) struct Shard {
    pub(crate) seed: u64,
    pub(crate) store: Store,
    pub(crate) faults: usize,
    pub(crate) rush: u8,
    pub(crate) doors: Vec<Door>,
}

// Fields are dropped in order: the gateways before their peers.
struct Stage {
    inside: Inside,
    outside: Outside,
    /// Those that end with the traffic.
    senders: JoinSet<Result<()>>,
    journal: File,
    patience: Duration,
}

impl Shard {
    /// Leaves its logs, and after a failure its evidence, in the folder.
    pub(crate) async fn play(&self, options: &Options, folder: &Path, report: &mut Report) -> Result<()> {
        let (mut rng, mut servers) = (Rng::with_seed(self.seed), JoinSet::new());
        let fits = |kind: &Fault| kind.fits(self.store, self.doors.contains(&Door::Amqp));
        let plan = plan(&options.kinds.iter().copied().filter(fits).collect::<Vec<_>>(), self.faults, &mut rng);
        let mut stage = self.set_up(options, folder, &mut servers, &mut rng).await?;
        let (scene, mut client) = (stage.inside.scene.clone(), Client::new(&stage.inside.scene, stage.patience, rng));
        let run = async {
            stage.strike_all(&plan).await?;
            stage.settle(&mut client).await
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            Some(ended) = servers.join_next() => ended?.and(Err(anyhow::anyhow!("a server of the run's own ended"))),
        };
        let evidence = scene.evidence();
        if !outcome.as_ref().is_ok_and(|verdict| verdict.findings.is_empty()) {
            fs::write(folder.join("evidence.json"), serde_json::to_vec(&*evidence)?)?;
        }
        report.fill(&plan, &evidence, outcome?, stage.inside.torn);
        Ok(())
    }

    async fn set_up(
        &self,
        options: &Options,
        folder: &Path,
        servers: &mut JoinSet<Result<()>>,
        rng: &mut Rng,
    ) -> Result<Stage> {
        let (library, patience) = (machine::compile(folder)?, Duration::from_secs(options.patience));
        let database = (self.store == Store::Postgres).then(|| Arc::new(Server::start()));
        let broker = self.doors.contains(&Door::Amqp).then(|| Arc::new(Broker::start()));
        let addresses = (0..if database.is_some() { 2 } else { 1 }).map(|_| addresses()).collect::<Result<_>>()?;
        let (listener, (endpoint, state)) = (TcpListener::bind(ANY_PORT).await?, watch::channel(Endpoint::Sound));
        let scene = Arc::new(Scene::new(addresses, listener.local_addr()?, self.rush.into()));
        servers.spawn(tenant::serve(scene.clone(), listener, state));
        let carriers = Carrier::start_all(&scene, servers, rng).await?;

        let (database_url, broker_url) = (database.as_deref().map(Server::url), broker.as_deref().map(Broker::url));
        let wiring = Wiring { scene: &scene, carriers: &carriers, doors: &self.doors, database_url, broker_url };
        let mut nodes = Vec::new();
        for (&addresses, letter) in scene.nodes.iter().zip('a'..) {
            let (name, http, binary) = (format!("node-{letter}"), addresses.http, options.binary()?);
            fs::write(folder.join(&name).with_extension("toml"), wiring.file(addresses)?)?;
            let knobs = folder.join(&name).with_extension("knobs");
            let machine = Machine::new(&library, &knobs, folder.join(DISK), options.lying_syncs)?;
            let node = Node { name, machine, http, folder: folder.into(), binary, patience, lives: 0, process: None };
            nodes.push_mut(node).start()?;
        }
        let mut inside = Inside { scene: scene.clone(), nodes, database, rng: rng.fork(), torn: 0 };
        inside.until_ready().await?;

        let mut senders = JoinSet::new();
        if let (Some(url), Some(broker)) = (&wiring.broker_url, broker.clone()) {
            let subscribed = timeout(patience, broker::subscribe(url, scene.nodes.len())).await;
            subscribed.context("the gateway did not take up its queues and its exchange")?;
            spawn_blocking(move || broker.save_declarations()).await?;
            servers.spawn(broker::listen(scene.clone(), url.clone()));
            senders.spawn(broker::send(scene.clone(), url.clone(), rng.fork()));
        }
        senders.spawn(carrier::send_inbound(scene.clone(), carriers.clone(), rng.fork()));
        for &door in &self.doors {
            match door {
                Door::Http | Door::Batch => _ = senders.spawn(http::send_json(scene.clone(), door, rng.fork())),
                Door::Kannel => _ = senders.spawn(http::send_as_to_kannel(scene.clone(), rng.fork())),
                Door::Smpp | Door::Cmpp => {
                    for &node in &scene.nodes {
                        servers.spawn(customer::attend(scene.clone(), door, node, rng.fork()));
                    }
                }
                Door::Amqp => {}
            }
        }
        let outside = Outside { scene, carriers, endpoint, broker, rng: rng.fork() };
        Ok(Stage { inside, outside, senders, journal: File::create(folder.join("faults.log"))?, patience })
    }
}

impl Stage {
    async fn strike_all(&mut self, plan: &[Fault]) -> Result<()> {
        let (scene, journal) = (self.inside.scene.clone(), &self.journal);
        let note = |what, fault| writeln!(&*journal, "{} {:.3?} {what} {fault:?}", jiff::Timestamp::now(), scene.now());
        let (inner, outer): (Vec<_>, Vec<_>) = plan.iter().copied().partition(|fault| fault.is_inner());
        let (progress, mut done) = watch::channel(0);
        let strike_inside = async {
            for &fault in &inner {
                pause(&mut self.inside.rng, 300..1200).await;
                self.inside.until_sending().await?;
                scene.rush();
                pause(&mut self.inside.rng, 0..80).await;
                note("begins", fault)?;
                self.inside.strike(fault).await.with_context(|| format!("during {fault:?}"))?;
                note("ends", fault)?;
                progress.send_modify(|done| *done += 1);
            }
            anyhow::Ok(())
        };
        let strike_outside = async {
            for (place, &fault) in outer.iter().enumerate() {
                // Keeps step with the inner faults, so that the two sorts meet throughout.
                done.wait_for(|done| *done >= place * inner.len() / outer.len()).await?;
                pause(&mut self.outside.rng, 100..800).await;
                scene.rush();
                pause(&mut self.outside.rng, 0..30).await;
                note("begins", fault)?;
                self.outside.strike(fault).await.with_context(|| format!("during {fault:?}"))?;
                note("ends", fault)?;
            }
            Ok(())
        };
        tokio::try_join!(strike_inside, strike_outside).map(drop)
    }

    /// Waits until the checker is content, or has found no less for all the patience. Then it stops the
    /// gateways and checks once more, for what came late.
    async fn settle(&mut self, client: &mut Client) -> Result<Verdict> {
        let scene = self.inside.scene.clone();
        self.inside.until_sending().await?;
        scene.end_traffic();
        let answered = timeout(self.patience, std::mem::take(&mut self.senders).join_all()).await;
        answered.context("requests are no longer answered")?.into_iter().collect::<Result<()>>()?;
        let (mut fewest, mut since) = (usize::MAX, Instant::now());
        while fewest > 0 && since.elapsed() < self.patience {
            sleep(Duration::from_secs(1) + since.elapsed() / 4).await;
            self.inside.nodes.iter_mut().try_for_each(Node::check_alive)?;
            let records = timeout(self.patience, records::read_all(&scene, client)).await;
            scene.evidence().records = records.context("the messages could not be listed")??;
            let open = check(&scene.evidence(), TERMS).findings.len() + self.unrecovered().count();
            if open < fewest {
                (fewest, since) = (open, Instant::now());
            }
        }
        let unrecovered: Vec<_> = self.unrecovered().collect();
        for node in &mut self.inside.nodes {
            node.stop().await?;
        }
        let verdict = check(&scene.evidence(), TERMS);
        let is_sound = fewest == 0 || !verdict.findings.is_empty();
        ensure!(is_sound, "these channels lack links, or do not take all receipts: {unrecovered:?}");
        Ok(verdict)
    }

    fn unrecovered(&self) -> impl Iterator<Item = &'static str> {
        let is_amiss = |carrier: &&Carrier| carrier.connections() != CONNECTIONS || carrier.unacknowledged() > 0;
        self.outside.carriers.iter().filter(is_amiss).map(|carrier| carrier.name)
    }
}

/// Ports on a loopback address of the node's own, where nothing else takes them while it restarts.
fn addresses() -> Result<Addresses> {
    let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    let [http, smpp, cmpp] = [(); 3].map(|()| std::net::TcpListener::bind((host, 0)));
    let held = [http?, smpp?, cmpp?];
    Ok(Addresses { http: held[0].local_addr()?, smpp: held[1].local_addr()?, cmpp: held[2].local_addr()? })
}
