use super::*;
use hongyan_core::callback::Endpoint;
use hongyan_core::campaign::Campaign;
use hongyan_core::message::Idempotency;
use hongyan_core::time::{HOUR, MINUTE};
use hongyan_core::traffic::{ReceiptState, Rejection};
use hongyan_core::{CampaignId, Class, Text};

pub(super) fn every_field_comes_back(mut bench: Bench) {
    let record = bench.accept(|message| {
        message.from = Some("10690000".into());
        message.class = Class::Marketing;
        message.text = Text::Plain("鸿雁 '😀' \"; --".into());
        message.parts = 20;
        (message.template, message.params) = (Some("login".into()), Some("{}".into()));
        message.campaign = Some(CampaignId(5));
        message.link_id = Some("L1".into());
        message.tag = Some("vip".into());
        message.reference = Some("order\\1".into());
        message.metadata = Some(r#"{"b":1e400, "a":"\u0000"}"#.into());
        message.callback_url = Some("https://example.com/sms".into());
        message.idempotency = Some(Idempotency { key: "k".into(), digest: [7; 16] });
        message.send_at = Some(NOW + HOUR);
    });
    let id = record.message.id;
    let mut bench = bench.restart();
    assert_eq!(bench.reader.message(id).unwrap().as_ref(), Some(&record));
    assert_eq!(bench.read(|writer| writer.load(&[MessageId(1), id])), [record]);
    assert!(bench.ids.make(NOW - DAY) > id.0);
}

pub(super) fn a_code_is_erased_when_its_message_ends(mut bench: Bench) {
    let id =
        bench.accept(|message| (message.class, message.text) = (Class::Otp, Text::Sealed(vec![1, 2, 3]))).message.id;
    let mut bench = bench.restart();
    assert_eq!(bench.read(|writer| writer.load(&[id]))[0].message.text, Text::Sealed(vec![1, 2, 3]));
    bench.edit(id, |changed, now| claim(changed, Term(1), now));
    bench.edit(id, |changed, now| answer(changed, Outcome::Rejected { cause: Rejection::Other, raw: "x".into() }, now));
    assert_eq!(bench.read(|writer| writer.load(&[id]))[0].message.text, Text::Erased);
    assert_eq!(bench.restart().reader.message(id).unwrap().unwrap().message.text, Text::Erased);
}

pub(super) fn claims_of_an_ended_lease_are_orphans(mut bench: Bench) {
    let [first, second] = ["a/1", "a/2"].map(|slot| bench.store.acquire(slot).unwrap().unwrap());
    assert_eq!(bench.store.acquire("a/1").unwrap(), None);
    let ids = [first, second].map(|term| {
        let id = bench.accept(|_| {}).message.id;
        bench.edit(id, |changed, now| claim(changed, term, now));
        id
    });
    bench.finish_chores();
    assert_eq!(bench.read(|writer| writer.orphans(10)), []);
    bench.commit(&Changes { released: vec![first], ..Changes::default() });
    assert_eq!(bench.read(|writer| writer.orphans(10)), [ids[0]]);
    assert_ne!(bench.store.acquire("a/1").unwrap().unwrap(), first);
    bench.edit(ids[0], |changed, now| answer(changed, Outcome::InDoubt, now));
    assert_eq!(bench.restart().read(|writer| writer.orphans(10)), [ids[1]]);
}

pub(super) fn new_post(bench: &mut Bench, url: &str, state: PostState) -> Post {
    let event = bench.event("shop");
    let post = Post {
        event: event.clone(),
        endpoint: Endpoint::of("shop", Some(url)),
        url: Some(url.into()),
        failures: 0,
        since: bench.now,
        error: None,
    };
    let posts = vec![PostChange { post: post.clone(), before: None, after: Some(state) }];
    bench.commit(&Changes { events: vec![event], posts, ..Changes::default() });
    post
}

fn move_post(bench: &mut Bench, post: &Post, before: PostState, after: Option<PostState>) {
    bench.commit(&Changes {
        posts: vec![PostChange { post: post.clone(), before: Some(before), after }],
        ..Changes::default()
    });
}

pub(super) fn an_event_goes_through_the_outbox(mut bench: Bench) {
    use PostState::{Dead, Held, Waiting};
    let other = new_post(&mut bench, "http://b/", Waiting(NOW));
    let post = new_post(&mut bench, "http://a/", Held);
    assert_eq!(bench.survey().endpoints, [(other.endpoint, NOW)]);

    let post = Post { failures: 1, error: Some("HTTP 500".into()), ..post };
    for _ in 0..2 {
        move_post(&mut bench, &post, Held, Some(Waiting(NOW + MINUTE)));
    }
    assert_eq!(bench.read(|writer| writer.outbox(&[(post.endpoint, 5)])), [[(NOW + MINUTE, post.clone())]]);
    assert_eq!(bench.survey().tallies.waiting_events, 2);

    move_post(&mut bench, &post, Waiting(NOW + MINUTE), Some(Held));
    move_post(&mut bench, &post, Held, Some(Dead));
    assert_eq!(bench.survey().tallies, Tallies { waiting_events: 1, dead_events: 1, ..Tallies::default() });
    for (tenant, count) in [(None, 1), (Some("shop".into()), 1), (Some("bank".into()), 0)] {
        assert_eq!(bench.reader.dead_events(tenant.as_ref(), i64::MAX, 5).unwrap().items, vec![post.clone(); count]);
    }
    assert_eq!(bench.read(|writer| writer.dead("bank", Some(post.event.id), 5)), []);
    assert_eq!(bench.read(|writer| writer.dead("shop", None, 5)), vec![post.clone()]);

    move_post(&mut bench, &post, Dead, Some(Held));
    move_post(&mut bench, &post, Held, None);
    let survey = bench.restart().survey();
    assert_eq!(
        (survey.endpoints, survey.tallies),
        (vec![(other.endpoint, NOW)], Tallies { waiting_events: 1, ..Tallies::default() })
    );
}

pub(super) fn what_a_dead_node_was_posting_waits_again(mut bench: Bench) {
    let post = new_post(&mut bench, "http://a/", PostState::Held);
    let mut bench = bench.restart();
    assert_eq!(bench.survey().tallies.waiting_events, 1);
    assert_eq!(bench.read(|writer| writer.outbox(&[(post.endpoint, 5)])), [[(NOW, post)]]);
}

pub(super) fn heard() -> Heard {
    Heard {
        channel: "a".into(),
        account: "a".into(),
        at: NOW,
        cause: Default::default(),
        receipt: example::receipt("7", ReceiptState::Delivered),
    }
}

pub(super) fn documents_come_back_in_the_order_of_their_changes(mut bench: Bench) {
    let document = |name: &str, body: Option<&str>| Document { name: name.into(), body: body.map(Into::into) };
    bench.commit(&Changes {
        documents: vec![document("a", Some("1")), document("b", Some("2")), document("b", Some("3"))],
        ..Changes::default()
    });
    let seen = bench.read(|writer| writer.documents(0));
    assert!(seen.iter().map(|(_, it)| it.clone()).eq([document("a", Some("1")), document("b", Some("3"))]));
    let mut bench = bench.restart();
    bench.commit(&Changes { documents: vec![document("b", None)], ..Changes::default() });
    let news = bench.read(|writer| writer.documents(seen[1].0));
    assert!(news.into_iter().map(|(_, it)| it).eq([document("b", None)]));
}

pub(super) fn guard_with_a_send(key: i64, at: Time) -> GuardChange {
    let mut guard = hongyan_core::guard::Guard::default();
    guard.count(hongyan_core::guard::Quota { day: 1, ..Default::default() }, at);
    GuardChange { key, guard, is_new: true }
}

pub(super) fn a_guard_is_kept_while_it_is_needed(mut bench: Bench) {
    bench.commit(&Changes {
        guards: vec![guard_with_a_send(i64::MIN, NOW), guard_with_a_send(7, NOW)],
        ..Changes::default()
    });
    let renewed = GuardChange { is_new: false, ..guard_with_a_send(7, NOW + DAY) };
    bench.commit(&Changes { guards: vec![renewed.clone()], ..Changes::default() });
    let mut bench = bench.restart();
    assert_eq!(bench.read(|writer| writer.guards(&[i64::MIN, 1, 7])).len(), 2);
    assert_eq!(bench.reader.guard(7).unwrap().as_ref(), Some(&renewed.guard));

    // An old message makes SQLite fold its journal, and its sweep takes 64 passes to go round.
    let id = bench.accept(|_| {}).message.id;
    bench.edit(id, |changed, now| changed.record.progress.cancel(now).unwrap());
    bench.now = NOW + DAY;
    (0..33).for_each(|_| bench.purge(NOW + HOUR));
    assert_eq!(bench.read(|writer| writer.guards(&[i64::MIN, 7])), [(7, renewed.guard)]);
}

pub(super) fn parked_items_come_back_by_key_and_by_time(mut bench: Bench) {
    let parts =
        |due| Parked { key: -5, due, item: ParkedItem::Parts { channel: "a".into(), assembly: Default::default() } };
    let receipt = Parked { key: 5, due: NOW + MINUTE, item: ParkedItem::Receipt { heard: heard(), is_repeat: true } };
    bench.commit(&Changes { parked: vec![parts(NOW), receipt.clone()], ..Changes::default() });
    bench.commit(&Changes { parked: vec![parts(NOW + HOUR)], ..Changes::default() });
    let mut bench = bench.restart();
    assert_eq!(bench.read(|writer| writer.first_parked(5)), [receipt, parts(NOW + HOUR)]);
    assert_eq!(bench.read(|writer| writer.parked(&[-5, -6])), [parts(NOW + HOUR)]);
    bench.commit(&Changes { unparked: vec![5, -5], parked: vec![parts(NOW)], ..Changes::default() });
    assert_eq!(bench.read(|writer| writer.first_parked(5)), [parts(NOW)]);
}

pub(super) fn retention_spares_live_messages_and_unsent_events(mut bench: Bench) {
    let live = bench.accept(|_| {});
    let ended: Vec<_> = (0..600)
        .map(|_| Changed::new(example::record(bench.message())))
        .map(|mut changed| {
            claim(&mut changed, Term(1), NOW);
            answer(&mut changed, Outcome::Rejected { cause: Rejection::Other, raw: "x".into() }, NOW);
            changed
        })
        .collect();
    let (first, quiet) = (bench.event("shop"), bench.event("bank"));
    let unmatched = Unmatched { id: bench.ids.make(NOW), heard: heard() };
    bench.commit(&Changes {
        messages: ended,
        events: vec![first, quiet],
        unmatched: vec![unmatched.clone()],
        ..Changes::default()
    });
    let unsent = new_post(&mut bench, "http://a/", PostState::Waiting(NOW));
    let dead = new_post(&mut bench, "http://a/", PostState::Held);
    move_post(&mut bench, &dead, PostState::Held, Some(PostState::Dead));
    let mut cursor = |tenant| match bench.reader.events(tenant, None, 1).unwrap() {
        EventPage::Events(events) => Some(events[0].0),
        EventPage::Gone => None,
    };
    let (behind, caught_up) = (cursor("shop"), cursor("bank"));
    assert_eq!(bench.reader.unmatched(i64::MAX, 5).unwrap().items, [unmatched]);
    assert_eq!(
        bench.survey().tallies,
        Tallies { failed: 600, waiting_events: 1, dead_events: 1, unmatched_receipts: 1, awaiting_retry: 0 }
    );

    bench.now = NOW + 2 * DAY;
    let id = bench.accept(|_| {}).message.id;
    let young = bench.edit(id, |changed, now| changed.record.progress.cancel(now).unwrap());
    let event = bench.event("shop");
    bench.commit(&Changes { events: vec![event.clone()], ..Changes::default() });
    bench.purge(NOW + DAY);

    let mut bench = bench.restart();
    let by_number = Search { to: Some(live.message.to), ..everything(1000) };
    assert_eq!(bench.reader.search(&by_number).unwrap().items, [young, live]);
    assert_eq!(bench.survey().tallies, Tallies { waiting_events: 1, ..Tallies::default() });
    assert_eq!(bench.read(|writer| writer.outbox(&[(unsent.endpoint, 5)])), [[(NOW, unsent)]]);
    assert_eq!(bench.reader.events("shop", behind, 5).unwrap(), EventPage::Gone);
    assert_eq!(bench.reader.events("bank", caught_up, 5).unwrap(), EventPage::Events(Vec::new()));
    assert!(
        matches!(bench.reader.events("shop", None, 5).unwrap(), EventPage::Events(events) if events.len() == 1 && events[0].1 == event)
    );
}

pub(super) fn the_writer_goes_on_after_an_abort(mut bench: Bench) {
    let id = bench.accept(|_| {}).message.id;
    let record = bench.edit(id, |changed, now| changed.record.progress.cancel(now).unwrap());
    bench.finish_chores();
    bench.begin();
    bench.writer.load(&[id]).unwrap();
    bench.writer.abort();
    assert_eq!(bench.read(|writer| writer.load(&[id])), [record]);
}

pub(super) fn a_campaign(id: i64, kept_until: Option<Time>) -> Changes {
    let mut campaign = Campaign::new("shop".into(), Default::default(), Vec::new(), NOW);
    campaign.id = CampaignId(id);
    Changes {
        pieces: (0..100).map(|first| Piece::new(campaign.id, PieceKind::Valid, first, &[first])).collect(),
        totals: vec![Total { book: campaign.id.to_string(), line: "queued".into(), value: 2 }],
        campaigns: vec![CampaignChange { campaign, kept_until }],
        ..Changes::default()
    }
}

pub(super) fn totals_add_up_and_only_an_outdated_campaign_is_purged(mut bench: Bench) {
    for (id, kept_until) in [(1, None), (1, None), (2, Some(NOW)), (3, Some(Time(NOW.0 - 1)))] {
        bench.commit(&a_campaign(id, kept_until));
    }
    bench.purge(Time(0));
    let ids: Vec<_> = bench.reader.campaigns("shop", i64::MAX, 5).unwrap().iter().map(|it| it.id.0).collect();
    let values: Vec<_> = bench.reader.totals("c", "d").unwrap().iter().map(|total| total.value).collect();
    assert_eq!((ids, values), (vec![2, 1], vec![4, 2]));
    assert_eq!([2, 3].map(|id| bench.reader.piece(CampaignId(id), 99).unwrap().is_some()), [true, false]);
    assert_eq!(bench.reader.campaigns("bank", i64::MAX, 5).unwrap(), []);
}
