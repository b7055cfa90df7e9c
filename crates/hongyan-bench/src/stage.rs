//! One run's gateway, store, carriers and load. Dropping it ends them all.

use crate::gateway::Door;
use crate::gateway::{ACCOUNT, Feedback, Gateway, Hongyan, Kannel, Link, PASSWORD, PROVIDER_DELAY, Wiring};
use crate::http::{self, Connection};
use crate::load::{Load, Pace};
use crate::process::{self, ANY_PORT, Process};
use crate::tally::Tally;
use crate::{Options, Store};
use anyhow::{Context, Result, ensure};
use hongyan_sim::mmsc::{self, Mmsc};
use hongyan_sim::modem::Modem;
use hongyan_sim::{Credentials, Simulator, providers};
use hongyan_testbed::Broker;
use hongyan_testbed::Server;
use parking_lot::MutexGuard;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const LOOK_EVERY: Duration = Duration::from_millis(5);
/// With nothing moving for so long, what is missing counts as lost.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_RUN: Duration = Duration::from_secs(3600);
/// For a duplicate that follows the last message.
const LINGER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) is_kannel: bool,
    pub(crate) door: Door,
    pub(crate) connections: usize,
    pub(crate) tenants: usize,
    pub(crate) is_templated: bool,
    /// Each request says where its event goes, as one to Kannel's interface does.
    pub(crate) names_callback: bool,
    /// Of the picture in each message, over MM7.
    pub(crate) media_bytes: usize,
    /// From a submit to its answer.
    pub(crate) carrier_delay: Duration,
    /// Each receipt comes up to so much later.
    pub(crate) receipt_jitter: Duration,
    /// Added to each of the gateway's syncs.
    pub(crate) sync_delay: Duration,
    pub(crate) link: Link,
    pub(crate) carriers: usize,
    pub(crate) feedback: Feedback,
    pub(crate) idempotency_keys: bool,
    /// Single messages are of the class `otp`.
    pub(crate) sends_codes: bool,
    pub(crate) link_rate: Option<u32>,
    pub(crate) has_blocklist: bool,
    pub(crate) parts: usize,
    pub(crate) pace: Pace,
    pub(crate) messages: usize,
}

/// CPU time so far.
pub(crate) struct Cpu {
    pub(crate) gateway: Duration,
    pub(crate) database: Option<Duration>,
    pub(crate) driver: Duration,
}

// Fields are dropped in order: the gateway before its database, and both before the folder.
pub(crate) struct Stage {
    processes: Vec<Process>,
    database: Option<Server>,
    broker: Option<Broker>,
    folder: TempDir,
    pub(crate) tasks: JoinSet<Result<()>>,
    pub(crate) carriers: Vec<Simulator>,
    pub(crate) load: Arc<Load>,
    pub(crate) setup: Setup,
    http: SocketAddr,
    pub(crate) admin: SocketAddr,
    listener: SocketAddr,
    opened_at: Instant,
}

impl Stage {
    /// Plays a scene once the gateway is up and logged in to each carrier.
    pub(crate) async fn play<T>(
        options: &Options,
        setup: Setup,
        scene: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut stage = Self::new(options, setup).await?;
        let outcome = async {
            stage.launch().await?;
            stage.provide().await?;
            stage.until("the logins", |stage| stage.carriers.iter().all(|it| it.counts().binds > 0)).await?;
            scene(&mut stage).await
        };
        outcome.await.with_context(|| {
            let logs: Vec<_> = stage.processes.iter().map(Process::last_words).collect();
            format!("with seed {}: {}\n{}", options.seed, stage.tally().summary(), logs.join("\n"))
        })
    }

