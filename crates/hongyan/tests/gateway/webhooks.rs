//! Posting events: signatures, retries, dead events, and where a tenant may have them sent.

use crate::harness::config::{BANK_KEY, HOOK, WEBHOOK_SECRET, bank};
use crate::harness::process::node;
use crate::harness::{Manner, PHONE, Post, Process, Receiver, Rig, SENDER, assert_has, column, string};
use serde_json::{Value, json};

/// A gateway whose first tenant may name loopback addresses.
async fn rig_with(webhooks: Value) -> Rig {
    Rig::with(json!({"tenant": [{"callback_networks": ["127.0.0.0/8"]}], "webhooks": webhooks})).await
}

/// What the official library makes of each post: its type, or the name of an error.
async fn verify(secret: &str, posts: &[Post]) -> Vec<String> {
    let verifier = Process::run(&mut node("verify.js", &[secret, &json!(posts).to_string()]), 0).await;
    serde_json::from_str(&verifier.stdout()).unwrap()
}

#[tokio::test]
async fn the_official_library_accepts_our_events_and_no_altered_one() {
    let rig = Rig::start().await;
    rig.shop.send(json!({"metadata": {"商品": "雁 😀"}})).await;
    rig.await_deliveries(1).await;
    rig.carrier.send_text(PHONE, SENDER, "谢谢");
    let mut posts = rig.hooks.await_posts(HOOK, 2).await;
    assert_eq!(posts[0].headers["content-type"], "application/json");
    assert_eq!(column(&json!(posts), "/headers/webhook-id"), column(&rig.shop.events().await, "/id"));
    posts.push(Post { body: posts[0].body.replace("雁", "燕"), ..posts[0].clone() });
    assert_eq!(
        verify(WEBHOOK_SECRET, &posts).await,
        ["message.delivered", "message.received", "WebhookVerificationError"]
    );
}

#[tokio::test]
async fn a_generated_secret_is_shown_to_the_operator_and_outlives_a_restart() {
    let mut rig = Rig::with(json!({"tenant": [{"webhook_secret": null}]})).await;
    let secret = string(&rig.admin.get("/admin/v1/tenants/shop").await.json(200)["webhook_secret"]);
    rig.crash_and_resume().await;
    rig.shop.send(json!({})).await;
    assert_eq!(verify(&secret, &rig.hooks.await_posts(HOOK, 1).await).await, ["message.delivered"]);
}

#[tokio::test]
async fn every_retry_has_the_same_id_and_body_even_after_a_crash() {
    let mut rig = rig_with(json!({"first_retry": "200ms"})).await;
    rig.hooks.behave(HOOK, Manner::Status(500));
    rig.shop.send(json!({})).await;
    rig.hooks.await_posts(HOOK, 2).await;
    rig.crash().await;
    rig.hooks.behave(HOOK, Manner::Status(200));
    let failed = rig.hooks.posts(HOOK).len();
    rig.resume(json!({})).await;
    let posts = rig.hooks.await_posts(HOOK, failed + 1).await;
    for post in &posts {
        assert_eq!((&post.headers["webhook-id"], &post.body), (&posts[0].headers["webhook-id"], &posts[0].body));
    }
    assert_eq!(verify(WEBHOOK_SECRET, &posts).await, vec!["message.delivered"; posts.len()]);
    rig.await_health(json!({"waiting_events": 0, "dead_events": 0})).await;
}

#[tokio::test]
async fn an_event_that_is_never_taken_is_dead_until_it_is_replayed() {
    let rig = Rig::with(json!({"tenant": [{}, bank()], "webhooks": {"first_retry": "100ms", "retry_for": "1s"}})).await;
    rig.hooks.behave(HOOK, Manner::Status(503));
    rig.shop.send_many(3, json!({})).await;
    let dead = json!({"type": "message.delivered", "error": "HTTP 503"});
    let dead = rig.shop.await_json("/v1/events/dead", json!({"data": [dead, dead, dead]})).await;
    let (mut ids, failed) = (column(&dead["data"], "/id"), rig.hooks.posts(HOOK).len());
    rig.await_health(json!({"waiting_events": 0, "dead_events": 3})).await;
    rig.hooks.behave(HOOK, Manner::Status(200));

    let (bank, replay_one) = (rig.tenant(BANK_KEY), format!("/v1/events/{}/retry", ids[0]));
    assert_eq!(bank.get("/v1/events/dead").await.json(200)["data"], json!([]));
    bank.call("POST", &replay_one, "").await.refused(404, "not_found");
    assert_eq!(rig.shop.call("POST", &replay_one, "").await.json(202), json!({"replayed": 1}));
    assert_eq!(rig.shop.call("POST", "/v1/events/retry", "").await.json(202), json!({"replayed": 2}));
    let mut posted = column(&json!(rig.hooks.await_posts(HOOK, failed + 3).await[failed..]), "/headers/webhook-id");
    posted.sort();
    ids.sort();
    assert_eq!(posted, ids);
    rig.await_health(json!({"waiting_events": 0, "dead_events": 0})).await;
}

