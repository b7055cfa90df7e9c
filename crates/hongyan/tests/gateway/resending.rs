//! Messages that a carrier took and that are sent again.

use crate::harness::{PHONE, Rig, assert_has, column};
use hongyan_sim::Faults;
use serde_json::json;

#[tokio::test]
async fn a_passing_cause_gives_three_sends_and_one_event_but_not_for_a_code() {
    let changes =
        json!({"class": {"transactional": {"first_retry": "50ms"}}, "channel": [{"resend_codes": ["UNDEL*"]}]});
    let (rig, _peer, mut link) = Rig::with_peer(changes).await;
    for (class, stats, status) in [
        ("transactional", &["UNDELIV", "UNDELIV", "UNDELIV"][..], "undelivered"),
        ("transactional", &["UNDELIV", "DELIVRD"], "delivered"),
        ("transactional", &["REJECTD"], "undelivered"),
        ("otp", &["UNDELIV"], "undelivered"),
    ] {
        let id = rig.shop.send(json!({"class": class})).await;
        for (send, stat) in stats.iter().enumerate() {
            link.take(&format!("{id}{send}")).await;
            link.report(PHONE, &format!("{id}{send}"), stat).await;
        }
        assert_eq!(column(&rig.shop.await_status(&id, status).await["attempts"], "/outcome").len(), stats.len());
    }
    assert_eq!(
        column(&rig.shop.events().await, "/data/status"),
        ["undelivered", "delivered", "undelivered", "undelivered"]
    );
}

#[tokio::test]
async fn a_code_with_no_receipt_goes_again_by_the_next_channel_only_if_the_route_says_so() {
    let route = |name: &str| json!({"name": name, "channels": {"carrier": 1}, "fallback": ["second"]});
    let mut eager = route("eager");
    (eager["match"], eager["resend_otp_after"]) = (json!({"tag": "eager"}), json!("300ms"));
    let (rig, second) = Rig::with_second(json!({"route": [eager, route("rest")]})).await;
    rig.carrier.set_faults(Faults { no_receipts: true, ..Faults::default() });
    rig.shop.send_until("submitted", json!({"class": "otp"})).await;
    rig.shop.send_until("submitted", json!({"tag": "eager"})).await;
    let code = rig.shop.send_until("delivered", json!({"class": "otp", "tag": "eager", "text": "Code 481516"})).await;
    assert_has(&code["attempts"], json!([{"channel": "carrier"}, {"channel": "second"}]));
    assert_eq!(second.received().into_iter().map(|it| it.text).collect::<Vec<_>>(), ["Code 481516"]);
}
