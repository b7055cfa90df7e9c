//! A rolling restart behind nginx, configured as the manual shows.

use crate::harness::config::SHOP_KEY;
use crate::harness::{ANY_PORT, Client, Connection, Load, Process, Rig, until};
use serde_json::json;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use tokio::net::TcpSocket;

const MANUAL: &str = include_str!("../../../../docs/cluster.md");

/// Holds a port without listening on it, so that no other test gets it while its server is away.
fn reserve() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).and_then(|()| socket.bind(ANY_PORT.parse().unwrap())).unwrap();
    socket
}

/// The manual's configuration, with only its addresses changed.
async fn nginx(folder: &Path, front: SocketAddr, nodes: [SocketAddr; 3]) -> Process {
    let mut shown = MANUAL.split_once("```nginx").unwrap().1.split_once("```").unwrap().0.to_owned();
    let names =
        ["proxy.example.com:80", "node-1.example.com:8080", "node-2.example.com:8080", "node-3.example.com:8080"];
    for (name, address) in names.into_iter().zip([front].into_iter().chain(nodes)) {
        assert!(shown.contains(name), "{name}");
        shown = shown.replace(name, &address.to_string());
    }
    assert!(!shown.contains("example.com"), "{shown}");
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|use_| format!("{use_}_temp_path {use_};"));
    let frame = "daemon off; master_process off; pid nginx.pid; events {}";
    let whole = format!("{frame} http {{ access_log off; {} {shown} }}", paths.join(" "));
    std::fs::write(folder.join("nginx.conf"), whole).unwrap();
    let program = ["/usr/sbin/nginx"].into_iter().find(|path| Path::new(path).exists()).unwrap_or("nginx");
    let process =
        Process::start(Command::new(program).arg("-p").arg(folder).args(["-c", "nginx.conf", "-e", "stderr"]));
    until("nginx to listen", async || Connection::open(front).await.is_ok(), |&listens| listens).await;
    process
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_fails_loses_and_repeats_nothing_within_the_carriers_connections() {
    let ports = [(); 4].map(|()| reserve());
    let [front, doors @ ..] = ports.each_ref().map(|port| port.local_addr().unwrap());
    // Null brings back the default notice, on which the manual's timeouts rest.
    let [mut first, second, third] = doors.map(|door| json!({"http": {"listen": door}, "shutdown": {"notice": null}}));
    first["channel"] = json!([{"connections": 3}]);
    let mut rig = Rig::on_postgres("all", first).await;
    let [mut second, mut third] = rig.add_two([second, third]).await;
    let _nginx = nginx(rig.folder(), front, doors).await;
    let load = Load::start(&[&Client::new(front, SHOP_KEY)]);
    rig.keep_busy();

    for node in [&mut rig.node, &mut second, &mut third] {
        load.await_more(50).await;
        node.stop().await;
        node.resume(json!({})).await;
        node.await_spread(&[1, 1, 1]).await;
    }
    load.await_more(50).await;
    let told = load.end().await;
    assert_eq!((told.audit(&rig).await, told.refused, told.cut_off), (0, 0, 0));
    assert_eq!(rig.carrier.counts().most_connections, 3);
}
