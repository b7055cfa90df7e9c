//! One gateway process, with its folder and its file.

use super::config::{ADMIN_TOKEN, FILE, SHOP_KEY};
use super::json::merge;
use super::process::hongyan;
use super::{Answer, Client, Process};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::path::Path;
use tempfile::TempDir;

pub(crate) struct Node {
    /// First, so that it ends before its folder is removed.
    pub process: Process,
    /// As the tenant that every configuration has.
    pub shop: Client,
    pub admin: Client,
    pub config: Value,
    roles: &'static str,
    folder: TempDir,
}

fn write(folder: &Path, config: &Value) {
    std::fs::write(folder.join(FILE), toml::to_string(config).unwrap()).unwrap();
}

async fn serve(folder: &Path, roles: &str) -> (Process, Client, Client) {
    let process = Process::start(&mut hongyan(folder, &["serve", "--config", FILE, "--roles", roles]));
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

impl Node {
    /// With these changes to the configuration. Returns once it listens.
    pub(crate) async fn start(roles: &'static str, mut config: Value, changes: Value) -> Self {
        let folder = TempDir::new().unwrap();
        merge(&mut config, changes);
        write(folder.path(), &config);
        let (process, shop, admin) = serve(folder.path(), roles).await;
        Self { process, shop, admin, config, roles, folder }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn tenant(&self, key: &str) -> Client {
        Client::new(self.shop.address, key)
    }

    /// Changes its file, and does not tell it.
    pub(crate) fn edit(&mut self, changes: Value) {
        merge(&mut self.config, changes);
        write(self.folder.path(), &self.config);
    }

    /// Changes its file, and asks for a reload through the operator API.
    pub(crate) async fn reload(&mut self, changes: Value) -> Answer {
        self.edit(changes);
        self.admin.call("POST", "/admin/v1/reload", "").await
    }

    /// Runs a command in its folder, checks the exit code and returns the output.
    pub(crate) async fn command(&self, arguments: &[&str], code: i32) -> String {
        Process::run(&mut hongyan(self.folder(), arguments), code).await.output()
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
        self.edit(changes);
        (self.process, self.shop, self.admin) = serve(self.folder.path(), self.roles).await;
    }

    pub(crate) async fn crash_and_resume(&mut self) {
        self.crash().await;
        self.resume(json!({})).await;
    }

    pub(crate) async fn health(&self) -> Value {
        self.admin.get("/health").await.json(200)
    }

    pub(crate) async fn await_health(&self, example: Value) -> Value {
        self.admin.await_json("/health", example).await
    }
}
