//! One gateway, its carrier and its tenant's webhook server.

use super::config::{self, ACCOUNT, HOOK, PASSWORD};
use super::peer::{Link, Peer};
use super::{ANY_PORT, Node, PATIENCE, Receiver, column, has, until};
use hongyan_sim::{Counts, Credentials, Faults, Options, Simulator};
use hongyan_testbed::Database;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

/// `ESME_RBINDFAIL`, after which the gateway soon tries again.
const BIND_FAILED: u32 = 0x0D;

/// It stands for its node too.
pub(crate) struct Rig {
    pub node: Node,
    pub carrier: Simulator,
    pub hooks: Receiver,
    _database: Option<Database>,
}

impl Deref for Rig {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

pub(crate) async fn simulator() -> Simulator {
    let credentials = Some(Credentials { account: ACCOUNT.into(), password: PASSWORD.into() });
    let options = Options { credentials, sandbox_numbers: true, ..Options::default() };
    Simulator::smpp(ANY_PORT.parse().unwrap(), options).await.unwrap()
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

    /// With a second carrier, as the channel `second`.
    pub(crate) async fn with_second(changes: Value) -> (Self, Simulator) {
        let second = simulator().await;
        let mut all = json!({"channel": [{}, config::channel("second", second.address())]});
        super::json::merge(&mut all, changes);
        (Self::with(all).await, second)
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
        Self::launch(config::database(), "all", changes).await
    }

    /// On an empty PostgreSQL database, whichever store the other tests are run on. Returns once it listens.
    pub(crate) async fn on_postgres(roles: &'static str, changes: Value) -> Self {
        Self::launch(Some(Database::create()), roles, changes).await
    }

    async fn launch(database: Option<Database>, roles: &'static str, changes: Value) -> Self {
        let (carrier, hooks) = (simulator().await, Receiver::start().await);
        let config = config::usual(database.as_ref(), carrier.address(), &hooks.url(HOOK));
        Self { node: Node::start(roles, config, changes).await, carrier, hooks, _database: database }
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

    pub(crate) async fn await_carrier(&self, condition: impl Fn(&Counts) -> bool) -> Counts {
        self.carrier.wait_until(PATIENCE, condition).await.unwrap()
    }

    /// What the phones show, oldest first.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.carrier.received().into_iter().map(|received| received.text).collect()
    }

    /// Waits for the text at this place, from 1, and returns its code.
    pub(crate) async fn code(&self, place: usize) -> String {
        super::code_in(&until("a code", async || self.texts(), |texts| texts.len() >= place).await[place - 1])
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
