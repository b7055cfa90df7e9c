//! The judging, on a virtual clock: a node checks every five seconds, and sends all that it is given.

use super::board::{Board, Visit};
use super::outage::Outage;
use super::rules::Books;
use super::*;

use crate::{BacklogHealth, ChannelHealth, ChannelState, Health, NodeHealth};
use hongyan_core::money::Money;
use hongyan_core::routing::Route;
use hongyan_core::time::{HOUR, MINUTE};
use hongyan_core::{Class, Number};

const SECOND: Duration = Duration::from_secs(1);
const NOTHING: [&str; 0] = [];

fn node(name: &str, roles: &str) -> NodeHealth {
    NodeHealth {
        name: name.into(),
        is_me: false,
        version: String::new(),
        roles: roles.into(),
        digest: String::new(),
        joined_at: Time(0),
        clock_ahead_ms: 0,
        slots: Vec::new(),
    }
}

fn channel(name: &str) -> ChannelHealth {
    let (trust, delivered, entered, error, advice) = Default::default();
    let (name, state) = (name.into(), ChannelState::Up);
    ChannelHealth { name, state, connections: 1, links_up: 1, paused: false, trust, delivered, entered, error, advice }
}

fn settings() -> AlertSettings {
    let chat = Way::Chat { service: Chat::Slack, url: "".into(), secret: None };
    AlertSettings { notifiers: vec![Notifier::new("chat".into(), chat)], ..AlertSettings::default() }
}

struct World {
    board: Board,
    settings: AlertSettings,
    visit: Visit,
    now: Time,
    last: Option<Alert>,
}

impl World {
    fn new() -> Self {
        let backlog = Class::ALL.iter().map(|&class| BacklogHealth { class, depth: 0, oldest_seconds: 0.0 }).collect();
        let (nodes, channels) = (vec![node("one:1", "all")], vec![channel("a"), channel("b")]);
        let visit = Visit {
            me: "one:1".into(),
            started: Some(Time(0)),
            health: Health { nodes, channels, backlog, ..Health::default() },
            books: Some(Books::default()),
            routes: vec![Route { channels: vec![("a".into(), 1)], fallback: vec!["b".into()], ..Route::default() }],
            able: vec!["chat".into()],
            ..Visit::default()
        };
        Self { board: Board::default(), settings: settings(), visit, now: Time(0), last: None }
    }

    /// What is sent, as `+rule subject` or `-rule subject`.
    fn run(&mut self, time: Duration) -> Vec<String> {
        let (end, mut told) = (self.now + time, Vec::new());
        while self.now < end {
            self.now = self.now + 5 * SECOND;
            self.board.turn(&self.visit, &self.settings, self.now);
            self.visit.sent.clear();
            for letter in self.board.letters_of(&self.visit.me) {
                let Notice { alert, ended } = &letter.notice;
                told.push(format!("{}{} {}", if ended.is_some() { '-' } else { '+' }, alert.rule, alert.subject));
                self.visit.sent.push(letter.id);
                self.last = Some(alert.clone());
            }
        }
        told
    }

    fn set(&mut self, state: ChannelState) {
        self.visit.health.channels[0].state = state;
    }

    /// On the first channel, at each check.
    fn count(&mut self, attempts: u64, errors: u64, millis_each: u64, delivered: u64) {
        let (millis, awaited) = (attempts * millis_each, attempts - errors);
        let counts = ChannelCounts { attempts, errors, millis, awaited, delivered, ..ChannelCounts::default() };
        self.visit.counts.channels.insert("a".into(), counts);
    }

    fn another_checks_in(&mut self, name: &str, change: impl FnOnce(&mut Visit)) {
        let mut visit = Visit { me: name.into(), started: Some(self.now), ..Visit::default() };
        visit.health = self.visit.health.clone();
        change(&mut visit);
        self.board.turn(&visit, &self.settings, self.now);
    }
}

