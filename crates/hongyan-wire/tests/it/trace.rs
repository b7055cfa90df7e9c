//! What a trace shows, and what it never does.

use crate::harness::*;
use std::time::Duration;

#[test]
fn a_trace_follows_frames_and_states_in_order_until_it_is_switched_off() {
    let mut link = Harness::dial(profile());
    link.session.trace(true);
    let mut seen = link.events();
    link.written();
    link.now += Duration::from_millis(3);
    seen.extend(link.hear(&frame(BIND_RESP, 0, 1, b"smsc\0")));
    link.session.send(link.now, 0, &part()).unwrap();
    seen.extend(link.events());
    link.written();
    link.now += Duration::from_millis(20);
    seen.extend(link.hear(&frame(SUBMIT_RESP, 0, 2, b"1a\n2\0")));
    seen.extend(link.hear(&frame(DELIVER, 0, 9, &message(4, 0, b"id:1a stat:UNDELIV err:002 text:hi", &[]))));
    seen.extend(link.hear(&frame(UNBIND, 0, 10, &[])));
    link.session.trace(false);
    seen.extend(link.wait(10));
    let lines: Vec<_> =
        seen.iter().filter_map(|seen| if let Seen::Trace(line) = seen { Some(line) } else { None }).collect();
    assert_eq!(
        lines,
        [
            "out bind_transceiver seq=1 bytes=33",
            "in bind_transceiver_resp seq=1 status=\"0x00000000 ESME_ROK\" bytes=21 rtt=3.000ms",
            "state LoggingIn -> Open",
            "out submit_sm seq=2 phone=86138****0001 bytes=72",
            "in submit_sm_resp seq=2 status=\"0x00000000 ESME_ROK\" id=1a\\n2 bytes=21 rtt=20.000ms",
            "in deliver_sm seq=9 status=\"UNDELIV err:002\" id=1a phone=86138****0001 bytes=88",
            "in unbind seq=10 bytes=16",
            "state Open -> Parting: the peer logged out",
        ]
    );
}
