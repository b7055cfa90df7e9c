//! Requests that are wrong, too large or too slow.

use crate::harness::config::{HOOK, SHOP_KEY};
use crate::harness::{Rig, in_time, message, string, until};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn a_bad_field_is_named_and_nothing_is_stored() {
    let rig = Rig::start().await;
    let invalid = (400, "invalid_request");
    for (field, value, (status, code)) in [
        ("to", json!(null), invalid),
        ("to", json!(13_800_000_001_u64), invalid),
        ("to", json!(""), (422, "invalid_number")),
        ("to", json!("1380000000"), (422, "invalid_number")),
        ("to", json!("13800000001,13800000002"), (422, "invalid_number")),
        ("to", json!("138OOOOOOO1"), (422, "invalid_number")),
        ("text", json!(null), invalid),
        ("text", json!(""), invalid),
        ("text", json!(" \n"), invalid),
        ("text", json!("a".repeat(20 * 153 + 1)), (422, "too_many_parts")),
        ("text", json!("鸿".repeat(20 * 67 + 1)), (422, "too_many_parts")),
        ("colour", json!("red"), invalid),
        ("class", json!("urgent"), invalid),
        ("ttl", json!("soon"), invalid),
        ("ttl", json!("0s"), invalid),
        ("ttl", json!(60), invalid),
        ("send_at", json!("tomorrow"), invalid),
        ("send_at", json!("9999-01-01T00:00:00Z"), invalid),
        ("reference", json!("two\nlines"), invalid),
        ("metadata", json!("m".repeat(4095)), invalid),
        ("callback_url", json!("not a URL"), (422, "invalid_callback_url")),
    ] {
        let problem = rig.shop.try_send(json!({field: value})).await.refused(status, code);
        assert_eq!(problem["field"], field, "{problem}");
        assert!(string(&problem["detail"]).starts_with(field), "{problem}");
    }
    assert_eq!(rig.shop.search("").await, json!([]));
    let largest = json!({"metadata": "m".repeat(4094), "text": "鸿".repeat(20 * 67)});
    assert_eq!(rig.shop.send_until("delivered", largest).await["parts"], 20);
}

#[tokio::test]
async fn a_body_that_is_no_json_object_is_refused() {
    let rig = Rig::start().await;
    for path in ["/v1/messages", "/v1/messages/batch"] {
        for body in [&b""[..], b"{", b"[]", b"{'to': 1}", b"{\"to\": \"\xff\"}", b"to=13800000001&text=hello"] {
            rig.shop.call("POST", path, body).await.refused(400, "invalid_json");
        }
    }
}

#[tokio::test]
async fn deep_nesting_does_not_bring_the_gateway_down() {
    let rig = Rig::start().await;
    let nested = |depth| {
        format!(r#"{{"to": "13800000001", "text": "hello", "metadata": {}{}}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    rig.shop.call("POST", "/v1/messages", nested(400_000)).await.refused(400, "invalid_request");
    rig.shop.call("POST", "/v1/messages", nested(2000)).await.json(202);
    let post = rig.hooks.await_posts(HOOK, 1).await.remove(0);
    assert!(post.body.contains(&"[".repeat(2000)));
}

#[tokio::test]
async fn a_bad_query_path_or_method_is_a_problem_too() {
    let rig = Rig::start().await;
    for (path, field) in [
        ("/v1/messages?status=lost", "status"),
        ("/v1/messages?since=yesterday", "since"),
        ("/v1/messages?limit=0", "limit"),
        ("/v1/messages?colour=red", "colour"),
        ("/v1/events?after=7", "after"),
    ] {
        assert_eq!(rig.shop.get(path).await.refused(400, "invalid_request")["field"], field);
    }
    for path in ["/v1/messages/7", "/v1/messages/msg_0000000000000007", "/v2/messages"] {
        rig.shop.get(path).await.refused(404, "not_found");
    }
    rig.shop.call("DELETE", "/v1/messages", "").await.refused(405, "method_not_allowed");
}

#[tokio::test]
async fn a_body_may_fill_its_limit_and_no_more() {
    let rig = Rig::start().await;
    let one = message(json!({}));
    for (path, body, limit) in
        [("/v1/messages", &one, MIB), ("/v1/messages/batch", &json!({"messages": [one]}), 8 * MIB)]
    {
        let mut padded = body.to_string().into_bytes();
        padded.resize(limit + 1, b' ');
        rig.shop.call("POST", path, padded.clone()).await.refused(413, "body_too_large");
        padded.pop();
        rig.shop.call("POST", path, padded).await.json(202);
    }
}

fn head(more: &str) -> String {
    format!("POST /v1/messages HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {SHOP_KEY}\r\n{more}")
}

async fn begin(rig: &Rig, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(rig.shop.address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// The status of the answer before the gateway closed the connection, if there was one.
async fn last_word(mut stream: TcpStream) -> Option<u16> {
    let mut answer = String::new();
    in_time("the connection to close", stream.read_to_string(&mut answer)).await.unwrap();
    answer.split(' ').nth(1).map(|status| status.parse().unwrap())
}

#[tokio::test]
async fn slow_idle_and_oversized_requests_are_ended_while_others_are_served() {
    let rig = Rig::with(json!({"http": {"header_timeout": "2s", "body_timeout": "2s", "idle_timeout": "2s"}})).await;
    let chunk = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{}", 2 * MIB, " ".repeat(MIB + 1));
    let mut open = Vec::new();
    for (bytes, expected) in [
        (String::new(), None),
        ("GET /livez HTTP/1.1\r\nhost: localhost\r\n\r\n".into(), Some(200)),
        (head("content-le"), Some(408)),
        (head("content-length: 100\r\n\r\n{"), Some(408)),
        (head("content-length: 99999999999\r\n\r\n"), Some(413)),
        (head(&chunk), Some(413)),
        ("not http\r\n\r\n".into(), Some(400)),
    ] {
        open.push((begin(&rig, &bytes).await, bytes, expected));
    }
    rig.shop.send_until("delivered", json!({})).await;
    for (stream, bytes, expected) in open {
        assert_eq!(last_word(stream).await, expected, "{bytes:.200}");
    }
}

#[tokio::test]
async fn connections_over_the_limit_are_refused_until_some_close() {
    let rig = Rig::with(json!({"http": {"connections": 4}})).await;
    let mut idle = Vec::new();
    for _ in 0..4 {
        idle.push(begin(&rig, "").await);
    }
    assert_eq!(last_word(begin(&rig, &head("\r\n")).await).await, Some(503));
    drop(idle);
    let send = async || last_word(begin(&rig, "GET /readyz HTTP/1.1\r\nconnection: close\r\n\r\n").await).await;
    until("a free place", send, |&status| status == Some(200)).await;
}
