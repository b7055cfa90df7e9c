//! The configuration that tests start from, as JSON so that each can lay its changes over it.

use super::{ANY_PORT, SENDER};
use hongyan_testbed::Database;
use serde_json::{Value, json};
use std::net::SocketAddr;

pub(crate) const SQLITE: &str = "sqlite:data/hongyan.db";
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

/// An empty database, if `HONGYAN_TEST_STORE` asks for the tests to run on PostgreSQL.
pub(super) fn database() -> Option<Database> {
    std::env::var("HONGYAN_TEST_STORE").is_ok_and(|store| store == "postgres").then(Database::create)
}

pub(super) fn usual(database: Option<&Database>, carrier: SocketAddr, webhook_url: &str) -> Value {
    let store_url = database.map_or(SQLITE, |database| &database.url);
    json!({
        "default_region": "CN",
        "http": {"listen": ANY_PORT},
        "admin": {"listen": ANY_PORT, "token": ADMIN_TOKEN},
        "store": {"url": store_url, "secret": STORE_SECRET},
        "shutdown": {"notice": "0s"},
        "tenant": [{"name": "shop", "api_keys": [SHOP_KEY], "webhook_url": webhook_url, "webhook_secret": WEBHOOK_SECRET,
            "marketing_hours": "00:00-24:00", "opt_out_wording": "",
            "otp_limits": {"per_number": {"minute": 0, "hour": 0, "day": 0}}}],
        "channel": [channel("carrier", carrier)],
    })
}

pub(crate) fn channel(name: &str, address: SocketAddr) -> Value {
    json!({"name": name, "kind": "smpp", "address": address, "account": ACCOUNT, "password": PASSWORD, "sender": SENDER})
}

/// A second tenant, with no webhook.
pub(crate) fn bank() -> Value {
    json!({"name": "bank", "api_keys": [BANK_KEY], "marketing_hours": "00:00-24:00"})
}

/// Changes to the tenant. Most tests send all their codes to one phone, and so have no limit for a number.
pub(crate) fn default_limits() -> Value {
    json!({"otp_limits": {"per_number": {"minute": null, "hour": null, "day": null}}})
}
