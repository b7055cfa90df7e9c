//! The settings in the shape in which the hot path asks for them.

use crate::reports::Polling;
use crate::secret::Secret;
use crate::{ChannelSettings, Code, Refusal, Settings, Tenant, TraceLine, WebhookKey};
use aws_lc_rs::digest::{SHA256, digest};
use foldhash::HashMap;
use hongyan_core::money::Money;
use hongyan_core::policy::ClassPolicy;
use hongyan_core::progress::{Cause, is_listed};
use hongyan_core::routing::Route;
use hongyan_core::text::{Encoded, TextFormat, count_parts, encode};
use hongyan_core::traffic::{Receipt, ReceiptState};
use hongyan_core::{Class, Message, Name, Number, signature};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use std::collections::VecDeque;
use std::sync::Arc;

/// A channel, with what it says of itself asked once.
pub(crate) struct Bound {
    pub settings: ChannelSettings,
    pub account: Name,
    pub format: TextFormat,
    pub needs_template: bool,
    pub polling: Polling,
    /// The latest lines of this node's links, oldest first.
    pub trace: Mutex<VecDeque<TraceLine>>,
}

impl Bound {
    fn new(settings: &ChannelSettings) -> Self {
        let (account, format) = (settings.channel.account(), settings.channel.text_format());
        let needs_template = settings.channel.provider().is_some_and(|provider| !provider.takes_free_text());
        Self {
            settings: settings.clone(),
            account,
            format,
            needs_template,
            polling: Polling::default(),
            trace: Mutex::default(),
        }
    }

    fn carrier_signature(&self, to: Number) -> Option<&str> {
        self.settings.carrier_signature.as_deref().filter(|_| signature::is_mainland(to))
    }

    pub(crate) fn encode(&self, to: Number, text: &str) -> Encoded {
        match self.carrier_signature(to) {
            Some(theirs) => signature::encode_unsigned(text, theirs, self.format),
            None => encode(text, self.format),
        }
    }

    /// What the phone gets, even where the carrier does the cutting.
    pub(crate) fn count_parts(&self, to: Number, text: &str) -> usize {
        let format = TextFormat { whole: false, ..self.format };
        match self.carrier_signature(to) {
            Some(theirs) => signature::encode_unsigned(text, theirs, format).parts.len(),
            None => count_parts(text, format),
        }
    }

    pub(crate) fn cause(&self, Receipt { state, raw, .. }: &Receipt) -> Cause {
        let is = |codes| *state == ReceiptState::Undelivered && is_listed(raw, codes);
        Cause { is_passing: is(&self.settings.resend_codes), is_recipients: is(&self.settings.recipient_codes) }
    }
}

pub(crate) struct Plan {
    /// In the order of `settings.channels`. One that a reload has not changed keeps its `Arc`.
    pub channels: Vec<Arc<Bound>>,
    /// Never empty if there is a channel.
    pub routes: Vec<Route>,
    pub segments_digest: i64,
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
            kept.unwrap_or_else(|| Bound::new(new).into())
        };
        let (mut routes, mut names) =
            (settings.routes.clone(), settings.channels.iter().map(|channel| channel.name.clone()));
        if routes.is_empty()
            && let Some(first) = names.next()
        {
            routes.push(Route {
                name: "default".into(),
                channels: vec![(first, 1)],
                fallback: names.collect(),
                ..Route::default()
            });
        }
        let segments_digest = settings.segments.digest();
        let digest =
            secret.digest(&[Some(settings.source.expose_secret().as_bytes()), Some(&segments_digest.to_le_bytes())]);
        let (channels, digest) =
            (settings.channels.iter().map(bind).collect(), format!("{:016x}", u128::from_be_bytes(digest) as u64));
        Self { channels, routes, segments_digest, digest, settings, secret, tenants, by_api_key }
    }

    pub(crate) fn channel(&self, name: &str) -> Option<&Arc<Bound>> {
        self.channels.iter().find(|channel| channel.settings.name == name)
    }

    pub(crate) fn channel_of(&self, slot: &str) -> Option<&Arc<Bound>> {
        self.channel(slot.rsplit_once('/')?.0)
    }

    /// The place of the first route that matches.
    pub(crate) fn route_of(&self, message: &Message) -> Result<usize, Refusal> {
        let found =
            self.routes.iter().position(|route| route.conditions.unmet(message, &self.settings.segments).is_none());
        found
            .ok_or_else(|| Refusal::new(Code::NoRoute, "no route matches this number, class, tenant, tag and template"))
    }

    pub(crate) fn price(&self, channel: &Bound, to: Number) -> Money {
        channel.settings.prices.of(to, || self.settings.segments.carrier(to))
    }

    /// Parts a second, for estimates. A channel with no `rate` is taken to answer in 50 ms.
    pub(crate) fn capacity(&self, route: &Route) -> f64 {
        let weights: f64 = route.channels.iter().map(|(_, weight)| f64::from(*weight)).sum();
        let allowed = route.channels.iter().filter_map(|(name, weight)| {
            let channel = &self.channel(name)?.settings;
            Some(
                channel.rate.unwrap_or((channel.connections * channel.window * 20) as f64) * weights
                    / f64::from(*weight),
            )
        });
        allowed.fold(f64::INFINITY, f64::min)
    }

    /// What delivery is judged by: the number's carrier, or else its country.
    pub(crate) fn network(&self, to: Number) -> Name {
        self.settings.segments.carrier(to).cloned().unwrap_or_else(|| format!("+{}", to.calling_code()).into())
    }

    pub(crate) fn authenticate(&self, api_key: &[u8]) -> Option<&Arc<Tenant>> {
        self.by_api_key.get(digest(&SHA256, api_key).as_ref())
    }

    pub(crate) fn tenant(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.tenants.get(name).map(|(tenant, _)| tenant)
    }

    /// Providers take a name with or without its brackets.
    pub(crate) fn is_anothers(&self, tenant: &Tenant, name: &str) -> bool {
        let name = name.trim_matches(|c: char| c.is_whitespace() || "【】".contains(c));
        let is_theirs = |tenant: &Tenant| tenant.signature.as_deref() == Some(name);
        !is_theirs(tenant) && self.settings.tenants.iter().any(is_theirs)
    }

    /// A tenant with a signature may use no other, and one without may use none that is another's.
    pub(crate) fn may_sign(&self, tenant: &Tenant, name: &str) -> bool {
        tenant.signature.as_ref().map_or_else(|| !self.is_anothers(tenant, name), |own| own == name)
    }

    pub(crate) fn webhook_key(&self, tenant: &str) -> Option<&WebhookKey> {
        self.tenants.get(tenant).map(|(_, key)| key)
    }

    /// Who gets texts from phones.
    pub(crate) fn inbound_tenant(&self) -> Option<&Tenant> {
        self.settings.tenants.first().filter(|_| self.settings.tenants.len() == 1)
    }

    pub(crate) fn policy(&self, class: Class) -> &ClassPolicy {
        &self.settings.classes[class as usize]
    }
}