#[tokio::test]
async fn a_callback_url_replaces_the_webhook_url() {
    let mut rig = rig_with(json!({})).await;
    let id = rig.shop.send(json!({"callback_url": rig.hooks.url("/orders/7?token=a%20b")})).await;
    assert_eq!(rig.hooks.await_posts("/orders/7?token=a%20b", 1).await[0].event["data"]["id"], id);
    rig.stop().await;
    assert_eq!(rig.hooks.posts(HOOK).len(), 0);
}

#[tokio::test]
async fn a_hung_endpoint_delays_no_other_even_on_its_own_server() {
    // Were the others to wait for a hung post to time out, the test's patience would end first.
    let rig = rig_with(json!({"timeout": "10m"})).await;
    let elsewhere = Receiver::start().await;
    rig.hooks.behave("/hung", Manner::Hang);
    let hung = rig.shop.send_many(600, json!({"callback_url": rig.hooks.url("/hung")})).await;
    rig.shop.await_status(&hung[599], "delivered").await;
    rig.hooks.await_posts("/hung", 1).await;
    for (server, path) in [(&rig.hooks, "/fine"), (&elsewhere, "/hung")] {
        rig.shop.send_many(50, json!({"callback_url": server.url(path)})).await;
        server.await_posts(path, 50).await;
    }
    rig.shop.send_many(50, json!({})).await;
    rig.await_deliveries(50).await;
    assert!(rig.hooks.posts("/hung").len() <= 128, "the posts that hang at once are bounded");
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_hang_times_out() {
    let rig = rig_with(json!({"timeout": "2s", "first_retry": "100ms", "retry_for": "1s"})).await;
    let target = Receiver::start().await;
    rig.hooks.behave("/moved", Manner::RedirectTo(target.url("/inner")));
    rig.hooks.behave("/hung", Manner::Hang);
    for path in ["/moved", "/hung"] {
        rig.shop.send_until("delivered", json!({"callback_url": rig.hooks.url(path)})).await;
    }
    let dead = rig.shop.await_json("/v1/events/dead", json!({"data": [{}, {}]})).await;
    assert_has(&dead["data"], json!([{"error": "no answer in 2s"}, {"error": "HTTP 307; redirects are not followed"}]));
    assert_eq!(target.posts("/inner").len(), 0);
}

#[tokio::test]
async fn a_callback_url_on_loopback_is_refused_in_every_spelling() {
    let rig = Rig::start().await;
    let port = rig.hooks.address.port();
    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]", "localhost", "LOCALHOST."] {
        let answer = rig.shop.try_send(json!({"callback_url": format!("http://{host}:{port}/inner")})).await;
        assert!(string(&answer.refused(422, "invalid_callback_url")["detail"]).contains("callback_networks"), "{host}");
    }
}

#[tokio::test]
async fn the_address_of_a_callback_url_is_checked_again_when_it_is_dialled() {
    let mut rig = rig_with(json!({"first_retry": "100ms", "retry_for": "1s"})).await;
    rig.cut_off().await;
    for host in ["127.0.0.1", "localhost"] {
        rig.shop.send(json!({"callback_url": format!("http://{host}:{}/inner", rig.hooks.address.port())})).await;
    }
    rig.stop().await;
    rig.heal();
    rig.resume(json!({"tenant": [{"callback_networks": null}]})).await;
    let dead = json!({"error": "the host is a private address outside this tenant's callback_networks"});
    rig.shop.await_json("/v1/events/dead", json!({"data": [dead, dead]})).await;
    assert_eq!(rig.hooks.posts("/inner").len(), 0);
}
