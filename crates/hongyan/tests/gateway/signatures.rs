//! The 【signature】 on texts to the mainland.

use crate::harness::config::{BANK_KEY, bank};
use crate::harness::{PHONE, Rig};
use serde_json::json;

#[tokio::test]
async fn a_tenants_signature_is_added_once_counted_and_its_own() {
    let rig = Rig::with(json!({"tenant": [{"signature": "示例商城"}, bank()]})).await;
    for (to, text, shown, parts) in [
        (PHONE, "测".repeat(64), format!("【示例商城】{}", "测".repeat(64)), 1),
        (PHONE, "a".repeat(65), format!("【示例商城】{}", "a".repeat(65)), 2),
        (PHONE, "【示例商城】你好".into(), "【示例商城】你好".into(), 1),
        ("+447400123456", "a".repeat(160), "a".repeat(160), 1),
    ] {
        let accepted = rig.shop.try_send(json!({"to": to, "text": text})).await.json(202);
        rig.shop.await_status(accepted["id"].as_str().unwrap(), "delivered").await;
        assert_eq!((rig.texts().pop().unwrap(), &accepted["parts"]), (shown, &json!(parts)));
    }
    rig.shop.try_send(json!({"text": "【工商银行】你好"})).await.refused(403, "signature_not_allowed");
    for (to, text) in [
        ("+8613800000001", "【示例商城】你好"),
        ("+8613800000001", "【【示例商城】你好"),
        ("+85251234567", "【示例商城】你好"),
    ] {
        rig.tenant(BANK_KEY).try_send(json!({"to": to, "text": text})).await.refused(403, "signature_not_allowed");
    }
    rig.tenant(BANK_KEY).send_until("delivered", json!({"text": "【某银行】你好"})).await;
}

#[tokio::test]
async fn a_carrier_that_adds_the_signature_gets_none_and_room_for_its_own() {
    let changes = json!({"tenant": [{"signature": "示例科技"}], "channel": [{"carrier_signature": "【示例科技】"}]});
    let (rig, _peer, mut link) = Rig::with_peer(changes).await;
    assert_eq!(rig.shop.try_send(json!({"text": "测".repeat(100)})).await.json(202)["parts"], 2);
    for (id, characters) in [("1", 61), ("2", 39)] {
        assert_eq!(link.take(id).await.short_message[6..], [0x6D, 0x4B].repeat(characters));
    }
    assert_eq!(rig.shop.try_send(json!({"text": "a".repeat(65)})).await.json(202)["parts"], 2);
}
