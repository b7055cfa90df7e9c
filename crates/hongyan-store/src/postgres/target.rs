//! Where the database is, and how a connection to it is made.

use crate::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, SimpleQueryMessage, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// Short, so that a host that has vanished leaves time to try the next within a lease.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const SILENCE: Duration = Duration::from_secs(5);

/// Every statement here is a few index look-ups. The planner is held to that, because the work
/// tables swing between empty and millions of rows faster than their statistics follow.
const SETTINGS: &str = "
    SET search_path = hongyan;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '4s';
    SET client_min_messages = error;
    SET plan_cache_mode = force_generic_plan;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET enable_memoize = off;
    SET enable_material = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply';";

pub(super) struct Target {
    config: Config,
    tls: MakeRustlsConnect,
}

fn unusable(cause: impl Display) -> Error {
    Error::Url(cause.to_string())
}

impl Target {
    /// The driver knows neither `sslmode=verify-full` nor `sslrootcert`, so those are read here.
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut verifies, mut roots, mut rest) = (false, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match url::form_urlencoded::parse(pair.as_bytes()).next().as_ref().map(|(key, value)| (&**key, &**value)) {
                Some(("sslmode", "verify-ca")) => {
                    return Err(unusable("sslmode=verify-ca is not supported; use verify-full"));
                }
                Some(("sslmode", "verify-full")) => verifies = true,
                Some(("sslrootcert", path)) => {
                    (verifies, roots) = (true, Some(path.to_owned()).filter(|path| path != "system"))
                }
                _ => rest.push(pair),
            }
        }
        rest.extend(verifies.then_some("sslmode=require"));
        let mut config: Config =
            format!("{base}?{}", rest.join("&")).parse().map_err(|error| unusable(Error::from(error)))?;
        let connect_timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config.target_session_attrs(TargetSessionAttrs::ReadWrite).connect_timeout(connect_timeout);
        config.tcp_user_timeout(SILENCE).keepalives_idle(SILENCE).keepalives_interval(SILENCE / 5);

        let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
        let builder = match roots {
            Some(path) => builder.with_root_certificates(
                read_roots(&path).map_err(|error| unusable(format!("sslrootcert {path}: {error}")))?,
            ),
            None if verifies => builder.with_platform_verifier().map_err(unusable)?,
            None => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
            }
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(builder.with_no_client_auth()) })
    }

    /// To the first host that takes writes. The caller drives the connection.
    pub(super) async fn dial(&self, name: &str) -> Result<(Client, Connection)> {
        // One host at a time is given the connect timeout, but nothing else bounds a silent login.
        let limit = (self.config.get_connect_timeout().copied().unwrap_or_default() + SILENCE)
            * self.config.get_hosts().len().max(1) as u32;
        let mut config = self.config.clone();
        let connected = tokio::time::timeout(limit, config.application_name(name).connect(self.tls.clone())).await;
        Ok(connected.map_err(|_| Error::Failed("PostgreSQL did not answer the login".into()))??)
    }

    pub(super) async fn connect(&self, name: &str) -> Result<Connected> {
        let (client, connection) = self.dial(name).await?;
        let connected = Connected { client, driver: tokio::spawn(connection).abort_handle() };
        connected.client.batch_execute(SETTINGS).await?;
        Ok(connected)
    }

    /// Such a pooler gives itself away by lending one server process to two connections, or two to one.
    pub(super) async fn refuse_pooling(&self) -> Result<()> {
        let open = async || {
            let (client, connection) = self.dial("hongyan").await?;
            Result::Ok(Connected { client, driver: tokio::spawn(connection).abort_handle() })
        };
        let process = async |connected: &Connected, sql| {
            let answers = connected.client.simple_query(sql).await?;
            let id =
                |answer| if let SimpleQueryMessage::Row(row) = answer { row.get(0).map(str::to_owned) } else { None };
            Result::Ok(answers.into_iter().find_map(id))
        };
        let (one, other) = (open().await?, open().await?);
        let before = process(&one, "SELECT pg_backend_pid()").await?;
        let others = process(&other, "BEGIN; SELECT pg_backend_pid()").await?;
        if before == others || before != process(&one, "SELECT pg_backend_pid()").await? {
            return Err(Error::Pooled);
        }
        Ok(other.client.batch_execute("ROLLBACK").await?)
    }
}

/// Dropping it closes the socket even if an answer is awaited, which rolls its transaction back.
pub(super) struct Connected {
    pub client: Client,
    driver: tokio::task::AbortHandle,
}

impl Drop for Connected {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn read_roots(path: &str) -> std::result::Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}

/// `sslmode=prefer` and `require` as every PostgreSQL client has them: encrypted, with the server
/// taken at its word.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, by, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, by, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
