//! The simulated providers against the vendors' own libraries, and `hongyan check` against them.

use crate::harness::process::{assert_says, hongyan, python};
use crate::harness::{ANY_PORT, PHONE, Process, loopback_address};
use hongyan_sim::providers::{ACCOUNT, Options, PASSWORD, Simulator, Vendor};
use jiff::SignedDuration;
use std::net::{SocketAddr, TcpListener};
use tempfile::TempDir;

const AWKWARD: &str = "a~b *c+d (e)! 中";

/// The script asserts what it is told. Only its second run may reach the phone.
async fn prove(kind: &str, more: &[&str], refusal: &str) {
    let simulator = Process::start(&mut hongyan(&std::env::temp_dir(), &["simulate", kind, "--listen", ANY_PORT]));
    let port = loopback_address(&simulator.line("listening").await).port().to_string();
    let client = |password, text| {
        let mut command = python(&format!("{kind}_client.py"));
        command.args([&port, ACCOUNT, password, text]).args(more);
        command
    };
    assert_says(&Process::run(&mut client("wrong", "forged"), 1).await.output(), &[refusal]);
    Process::run(&mut client(PASSWORD, AWKWARD), 0).await;
    assert_says(&simulator.line("Phone").await, &[PHONE, AWKWARD]);
}

#[tokio::test]
async fn aliyuns_sdk_talks_to_the_simulator() {
    prove("aliyun", &["v3"], "SignatureDoesNotMatch").await;
}

#[tokio::test]
async fn aliyuns_sdk_talks_to_the_simulator_with_the_older_signature() {
    prove("aliyun", &["rpc"], "SignatureDoesNotMatch").await;
}

#[tokio::test]
async fn tencents_sdk_talks_to_the_simulator() {
    prove("tencent", &[], "AuthFailure.SignatureFailure").await;
}

#[tokio::test]
async fn twilios_sdk_talks_to_the_simulator_and_accepts_its_callback() {
    prove("twilio", &[], "HTTP 401").await;
}

#[tokio::test]
async fn a_simulator_calls_back_only_to_this_machine() {
    let arguments = ["simulate", "aliyun", "--listen", ANY_PORT, "--call-back", "https://127.0.0.1:9/"];
    assert_says(&Process::run(&mut hongyan(&std::env::temp_dir(), &arguments), 1).await.output(), &["--call-back"]);
}

async fn check(provider: &Simulator, password: &str, http: [SocketAddr; 2], code: i32) -> String {
    let ([listen, public], endpoint, folder) = (http, provider.endpoint(), TempDir::new().unwrap());
    let file = format!(
        r#"http = {{ listen = "{listen}", public_url = "http://{public}" }}
        admin.listen = "{ANY_PORT}"
        store.url = "sqlite:hongyan.db"
        tenant = [{{ name = "shop", api_keys = ["0123456789abcdef"] }}]
        channel = [{{ name = "a", kind = "aliyun", endpoint = "{endpoint}", account = "{ACCOUNT}", password = "{password}" }}]"#
    );
    std::fs::write(folder.path().join("hongyan.toml"), file).unwrap();
    Process::run(&mut hongyan(folder.path(), &["check"]), code).await.output()
}

#[tokio::test]
async fn check_tries_the_credentials_the_clock_and_the_public_url_without_sending() {
    let start = || Simulator::new(Vendor::Aliyun, ANY_PORT.parse().unwrap(), Options::default());
    let (provider, other) = (start().await.unwrap(), start().await.unwrap());
    // An address of its own, so that no other test can be given the port meanwhile.
    let listen = TcpListener::bind("127.0.0.77:0").unwrap().local_addr().unwrap();
    let fine = ["takes the credentials", "clock agrees", "leads to http.listen", "MiB are free"];
    assert_says(&check(&provider, PASSWORD, [listen; 2], 0).await, &fine);
    assert_says(&check(&provider, "wrong", [listen; 2], 1).await, &["SignatureDoesNotMatch", "`password`"]);
    assert_says(&check(&provider, PASSWORD, [listen, other.address()], 0).await, &["did not arrive"]);
    assert_says(&check(&provider, PASSWORD, [ANY_PORT.parse().unwrap(), listen], 1).await, &["cannot reach"]);
    for (minutes, phrase) in
        [(3, "s from the provider's"), (30, "InvalidTimeStamp.Expired; this machine's clock is -1")]
    {
        provider.change_faults(|faults| faults.clock_ahead = SignedDuration::from_mins(minutes));
        assert_says(&check(&provider, PASSWORD, [listen; 2], 1).await, &[phrase]);
    }
    assert_eq!(provider.counts().accepted, 0);
}
