//! The routes over a real engine that has no channel, so that messages stay queued.

use super::*;
use axum::body::Body;
use futures_util::{FutureExt, StreamExt, stream};
use hongyan_channels::{SmppChannel, SmppSettings};
use hongyan_engine::{Settings, Tenant};
use http_body_util::BodyExt;
use serde_json::{Value, json};

const SHOP: &str = "key-of-shop";
const BANK: &str = "key-of-bank";
const TOKEN: &str = "token-of-operator";

struct Gateway {
    public: Door,
    admin: Door,
    _folder: tempfile::TempDir,
}

async fn gateway(token: Option<&str>) -> Gateway {
    let folder = tempfile::tempdir().unwrap();
    let tenant = |name: &str| Tenant { api_keys: vec![format!("key-of-{name}").into()], ..Tenant::new(name.into()) };
    let channel = SmppSettings { address: "127.0.0.1:1".into(), account: "a".into(), ..SmppSettings::default() };
    let channel = SmppChannel::new(channel).unwrap();
    let settings = Settings {
        default_region: "CN".parse().ok(),
        tenants: vec![tenant("shop"), tenant("bank")],
        channels: vec![hongyan_engine::ChannelSettings::new("carrier".into(), Arc::new(channel))],
        // So that no link is opened, and messages stay queued.
        roles: "doors,background".parse().unwrap(),
        ..Settings::new("made up".into())
    };
    let store = hongyan_store::Sqlite::open(&folder.path().join("store.db")).unwrap();
    let engine = Engine::start(settings, Arc::new(store)).await.unwrap();
    Gateway {
        public: Door::public(
            engine.clone(),
            DoorSettings { public_url: Some("https://sms.example.com".into()), ..DoorSettings::default() },
        ),
        admin: Door::admin(engine, DoorSettings::default(), token.map(Into::into), Router::new()),
        _folder: folder,
    }
}

impl Door {
    async fn ask(&self, key: &str, line: &str, body: impl Into<Body>) -> (u16, Value) {
        let (method, uri) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(uri).header("authorization", format!("bearer {key}"));
        let (head, body) = self.answer(request.body(body.into()).unwrap(), [127, 0, 0, 1].into()).await.into_parts();
        assert_eq!(
            head.headers[CONTENT_TYPE],
            if head.status.is_success() { JSON } else { crate::problem::MEDIA_TYPE },
            "{line}"
        );
        (head.status.as_u16(), serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap())
    }

    async fn send(&self, key: &str, message: Value) -> String {
        let (status, answer) = self.ask(key, "POST /v1/messages", format!("\u{feff}{message}")).await;
        assert_eq!(status, 202, "{answer}");
        answer["id"].as_str().unwrap().into()
    }

