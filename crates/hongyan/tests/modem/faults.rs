//! Modems, SIMs and networks that fail.

use crate::harness::config::{self, FILE};
use crate::harness::process::{assert_says, hongyan};
use crate::harness::{PHONE, Process, Rig, assert_has, column, simulator};
use crate::{await_counts, await_down, modem, on, texts};
use hongyan_sim::modem::{Faults, Modem};
use serde_json::json;

const PIN: &str = "80417263";

#[tokio::test]
async fn a_refusal_fails_the_message_or_is_retried_as_its_code_says() {
    let modem = modem(Faults { refuse_with: Some(28), ..Faults::default() });
    let mut changes = on(modem.path(), json!({}));
    changes["class"] = json!({"transactional": {"first_retry": "1s"}});
    let rig = Rig::with(changes).await;
    let error = json!({"code": "invalid_destination", "raw": "+CMS ERROR: 28 unknown subscriber"});
    assert_has(&rig.shop.send_until("failed", json!({})).await, json!({"error": error}));
    modem.set_faults(Faults { refuse_with: Some(42), ..Faults::default() });
    let id = rig.shop.send(json!({})).await;
    await_counts(&modem, |counts| counts.submits == 2).await;
    modem.set_faults(Faults::default());
    assert_eq!(rig.shop.await_status(&id, "delivered").await["attempts"][0]["outcome"], "retry");
}

#[tokio::test]
async fn silence_after_the_pdu_is_in_doubt_and_silence_before_it_is_not() {
    let modem = modem(Faults { unanswered_one_in: Some(2), ..Faults::default() });
    let rig = Rig::with(on(modem.path(), json!({"response_timeout": "2s", "connect_timeout": "3s"}))).await;
    modem.set_faults(Faults { silent: true, ..Faults::default() });
    let first = rig.shop.send(json!({"text": "first"})).await;
    await_down(&rig, "did not answer").await;
    modem.set_faults(Faults { unanswered_one_in: Some(2), ..Faults::default() });
    assert_eq!(column(&rig.shop.await_status(&first, "delivered").await["attempts"], "/outcome"), ["accepted"]);
    let second = rig.shop.send_until("delivered", json!({"text": "second"})).await;
    assert_eq!(column(&second["attempts"], "/outcome"), ["in_doubt", "accepted"]);
    assert_eq!(texts(&modem), ["first", "second", "second"]);
}

#[tokio::test]
async fn messages_wait_for_the_network() {
    let modem = modem(Faults::default());
    let rig = Rig::with(on(modem.path(), json!({"heartbeat": "1s"}))).await;
    modem.set_faults(Faults { no_network: true, ..Faults::default() });
    await_down(&rig, "no network").await;
    let id = rig.shop.send(json!({})).await;
    modem.set_faults(Faults::default());
    assert_eq!(column(&rig.shop.await_status(&id, "delivered").await["attempts"], "/outcome"), ["accepted"]);
}

#[tokio::test]
async fn lines_that_nobody_asked_for_are_not_taken_for_answers() {
    let chatters = Faults { chatters: true, ..Faults::default() };
    let modem = Modem::start(Some(PIN.into()), Faults { no_network: true, ..chatters.clone() }, 10).unwrap();
    let rig = Rig::unlinked(on(modem.path(), json!({"pin": PIN}))).await;
    await_down(&rig, "no network").await;
    modem.set_faults(chatters);
    assert_eq!(column(&rig.shop.send_until("delivered", json!({})).await["attempts"], "/outcome"), ["accepted"]);
    modem.send_text(PHONE, "through the noise");
    rig.await_event(json!({"data": {"text": "through the noise"}})).await;
}

#[tokio::test]
async fn the_right_pin_is_given_again_after_a_loss_of_power() {
    let modem = Modem::start(Some(PIN.into()), Faults::default(), 10).unwrap();
    let rig = Rig::with(on(modem.path(), json!({"pin": PIN}))).await;
    modem.restart();
    rig.shop.send_until("delivered", json!({})).await;
    assert_eq!((modem.counts().setups, texts(&modem)), (2, vec!["hello".into()]));
    assert!(!rig.process.output().contains(PIN));
}

