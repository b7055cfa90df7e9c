//! The network between one node and its database, in the test's hands.

use crate::harness::ANY_PORT;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use url::Url;

/// It runs until the test's runtime ends.
pub(crate) struct Relay {
    /// Leads to the database through the relay.
    pub url: String,
    is_silent: watch::Sender<bool>,
}

impl Relay {
    pub(crate) async fn to(database: &str) -> Self {
        let (mut url, listener) = (Url::parse(database).unwrap(), TcpListener::bind(ANY_PORT).await.unwrap());
        let (server, is_silent) = (url.socket_addrs(|| None).unwrap()[0], watch::Sender::new(false));
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let state = is_silent.clone();
        tokio::spawn(async move {
            loop {
                let (near, far) = (listener.accept().await.unwrap().0, TcpStream::connect(server).await.unwrap());
                tokio::spawn(carry([near, far], state.subscribe()));
            }
        });
        Self { url: url.into(), is_silent }
    }

    /// Carries nothing more, and tells neither end.
    pub(crate) fn fall_silent(&self) {
        self.is_silent.send_replace(true);
    }

    /// Closes every connection, and carries new ones.
    pub(crate) fn reset(&self) {
        self.is_silent.send_replace(false);
    }
}

async fn carry(mut ends: [TcpStream; 2], mut is_silent: watch::Receiver<bool>) {
    ends.iter().for_each(|end| end.set_nodelay(true).unwrap());
    let [near, far] = &mut ends;
    if !*is_silent.borrow() {
        tokio::select! {
            _ = copy_bidirectional(near, far) => return,
            _ = is_silent.changed() => {}
        }
    }
    let _ = is_silent.wait_for(|is_silent| !is_silent).await;
}
