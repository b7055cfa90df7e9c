//! Logging in and out, from both sides.

use super::*;
use hongyan_wire::china::{Digest, Login};
use hongyan_wire::link::{Ending, Refusal};
use md5::{Digest as _, Md5};
use std::time::Duration;

fn named(kind: Kind, name: &str, digest: Option<Digest>) -> Vec<u8> {
    let account = Account { name: name.into(), digest, ..profile(kind).account };
    written(&mut dial(Profile { account, ..profile(kind) }))
}

fn read_login(server: &mut Session<Server>, bytes: &[u8]) -> Login {
    let Some(Event::Login(login)) = hear(server, bytes).pop() else { panic!("no login") };
    login
}

#[test]
fn a_short_account_is_hashed_padded_in_cmpp_and_bare_in_smgp_unless_set() {
    let digest = |zeros| Md5::digest([&b"abc"[..], &vec![0; zeros], b"8888881021080510"].concat());
    let stamp = 1021080510u32.to_be_bytes();
    let cmpp = |zeros, version| [&text("abc", 6)[..], &digest(zeros), &[version], &stamp].concat();
    let smgp = |zeros| [&text("abc", 8)[..], &digest(zeros), &[2], &stamp, &[0x30]].concat();
    for (kind, form, body) in [
        (Cmpp2, None, cmpp(12, 0x20)),
        (Cmpp3, Some(Digest::Bare), cmpp(9, 0x30)),
        (Smgp, None, smgp(7)),
        (Smgp, Some(Digest::Padded), smgp(12)),
        (Sgip, None, [&[1][..], &text("abc", 16), &text("888888", 16), &[0; 8]].concat()),
    ] {
        let bytes = named(kind, "abc", form);
        assert_eq!(bytes, frame(kind, 1, 1, &body), "{kind:?}");
        let login = read_login(&mut listen(kind), &bytes);
        assert_eq!((login.account.as_str(), login.submits, login.delivers), ("abc", true, kind != Sgip));
        let passwords = ["888888", "88888", "8888888", ""];
        assert_eq!(passwords.map(|password| login.check(&password.into()).is_some()), [true, false, false, false]);
    }
}

#[test]
fn a_cmpp_server_answers_in_the_version_of_the_login_and_proves_itself() {
    for (kind, status, version) in [(Cmpp2, &[0][..], 0x20), (Cmpp3, &[0; 4], 0x30)] {
        let (mut server, bytes) = (listen(Cmpp3), named(kind, "900001", None));
        let welcome = read_login(&mut server, &bytes).check(&"888888".into());
        server.answer_login(Instant::now(), welcome.ok_or(3));
        let proof = Md5::digest([status, &bytes[18..34], b"888888"].concat());
        assert_eq!(written(&mut server), frame(kind, RESPONSE | 1, 1, &[status, &proof, &[version]].concat()));
    }
}

#[test]
fn the_answer_to_a_login_is_read_by_its_length_and_its_authenticator_is_ignored() {
    let answer = |status: &[u8]| [status, &[0xAA; 16], &[0]].concat();
    for (kind, body, refusal) in [
        (Cmpp3, answer(&[0]), None),
        (Cmpp2, answer(&[0; 4]), None),
        (Smgp, answer(&[0; 4]), None),
        (Cmpp3, answer(&[4]), Some(("CMPP3 login 4", false))),
        (Cmpp2, answer(&[0, 0, 0, 3]), Some(("CMPP2 login 3", true))),
        (Smgp, vec![0, 0, 0, 21], Some(("SMGP 21", true))),
        (Sgip, vec![3; 9], Some(("SGIP 3", false))),
    ] {
        match hear(&mut dial(profile(kind)), &frame(kind, RESPONSE | 1, 1, &body)).pop() {
            Some(Event::Open) => assert_eq!(refusal, None),
            Some(Event::Closed(Ending::LoginRefused(it))) => {
                assert_eq!(Some((it.raw.as_str(), it.credentials)), refusal)
            }
            _ => panic!("the login was not settled"),
        }
    }
}

#[test]
fn nothing_is_taken_before_a_login_or_from_one_that_only_receives() {
    for kind in KINDS {
        let bytes = submit(&mut linked(profile(kind)).0, &part());
        assert!(matches!(hear(&mut listen(kind), &bytes)[..], [Event::Refused(Refusal::NotLoggedIn)]));
    }
    let (mut server, mut login) = (listen(Smgp), named(Smgp, "900001", None));
    login[36] = 1;
    assert!(!read_login(&mut server, &login).submits);
    server.answer_login(Instant::now(), Ok(Default::default()));
    let events = hear(&mut server, &submit(&mut linked(profile(Smgp)).0, &part()));
    assert!(matches!(events[..], [Event::Open, Event::Refused(Refusal::NotLoggedIn)]));
}

#[test]
fn silence_brings_a_heartbeat_or_in_sgip_a_goodbye() {
    for (kind, command, state) in [(Cmpp3, 8, State::Open), (Smgp, 4, State::Open), (Sgip, 2, State::Leaving)] {
        let mut client = linked(profile(kind)).0;
        client.handle_timeout(client.poll_timeout().unwrap());
        assert_eq!((written(&mut client), client.state()), (frame(kind, command, 2, &[]), state));
    }
}

#[test]
fn an_sgip_connection_that_waits_for_an_answer_is_not_idle_and_its_listener_leaves_without_a_word() {
    let (mut client, mut server) = linked(profile(Sgip));
    submit(&mut client, &part());
    client.handle_timeout(Instant::now() + Duration::from_secs(45));
    assert_eq!(client.state(), State::Open);
    server.close(Instant::now());
    assert_eq!((written(&mut server), server.state()), (vec![], State::Closed));
}
