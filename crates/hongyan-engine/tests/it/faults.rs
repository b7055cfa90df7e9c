use crate::rig::{Carrier, Fault, Rig, accept, until};
use hongyan_core::progress::Verdict;
use hongyan_core::{Record, Status};
use hongyan_engine::Code;
use std::time::Duration;

fn verdicts(record: &Record) -> Vec<Verdict> {
    record.progress.attempts().iter().map(|attempt| attempt.outcome().unwrap().verdict()).collect()
}

async fn check_replaced(mut first_time: impl FnMut() + Send + 'static) {
    let (carrier, mut submits) = (Carrier::default(), 0);
    carrier.script(move |text| {
        submits += 1;
        (submits == 1).then(&mut first_time).map_or_else(|| accept(text), |()| None)
    });
    let rig =
        Rig::start(&[&carrier], |settings| settings.channels[0].response_timeout = Duration::from_millis(100)).await;
    let record = rig.until_status(rig.send("one").await.unwrap(), Status::Submitted).await;
    assert_eq!((verdicts(&record), carrier.0.lock().links), (vec![Verdict::InDoubt, Verdict::Accepted], 2));
    assert!(rig.engine.metrics().contains("sms_workers_replaced_total 1\n"));
}

#[tokio::test]
async fn a_hung_worker_is_replaced_and_its_work_taken_back() {
    check_replaced(|| {}).await;
}

#[tokio::test]
async fn a_crashed_worker_is_replaced_and_its_work_taken_back() {
    check_replaced(|| panic!("a bug in a link")).await;
}

#[tokio::test]
async fn after_a_commit_of_unknown_result_the_key_gives_one_message_sent_once() {
    let carrier = Carrier::default();
    let rig = Rig::start(&[&carrier], |_| {}).await;
    rig.until_status(rig.send("first").await.unwrap(), Status::Submitted).await;
    *rig.fault.lock() = Fault::AnswerLost;
    assert_eq!(rig.send("second").await.unwrap_err().code, Code::Unavailable);
    until(async || carrier.texts().len() == 2).await;
    let record = rig.until_status(rig.send("second").await.unwrap(), Status::Submitted).await;
    assert_eq!(verdicts(&record), [Verdict::Accepted]);
    assert!(rig.engine.stop(Duration::from_secs(30)).await);
    assert_eq!(carrier.texts(), ["first", "second"]);
}

#[tokio::test]
async fn while_the_store_fails_answers_are_kept_and_receipts_are_asked_for_again() {
    let carrier = Carrier::default();
    let rig = Rig::start(&[&carrier], |_| {}).await;
    let fault = rig.fault.clone();
    carrier.script(move |text| {
        *fault.lock() = Fault::Full;
        accept(text)
    });
    let id = rig.send("one").await.unwrap();
    until(async || !rig.engine.is_ready()).await;
    assert!(rig.engine.is_live());
    assert_eq!(rig.send("two").await.unwrap_err().code, Code::Unavailable);
    carrier.report("one");
    until(async || carrier.0.lock().acknowledged == [false]).await;

    carrier.script(accept);
    *rig.fault.lock() = Fault::None;
    rig.until_status(id, Status::Submitted).await;
    carrier.report("one");
    rig.until_status(id, Status::Delivered).await;
    until(async || carrier.0.lock().acknowledged == [false, true]).await;
    rig.until_status(rig.send("two").await.unwrap(), Status::Submitted).await;
    assert_eq!(carrier.texts(), ["one", "two"]);
}

#[tokio::test]
async fn a_stop_that_runs_out_of_time_marks_what_is_in_doubt() {
    let carrier = Carrier::default();
    carrier.script(|_| None);
    let rig = Rig::start(&[&carrier], |_| {}).await;
    let id = rig.send("one").await.unwrap();
    until(async || carrier.texts().len() == 1).await;
    rig.engine.stop(Duration::from_secs(1)).await;
    until(async || rig.until_status(id, Status::Queued).await.progress.awaits_retry()).await;
    assert_eq!(verdicts(&rig.until_status(id, Status::Queued).await), [Verdict::InDoubt]);
}