#[tokio::test]
async fn a_wrong_pin_is_tried_once_and_never_locks_the_sim() {
    let modem = Modem::start(Some(PIN.into()), Faults::default(), 10).unwrap();
    let mut rig = Rig::unlinked(on(modem.path(), json!({"pin": "0000", "connect_timeout": "2s"}))).await;
    await_down(&rig, "not tried again").await;
    // A change of reason shows that the gateway has connected again.
    for (silent, words) in [(true, "answer"), (false, "not tried again")] {
        modem.set_faults(Faults { silent, ..Faults::default() });
        await_down(&rig, words).await;
    }
    assert_eq!(modem.counts().wrong_pins, 1);
    for words in ["not tried again", "would lock the SIM"] {
        rig.crash_and_resume().await;
        await_down(&rig, words).await;
    }
    assert_eq!(modem.counts().wrong_pins, 2);
}

#[tokio::test]
async fn a_text_that_cannot_be_deleted_is_not_received_twice() {
    let modem = modem(Faults { refuse_deletions: true, ..Faults::default() });
    let rig = Rig::with(on(modem.path(), json!({"heartbeat": "1s"}))).await;
    modem.send_text(PHONE, "once");
    await_counts(&modem, |counts| counts.reads >= 3).await;
    modem.restart();
    await_counts(&modem, |counts| counts.setups == 2).await;
    modem.set_faults(Faults::default());
    await_counts(&modem, |counts| counts.stored == 0).await;
    assert_eq!(column(&rig.shop.events().await, "/data/text"), ["once"]);
}

#[tokio::test]
async fn the_channel_follows_a_device_that_goes_and_comes() {
    let folder = tempfile::tempdir().unwrap();
    let device = folder.path().join("modem").display().to_string();
    let rig = Rig::unlinked(on(&device, json!({}))).await;
    for text in ["first", "second"] {
        await_down(&rig, "cannot open").await;
        let id = rig.shop.send(json!({"text": text})).await;
        let mut modem = Process::start(&mut hongyan(folder.path(), &["simulate", "modem", "--link", &device]));
        modem.line(&format!("Phone {PHONE} received: {text}")).await;
        rig.shop.await_status(&id, "delivered").await;
        modem.signal(rustix::process::Signal::TERM);
        assert_eq!(modem.exit().await, Some(0));
    }
}

#[tokio::test]
async fn check_tries_the_modem_and_names_a_bad_setting() {
    let modem = modem(Faults::default());
    let mut rig = Rig::with(on(modem.path(), json!({}))).await;
    rig.stop().await;
    assert_says(&rig.command(&["check", "--config", FILE], 0).await, &["logs in"]);
    for (key, value) in
        [("pin", json!("12\"4")), ("sms_centre", json!("+86\"")), ("window", json!(2)), ("account", json!("a"))]
    {
        rig.edit(json!({"channel": [{key: value}]}));
        assert_says(&rig.command(&["check", "--config", FILE], 1).await, &[key]);
        rig.edit(json!({"channel": [{key: null}]}));
    }
}

#[tokio::test]
async fn only_the_host_that_is_named_opens_the_device() {
    let modem = modem(Faults::default());
    let mut changes = on(modem.path(), json!({"node": "another-host"}));
    let carrier = simulator().await;
    changes["channel"].as_array_mut().unwrap().push(config::channel("second", carrier.address()));
    let mut rig = Rig::unlinked(changes).await;
    assert_eq!(rig.shop.send_until("delivered", json!({})).await["channel"], "second");
    assert_eq!(modem.counts().setups, 0);
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    rig.reload(json!({"channel": [{"node": host}, {}]})).await.json(200);
    await_counts(&modem, |counts| counts.setups == 1).await;
}