#[test]
fn each_rule_tells_once_of_its_trouble_and_once_of_its_end() {
    type Cause = fn(&mut World);
    let cases: [(&str, Cause); 14] = [
        ("channel_down a", |world| world.set(ChannelState::Down)),
        ("channel_down a", |world| world.set(ChannelState::Failing)),
        ("error_rate a", |world| world.count(10, 2, 50, 8)),
        ("submit_time a", |world| world.count(10, 0, 501, 10)),
        ("receipt_rate a", |world| world.count(10, 0, 50, 6)),
        ("receipt_rate a", |world| world.visit.health.channels[0].trust = [("cmcc".into(), 0)].into()),
        ("template_refused b", |world| world.visit.rejected = vec![("b".into(), "SMS_1".into(), "no".into())]),
        ("dead_letters ", |world| world.visit.counts.dead_letters = 1),
        ("dead_events ", |world| world.visit.counts.dead_events = 1),
        ("backlog_size otp", |world| world.visit.health.backlog[0].depth = 1001),
        ("backlog_age otp", |world| world.visit.health.backlog[0].oldest_seconds = 31.0),
        ("broker ", |world| world.visit.health.broker_error = Some("refused".into())),
        ("disk one", |world| world.visit.load.disk = Some(0.91)),
        ("cpu one", |world| world.visit.load.cpu = Some(0.95)),
    ];
    for (expected, cause) in cases {
        let (mut world, mut without) = (World::new(), World::new());
        world.count(10, 1, 500, 9);
        assert_eq!(world.run(15 * MINUTE), NOTHING);
        cause(&mut world);
        assert_eq!(world.run(HOUR / 2), [format!("+{expected}")]);
        world.visit = World::new().visit;
        assert_eq!(world.run(15 * MINUTE), [format!("-{expected}")]);

        without.settings.rules[Rule::named(expected.split(' ').next().unwrap()).unwrap() as usize].enabled = false;
        cause(&mut without);
        assert_eq!(without.run(15 * MINUTE), NOTHING);
    }
}

#[test]
fn a_distrusted_channel_that_gets_no_more_traffic_is_no_incident() {
    let mut world = World::new();
    world.count(10, 0, 50, 10);
    world.visit.health.channels[0].trust = [("cmcc".into(), 0)].into();
    assert_eq!(world.run(HOUR / 2), ["+receipt_rate a"]);
    world.count(0, 0, 0, 0);
    assert_eq!(world.run(HOUR / 2), ["-receipt_rate a"]);
}

#[test]
fn a_blip_is_not_told_and_a_channel_that_comes_and_goes_is_one_incident() {
    let (mut world, mut told) = (World::new(), Vec::new());
    for down in [20, 20, 60, 10, 60, 60] {
        world.set(ChannelState::Down);
        told.push(world.run(down * SECOND).len());
        world.set(ChannelState::Up);
        assert_eq!(world.run(MINUTE), NOTHING);
    }
    assert_eq!(told, [0, 0, 1, 0, 0, 0]);
    assert_eq!(world.run(2 * MINUTE), ["-channel_down a"]);
}

#[test]
fn a_figure_that_hovers_at_its_limit_does_not_flap() {
    let (mut world, mut told) = (World::new(), Vec::new());
    for (millis, disk) in [(520, 0.905), (480, 0.895)].repeat(3) {
        world.count(10, 0, millis, 10);
        world.visit.load.disk = Some(disk);
        told.extend(world.run(20 * MINUTE));
    }
    assert_eq!(told, ["+disk one", "+submit_time a"]);
}

#[test]
fn rates_are_of_all_nodes_together_and_need_a_sample() {
    for (errors_elsewhere, attempts_elsewhere, expected) in [(0, 0, 0), (10, 10, 1), (0, 1000, 0)] {
        let mut world = World::new();
        for (errors, attempts) in [(15, 15), (errors_elsewhere, attempts_elsewhere)] {
            let counts = ChannelCounts { attempts, errors, ..ChannelCounts::default() };
            world.another_checks_in("one:1", |visit| visit.counts.channels = [("a".into(), counts)].into());
        }
        assert_eq!(world.run(2 * MINUTE).len(), expected);
    }
}

