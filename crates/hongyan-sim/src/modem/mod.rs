//! A GSM modem on a pseudo-terminal, with its SIM, its network and the phones beyond.

mod device;

use device::Device;
use hongyan_core::inbound::Inbound;
use parking_lot::Mutex;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, broadcast};
use tokio::task::JoinHandle;
use tokio_serial::{SerialPort, SerialStream};

#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The `+CMS ERROR` for every PDU.
    pub refuse_with: Option<u16>,
    /// Every Nth PDU reaches its phone and is never answered.
    pub unanswered_one_in: Option<u64>,
    /// The status in every report. 0 is delivered, and from 0x40 up it has failed.
    pub report_status: u8,
    pub no_receipts: bool,
    /// Reports cannot be stored, and come as `+CDS`.
    pub direct_reports: bool,
    pub no_network: bool,
    pub refuse_deletions: bool,
    /// Around each answer come lines that nobody asked for, such as a short `+CREG`.
    pub chatters: bool,
    /// Nothing is answered.
    pub silent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub submits: u64,
    /// Times that a host has set it up.
    pub setups: u64,
    pub wrong_pins: u8,
    /// Texts and reports in its memories.
    pub stored: usize,
    /// Times that a host has read one of them.
    pub reads: u64,
}

struct Shared {
    device: Mutex<Device>,
    has_output: Notify,
}

/// It is unplugged when it is dropped.
pub struct Modem {
    shared: Arc<Shared>,
    path: String,
    task: JoinHandle<io::Result<()>>,
}

impl Modem {
    /// It remembers the last `keep` texts and PDUs.
    pub fn start(pin: Option<String>, faults: Faults, keep: usize) -> io::Result<Self> {
        let (ours, theirs) = SerialStream::pair()?;
        let path = theirs.name().ok_or_else(|| io::Error::other("the pseudo-terminal has no name"))?;
        let shared = Arc::new(Shared { device: Device::new(pin, faults, keep).into(), has_output: Notify::new() });
        Ok(Self { task: tokio::spawn(serve(ours, theirs, shared.clone())), shared, path })
    }

    /// For a channel's `device`.
    pub fn path(&self) -> &str {
        &self.path
    }

    fn change(&self, change: impl FnOnce(&mut Device)) {
        change(&mut self.shared.device.lock());
        self.shared.has_output.notify_one();
    }

    pub fn set_faults(&self, faults: Faults) {
        self.change(|device| device.faults = faults);
    }

    /// As after a loss of power: it forgets its settings and its PIN, and keeps its memories.
    pub fn restart(&self) {
        self.change(Device::restart);
    }

    pub fn send_text(&self, from: &str, text: &str) {
        self.change(|device| device.receive_text(from, text));
    }

    /// Puts any bytes on the SIM, as if they had come from the network.
    pub fn send_pdu(&self, pdu: Vec<u8>) {
        self.change(|device| device.receive(pdu));
    }

    pub fn counts(&self) -> Counts {
        self.shared.device.lock().counts()
    }

    /// The whole texts that phones have got, oldest first.
    pub fn received(&self) -> Vec<Inbound> {
        self.shared.device.lock().received.iter().cloned().collect()
    }

    /// As the host wrote them.
    pub fn pdus(&self) -> Vec<Vec<u8>> {
        self.shared.device.lock().pdus.iter().cloned().collect()
    }

    pub fn watch(&self) -> broadcast::Receiver<Inbound> {
        self.shared.device.lock().watchers.subscribe()
    }
}

impl Drop for Modem {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// With no end open on the host's side, reading ours would fail.
async fn serve(mut ours: SerialStream, _theirs: SerialStream, shared: Arc<Shared>) -> io::Result<()> {
    let mut input = [0; 1024];
    loop {
        tokio::select! {
            length = ours.read(&mut input) => {
                let (input, mut device) = (&input[..length?], shared.device.lock());
                input.iter().for_each(|&byte| device.push(byte));
            }
            () = shared.has_output.notified() => {}
        }
        let output = std::mem::take(&mut shared.device.lock().output);
        ours.write_all(output.as_bytes()).await?;
    }
}
