//! The file's sections, other than tenants and channels.

use super::document::{Mistake, require};
use super::values::{Level, Listen, Pause, Secret, StoreUrl, Url, Wait};
use super::{Config, Shutdown, Source, channel, route, tenant};
use crate::gateway::Port;
use crate::log::{self, Log};
use crate::store::Location;
use hongyan_core::Class;
use hongyan_core::hours::Zone;
use hongyan_core::number::Region;
use hongyan_core::policy::InDoubt;
use hongyan_core::reading::{Parsed, Period};
use hongyan_doors::Limits;
use hongyan_engine::Settings;
use hongyan_engine::limits::{LONGEST_TTL, SHORTEST_TTL};
use secrecy::SecretString;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::Path;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    default_region: Option<Parsed<Region>>,
    time_zone: Option<Parsed<Zone>>,
    early_receipt_wait: Option<Wait>,
    inbound_wait: Option<Wait>,
    #[serde(default)]
    http: Http,
    #[serde(default)]
    admin: Admin,
    store: Store,
    #[serde(default)]
    shutdown: ShutdownSection,
    #[serde(default)]
    log: LogSection,
    #[serde(default)]
    class: BTreeMap<String, ClassSection>,
    #[serde(default)]
    webhooks: Webhooks,
    #[serde(default)]
    tenant: Vec<tenant::Section>,
    #[serde(default)]
    channel: Vec<channel::Section>,
    #[serde(default)]
    route: Vec<route::Section>,
    #[serde(default)]
    numbers: route::Numbers,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [http]")]
struct Http {
    listen: Option<Listen>,
    public_url: Option<Url>,
    connections: Option<NonZeroU32>,
    header_timeout: Option<Wait>,
    body_timeout: Option<Wait>,
    idle_timeout: Option<Wait>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [admin]")]
struct Admin {
    listen: Option<Listen>,
    token: Option<Secret>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [store]")]
struct Store {
    url: StoreUrl,
    secret: Option<Secret>,
    retention: Option<Wait>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [shutdown]")]
struct ShutdownSection {
    notice: Option<Pause>,
    timeout: Option<Wait>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [log]")]
struct LogSection {
    level: Option<Level>,
    format: Option<log::Format>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed like [class.otp]")]
struct ClassSection {
    ttl: Option<Wait>,
    retries: Option<u32>,
    first_retry: Option<Wait>,
    in_doubt: Option<InDoubt>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section, headed [webhooks]")]
struct Webhooks {
    timeout: Option<Wait>,
    first_retry: Option<Wait>,
    retry_for: Option<Pause>,
}

fn port(listen: Option<Listen>, default: u16, set_by: &'static str) -> Port {
    Port { address: listen.map_or(SocketAddr::from((Ipv4Addr::LOCALHOST, default)), Into::into), set_by }
}

impl File {
    pub(super) fn into_config(self, folder: &Path, source: &Source) -> Result<Config, Mistake> {
        let mut engine = Settings::new(SecretString::default());
        engine.default_region = self.default_region.map(|region| region.0);
        engine.zone =
            self.time_zone.map(|zone| zone.0).or_else(|| Zone::of(engine.default_region?)).unwrap_or(engine.zone);
        given!(self => engine; early_receipt_wait, inbound_wait);
        given!(self.store => engine; retention);
        given!(self.webhooks => engine.webhooks; timeout, first_retry, retry_for);
        for (class, section) in self.class {
            let class: Class = class.parse().map_err(|error| Mistake::new(format!("class.{class}"), error))?;
            let policy = &mut engine.classes[class as usize];
            given!(section => policy; ttl, retries, first_retry, in_doubt);
            let cure = format!("use {} to {}", Period(SHORTEST_TTL), Period(LONGEST_TTL));
            require((SHORTEST_TTL..=LONGEST_TTL).contains(&policy.ttl), format!("class.{class}.ttl"), cure)?;
        }
        let admin_token = self.admin.token.map(Into::into);
        engine.tenants = tenant::read_all(self.tenant, admin_token.as_ref())?;
        let public_url = self.http.public_url.map(|url| url.0.trim_end_matches('/').to_owned());
        let channels;
        (engine.channels, channels) = channel::read_all(self.channel, folder, public_url.as_deref(), source)?;
        engine.segments = self.numbers.read(folder, engine.default_region)?.into();
        for (at, channel) in engine.channels.iter().enumerate() {
            let (priced, known) =
                (channel.prices.carriers.iter().map(|(name, _)| name), Vec::from_iter(engine.segments.carriers()));
            route::all_known(&format!("channel.{at}.prices"), priced, &known)?;
        }
        engine.routes = route::read_all(self.route, &engine)?;
        engine.source =
            ["default_region", "time_zone", "tenant", "channel", "route"].map(|place| source.of(place)).concat().into();
        let store = match self.store.url.0 {
            Location::Sqlite(path) => Location::Sqlite(folder.join(path)),
            postgres => postgres,
        };
        let has_secret = self.store.secret.is_some() || matches!(store, Location::Sqlite(_));
        require(has_secret, "store.secret", "is missing; with PostgreSQL, give every node the same one")?;

        let (http, admin) =
            (port(self.http.listen, 8080, "http.listen"), port(self.admin.listen, 8081, "admin.listen"));
        require(
            http.address != admin.address || http.address.port() == 0,
            "admin.listen",
            "is the same as http.listen; give each its own port",
        )?;
        let (mut limits, mut shutdown, mut log) = (Limits::default(), Shutdown::default(), Log::default());
        given!(self.http => limits; connections, header_timeout, body_timeout, idle_timeout);
        given!(self.shutdown => shutdown; notice, timeout);
        given!(self.log => log; level, format);
        Ok(Config {
            http,
            public_url,
            limits,
            admin,
            admin_token,
            store,
            fixed: ["http", "admin", "store.url", "store.secret", "shutdown", "log"]
                .map(|place| (place, source.of(place)))
                .into(),
            secret: self.store.secret.map(Into::into),
            shutdown,
            log,
            engine,
            channels,
        })
    }
}
