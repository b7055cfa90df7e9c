//! Codes, limits and templates are the cluster's, not a node's.

use crate::harness::Client;
use crate::harness::Rig;
use crate::harness::config::default_limits;
use serde_json::json;
use tokio::task::JoinSet;

/// Makes 21 calls at once, a third on each node, and counts those that give this answer.
async fn count<F: Future<Output = String> + Send + 'static>(
    clients: &[Client; 3],
    answer: &str,
    call: impl Fn(Client) -> F,
) -> usize {
    let calls: JoinSet<_> = clients.iter().cycle().take(21).cloned().map(call).collect();
    calls.join_all().await.iter().filter(|it| *it == answer).count()
}

#[tokio::test]
async fn three_nodes_send_one_code_approve_it_once_and_allow_five_guesses() {
    let rig = Rig::on_postgres("all", json!({"tenant": [default_limits()], "channel": [{"connections": 3}]})).await;
    let [second, third] = rig.add_two([json!({}), json!({})]).await;
    let clients = [&rig.shop, &second.shop, &third.shop].map(Client::clone);
    for round in 1..=6 {
        let (to, name) = (format!("+861390000000{round}"), format!("t{round}"));
        rig.shop.put_template(&name, json!({"text": "Code ${code}"})).await.json(200);
        let start = |client: Client| {
            let request = json!({"to": to, "template": name});
            async move { client.start_code(request).await.status.to_string() }
        };
        assert_eq!(count(&clients, "429", start).await, 20);
        let (code, answer, times) =
            if round % 2 == 0 { (rig.code(round).await, "approved", 1) } else { ("x".into(), "wrong", 5) };
        let check = |client: Client| {
            let guess = json!({"to": to, "code": code});
            async move { client.check_code(guess).await }
        };
        assert_eq!(count(&clients, answer, check).await, times);
        rig.code(round).await;
    }
    assert_eq!(rig.texts().len(), 6);
}

#[tokio::test]
async fn three_nodes_share_one_daily_limit_one_blocklist_and_one_usage() {
    let changes = json!({"tenant": [{"daily_parts": 8}], "channel": [{"connections": 3, "price": "0.045"}]});
    let rig = Rig::on_postgres("all", changes).await;
    let [second, third] = rig.add_two([json!({}), json!({})]).await;
    let clients = [&rig.shop, &second.shop, &third.shop].map(Client::clone);
    let send = |client: Client| async move { client.try_send(json!({})).await.status.to_string() };
    let path = format!("/v1/blocklist/{}", crate::harness::PHONE);
    second.shop.call("PUT", &path, r#"{"scope": "all"}"#).await.json(200);
    assert_eq!(count(&clients, "403", send).await, 21);
    assert_eq!(third.shop.call("DELETE", &path, "").await.status, 204);
    assert_eq!(count(&clients, "202", send).await, 8);
    second.shop.await_json("/v1/usage", json!({"total": {"delivered": 8, "cost": "0.36"}})).await;
}
