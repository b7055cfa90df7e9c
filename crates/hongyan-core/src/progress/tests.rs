use super::*;
use crate::example;
use crate::policy::{ClassPolicy, InDoubt};
use crate::time::{DAY, HOUR, MINUTE};
use crate::traffic::{Outcome, ReceiptState, Rejection};
use crate::{Class, Record};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SECOND: Duration = Duration::from_secs(1);

/// One message, a clock, and a carrier that numbers what it accepts.
struct Life {
    progress: Progress,
    now: Time,
    policy: ClassPolicy,
    outage: bool,
    can_move: bool,
    is_newly_approved: bool,
    note: Option<Box<Note>>,
    resend: Resend,
    cause: Cause,
    receipts: Option<Receipts>,
    total: u8,
    ids: u8,
}

fn retry() -> Outcome {
    Outcome::Retry { raw: "0x08".into() }
}

fn rejected() -> Outcome {
    Outcome::Rejected { cause: Rejection::Destination, raw: "0x0B".into() }
}

impl Life {
    fn new(total: u8) -> Self {
        let Record { message, progress } = example::record(example::message(1));
        Self {
            progress,
            now: message.created_at,
            policy: ClassPolicy::default_for(Class::Transactional),
            outage: false,
            can_move: false,
            is_newly_approved: false,
            note: None,
            resend: Resend::Never,
            cause: Cause::default(),
            receipts: Some(Receipts { settle: Settle::All, timeout: 3 * DAY, poll_after: None }),
            total,
            ids: 0,
        }
    }

    fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        self.progress.wake(self.now);
    }

    fn claim(&mut self, channel: &str) -> Option<Attempt> {
        let name = &channel.into();
        let reference = self.progress.made as u8;
        let offer = Offer {
            tariff: Default::default(),
            term: Term(1),
            channel: name,
            account: name,
            receipts: self.receipts,
            resend: self.resend,
            total: self.total,
            reference,
        };
        self.progress.claim(&offer, self.now).cloned()
    }

    /// `None` accepts the part under the next id.
    fn answer(&mut self, index: u8, outcome: Option<Outcome>) {
        let outcome = outcome.unwrap_or_else(|| {
            self.ids += 1;
            Outcome::Accepted { carrier_id: self.ids.to_string().into() }
        });
        let circumstances = Circumstances {
            now: self.now,
            policy: &self.policy,
            outage: self.outage,
            can_move: self.can_move,
            is_newly_approved: self.is_newly_approved,
            chance: 0.5,
        };
        self.progress.answer(
            Answer { attempt: self.progress.made, index, outcome, millis: 1, note: self.note.clone() },
            &circumstances,
        );
    }

    fn send(&mut self, channel: &str, outcomes: &[Option<Outcome>]) -> Attempt {
        let attempt = self.claim(channel).expect("the message is due");
        assert_eq!(attempt.parts.len(), outcomes.len());
        for (part, outcome) in attempt.parts.iter().zip(outcomes) {
            self.answer(part.index, outcome.clone());
        }
        attempt
    }

    fn hear(&mut self, channel: &str, id: u8, state: ReceiptState) -> Status {
        let receipt = example::receipt(&id.to_string(), state);
        if let Some(place) = self.progress.find(channel, &receipt.carrier_id) {
            self.progress.hear(place, &receipt, self.cause, self.now);
        }
        self.progress.status()
    }

    fn ended(&self) -> (Status, Option<Fault>) {
        assert_eq!(self.progress.stage(), Stage::Ended);
        (self.progress.status(), self.progress.trouble().and_then(|entry| entry.fault))
    }

    fn wait(&self) -> Duration {
        match self.progress.stage() {
            Stage::Waiting { due } => due.since(self.now),
            stage => panic!("not waiting: {stage:?}"),
        }
    }
}

use ReceiptState::{Delivered, Pending, Undelivered};

#[test]
fn a_delivered_message_has_three_entries_and_one_final_change() {
    let mut life = Life::new(1);
    life.send("a", &[None]);
    life.hear("a", 1, Delivered);
    let entries: Vec<_> = life.progress.timeline().iter().map(|e| (e.status, e.version, e.is_final)).collect();
    assert_eq!(
        entries,
        [(Status::Queued, Some(1), false), (Status::Submitted, Some(2), false), (Status::Delivered, Some(3), true)]
    );
}

