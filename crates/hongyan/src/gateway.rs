//! The order in which the gateway starts and stops.

use crate::config::{Config, Shutdown};
use crate::process::{self, Signals, Stop};
use crate::reload::Reloader;
use crate::store::{self, Location};
use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use hongyan_core::reading::Period;
use hongyan_doors::{Door, Listener, Serving};
use hongyan_engine::{Engine, Roles, Settings};
use tokio::task::block_in_place;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct Gateway {
    pub engine: Arc<Engine>,
    pub public_address: SocketAddr,
    pub admin_address: SocketAddr,
    public: Serving,
    admin: Serving,
    reloader: Arc<Reloader>,
    shutdown: Shutdown,
    signals: Signals,
}

pub(crate) async fn serve(file: &Path, roles: Roles) -> Result<()> {
    let mut config = Config::read(file)?;
    config.log.start()?;
    ensure!(
        roles == Roles::default() || matches!(config.store, Location::Postgres(_)),
        "--roles needs PostgreSQL: a SQLite store has one node, which must do everything"
    );
    for name in roles.channels.iter().flatten() {
        ensure!(
            config.engine.channels.iter().any(|channel| channel.name == *name),
            "--roles: there is no channel {name:?}"
        );
    }
    config.engine.roles = roles;
    Gateway::start(config, Some(file.into()), Router::new()).await?.run().await
}

/// A listener's address, and how its user can choose another.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub address: SocketAddr,
    pub set_by: &'static str,
}

impl Port {
    pub(crate) fn bind(self) -> Result<Listener> {
        let Self { address, set_by } = self;
        Listener::bind(address)
            .map_err(|error| anyhow!("cannot listen on {address}: {error}; free it, or choose another with {set_by}"))
    }
}

impl Gateway {
    /// `extra` routes are served on the admin listener, without the token.
    pub(crate) async fn start(
        config: Config,
        file: Option<PathBuf>,
        extra: Router<Arc<hongyan_doors::Context>>,
    ) -> Result<Self> {
        let (signals, open_files) = (Signals::catch()?, process::raise_open_files());
        // The store comes first, so that a second process on one file is told the real reason.
        let (store, secret) =
            block_in_place(|| store::open(&config.store, config.secret)).context("cannot open the store")?;
        // The ports come before the engine, so that a start which fails has sent nothing.
        let (public, admin, has_doors) = (config.http.bind()?, config.admin.bind()?, config.engine.roles.doors);
        let settings = Settings { secret, node_name: process::node_name(), ..config.engine };
        let engine = Engine::start(settings, store).await.context("cannot use the store")?;
        let reloader = Arc::new(Reloader::new(file, engine.clone(), config.fixed));

        let mut limits = config.limits;
        // Clients must not take the files that the store, the links and the webhooks need.
        let room = u32::try_from(open_files / 2).unwrap_or(u32::MAX);
        if room < limits.connections {
            tracing::warn!(open_files, connections = room, "the limit of open files lowers that of connections");
            limits.connections = room;
        }
        let (public_address, admin_address) = (public.address(), admin.address());
        let door = match has_doors {
            true => Door::public(engine.clone(), limits, config.public_url.as_deref()),
            false => Door::probes(engine.clone(), limits),
        };
        let (public, reloading) = (door.open(public), reloader.clone());
        let extra = extra.merge(hongyan_doors::reload_route(move || reloading.reload()));
        let admin_limits = hongyan_doors::Limits { connections: limits.connections.min(room / 4), ..limits };
        let admin = Door::admin(engine.clone(), admin_limits, config.admin_token, extra).open(admin);
        tracing::info!(version = env!("CARGO_PKG_VERSION"), http = %public_address, admin = %admin_address, "listening");
        Ok(Self { engine, public_address, admin_address, public, admin, reloader, shutdown: config.shutdown, signals })
    }

    /// Serves until a signal comes.
    pub(crate) async fn run(self) -> Result<()> {
        let Self { engine, public, admin, reloader, shutdown, mut signals, .. } = self;
        // It logs how it went.
        let reload = || drop(block_in_place(|| reloader.reload()));
        let notice = tokio::select! {
            stop = signals.stop(reload) => if stop == Stop::Terminate { shutdown.notice } else { Duration::ZERO },
            () = engine.ended() => bail!("the engine broke down; what it had acknowledged is on disk, so start it again"),
        };
        tokio::select! {
            stopped = stop(&engine, public, admin, Shutdown { notice, ..shutdown }) => stopped,
            _ = signals.stop(|| {}) => bail!("a second signal ended the stop; parts that were on the wire are in doubt"),
        }
    }
}

async fn stop(engine: &Engine, public: Serving, admin: Serving, Shutdown { notice, timeout }: Shutdown) -> Result<()> {
    let began = Instant::now();
    tracing::info!(notice = %Period(notice), timeout = %Period(timeout), "stopping");
    engine.announce_stop();
    public.announce_stop();
    tokio::time::sleep(notice).await;
    let left = || (notice + timeout).saturating_sub(began.elapsed());
    // A slow client must not use up the time that the links need.
    if !public.close(timeout / 2).await {
        tracing::warn!("some requests were still unfinished when their time ran out");
    }
    let is_drained = engine.stop(left()).await;
    admin.close(left()).await;
    tracing::info!(millis = began.elapsed().as_millis() as u64, "stopped");
    ensure!(is_drained, "shutdown.timeout passed with work unfinished; the next start takes it up");
    Ok(())
}
