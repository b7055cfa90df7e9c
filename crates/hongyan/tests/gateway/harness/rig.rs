//! One gateway, its carrier and its tenant's webhook server.

use super::config::{self, ACCOUNT, ADMIN_TOKEN, HOOK, PASSWORD, SHOP_KEY};
use super::json::merge;
use super::peer::{Link, Peer};
use super::process::hongyan;
use super::{ANY_PORT, Client, PATIENCE, Process, Receiver, column, has, until};
use hongyan_sim::{Counts, Credentials, Faults, Options, Simulator};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use tempfile::TempDir;

/// `ESME_RBINDFAIL`, after which the gateway soon tries again.
const BIND_FAILED: u32 = 0x0D;

pub(crate) struct Rig {
    /// First, so that it ends before its folder is removed.
    pub process: Process,
    /// As the tenant that every configuration has.
    pub shop: Client,
    pub admin: Client,
    pub carrier: Simulator,
    pub hooks: Receiver,
    config: Value,
    folder: TempDir,
    _database: Option<hongyan_testbed::Database>,
}

pub(crate) async fn simulator() -> Simulator {
    let credentials = Some(Credentials { account: ACCOUNT.into(), password: PASSWORD.into() });
    let options = Options { credentials, sandbox_numbers: true, ..Options::default() };
    Simulator::smpp(ANY_PORT.parse().unwrap(), options).await.unwrap()
}

async fn serve(folder: &Path, config: &Value) -> (Process, Client, Client) {
    std::fs::write(folder.join(config::FILE), toml::to_string(config).unwrap()).unwrap();
    let process = Process::start(&mut hongyan(folder, &["serve", "--config", config::FILE]));
    let [http, admin] = process.listeners().await;
    (process, Client::new(http, SHOP_KEY), Client::new(admin, ADMIN_TOKEN))
}

impl Process {
    /// The addresses that a gateway has logged for its tenants and its operator.
    pub(crate) async fn listeners(&self) -> [SocketAddr; 2] {
        let line = self.line("listening").await;
        ["http", "admin"].map(|name| super::loopback_address(line.split_once(name).unwrap().1))
    }
}

impl Rig {
    pub(crate) async fn start() -> Self {
        Self::with(json!({})).await
    }

    /// For what holds only on SQLite, whichever store the other tests are run on.
    pub(crate) async fn on_sqlite() -> Self {
        Self::with(json!({"store": {"url": config::SQLITE}})).await
    }

    /// With these changes to the usual configuration. Returns once every link is up.
    pub(crate) async fn with(changes: Value) -> Self {
        let rig = Self::unlinked(changes).await;
        rig.await_health(json!({"status": "ok"})).await;
        rig
    }

    /// With the first channel's link in the test's own hands.
    pub(crate) async fn with_peer(mut changes: Value) -> (Self, Peer, Link) {
        let peer = Peer::listen().await;
        if changes["channel"].is_null() {
            changes["channel"] = json!([{}]);
        }
        changes["channel"][0]["address"] = json!(peer.address());
        let (rig, link) = (Self::unlinked(changes).await, peer.accept().await);
        rig.await_health(json!({"status": "ok"})).await;
        (rig, peer, link)
    }

    /// Returns once the gateway listens.
    pub(crate) async fn unlinked(changes: Value) -> Self {
        let (folder, carrier, hooks) = (TempDir::new().unwrap(), simulator().await, Receiver::start().await);
        let database = config::database();
        let mut config = config::usual(database.as_ref(), carrier.address(), &hooks.url(HOOK));
        merge(&mut config, changes);
        let (process, shop, admin) = serve(folder.path(), &config).await;
        Self { process, shop, admin, carrier, hooks, config, folder, _database: database }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn tenant(&self, key: &str) -> Client {
        Client::new(self.shop.address, key)
    }

    /// `kill -9`.
    pub(crate) async fn crash(&mut self) {
        self.process.signal(Signal::KILL);
        assert_eq!(self.process.exit().await, None);
    }

    /// SIGTERM.
    pub(crate) async fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        assert_eq!(self.process.exit().await, Some(0));
    }

    /// Starts a gateway that has ended again, on its store, with these changes to its configuration.
    pub(crate) async fn resume(&mut self, changes: Value) {
        merge(&mut self.config, changes);
        (self.process, self.shop, self.admin) = serve(self.folder.path(), &self.config).await;
    }

    pub(crate) async fn crash_and_resume(&mut self) {
        self.crash().await;
        self.resume(json!({})).await;
    }

    /// Takes the first channel's links down until [`heal`](Self::heal). The carrier keeps its
    /// port, since another test could take one that is given up.
    pub(crate) async fn cut_off(&self) {
        self.carrier.set_faults(Faults { refuse_logins_with: Some(BIND_FAILED), ..Faults::default() });
        self.carrier.drop_connections();
        let state = async || self.health().await["channels"][0]["state"].take();
        until("the channel to be down", state, |state| state == "down").await;
    }

    pub(crate) fn heal(&self) {
        self.carrier.set_faults(Faults::default());
    }

    pub(crate) async fn health(&self) -> Value {
        self.admin.get("/health").await.json(200)
    }

    pub(crate) async fn await_health(&self, example: Value) -> Value {
        self.admin.await_json("/health", example).await
    }

    pub(crate) async fn await_carrier(&self, condition: impl Fn(&Counts) -> bool) -> Counts {
        self.carrier.wait_until(PATIENCE, condition).await.unwrap()
    }

    /// What the phones show, oldest first.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.carrier.received().into_iter().map(|received| received.text).collect()
    }

    /// How often each text has reached a phone.
    pub(crate) fn copies(&self) -> BTreeMap<String, usize> {
        let mut copies = BTreeMap::new();
        self.texts().into_iter().for_each(|text| *copies.entry(text).or_default() += 1);
        copies
    }

    /// Counts the surplus copies of numbered messages, checking that their records show each as in doubt.
    pub(crate) async fn visible_duplicates(&self) -> usize {
        let mut duplicates = 0;
        for (number, copies) in self.copies().into_iter().filter(|(_, copies)| *copies > 1) {
            let found = self.shop.search(&format!("reference={number}")).await;
            let outcomes = column(&found[0]["attempts"], "/outcome");
            let in_doubt = outcomes.iter().filter(|outcome| *outcome == "in_doubt").count();
            assert!(in_doubt >= copies - 1, "{copies} copies of {found}");
            duplicates += copies - 1;
        }
        duplicates
    }

    /// Waits for the tenant's webhook to get an event that fits the example, and returns it.
    pub(crate) async fn await_event(&self, example: Value) -> Value {
        let events = async || self.hooks.posts(HOOK).into_iter().map(|post| post.event).collect::<Vec<_>>();
        let fits = |event: &Value| has(event, &example);
        let events = until(&format!("the event {example}"), events, |events| events.iter().any(fits)).await;
        events.into_iter().find(fits).unwrap()
    }

    /// Waits for so many events at the tenant's webhook, and checks that each tells of a delivery.
    pub(crate) async fn await_deliveries(&self, count: usize) {
        for post in self.hooks.await_posts(HOOK, count).await {
            assert_eq!(post.event["type"], "message.delivered", "{}", post.body);
        }
    }
}
