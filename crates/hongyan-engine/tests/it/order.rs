use crate::rig::{Carrier, Rig, accept, until};
use hongyan_channels::LinkEvent;
use hongyan_core::Class;
use hongyan_core::traffic::Outcome;
use hongyan_engine::ChannelState;
use std::time::Duration;

fn down() -> Carrier {
    let carrier = Carrier::default();
    carrier.0.lock().is_down = true;
    carrier
}

fn count(texts: &[String], word: &str) -> usize {
    texts.iter().filter(|text| text.contains(word)).count()
}

#[tokio::test]
async fn tenants_take_turns_and_each_keeps_its_order() {
    let carrier = down();
    let rig = Rig::start(&[&carrier], |_| {}).await;
    rig.send_many("shop", Class::Transactional, 1000).await;
    rig.send_many("bank", Class::Transactional, 100).await;
    carrier.emit(LinkEvent::Up);
    until(async || carrier.texts().len() == 1100).await;
    let texts = carrier.texts();
    assert_eq!(count(&texts[..200], "bank"), 100);
    let shop = texts.iter().filter_map(|text| text.strip_prefix("shop transactional ")?.parse::<usize>().ok());
    assert!(shop.eq(0..1000));
}

#[tokio::test]
async fn codes_go_first_and_a_campaign_keeps_moving() {
    let carrier = down();
    let rig = Rig::start(&[&carrier], |_| {}).await;
    rig.send_many("shop", Class::Marketing, 1000).await;
    rig.send_many("shop", Class::Otp, 1000).await;
    carrier.emit(LinkEvent::Up);
    until(async || carrier.texts().len() == 2000).await;
    let texts = carrier.texts();
    assert_eq!(texts[0], "shop otp 0");
    assert!((80..=110).contains(&count(&texts[..1000], "marketing")), "{}", count(&texts[..1000], "marketing"));
}

#[tokio::test]
async fn the_next_channel_stands_in_for_a_failure_but_never_takes_overflow() {
    let (first, second) = (Carrier::default(), Carrier::default());
    let rig = Rig::start(&[&first, &second], |settings| settings.channels[0].rate = Some(20.0)).await;
    rig.send_many("shop", Class::Transactional, 500).await;
    until(async || first.texts().len() >= 5).await;
    assert_eq!(second.texts().len(), 0);
    first.emit(LinkEvent::Down { reason: "reset".into() });
    until(async || first.texts().len() + second.texts().len() >= 500).await;
    assert!(rig.engine.stop(Duration::from_secs(30)).await);
    let mut all = [first.texts(), second.texts()].concat();
    assert!(all.len() == 500 && second.texts().len() > 100);
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 500);
}

#[tokio::test]
async fn an_outage_longer_than_the_retry_schedule_fails_nothing() {
    let carrier = Carrier::default();
    carrier.script(|_| Some(Outcome::Retry { raw: "0x08".into() }));
    let rig = Rig::start(&[&carrier], |settings| {
        settings.classes[Class::Transactional as usize].first_retry = Duration::from_millis(1)
    })
    .await;
    rig.send_many("shop", Class::Transactional, 200).await;
    until(async || rig.engine.health().channels[0].state == ChannelState::Failing).await;
    // Two windows were claimed before the channel was known to fail; the rest are probes.
    until(async || carrier.texts().len() >= 32 + 3).await;
    let refused = {
        let mut state = carrier.0.lock();
        state.script = Some(Box::new(accept));
        state.texts.len()
    };
    assert!(refused < 50, "{refused}");
    until(async || carrier.texts().len() == refused + 200).await;
    assert_eq!(rig.engine.health().failed, 0);
}
