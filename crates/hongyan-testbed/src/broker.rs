//! A RabbitMQ broker of the tests' own.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Broker {
    pub port: u16,
    folder: TempDir,
}

/// For 127.0.0.1, from an authority that is made for the purpose.
fn write_certificates(folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let (authority, key) = (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let certificate = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    for (file, pem) in [("ca.pem", authority.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())]
    {
        std::fs::write(folder.join(file), pem)?;
    }
    Ok(())
}

impl Broker {
    pub const PASSWORD: &str = "made-up-password";

    pub fn start() -> Self {
        Self::with("")
    }

    /// With these lines of `rabbitmq.conf`.
    pub fn with(settings: &str) -> Self {
        let mut broker = Self { port: 0, folder: TempDir::new().expect("a folder") };
        write_certificates(broker.folder.path()).expect("certificates");
        std::fs::write(broker.folder.path().join("more.conf"), settings).expect("a file");
        broker.port = broker.run("start", &[]).parse().expect("a port");
        broker
    }

    fn run(&self, verb: &str, arguments: &[&str]) -> String {
        super::must("rabbitmq", &[&[verb, &self.folder.path().to_string_lossy()], arguments].concat())
    }

    pub fn url(&self) -> String {
        format!("amqp://hongyan:{}@127.0.0.1:{}", Self::PASSWORD, self.port)
    }

    pub fn tls_url(&self) -> String {
        format!("amqps://hongyan:{}@127.0.0.1:{}", Self::PASSWORD, self.port + 1)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// RabbitMQ 3.10 saves its directory of quorum queues up to a second after it has answered a declaration, and a
    /// queue that is not in it never answers again after a crash. So this comes between declaring and killing.
    pub fn save_declarations(&self) {
        self.ctl(&["eval", "[ok = dets:sync(Table) || Table <- dets:all()]."]);
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.run("kill", &[]);
    }

    /// Starts it again on its port and its data, killing it first if it runs. Returns once it listens.
    pub fn restart(&self) {
        self.run("start", &[]);
    }

    /// Such as `STOP` and `CONT`.
    pub fn signal(&self, signal: &str) {
        self.run("signal", &[signal]);
    }

    /// Runs `rabbitmqctl`, and returns its output.
    pub fn ctl(&self, arguments: &[&str]) -> String {
        self.run("ctl", arguments)
    }

    /// Raises or clears its memory alarm, under which it blocks every connection that publishes.
    pub fn set_alarm(&self, is_raised: bool) {
        self.ctl(&["set_vm_memory_high_watermark", if is_raised { "0" } else { "0.4" }]);
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let _ = super::script("rabbitmq", &["kill", &self.folder.path().to_string_lossy()]);
    }
}