#[test]
fn delivered_never_changes_and_every_receipt_is_in_the_timeline() {
    let mut life = Life::new(1);
    life.send("a", &[None]);
    for state in [Delivered, Pending, Undelivered, Delivered] {
        assert_eq!(life.hear("a", 1, state), Status::Delivered);
    }
    assert_eq!((life.progress.version(), life.progress.timeline().len()), (3, 6));
}

#[test]
fn a_late_receipt_corrects_unknown_and_undelivered_with_new_versions() {
    let mut life = Life::new(1);
    life.send("a", &[None]);
    life.pass(3 * DAY - SECOND);
    assert_eq!(life.progress.status(), Status::Submitted);
    life.pass(SECOND);
    assert_eq!(life.ended(), (Status::Unknown, Some(Fault::NoReceipt)));
    assert_eq!(life.hear("a", 1, Undelivered), Status::Undelivered);
    life.hear("a", 1, Delivered);
    assert_eq!((life.ended(), life.progress.version()), ((Status::Delivered, None), 5));
}

#[test]
fn without_receipts_submitted_is_final() {
    let mut life = Life::new(1);
    life.receipts = None;
    life.send("a", &[None]);
    life.pass(9 * DAY);
    assert_eq!(life.ended(), (Status::Submitted, None));
}

#[test]
fn three_retries_back_off_and_then_the_message_fails_and_can_be_replayed() {
    let mut life = Life::new(1);
    for seconds in [30, 60, 120] {
        life.send("a", &[Some(retry())]);
        assert_eq!(life.wait().as_secs_f64().round(), f64::from(seconds));
        assert!(life.progress.awaits_retry() && life.claim("a").is_none());
        life.pass(life.wait());
    }
    life.send("a", &[Some(retry())]);
    assert_eq!(life.ended(), (Status::Failed, Some(Fault::AttemptsExhausted)));
    life.pass(2 * DAY);
    assert_eq!(life.progress.replay(DAY, false, life.now), Ok(()));
    life.send("a", &[Some(retry())]);
    assert_eq!(life.progress.status(), Status::Queued);
}

#[test]
fn throttling_and_outages_spend_no_retries_and_the_record_stays_small() {
    let mut life = Life::new(1);
    life.outage = true;
    let refusals = [retry(), Outcome::Throttled { raw: "0x58".into() }, Outcome::AccountFault { raw: "0x0A".into() }];
    for outcome in refusals.iter().cycle().take(300) {
        life.send("a", &[Some(outcome.clone())]);
        life.pass(life.wait());
    }
    assert_eq!((life.progress.attempts().len(), life.progress.timeline().len()), (MOST_ATTEMPTS, MOST_ENTRIES));
    life.send("a", &[None]);
    assert_eq!(life.progress.status(), Status::Submitted);
}

#[test]
fn resends_of_a_message_in_doubt_are_bounded_even_in_an_outage() {
    let mut life = Life::new(1);
    life.outage = true;
    for _ in 0..4 {
        life.send("a", &[Some(Outcome::InDoubt)]);
    }
    assert_eq!(life.ended().0, Status::Failed);
}

#[test]
fn a_class_can_hold_what_is_in_doubt() {
    let mut life = Life::new(1);
    life.policy.in_doubt = InDoubt::Hold;
    life.send("a", &[Some(Outcome::InDoubt)]);
    assert_eq!(life.ended(), (Status::Unknown, Some(Fault::InDoubt)));
}

#[test]
fn a_retry_on_the_same_channel_sends_the_missing_parts_under_the_same_reference() {
    let mut life = Life::new(3);
    let first = life.send("a", &[None, Some(retry()), None]);
    life.pass(MINUTE);
    let second = life.send("a", &[None]);
    assert_eq!((second.parts[0].index, second.reference), (2, first.reference));
    assert_eq!(
        [3, 1, 2].map(|id| life.hear("a", id, Delivered)),
        [Status::Submitted, Status::Submitted, Status::Delivered]
    );
}