    async fn new(options: &Options, setup: Setup) -> Result<Self> {
        let Setup { link, feedback, carrier_delay: response_delay, receipt_jitter, .. } = setup;
        let mut carriers = Vec::new();
        let credentials = Credentials { account: ACCOUNT.into(), password: PASSWORD.into() };
        for protocol in link.protocol().into_iter().cycle().take(setup.carriers) {
            let faults = hongyan_sim::Faults { response_delay, receipt_jitter, ..Default::default() };
            let forgetful = hongyan_sim::Options { keep: 0, faults, seed: options.seed, ..Default::default() };
            carriers.push(Simulator::new(protocol, ANY_PORT, forgetful).await?);
        }
        let mut provider = None;
        if link == Link::Twilio {
            let faults = providers::Faults { delay: PROVIDER_DELAY, ..Default::default() };
            let forgetful = providers::Options { keep: 0, faults, ..Default::default() };
            provider = Some(providers::Simulator::new(providers::Vendor::Twilio, ANY_PORT, forgetful).await?);
        }
        let sink = TcpSocket::new_v4()?;
        sink.bind(ANY_PORT)?;
        // Kannel opens hundreds of connections at once, and one that finds the queue full waits a second.
        let sink = sink.listen(4096)?;
        let database = (options.store == Store::Postgres && !setup.is_kannel).then(Server::start);

        let [http, admin, extra] = process::free_addresses()?;
        carriers.first().into_iter().for_each(|first| first.call_back(extra, credentials.clone()));
        let mut mmsc = None;
        if link == Link::Mm7 {
            let mmsc = mmsc.insert(Mmsc::new(ANY_PORT, mmsc::Options { keep: 0, ..Default::default() }).await?);
            mmsc.call_back(&format!("http://{http}/callbacks/mmsc"), None)?;
        }
        let modem = (link == Link::Modem).then(|| Modem::start(None, Default::default(), 0)).transpose()?;
        let broker = matches!(setup.door, Door::Amqp | Door::AmqpRelay).then(Broker::start);
        let others = provider.iter().map(|it| it.address()).chain(mmsc.iter().map(Mmsc::address));
        let (addresses, folder) =
            (carriers.iter().map(Simulator::address).chain(others).collect(), TempDir::with_prefix("hongyan-bench-")?);
        let wiring = Wiring { link, feedback, carriers: addresses, sink: sink.local_addr()?, http, admin, extra };
        let gateway: Box<dyn Gateway> = if setup.is_kannel {
            Box::new(Kannel(wiring))
        } else {
            let (database_url, broker_url) = (database.as_ref().map(Server::url), broker.as_ref().map(Broker::url));
            let (binary, environment) = (options.binary()?, slow_disk(folder.path(), setup.sync_delay)?);
            let modem = modem.as_ref().map(|it| it.path().into());
            Box::new(Hongyan { wiring, setup, binary, database_url, broker_url, modem, environment })
        };
        let (file, content) = gateway.configuration()?;
        std::fs::write(folder.path().join(file), content)?;

        let load = Arc::new(Load::new(gateway, options.seed, setup.parts, setup.messages));
        load.tally.lock().knows_texts = feedback != Feedback::Entries;
        let mut tasks = JoinSet::new();
        tasks.spawn(load.clone().take_callbacks(sink));
        for (place, carrier) in carriers.iter().enumerate() {
            tasks.spawn(load.clone().watch_phones(place, carrier.watch()));
        }
        if let Some(provider) = provider {
            tasks.spawn(load.clone().watch_provider(provider));
        }
        if let Some(mmsc) = mmsc {
            tasks.spawn(load.clone().watch_mmsc(mmsc, setup.media_bytes));
        }
        if let Some(modem) = modem {
            tasks.spawn(load.clone().watch_modem(modem));
        }
        let (processes, opened_at) = (Vec::new(), Instant::now());
        Ok(Self {
            processes,
            database,
            broker,
            folder,
            tasks,
            carriers,
            load,
            setup,
            http,
            admin,
            listener: extra,
            opened_at,
        })
    }

