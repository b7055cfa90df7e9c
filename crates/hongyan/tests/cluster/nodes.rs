//! Building a cluster, and seeing who holds what.

use crate::harness::{Node, Rig, until};
use hongyan_sim::Faults;
use serde_json::{Value, json};
use std::time::Duration;

impl Node {
    /// Starts another node, with these changes to this one's configuration.
    pub(crate) async fn join(&self, roles: &'static str, changes: Value) -> Self {
        Self::start(roles, self.config.clone(), changes).await
    }

    /// Every node, as this one sees them.
    pub(crate) async fn nodes(&self) -> Vec<Value> {
        serde_json::from_value(self.admin.get("/admin/v1/nodes").await.json(200)["data"].take()).unwrap()
    }

    /// Waits until it sees every link up, and nodes that hold so many of them, oldest node first.
    pub(crate) async fn await_spread(&self, links: &[usize]) {
        let held = |node: &Value| node["slots"].as_array().unwrap().iter().filter(|slot| *slot != "(chores)").count();
        let look = async || {
            let health = self.health().await;
            (Vec::from_iter(health["nodes"].as_array().unwrap().iter().map(held)), health)
        };
        let is_settled = |(held, health): &(Vec<_>, Value)| held == links && health["status"] == "ok";
        until(&format!("links spread as {links:?}"), look, is_settled).await;
    }
}

impl Rig {
    /// Makes the carrier slow enough that parts and receipts are always under way.
    pub(crate) fn keep_busy(&self) {
        let delay = Duration::from_millis(50);
        self.carrier.set_faults(Faults { response_delay: delay, receipt_jitter: 2 * delay, ..Faults::default() });
    }

    /// Puts a second node with these changes in the place of the first, which is returned and keeps the one link.
    pub(crate) async fn add_survivor(&mut self, changes: Value) -> Node {
        self.await_spread(&[1]).await;
        let survivor = self.join("all", changes).await;
        survivor.await_spread(&[1, 0]).await;
        std::mem::replace(&mut self.node, survivor)
    }

    /// Adds two nodes to one whose channel has three links, and waits until each holds one.
    pub(crate) async fn add_two(&self, changes: [Value; 2]) -> [Node; 2] {
        let [second, third] = changes;
        let others = [self.join("all", second).await, self.join("all", third).await];
        for node in [&self.node, &others[0], &others[1]] {
            node.await_spread(&[1, 1, 1]).await;
        }
        others
    }
}

/// Three nodes with a link each to a channel that has these settings.
pub(crate) async fn three_nodes(mut channel: Value) -> (Rig, [Node; 2]) {
    channel["connections"] = json!(3);
    let rig = Rig::on_postgres("all", json!({"channel": [channel]})).await;
    let others = rig.add_two([json!({}), json!({})]).await;
    (rig, others)
}
