//! One campaign, fed by several nodes.

use crate::nodes::three_nodes;
use hongyan_sim::Faults;
use serde_json::json;
use std::time::Duration;

#[tokio::test(flavor = "multi_thread")]
async fn three_nodes_send_each_row_once_and_obey_an_order_given_to_any() {
    const ROWS: usize = 1500;
    let (rig, [second, third]) = three_nodes(json!({"window": 4})).await;
    rig.carrier.set_faults(Faults { response_delay: Duration::from_millis(20), ..Faults::default() });
    let campaign = rig.shop.draft(ROWS).await;
    second.shop.steer(&campaign, "start").await;
    rig.await_carrier(|counts| counts.texts >= 300).await;
    third.shop.steer(&campaign, "pause").await;
    let paused_at = rig.carrier.counts().texts;
    for node in [&rig.node, &second, &third] {
        node.shop.send_until("delivered", json!({"class": "marketing"})).await;
    }
    // Those three, and two windows for each link.
    assert!(rig.carrier.counts().texts <= paused_at + 3 + 3 * 2 * 4);

    rig.shop.steer(&campaign, "resume").await;
    assert_eq!(rig.audit_campaign(&campaign, ROWS).await, 0);
    for node in [&rig.node, &second, &third] {
        let metrics = node.admin.get("/metrics").await.text;
        let sent = metrics.lines().filter(|line| line.starts_with("sms_send_total{"));
        assert!(sent.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum::<usize>() > 3);
    }
    let events = rig.shop.events().await;
    assert_eq!(events.as_array().unwrap().iter().filter(|event| event["type"] == "campaign.finished").count(), 1);
}
