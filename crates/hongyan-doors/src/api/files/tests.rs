//! Through a real listener, since its timeouts are half of the matter.

use super::*;
use crate::server::{Handler, Limits, Listener, Serving};
use serde::Deserialize;
use std::io::{Read, Write};
use tokio::net::TcpStream;
use tokio::time::sleep;

const BRIEF: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST: usize = 16 << 20;
const END: &str = "--b--\r\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    text: String,
    rate: Option<u32>,
}

/// Answers with a file of the upload and its fields, after working for a while.
struct Echo {
    uploads: Uploads,
    work: Duration,
}

impl Handler for Echo {
    async fn answer(&self, request: Request, _: std::net::IpAddr) -> Response {
        let echo = async {
            let mut upload = self.uploads.read(request).await?;
            let Fields { text, rate } = upload.fields()?;
            upload.file.read_to_end(&mut Vec::new()).unwrap();
            write!(upload.file, "|{text}|{rate:?}").unwrap();
            sleep(self.work).await;
            Ok::<_, Problem>(download(upload.file, Format::Csv, "a \"名\""))
        };
        echo.await.into_response()
    }
}

struct Server(std::net::SocketAddr, #[expect(dead_code, reason = "dropping it closes the port")] Serving);

impl Server {
    fn new(limits: Limits, work: Duration) -> Self {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let uploads = Uploads { largest_file: LARGEST as u64, ..Uploads::new(limits.body_timeout) };
        Self(listener.address(), listener.serve(Echo { uploads, work }, limits))
    }

    fn plain() -> Self {
        Self::new(Limits::default(), Duration::ZERO)
    }

    async fn begin(&self, length: usize, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.0).await.unwrap();
        let form = "Content-Type: multipart/form-data; boundary=b";
        let head = format!("POST / HTTP/1.1\r\n{form}\r\nContent-Length: {length}\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        stream
    }

    async fn post(&self, body: &[u8]) -> TcpStream {
        let mut stream = self.begin(body.len(), "Connection: close\r\n").await;
        stream.write_all(body).await.unwrap();
        stream
    }

    /// Has a place, and has sent nothing of its body.
    async fn invited(&self, length: usize) -> TcpStream {
        let mut stream = self.begin(length, "Expect: 100-continue\r\n").await;
        assert_eq!(until(&mut stream, "\r\n\r\n").await, "HTTP/1.1 100 Continue\r\n\r\n");
        stream
    }
}

fn form(parts: &[(&str, &str)]) -> String {
    let part = |(name, value): &_| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
    parts.iter().map(part).chain([END.into()]).collect()
}

async fn until(stream: &mut TcpStream, end: &str) -> String {
    let mut answer = Vec::new();
    while !answer.ends_with(end.as_bytes()) {
        assert_ne!(timeout(PATIENCE, stream.read_buf(&mut answer)).await.unwrap().unwrap(), 0);
    }
    String::from_utf8(answer).unwrap()
}

async fn check_answer(mut stream: TcpStream, expected: &[&str]) {
    let mut answer = String::new();
    timeout(PATIENCE, stream.read_to_string(&mut answer)).await.unwrap().unwrap();
    assert!(expected.iter().all(|words| answer.contains(words)), "{expected:?} {answer:.500}");
}

#[tokio::test]
async fn fields_come_in_any_order_and_the_file_comes_back_under_its_name() {
    let body = form(&[("rate", "5"), ("file", "a,b\r\n"), ("text", "鸿 & 雁+=")]);
    let server = Server::plain();
    let name = "content-disposition: attachment; filename=\"a____.csv\"";
    let expected = ["200 OK", "text/csv", "content-length: 25", name, "\r\n\r\na,b\r\n|鸿 & 雁+=|Some(5)"];
    check_answer(server.post(body.as_bytes()).await, &expected).await;
}

#[tokio::test]
async fn a_bad_form_is_refused_with_its_reason() {
    let (server, file, text) = (Server::plain(), ("file", "1"), ("text", "a"));
    for (body, expected) in [
        (form(&[text]), "file: is missing"),
        (form(&[file]), "text: is missing"),
        (form(&[file, text, file]), "file: is given twice"),
        (form(&[file, text, ("rate", "fast")]), "rate: "),
        (form(&[file, text, ("txet", "a")]), "txet: is unknown"),
        (form(&[file, ("text", &"a".repeat(LARGEST_FIELD + 1))]), "text: is longer than"),
        (form(&[text; MOST_FIELDS + 1]), "may have 32 fields"),
        (form(&[text, ("file", &"1".repeat(LARGEST + 1))]), "body_too_large"),
        (form(&[text, file]).replace(END, ""), "invalid_http"),
    ] {
        check_answer(server.post(body.as_bytes()).await, &["HTTP/1.1 4", expected]).await;
    }
    let gbk = Vec::from_iter(form(&[file, ("text", "?")]).bytes().map(|byte| if byte == b'?' { 0xba } else { byte }));
    check_answer(server.post(&gbk).await, &["text: is not UTF-8"]).await;
}

#[tokio::test]
async fn a_body_without_boundaries_is_refused_before_its_end() {
    let server = Server::plain();
    let mut stream = server.begin(LARGEST, "").await;
    stream.write_all(&vec![b'x'; LARGEST_REST + (1 << 20)]).await.unwrap();
    check_answer(stream, &["400", "invalid_http"]).await;
}

#[tokio::test]
async fn too_large_or_too_many_is_refused_before_the_body_is_asked_for() {
    let (server, body) = (Server::plain(), form(&[("file", "1"), ("text", "a")]));
    let refused = async |length, status: &str| {
        let answer = until(&mut server.begin(length, "Expect: 100-continue\r\n").await, "}").await;
        assert!(answer.starts_with(status), "{answer}");
    };
    refused(2 * LARGEST, "HTTP/1.1 413").await;
    let mut under_way = Vec::new();
    for _ in 0..MOST_UPLOADS {
        under_way.push(server.invited(body.len()).await);
    }
    refused(body.len(), "HTTP/1.1 503").await;
    under_way[0].write_all(body.as_bytes()).await.unwrap();
    until(&mut under_way[0], "1|a|None").await;
    server.invited(body.len()).await;
}

#[tokio::test]
async fn a_stalled_upload_is_cut_off() {
    let server = Server::new(Limits { body_timeout: BRIEF, ..Limits::default() }, Duration::ZERO);
    let (body, mut stream) = (form(&[("file", "1234")]), server.begin(1000, "").await);
    stream.write_all(&body.as_bytes()[..body.len() - END.len()]).await.unwrap();
    check_answer(stream, &["408", "request_timeout"]).await;
}

/// The clock jumps to each timer, so the minutes cost nothing.
#[tokio::test(start_paused = true)]
async fn an_upload_may_take_many_minutes_unless_it_trickles() {
    let (pause, body) = (Limits::default().body_timeout, form(&[("file", &"1".repeat(LARGEST)), ("text", "a")]));
    let upload = async |bytes_a_second: u32| {
        let chunks = body.as_bytes().chunks(10 * bytes_a_second as usize).map(<[u8]>::to_vec);
        let chunks = stream::unfold(Vec::from_iter(chunks).into_iter(), async |mut chunks| {
            sleep(Duration::from_secs(10)).await;
            Some((io::Result::Ok(chunks.next()?), chunks))
        });
        let request = Request::builder().header(CONTENT_TYPE, "multipart/form-data; boundary=b");
        Uploads::new(pause).read(request.body(Body::from_stream(chunks)).unwrap()).await.map(drop)
    };
    assert!(upload(LEAST_BYTES_A_SECOND).await.is_ok());
    let refusal = upload(LEAST_BYTES_A_SECOND / 2).await.unwrap_err().on_the_wire();
    assert!(refusal.contains("408") && refusal.contains("slower than 16 KiB a second"), "{refusal}");
}

#[tokio::test]
async fn a_handler_outlasts_the_limits_of_its_connection() {
    let server = Server::new(Limits { header_timeout: BRIEF, ..Limits::default() }, 4 * BRIEF);
    check_answer(server.post(form(&[("file", "1"), ("text", "a")]).as_bytes()).await, &["1|a|None"]).await;
}

#[tokio::test]
async fn a_download_arrives_whole_although_the_next_request_has_begun() {
    let (server, file) = (Server::plain(), "0123456789".repeat(LARGEST / 10));
    let body = form(&[("file", &file), ("text", "a")]);
    let mut stream = server.begin(body.len(), "").await;
    stream.write_all(body.as_bytes()).await.unwrap();
    stream.readable().await.unwrap();
    stream.write_all(b"GET / HT").await.unwrap();
    assert!(until(&mut stream, "|a|None").await.ends_with(&format!("\r\n\r\n{file}|a|None")));
    stream.write_all(b"TP/1.1\r\nConnection: close\r\n\r\n").await.unwrap();
    check_answer(stream, &["400", "expected multipart"]).await;
}