#[test]
fn another_channel_sends_every_part_and_the_broken_attempt_decides_nothing() {
    let mut life = Life::new(2);
    let first = life.send("a", &[None, Some(retry())]);
    life.pass(MINUTE);
    assert_ne!(life.send("b", &[None, None]).reference, first.reference);
    assert_eq!(life.hear("a", 1, Undelivered), Status::Submitted);
    assert_eq!([2, 3].map(|id| life.hear("b", id, Delivered)), [Status::Submitted, Status::Delivered]);
}

#[test]
fn one_failed_part_fails_its_attempt() {
    let mut life = Life::new(2);
    life.send("a", &[None, Some(rejected())]);
    assert_eq!(life.ended(), (Status::Failed, Some(Fault::InvalidDestination)));
    assert_eq!(life.hear("a", 1, Delivered), Status::Failed);

    let mut life = Life::new(2);
    life.send("a", &[None, None]);
    assert_eq!(life.hear("a", 2, Undelivered), Status::Undelivered);
    assert_eq!(life.hear("a", 1, Delivered), Status::Undelivered);
    assert_eq!(life.hear("a", 2, Delivered), Status::Delivered);
}

#[test]
fn the_channels_rule_says_which_receipts_settle_a_long_message() {
    for (settle, by_first, by_last) in [
        (Settle::All, false, false),
        (Settle::First, true, false),
        (Settle::Last, false, true),
        (Settle::Any, true, true),
    ] {
        for (id, settles) in [(1, by_first), (3, by_last)] {
            let mut life = Life::new(3);
            life.receipts = Some(Receipts { settle, timeout: DAY, poll_after: None });
            life.send("a", &[None, None, None]);
            life.hear("a", id, Delivered);
            life.pass(DAY);
            let expected = if settles { Status::Delivered } else { Status::Unknown };
            assert_eq!(life.ended().0, expected, "{settle}, part {id}");
        }
    }
}

#[test]
fn a_receipt_that_comes_before_the_last_answer_counts() {
    let mut life = Life::new(2);
    life.receipts = Some(Receipts { settle: Settle::First, timeout: DAY, poll_after: None });
    life.claim("a");
    life.answer(1, None);
    assert_eq!(life.hear("a", 1, Delivered), Status::Queued);
    life.answer(2, None);
    assert_eq!(life.ended(), (Status::Delivered, None));
}

#[test]
fn parts_that_share_one_id_are_reported_in_turn() {
    let mut life = Life::new(2);
    let same = Some(Outcome::Accepted { carrier_id: "007".into() });
    life.send("a", &[same.clone(), same]);
    assert_eq!([7, 7].map(|id| life.hear("a", id, Delivered)), [Status::Submitted, Status::Delivered]);
}

#[test]
fn expired_means_that_nothing_reached_a_carrier() {
    for (outcomes, expected) in [
        ([Some(retry()), Some(Outcome::Unsent)], (Status::Expired, Some(Fault::Expired))),
        ([None, Some(retry())], (Status::Unknown, Some(Fault::Interrupted))),
        ([Some(Outcome::InDoubt), Some(Outcome::Unsent)], (Status::Unknown, Some(Fault::Interrupted))),
    ] {
        let mut life = Life::new(2);
        life.send("a", &outcomes);
        life.now = life.now + DAY;
        assert!(life.claim("a").is_none());
        assert_eq!(life.ended(), expected);
    }
}

#[test]
fn cancel_loses_to_a_claim_unless_the_claim_wrote_nothing() {
    let mut life = Life::new(1);
    life.claim("a");
    assert_eq!(life.progress.cancel(life.now), Err(Conflict::HandedOver));
    life.answer(1, Some(Outcome::Unsent));
    assert!(life.progress.attempts().is_empty());
    assert_eq!([(); 2].map(|()| life.progress.cancel(life.now)), [Ok(()), Ok(())]);
    assert!(life.claim("a").is_none());
    assert_eq!(life.progress.replay(DAY, false, life.now), Err(Conflict::Status(Status::Cancelled)));
}

#[test]
fn the_ttl_of_a_scheduled_message_starts_when_it_is_due() {
    let mut life = Life::new(1);
    let message = Message { send_at: Some(life.now + 2 * DAY), ..example::message(1) };
    life.progress = Progress::new(&message, "default".into());
    assert!(life.claim("a").is_none());
    let statuses = [DAY, DAY, DAY].map(|time| {
        life.pass(time);
        life.progress.status()
    });
    assert_eq!(statuses, [Status::Scheduled, Status::Queued, Status::Expired]);
}

