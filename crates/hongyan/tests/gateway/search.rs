//! Finding messages again.

use crate::harness::{OTHER_PHONE, Rig, column, string, time, until};
use hongyan_sim::Behaviour;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

#[tokio::test]
async fn a_search_finds_by_number_reference_status_and_time_also_after_a_crash() {
    let mut rig = Rig::start().await;
    let mut times = Vec::new();
    for (status, changes) in [
        ("delivered", json!({"text": "a", "reference": "订单 1"})),
        ("delivered", json!({"text": "b", "reference": "two", "to": OTHER_PHONE})),
        ("failed", json!({"text": "c", "reference": "two", "to": Behaviour::Refused.number()})),
        ("delivered", json!({"text": "d"})),
    ] {
        let created = time(&rig.shop.send_until(status, changes).await["created_at"]);
        until("the clock to move on", async || Timestamp::now(), |&now| now > created + SignedDuration::from_millis(1))
            .await;
        times.push(created);
    }
    for _ in 0..2 {
        for (query, texts) in [
            ("", "dcba"),
            ("to=%2B8613800000001", "da"),
            ("to=138%200000%200002", "b"),
            ("to=13800000003", ""),
            ("reference=two", "cb"),
            ("reference=%E8%AE%A2%E5%8D%95%201", "a"),
            ("reference=tw", ""),
            ("status=failed", "c"),
            ("status=delivered&reference=two", "b"),
            ("to=13800000001&reference=two", ""),
            (&format!("since={}", times[2]), "dc"),
            (&format!("since={}&until={}", times[1], times[3]), "cb"),
        ] {
            assert_eq!(column(&rig.shop.search(query).await, "/text").concat(), texts, "{query}");
        }
        rig.crash_and_resume().await;
    }
}

#[tokio::test]
async fn a_search_finds_what_was_accepted_a_moment_ago() {
    let rig = Rig::start().await;
    for reference in 0..20 {
        let id = rig.shop.send(json!({"reference": reference.to_string()})).await;
        assert_eq!(column(&rig.shop.search(&format!("reference={reference}")).await, "/id"), [id]);
    }
}

#[tokio::test]
async fn pages_hold_each_message_once_newest_first_while_more_arrive() {
    let rig = Rig::start().await;
    let same = json!({"to": OTHER_PHONE, "reference": "same"});
    let mut ids = rig.shop.send_many(25, same.clone()).await;
    ids.reverse();
    for query in ["limit=10", "limit=10&reference=same", "limit=10&to=13800000002"] {
        let first = rig.shop.get(&format!("/v1/messages?{query}")).await.json(200);
        assert_eq!(column(&first["data"], "/id"), ids[..10]);
        let newer = rig.shop.send(same.clone()).await;
        let second = rig.shop.get(&format!("/v1/messages?{query}&cursor={}", string(&first["next"]))).await.json(200);
        assert_eq!(column(&second["data"], "/id"), ids[10..20]);
        ids.insert(0, newer);
        assert_eq!(column(&rig.shop.search(query).await, "/id"), ids);
    }
}
