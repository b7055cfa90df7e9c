//! An SMSC that a test plays frame by frame, for when the order or the bytes are the point.
//! It is written from the specification and shares no code with the gateway.

use super::in_time;
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

pub(crate) const RESPONSE: u32 = 0x8000_0000;
pub(crate) const SUBMIT_SM: u32 = 0x04;
pub(crate) const DELIVER_SM: u32 = 0x05;
pub(crate) const UNBIND: u32 = 0x06;
const BIND_TRANSCEIVER: u32 = 0x09;
pub(crate) const ENQUIRE_LINK: u32 = 0x15;

/// Bits of `esm_class`.
pub(crate) const IS_RECEIPT: u8 = 0x04;
pub(crate) const HAS_UDH: u8 = 0x40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub command: u32,
    pub status: u32,
    pub sequence: u32,
    pub body: Vec<u8>,
}

impl Frame {
    pub(crate) fn request(command: u32, sequence: u32, body: &[u8]) -> Self {
        Self { command, status: 0, sequence, body: body.into() }
    }

    pub(crate) fn response(&self, status: u32, body: &[u8]) -> Self {
        Self { command: self.command | RESPONSE, status, sequence: self.sequence, body: body.into() }
    }

    pub(crate) fn deliver_sm(sequence: u32, phone: &str, esm_class: u8, content: &[u8]) -> Self {
        let phone = phone.trim_start_matches('+');
        let addresses = format!("\0\x01\x01{phone}\0\0\0{}\0", super::SENDER);
        let fields = [esm_class, 0, 0, 0, 0, 0, 0, 0, 0, content.len() as u8];
        Self::request(DELIVER_SM, sequence, &[addresses.as_bytes(), &fields, content].concat())
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let header = [16 + self.body.len() as u32, self.command, self.status, self.sequence];
        [header.map(u32::to_be_bytes).as_flattened(), &self.body].concat()
    }
}

#[derive(Debug)]
pub(crate) struct Submit {
    pub frame: Frame,
    pub to: String,
    pub esm_class: u8,
    pub data_coding: u8,
    pub short_message: Vec<u8>,
    pub tlvs: Vec<(u16, Vec<u8>)>,
}

impl Submit {
    fn read(frame: Frame) -> Self {
        let mut rest = &frame.body[..];
        // Each string, with the number of one-byte fields in front of it.
        let [_service, _from, (_, to), (flags, _schedule), _validity] = [0, 2, 2, 3, 0].map(|bytes| {
            let fields = rest.split_off(..bytes).unwrap();
            let string = rest.split_off(..=rest.iter().position(|&byte| byte == 0).unwrap()).unwrap();
            (fields, String::from_utf8(string[..string.len() - 1].into()).unwrap())
        });
        let &[_registered, _replace, data_coding, _default, length] = rest.split_off(..5).unwrap() else {
            unreachable!()
        };
        let short_message = rest.split_off(..length.into()).unwrap().into();
        let mut tlvs = Vec::new();
        while let Some(head) = rest.split_off(..4) {
            let [tag, length] = [0, 2].map(|at| u16::from_be_bytes([head[at], head[at + 1]]));
            tlvs.push((tag, rest.split_off(..length.into()).unwrap().into()));
        }
        Self { to, esm_class: flags[0], data_coding, short_message, tlvs, frame }
    }

    pub(crate) fn tlv(&self, tag: u16) -> Option<&[u8]> {
        self.tlvs.iter().find(|tlv| tlv.0 == tag).map(|tlv| &tlv.1[..])
    }
}

pub(crate) struct Peer(TcpListener);

impl Peer {
    pub(crate) async fn listen() -> Self {
        Self(TcpListener::bind(super::ANY_PORT).await.unwrap())
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// Takes the next connection, and lets it log in.
    pub(crate) async fn accept(&self) -> Link {
        let (socket, _) = in_time("a connection", self.0.accept()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut link = Link { socket, sequence: 1000 };
        let bind = link.next(BIND_TRANSCEIVER).await;
        link.send(&bind.response(0, b"peer\0")).await;
        link
    }
}

pub(crate) struct Link {
    socket: TcpStream,
    sequence: u32,
}

impl Link {
    pub(crate) async fn write(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).await.unwrap();
    }

    pub(crate) async fn send(&mut self, frame: &Frame) {
        self.write(&frame.bytes()).await;
    }

    /// `None` once the gateway has closed the connection.
    pub(crate) async fn read(&mut self) -> Option<Frame> {
        in_time("a frame", async {
            let mut header = [0; 4];
            for field in &mut header {
                *field = self.socket.read_u32().await.ok()?;
            }
            let [length, command, status, sequence] = header;
            let mut body = vec![0; length as usize - 16];
            self.socket.read_exact(&mut body).await.ok()?;
            Some(Frame { command, status, sequence, body })
        })
        .await
    }

    pub(crate) async fn next(&mut self, command: u32) -> Frame {
        let frame = self.read().await.expect("the gateway closed the link");
        assert_eq!(frame.command, command, "{frame:?}");
        frame
    }

    pub(crate) async fn submit(&mut self) -> Submit {
        Submit::read(self.next(SUBMIT_SM).await)
    }

    pub(crate) async fn accept(&mut self, submit: &Submit, id: &str) {
        self.send(&submit.frame.response(0, format!("{id}\0").as_bytes())).await;
    }

    /// Reads the next part and accepts it under this id.
    pub(crate) async fn take(&mut self, id: &str) -> Submit {
        let submit = self.submit().await;
        self.accept(&submit, id).await;
        submit
    }

    pub(crate) async fn refuse(&mut self, submit: &Submit, status: u32) {
        self.send(&submit.frame.response(status, b"")).await;
    }

    /// Returns once the gateway has acknowledged it, which means that it is stored.
    pub(crate) async fn deliver(&mut self, phone: &str, esm_class: u8, content: &[u8]) {
        self.sequence += 1;
        let frame = Frame::deliver_sm(self.sequence, phone, esm_class, content);
        self.send(&frame).await;
        assert_eq!(self.read().await, Some(frame.response(0, b"\0")));
    }

    /// `place` is the reference, the number of parts and this part's index.
    pub(crate) async fn deliver_part(&mut self, phone: &str, place: [u8; 3], text: &str) {
        self.deliver(phone, HAS_UDH, &[&[5, 0, 3], &place, text.as_bytes()].concat()).await;
    }

    pub(crate) async fn report(&mut self, phone: &str, id: &str, stat: &str) {
        let text =
            format!("id:{id} sub:001 dlvrd:001 submit date:2701011200 done date:2701011201 stat:{stat} err:000 text:");
        self.deliver(phone, IS_RECEIPT, text.as_bytes()).await;
    }
}