#[test]
fn after_a_replay_an_old_attempt_can_only_deliver_and_only_the_same_message() {
    for (amended, expected) in [(false, Status::Delivered), (true, Status::Submitted)] {
        let mut life = Life::new(1);
        life.send("a", &[None]);
        life.pass(3 * DAY);
        life.progress.replay(DAY, amended, life.now).unwrap();
        life.send("a", &[None]);
        assert_eq!(life.hear("a", 1, Undelivered), Status::Submitted);
        assert_eq!(life.hear("a", 1, Delivered), expected);
    }
}

#[test]
fn a_fault_of_the_channel_moves_the_message_on_and_a_fault_of_the_recipient_does_not() {
    for outcome in [retry(), Outcome::AccountFault { raw: "0x0A".into() }] {
        let mut life = Life { can_move: true, ..Life::new(1) };
        life.send("a", &[Some(outcome)]);
        assert_eq!((life.wait(), life.progress.way().as_str()), (Duration::ZERO, "default////a"));
        life.send("b", &[Some(rejected())]);
        assert_eq!(life.ended(), (Status::Failed, Some(Fault::InvalidDestination)));
    }
    let mut life = Life { can_move: true, ..Life::new(2) };
    life.send("a", &[None, Some(retry())]);
    assert_eq!(life.progress.way(), "default");
}

fn resending_on_a_passing_cause() -> Life {
    let cause = Cause { is_passing: true, is_recipients: false };
    Life { resend: Resend::OnPassingCause(MINUTE), cause, ..Life::new(1) }
}

#[test]
fn a_passing_cause_gives_three_sends_and_one_final_status() {
    let mut life = resending_on_a_passing_cause();
    for (id, wait) in [(1, MINUTE), (2, 2 * MINUTE)] {
        life.send("a", &[None]);
        assert_eq!([id, id].map(|id| life.hear("a", id, Undelivered)), [Status::Queued; 2]);
        assert_eq!(life.wait(), wait);
        life.pass(wait);
    }
    life.send("a", &[None]);
    assert_eq!(life.hear("a", 3, Undelivered), Status::Undelivered);
    assert_eq!(life.progress.changes_after(0).filter(|entry| entry.is_final).count(), 1);
}

#[test]
fn a_lasting_cause_or_the_end_of_the_ttl_leaves_it_undelivered() {
    let mut lasting = Life { cause: Cause::default(), ..resending_on_a_passing_cause() };
    lasting.send("a", &[None]);
    assert_eq!(lasting.hear("a", 1, Undelivered), Status::Undelivered);
    for before_the_receipt in [Duration::ZERO, DAY] {
        let mut life = resending_on_a_passing_cause();
        life.send("a", &[None]);
        life.pass(before_the_receipt);
        life.hear("a", 1, Undelivered);
        life.pass(DAY);
        assert_eq!(life.ended(), (Status::Undelivered, Some(Fault::Undelivered)));
    }
}

#[test]
fn a_code_without_a_receipt_goes_again_elsewhere_and_either_delivery_wins() {
    let mut life = Life { resend: Resend::OnSilence(20 * SECOND), ..Life::new(1) };
    life.send("a", &[None]);
    life.pass(19 * SECOND);
    assert!(life.claim("b").is_none());
    life.pass(SECOND);
    assert_eq!(life.progress.way(), "default////a");
    life.send("b", &[None]);
    assert_eq!(life.hear("a", 1, Delivered), Status::Delivered);
    assert_eq!([1, 2].map(|attempt| life.progress.fate_of(attempt)), [Some(Ok(())), None]);
}

#[test]
fn a_refused_template_moves_on_or_waits_for_a_new_approval_or_fails() {
    let refused = [Some(Outcome::Rejected { cause: Rejection::Template, raw: "isv".into() })];
    let mut life = Life { can_move: true, is_newly_approved: true, ..Life::new(1) };
    life.send("a", &refused);
    assert_eq!((life.wait(), life.progress.way().as_str()), (Duration::ZERO, "default////a"));
    life.can_move = false;
    for _ in 0..10 {
        life.send("b", &refused);
        assert!((30 * SECOND..=MINUTE + SECOND).contains(&(life.wait() + Duration::from_millis(1))));
        life.pass(life.wait());
    }
    life.is_newly_approved = false;
    life.send("b", &refused);
    assert_eq!(life.ended(), (Status::Failed, Some(Fault::TemplateRefused)));
}