    /// Stores the template or the picture that the messages name.
    async fn provide(&self) -> Result<()> {
        let (line, content_type, body) = match self.setup {
            Setup { is_templated: true, .. } => {
                (["PUT", "/v1/templates/halves"], "application/json", r#"{"text": "${start}${end}"}"#.into())
            }
            Setup { link: Link::Mm7, media_bytes, .. } => {
                (["POST", "/v1/media"], "image/jpeg", Vec::from_iter((0..media_bytes).map(|_| fastrand::u8(..))))
            }
            _ => return Ok(()),
        };
        let (mut head, mut connection) = (String::new(), self.connect().await?);
        crate::gateway::request_head(&mut head, line, 0, content_type, body.len())?;
        connection.write([head.as_bytes(), &body].concat()).await?;
        let answer = connection.ask("").await?;
        ensure!(answer.is_success(), "{} was refused: {answer:?}", line[1]);
        if let Some(id) = serde_json::from_str::<serde_json::Value>(answer.body)?["id"].as_str() {
            self.load.inputs.medium.get_or_init(|| id.into());
        }
        Ok(())
    }

    /// Of a SQLite store, with its log.
    pub(crate) fn disk_bytes(&self) -> u64 {
        ["hongyan.db", "hongyan.db-wal"]
            .iter()
            .filter_map(|name| self.folder.path().join(name).metadata().ok())
            .map(|it| it.len())
            .sum()
    }

    /// Starts the gateway and waits until it takes messages. One that is running gets `kill -9` first.
    pub(crate) async fn launch(&mut self) -> Result<()> {
        self.processes.clear();
        for launch in self.load.gateway.launches() {
            let arguments: Vec<_> = launch.arguments.iter().map(String::as_str).collect();
            self.processes.push(Process::start(self.folder.path(), launch.name, launch.program, &arguments)?);
            let (address, path, sign) = launch.probe;
            let up = async {
                while !http::get(address, &path).await.is_some_and(|body| body.contains(sign)) {
                    self.pause().await?;
                }
                anyhow::Ok(())
            };
            timeout(PATIENCE, up).await.with_context(|| format!("{} did not come up", launch.name))??;
        }
        Ok(())
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        timeout(PATIENCE, Connection::open(self.http)).await?
    }

    pub(crate) async fn upload(&self, path: &str, fields: &[(&str, &str)], file: &[u8]) -> Result<serde_json::Value> {
        let part = |name| format!("--part\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
        let opening = fields.iter().map(|(name, value)| format!("{}{value}\r\n", part(*name))).collect::<String>()
            + &part("file");
        let (closing, mut head, mut connection) = ("\r\n--part--\r\n", String::new(), self.connect().await?);
        crate::gateway::post_head(
            &mut head,
            path,
            "multipart/form-data; boundary=part",
            opening.len() + file.len() + closing.len(),
        )?;
        connection.write(head + &opening).await?;
        connection.write(file).await?;
        let answer = connection.ask(closing).await?;
        ensure!(answer.is_success(), "an upload was refused: {answer:?}");
        Ok(serde_json::from_str(answer.body)?)
    }

    /// Returns when the sending began. It goes on in the background.
    pub(crate) async fn start_load(&mut self) -> Result<Instant> {
        let Setup { door, connections: count, .. } = self.setup;
        if let Some(broker) = &self.broker {
            return crate::broker::start(&self.load, &broker.url(), door, &mut self.tasks).await;
        } else if matches!(door, Door::Smpp | Door::Cmpp) {
            let link = crate::links::open(door, self.listener, count).await?;
            self.tasks.spawn(crate::links::send(self.load.clone(), link, count));
            return Ok(Instant::now());
        } else if matches!(door, Door::Phones { .. }) {
            // The carrier runs on this thread, and so has sent none of them yet.
            self.load.send_from_phones(&self.carriers[0], Instant::now());
            return Ok(Instant::now());
        }
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(self.connect().await?);
        }
        let start = Instant::now();
        for connection in connections {
            self.tasks.spawn(self.load.clone().send(connection, self.setup.pace, start));
        }
        Ok(start)
    }

    /// Waits a moment, and fails if anything on the stage has.
    async fn pause(&mut self) -> Result<()> {
        sleep(LOOK_EVERY).await;
        self.processes.iter_mut().try_for_each(Process::check_alive)?;
        while let Some(ended) = self.tasks.try_join_next() {
            ended??;
        }
        ensure!(self.opened_at.elapsed() < LONGEST_RUN, "the run has taken over {LONGEST_RUN:?}");
        Ok(())
    }

    pub(crate) async fn until(&mut self, what: &str, mut is_so: impl FnMut(&Self) -> bool) -> Result<()> {
        let (mut progress, mut moved_at) = (0, Instant::now());
        while !is_so(self) {
            self.pause().await?;
            if self.tally().progress() > progress {
                (progress, moved_at) = (self.tally().progress(), Instant::now());
            }
            ensure!(moved_at.elapsed() < PATIENCE, "nothing moved for {PATIENCE:?} while waiting for {what}");
        }
        Ok(())
    }

    pub(crate) async fn until_accepted(&mut self) -> Result<()> {
        self.until("the answers", |stage| stage.tally().accepted.count == stage.load.total()).await
    }

    /// Waits until every message has gone all its way, and returns the CPU time up to then. Fails if
    /// any is lost, or if more than `in_doubt` reached a carrier twice.
    pub(crate) async fn settle(&mut self, in_doubt: usize) -> Result<Cpu> {
        self.until_accepted().await?;
        let with_reports = self.setup.feedback.reaches_application();
        self.until("messages that seem LOST", |stage| stage.tally().is_complete(with_reports)).await?;
        let cpu = self.cpu()?;
        sleep(LINGER).await;
        self.pause().await?;
        self.tally().check_repeats(in_doubt)?;
        // One part of a long text that comes twice makes no second text.
        let submits: u64 = self.carriers.iter().map(|carrier| carrier.counts().submits).sum();
        let most = (self.load.total() + in_doubt) * self.setup.parts;
        ensure!(submits <= most as u64, "parts were DUPLICATED: {submits} came, in place of {most}");
        Ok(cpu)
    }

    pub(crate) fn tally(&self) -> MutexGuard<'_, Tally> {
        self.load.tally.lock()
    }

    pub(crate) fn cpu(&self) -> Result<Cpu> {
        let database = self.database.as_ref().map(|server| {
            let file = std::fs::read_to_string(server.folder().join("data/postmaster.pid"))?;
            process::cpu(file.lines().next().unwrap_or_default().parse()?)
        });
        let gateway = self.processes.iter().map(|it| process::cpu(it.id())).sum::<Result<_>>()?;
        Ok(Cpu { gateway, database: database.transpose()?, driver: process::own_cpu()? })
    }

    /// Of the gateway's processes, since they were last started.
    pub(crate) fn peak_rss_mib(&self) -> Result<f64> {
        self.processes.iter().map(|it| process::peak_rss_mib(it.id())).sum()
    }
}

/// The environment under which each sync takes so much longer.
fn slow_disk(folder: &Path, delay: Duration) -> Result<Vec<String>> {
    if delay.is_zero() {
        return Ok(Vec::new());
    }
    let (library, source) =
        (folder.join("machine.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/../hongyan-faults/machine.c"));
    let built = Command::new("cc").args(["-O2", "-shared", "-fPIC", source, "-ldl", "-o"]).arg(&library).status()?;
    ensure!(built.success(), "the slow disk could not be built");
    Ok(vec![format!("LD_PRELOAD={}", library.display()), format!("MACHINE_SYNC_MICROS={}", delay.as_micros())])
}
