//! The configuration that tests start from, as JSON so that each can lay its changes over it.

use super::{ANY_PORT, SENDER};
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::path::Path;

pub(crate) const FILE: &str = "hongyan.toml";
/// The path of the tenant's `webhook_url`.
pub(crate) const HOOK: &str = "/shop";
pub(crate) const SHOP_KEY: &str = "made-up-key-of-the-shop";
pub(crate) const BANK_KEY: &str = "made-up-key-of-the-bank";
pub(crate) const ADMIN_TOKEN: &str = "made-up-token-of-the-operator";
pub(crate) const STORE_SECRET: &str = "made-up-secret-that-keys-the-stored-digests";
pub(crate) const WEBHOOK_SECRET: &str = "whsec_bWFkZS11cCBzZWNyZXQgb2YgdGhlIHNob3AncyBob29r";
pub(crate) const ACCOUNT: &str = "hongyan";
pub(crate) const PASSWORD: &str = "made0up";

/// An empty store for the test that owns this folder. Only `sqlite_file` assumes what kind it is.
fn store_url(folder: &Path) -> String {
    format!("sqlite:{}", folder.join("data/hongyan.db").display())
}

pub(super) fn usual(folder: &Path, carrier: SocketAddr, webhook_url: &str) -> Value {
    json!({
        "default_region": "CN",
        "http": {"listen": ANY_PORT},
        "admin": {"listen": ANY_PORT, "token": ADMIN_TOKEN},
        "store": {"url": store_url(folder), "secret": STORE_SECRET},
        "shutdown": {"notice": "0s"},
        "tenant": [{"name": "shop", "api_keys": [SHOP_KEY], "webhook_url": webhook_url, "webhook_secret": WEBHOOK_SECRET}],
        "channel": [channel("carrier", carrier)],
    })
}

pub(crate) fn channel(name: &str, address: SocketAddr) -> Value {
    json!({"name": name, "kind": "smpp", "address": address, "account": ACCOUNT, "password": PASSWORD, "sender": SENDER})
}

/// A second tenant, with no webhook.
pub(crate) fn bank() -> Value {
    json!({"name": "bank", "api_keys": [BANK_KEY]})
}