#[test]
fn a_doubt_that_came_as_an_answer_is_spaced_like_a_retry_and_is_asked_about_first() {
    let note = Some(Note { request_id: "r1".into(), raw: Some("HTTP 500".into()) }.into());
    let mut life = Life { note, ..Life::new(1) };
    let first = life.send("a", &[Some(Outcome::InDoubt)]).at;
    assert_eq!(life.wait().as_secs_f64().round(), 30.0);
    assert_eq!(life.progress.trouble().unwrap().raw.as_deref(), Some("HTTP 500"));
    assert_eq!(["a", "b"].map(|channel| life.progress.doubted_since(channel)), [Some(first), None]);
}

#[test]
fn polls_come_at_doubling_ages_until_a_final_receipt() {
    let mut life = Life::new(1);
    life.receipts = Some(Receipts { settle: Settle::All, timeout: DAY, poll_after: Some(MINUTE) });
    let sent_at = life.send("a", &[None]).at;
    assert!(life.progress.poll(life.now).is_none());
    let ages = [(); 4].map(|()| {
        life.now = life.progress.wakes_at().unwrap();
        assert!(life.progress.poll(life.now).is_some());
        life.now.since(sent_at).as_secs() / 60
    });
    assert_eq!(ages, [1, 2, 4, 8]);
    life.hear("a", 1, Delivered);
    assert_eq!(life.progress.wakes_at(), None);
}

#[test]
fn codes_are_matched_word_by_word() {
    let codes = ["MK:*".into(), "err:013".into()];
    assert_eq!(
        ["MK:0012", "UNDELIV err:013", "UNDELIV err:0130", "XMK:1"].map(|raw| is_listed(raw, &codes)),
        [true, true, false, false]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn any_history_keeps_the_promises_and_ends(total in 1..4u8, moves in prop::collection::vec((0..9u8, 0..6u8), 0..60)) {
        let mut life = Life::new(total);
        life.resend = [Resend::Never, Resend::OnPassingCause(SECOND), Resend::OnSilence(MINUTE)][moves.len() % 3];
        (life.cause.is_passing, life.can_move) = (true, moves.len() % 2 == 0);
        for (kind, choice) in moves {
            let before = life.progress.clone();
            let channel = if choice % 3 == 0 { "b" } else { "a" };
            match kind {
                0 | 1 => drop(life.claim(channel)),
                2 | 3 => life.answer(choice % total + 1, None),
                4 => life.answer(choice % total + 1, [retry(), rejected(), Outcome::InDoubt, Outcome::Unsent, retry(), Outcome::Unsent].into_iter().nth(choice.into())),
                5 => drop(life.hear(channel, life.ids.saturating_sub(choice / 2), if choice % 2 == 0 { Delivered } else { Undelivered })),
                6 => life.pass([SECOND, MINUTE, MINUTE, HOUR, HOUR, 4 * DAY][usize::from(choice)]),
                7 => drop(life.progress.cancel(life.now)),
                _ => drop(life.progress.replay(DAY, choice == 0, life.now)),
            }
            let (was, is) = (before.status(), life.progress.status());
            if matches!(was, Status::Delivered | Status::Expired | Status::Cancelled) {
                prop_assert_eq!((was, before.made), (is, life.progress.made));
            }
            if matches!(is, Status::Expired | Status::Cancelled) {
                prop_assert!(!life.progress.may_have_reached_carrier());
            }
            prop_assert!(was == is || life.progress.version() > before.version());
        }
        let circumstances = Circumstances { now: life.now, policy: &life.policy, outage: false, can_move: false, is_newly_approved: false, chance: 0.5 };
        life.progress.take_back(&Outcome::InDoubt, &circumstances);
        life.pass(9 * DAY);
        prop_assert_eq!(life.progress.stage(), Stage::Ended);
        prop_assert!(life.progress.changes_after(0).last().is_some_and(|entry| entry.is_final));
    }
}
