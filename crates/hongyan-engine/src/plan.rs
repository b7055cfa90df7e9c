//! The settings in the shape in which the hot path asks for them.

use crate::secret::Secret;
use crate::{ChannelSettings, Settings, Tenant, WebhookKey};
use aws_lc_rs::digest::{SHA256, digest};
use foldhash::HashMap;
use hongyan_core::policy::ClassPolicy;
use hongyan_core::text::TextFormat;
use hongyan_core::{Class, Name};
use secrecy::ExposeSecret;
use std::sync::Arc;

/// The route of every message while channels serve in file order.
pub(crate) const ROUTE: Name = Name::new_static("default");

/// A channel, with what it says of itself asked once.
pub(crate) struct Bound {
    pub settings: ChannelSettings,
    pub account: Name,
    pub format: TextFormat,
}

pub(crate) struct Plan {
    /// In the order of `settings.channels`. One that a reload has not changed keeps its `Arc`.
    pub channels: Vec<Arc<Bound>>,
    pub digest: String,
    pub settings: Settings,
    pub secret: Secret,
    tenants: HashMap<Name, (Arc<Tenant>, WebhookKey)>,
    /// By digest, so that the time a look-up takes tells nothing about a key.
    by_api_key: HashMap<Vec<u8>, Arc<Tenant>>,
}

impl Plan {
    pub(crate) fn new(settings: Settings, before: Option<&Plan>) -> Self {
        let secret = Secret::new(&settings.secret);
        let (mut tenants, mut by_api_key) = (HashMap::default(), HashMap::default());
        for tenant in settings.tenants.iter().cloned().map(Arc::new) {
            for key in &tenant.api_keys {
                by_api_key.insert(digest(&SHA256, key.expose_secret().as_bytes()).as_ref().to_vec(), tenant.clone());
            }
            let key = tenant.webhook_secret.clone().unwrap_or_else(|| secret.webhook_key(&tenant.name));
            tenants.insert(tenant.name.clone(), (tenant, key));
        }
        let bind = |new: &ChannelSettings| {
            let is_same = |old: &&Arc<Bound>| {
                old.settings.name == new.name && old.settings.source.expose_secret() == new.source.expose_secret()
            };
            let kept = before.and_then(|plan| plan.channels.iter().find(is_same)).cloned();
            kept.unwrap_or_else(|| {
                Bound { settings: new.clone(), account: new.channel.account(), format: new.channel.text_format() }
                    .into()
            })
        };
        let digest = u128::from_be_bytes(secret.digest(&[Some(settings.source.expose_secret().as_bytes())]));
        let (channels, digest) = (settings.channels.iter().map(bind).collect(), format!("{:016x}", digest as u64));
        Self { channels, digest, settings, secret, tenants, by_api_key }
    }

    pub(crate) fn channel_of(&self, slot: &str) -> Option<&Arc<Bound>> {
        let (name, _) = slot.rsplit_once('/')?;
        self.channels.iter().find(|channel| channel.settings.name == name)
    }

    pub(crate) fn authenticate(&self, api_key: &[u8]) -> Option<&Arc<Tenant>> {
        self.by_api_key.get(digest(&SHA256, api_key).as_ref())
    }

    pub(crate) fn tenant(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.tenants.get(name).map(|(tenant, _)| tenant)
    }

    pub(crate) fn webhook_key(&self, tenant: &str) -> Option<&WebhookKey> {
        self.tenants.get(tenant).map(|(_, key)| key)
    }

    pub(crate) fn knows(&self, lane: &hongyan_core::Lane) -> bool {
        lane.route == ROUTE && self.tenants.contains_key(&lane.tenant)
    }

    /// Who gets texts from phones.
    pub(crate) fn inbound_tenant(&self) -> Option<&Tenant> {
        self.settings.tenants.first().filter(|_| self.settings.tenants.len() == 1)
    }

    pub(crate) fn policy(&self, class: Class) -> &ClassPolicy {
        &self.settings.classes[class as usize]
    }

    /// That of the channel which a message will most likely take.
    pub(crate) fn text_format(&self) -> TextFormat {
        self.channels.first().map(|first| first.format).unwrap_or_default()
    }
}
