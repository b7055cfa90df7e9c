//! The gateway between its doors and its channels.
//!
//! One thread, the [`ledger`], makes every change to the store. Doors, the workers of links and
//! the senders of webhooks hand it their news, and act on what it has committed.

mod approvals;
mod blocklist;
mod bulk;
mod campaigns;
mod catalog;
mod engine;
mod health;
mod intake;
mod keeper;
mod ledger;
mod metrics;
mod operator;
mod plan;
mod queries;
pub mod reconcile;
mod refusal;
mod reports;
mod roles;
mod router;
mod secret;
mod settings;
mod templates;
mod usage;
mod verifications;
mod webhook;
mod worker;

pub use blocklist::BlocklistImport;
pub use campaigns::Outlook;
pub use catalog::{Standing, Trace, provider_ids};
pub use engine::{Engine, Scope};
pub use health::{BacklogHealth, ChannelHealth, Health, NodeHealth, StoreHealth};
pub use hongyan_channels::Callback;
pub use hongyan_core::cluster::ChannelState;
pub use hongyan_store::{DeadEvent, Event, Page, Search, Unmatched};
pub use intake::{Accepted, Amendment, Request, limits};
pub use operator::{HIGHEST_WEIGHT, Preview, TraceLine};
pub use refusal::{Code, Refusal};
pub use roles::{Roles, RolesError};
pub use secret::secret_check;
pub use settings::{ChannelSettings, ForbiddenWords, Posted, Settings, Tenant};
pub use templates::Registered;
pub use usage::Usage;
pub use verifications::{Language, Verification};
pub use webhook::{WebhookKey, WebhookKeyError};

fn now() -> hongyan_core::Time {
    std::time::SystemTime::now().into()
}