#[test]
fn an_alert_says_where_the_messages_go_and_hides_its_symptoms() {
    for (other, expected) in [(ChannelState::Up, "go by b."), (ChannelState::Connecting, "wait until their ttl")] {
        let mut world = World::new();
        world.set(ChannelState::Down);
        world.count(10, 10, 9000, 0);
        world.visit.health.channels[0].error = Some("no\r\nSubject: x".into());
        world.visit.health.channels[1].state = other;
        assert_eq!(world.run(10 * MINUTE), ["+channel_down a"]);
        let Alert { summary, action, .. } = world.last.take().unwrap();
        assert_eq!(summary, "Channel a is down: no  Subject: x.");
        assert!(action.contains(expected), "{action}");
        world.set(ChannelState::Up);
        world.count(10, 0, 50, 10);
        assert_eq!(world.run(10 * MINUTE), ["-channel_down a"]);
    }
}

#[test]
fn a_channel_that_fails_too_briefly_to_be_down_shows_in_its_error_rate() {
    let (mut world, mut told) = (World::new(), Vec::new());
    world.count(10, 8, 50, 2);
    for state in [ChannelState::Failing, ChannelState::Up].repeat(20) {
        world.set(state);
        told.extend(world.run(10 * SECOND));
    }
    assert_eq!(told, ["+error_rate a"]);
}

#[test]
fn another_node_takes_up_an_incident_and_its_unsent_letters() {
    let mut world = World::new();
    world.set(ChannelState::Down);
    assert_eq!(world.run(35 * SECOND), ["+channel_down a"]);
    // It dies before it has sent that.
    let take_over = |world: &mut World, name: &str| {
        world.board = parse(Some(&serde_json::to_string(&world.board).unwrap()));
        (world.visit.me, world.visit.started) = (name.into(), Some(world.now + SECOND));
        (world.visit.health.nodes, world.visit.sent) = (vec![node(name, "all")], Vec::new());
        world.set(ChannelState::Connecting);
    };
    take_over(&mut world, "one:2");
    assert_eq!(world.run(10 * MINUTE), ["+channel_down a"]);
    take_over(&mut world, "one:3");
    assert_eq!(world.run(10 * MINUTE), NOTHING);
    world.set(ChannelState::Down);
    assert_eq!(world.run(10 * MINUTE), NOTHING);
    world.set(ChannelState::Up);
    assert_eq!(world.run(10 * MINUTE), ["-channel_down a"]);
}

#[test]
fn a_silence_puts_the_alert_off_and_an_incident_within_it_is_never_told() {
    for (lasts, expected) in [(10 * MINUTE, &[][..]), (2 * HOUR, &["+channel_down a", "-channel_down a"])] {
        let mut world = World::new();
        world.board.silences = vec![Silence { rule: "*".into(), subject: "a".into(), until: Time(0) + HOUR }];
        world.set(ChannelState::Down);
        assert_eq!(world.run(10 * MINUTE), NOTHING);
        let mut told = world.run(lasts);
        world.set(ChannelState::Up);
        told.extend(world.run(HOUR));
        assert_eq!(told, expected);
    }
}

#[test]
fn a_lack_of_traffic_counts_once_there_was_some_or_a_limit_is_set() {
    let mut world = World::new();
    world.settings.limits.no_subscriptions = Some(HOUR);
    assert_eq!(world.run(25 * HOUR), ["+no_subscriptions "]);
    world.visit.books.as_mut().unwrap().traffic = [7, 1, 1];
    assert_eq!(world.run(HOUR / 2), ["-no_subscriptions "]);
    // Midnight.
    world.visit.books.as_mut().unwrap().traffic[0] = 0;
    assert_eq!(world.run(23 * HOUR + 40 * MINUTE), ["+no_subscriptions ", "+no_outbound ", "+no_inbound "]);
}