    async fn ids(&self, key: &str, uri: &str) -> Vec<String> {
        let (status, list) = self.ask(key, &format!("GET {uri}"), ()).await;
        assert_eq!(status, 200, "{list}");
        list["data"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into()).collect()
    }
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_never_repeats_a_value() {
    let gateway = gateway(None).await;
    for (line, body, status, code, field) in [
        ("POST /v1/messages", r#"{"to":"13800000001","text":"hush""#, 400, "invalid_json", None),
        ("POST /v1/messages", r#"["13800000001","hush"]"#, 400, "invalid_json", None),
        ("POST /v1/messages", r#"{"text":"hush"}"#, 400, "invalid_request", Some("to")),
        ("POST /v1/messages", r#"{"to":13800000001,"text":"hush"}"#, 400, "invalid_request", Some("to")),
        ("POST /v1/messages", r#"{"to":"138","text":"hush"}"#, 422, "invalid_number", Some("to")),
        ("POST /v1/messages", r#"{"to":"13800000001","txet":"hush"}"#, 400, "invalid_request", Some("txet")),
        ("POST /v1/messages", r#"{"to":"13800000001","text":"a","text":"hush"}"#, 400, "invalid_request", Some("text")),
        (
            "POST /v1/messages",
            r#"{"to":"13800000001","text":"a","class":"hush"}"#,
            400,
            "invalid_request",
            Some("class"),
        ),
        ("POST /v1/messages", r#"{"to":"13800000001","text":"a","class":5}"#, 400, "invalid_request", Some("class")),
        ("POST /v1/messages", r#"{"to":"13800000001","text":"a","ttl":300}"#, 400, "invalid_request", Some("ttl")),
        ("POST /v1/messages/batch", r#"{"messages":"hush"}"#, 400, "invalid_request", Some("messages")),
        ("GET /v1/messages?colour=hush", "", 400, "invalid_request", Some("colour")),
        ("GET /v1/messages?limit=0", "", 400, "invalid_request", Some("limit")),
        ("GET /v1/messages?since=hush", "", 400, "invalid_request", Some("since")),
        ("GET /v1/messages?tenant=bank", "", 400, "invalid_request", Some("tenant")),
        ("GET /v1/events?after=hush", "", 400, "invalid_request", Some("after")),
        ("GET /v1/messages/%ff", "", 404, "not_found", None),
        ("POST /v1/events/evt_0000000000000001/retry", "", 404, "not_found", None),
        ("GET /hush", "", 404, "not_found", None),
        ("DELETE /v1/messages", "", 405, "method_not_allowed", None),
    ] {
        let (found, problem) = gateway.public.ask(SHOP, line, body).await;
        assert_eq!(
            (found, problem["code"].as_str(), problem["field"].as_str()),
            (status, Some(code), field),
            "{line} {body}"
        );
        assert!(!problem.to_string().contains("hush"), "{problem}");
    }
}

#[tokio::test]
async fn a_body_over_its_limit_is_refused_but_the_key_is_checked_first() {
    let (gateway, large) = (gateway(None).await, " ".repeat(payload::LARGEST + 1));
    assert_eq!(gateway.public.ask(SHOP, "POST /v1/messages", large.clone()).await.0, 413);
    assert_eq!(gateway.public.ask("wrong", "POST /v1/messages", large).await.0, 401);
}

#[tokio::test]
async fn a_bad_item_of_a_batch_fails_only_itself() {
    let (gateway, good) = (gateway(None).await, json!({"to": "13800000001", "text": "a"}));
    let batch = json!({"messages": [{"colour": 1}, good, 7, {"to": "1", "text": "a"}, good]});
    let (status, answer) = gateway.public.ask(SHOP, "POST /v1/messages/batch", batch.to_string()).await;
    let words: Vec<_> = answer["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["status"].as_str().or(item["error"]["code"].as_str()).unwrap())
        .collect();
    assert_eq!((status, words), (202, vec!["invalid_request", "queued", "invalid_json", "invalid_number", "queued"]));
    assert_eq!(answer["data"][0]["error"]["field"], "colour");
    let too_many = json!({"messages": vec![good; 1001]});
    assert_eq!(gateway.public.ask(SHOP, "POST /v1/messages/batch", too_many.to_string()).await.1["field"], "messages");
}

#[tokio::test]
async fn a_tenant_sees_its_own_messages_and_the_operator_all_but_never_a_code() {
    let Gateway { public, admin, _folder } = gateway(Some(TOKEN)).await;
    let id = public.send(SHOP, json!({"to": "13800000001", "text": "Code hush", "class": "otp"})).await;
    assert_eq!(public.ask(BANK, &format!("GET /v1/messages/{id}"), ()).await.0, 404);
    assert_eq!(public.ask(TOKEN, &format!("GET /v1/messages/{id}"), ()).await.0, 401);
    assert_eq!(admin.ask(SHOP, &format!("GET /admin/v1/messages/{id}"), ()).await.0, 401);
    assert_eq!(admin.ask(SHOP, "POST /v1/messages", ()).await.0, 404);
    let (_, message) = admin.ask(TOKEN, &format!("GET /admin/v1/messages/{id}"), ()).await;
    assert_eq!(json!([message["tenant"], message["text"], message["ttl"]]), json!(["shop", null, "5m"]));
    assert_eq!(admin.ids(TOKEN, "/admin/v1/messages").await, [id]);
    assert_eq!(admin.ids(TOKEN, "/admin/v1/messages?tenant=bank").await, [""; 0]);
}

#[tokio::test]
async fn without_a_token_the_operator_api_says_that_it_is_off() {
    let gateway = gateway(None).await;
    for path in [
        "/health",
        "/admin/v1/channels",
        "/admin/v1/tenants/shop",
        "/admin/v1/receipts/unmatched",
        "/admin/v1/events/dead",
    ] {
        assert_eq!(gateway.admin.ask("", &format!("GET {path}"), ()).await.1["code"], "admin_off");
    }
}

#[tokio::test]
async fn a_search_takes_an_unescaped_plus_and_goes_on_from_its_cursor() {
    let Gateway { public, _folder, .. } = gateway(None).await;
    let message = json!({"to": "+447400123456", "text": "a"});
    let (older, newer) = (public.send(SHOP, message.clone()).await, public.send(SHOP, message).await);
    let uri = "/v1/messages?to=+447400123456&since=2024-06-01T08:00:00+08:00&limit=1";
    let (_, page) = public.ask(SHOP, &format!("GET {uri}"), ()).await;
    assert_eq!(page["data"][0]["id"], newer);
    assert_eq!(public.ids(SHOP, &format!("{uri}&cursor={}", page["next"].as_str().unwrap())).await, [older]);
    assert_eq!(public.ids(SHOP, &format!("{uri}&until=2024-02-01T00:00:00Z")).await, [""; 0]);
}

#[tokio::test]
async fn a_pulled_event_has_an_id_and_is_passed_by_its_cursor() {
    let Gateway { public, _folder, .. } = gateway(None).await;
    let id = public.send(SHOP, json!({"to": "13800000001", "text": "a"})).await;
    assert_eq!(public.ask(SHOP, &format!("POST /v1/messages/{id}/cancel"), ()).await.1["status"], "cancelled");
    let (_, page) = public.ask(SHOP, "GET /v1/events?after=", ()).await;
    assert_eq!(json!([page["data"][0]["type"], page["data"][0]["data"]["id"]]), json!(["message.cancelled", id]));
    assert!(page["data"][0]["id"].as_str().unwrap().starts_with("evt_"));
    let rest = public.ask(SHOP, &format!("GET /v1/events?after={}", page["next"].as_str().unwrap()), ()).await;
    assert_eq!(rest, (200, json!({"data": [], "next": null})));
}

#[tokio::test]
async fn the_description_has_every_route_and_every_schema_that_it_names() {
    let Gateway { public, _folder, .. } = gateway(None).await;
    let (_, api) = public.ask("", "GET /openapi.json", ()).await;
    assert_eq!(api["servers"][0]["url"], "https://sms.example.com");
    // A router can list its paths only through `Debug`.
    let router = format!("{:?}", public_routes().split_for_parts().0);
    let paths: Vec<_> =
        router.split('"').filter(|word| word.starts_with('/') && *word != "/" && !word.contains('*')).collect();
    assert!(paths.contains(&"/v1/messages/{id}/retry"), "{router}");
    for path in paths {
        for method in ["get", "post", "put", "delete"] {
            let (status, _) =
                public.ask("", &format!("{} {}", method.to_uppercase(), path.replace("{id}", "1")), ()).await;
            let expected = match api["paths"][path].get(method) {
                None => 405,
                Some(operation) if operation.get("security").is_some() => 200,
                Some(_) => 401,
            };
            assert_eq!(status, expected, "{method} {path}");
        }
    }
    for reference in api.to_string().split('"').filter_map(|word| word.strip_prefix('#')) {
        assert!(api.pointer(reference).is_some(), "{reference}");
    }
}

#[tokio::test]
async fn strangers_bodies_leave_the_tenants_their_memory() {
    let Gateway { public, _folder, .. } = gateway(None).await;
    let (large, line) = (" ".repeat(payload::LARGEST - 100), "POST /callbacks/carrier");
    let endless = || Body::from_stream(stream::iter([std::io::Result::Ok(large.clone())]).chain(stream::pending()));
    let mut held = Vec::from_iter((0..64).map(|_| Box::pin(public.ask("", line, endless()))));
    assert!(held.iter_mut().all(|request| request.now_or_never().is_none()));
    assert_eq!(public.ask("", line, large.clone()).await.1["code"], "overloaded");
    let message = json!({"to": "13800000001", "text": "a"});
    assert_eq!(public.ask(SHOP, "POST /v1/messages", format!("{large}{message}")).await.0, 202);
}