#[test]
fn spending_is_held_against_the_gateways_limit_and_each_tenants() {
    let mut world = World::new();
    world.settings.limits.spend = Some(Money(1000));
    let mut spend = |shop, bank| {
        let spent = [("shop".into(), (Money(shop), Some(Money(100)))), ("bank".into(), (Money(bank), None))];
        world.visit.books.as_mut().unwrap().spent = spent.into();
        world.run(10 * MINUTE)
    };
    assert_eq!(spend(79, 900), NOTHING);
    assert_eq!(spend(80, 900), ["+tenant_spend shop"]);
    assert_eq!(spend(80, 921), ["+spend "]);
    assert_eq!(spend(0, 0), ["-tenant_spend shop", "-spend "]);
}

#[test]
fn a_node_is_missed_unless_it_said_goodbye_and_any_newcomer_replaces_it() {
    let mut world = World::new();
    let join = |world: &mut World, name: &str| {
        world.visit.health.nodes.push(node(name, "all"));
        world.another_checks_in(name, |_| {});
    };
    ["two:1", "three:1"].into_iter().for_each(|name| join(&mut world, name));
    world.another_checks_in("three:1", |visit| visit.started = None);
    world.visit.health.nodes.truncate(1);
    assert_eq!(world.run(HOUR), ["+node_gone two:1"]);
    join(&mut world, "four:1");
    assert_eq!(world.run(HOUR), ["-node_gone two:1"]);
    world.visit.health.nodes.truncate(1);
    assert_eq!(world.run(25 * HOUR), ["+node_gone four:1"]);
    assert_eq!(world.board.incidents, []);
}

#[test]
fn a_node_that_checks_in_before_the_judge_has_heard_of_it_is_not_missed() {
    let mut world = World::new();
    world.settings.rules[Rule::NodeGone as usize].hold = Duration::ZERO;
    world.another_checks_in("two:1", |_| {});
    assert_eq!(world.board.turn(&world.visit, &world.settings, world.now + SECOND), []);
}

#[test]
fn a_gateway_that_is_alone_and_idle_changes_nothing() {
    let mut world = World::new();
    world.run(MINUTE);
    let before = world.board.clone();
    world.run(30 * MINUTE);
    assert_eq!(world.board, before);
}

#[test]
fn a_notifier_that_never_works_keeps_only_the_latest_letters() {
    let mut world = World::new();
    world.visit.able.clear();
    for state in [ChannelState::Down, ChannelState::Up].repeat(60) {
        world.set(state);
        world.run(3 * MINUTE);
    }
    world.visit.able.push("chat".into());
    assert_eq!(world.run(MINUTE), ["+channel_down a", "-channel_down a"].repeat(50));
}

#[test]
fn without_the_store_one_node_speaks_for_each_notifier_and_a_second_only_much_later() {
    let mut settings = settings();
    let sms = Sms { channel: "modem".into(), to: Number::from_digits(8_613_800_000_001), signature: None };
    settings.notifiers.push(Notifier::new("sms".into(), Way::Sms(sms)));
    let nodes = vec![node("a", "doors"), node("b", "background"), node("c", "channels:modem"), node("d", "all")];
    let (mut health, mut now) = (Health { nodes, ..Health::default() }, Time(0));
    let mut outages = ["a", "b", "c", "d"].map(|name| (name, Outage::default()));
    let mut run = |is_ok, time| {
        let (end, mut told) = (now + time, Vec::new());
        health.store.ok = is_ok;
        while now < end {
            now = now + 5 * SECOND;
            for (name, outage) in &mut outages {
                let letters = outage.check(name, &health, &settings, &[], now).into_iter();
                told.extend(letters.map(|it| format!("{name} {} {}", it.notifier, it.notice.ended.is_some())));
            }
        }
        told
    };
    assert_eq!((run(false, 5 * SECOND), run(true, MINUTE)), (vec![], vec![]));
    assert_eq!(run(false, 5 * MINUTE), ["b chat false", "c sms false"]);
    assert_eq!((run(true, MINUTE), run(false, MINUTE)), (vec![], vec![]));
    assert_eq!(run(true, 5 * MINUTE), ["b chat true", "c sms true"]);
    assert_eq!(run(false, 2 * HOUR), ["b chat false", "c sms false", "d chat false", "d sms false"]);
}
