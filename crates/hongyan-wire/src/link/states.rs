//! The states of a link and every legal step between them.

use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The side that dialled starts here, with its login sent.
    LoggingIn,
    /// The side that listened starts here.
    AwaitingLogin,
    /// The owner is checking the peer's login.
    Verifying,
    Open,
    /// We mean to leave, once the requests of both sides are answered.
    Draining,
    /// Our goodbye is sent.
    Leaving,
    /// The peer said goodbye, which we answer once the requests of both sides are.
    Parting,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The peer presents its credentials.
    Login,
    /// The listening side accepts the login.
    Accept,
    /// The listening side refuses it.
    Refuse,
    /// We send a request.
    Send,
    /// The peer sends a request.
    Request,
    /// The owner asks to close, the peer says that our login has lapsed, or SGIP has been idle.
    Close,
    /// No request of either side is unanswered.
    Drained,
    /// The peer says goodbye.
    Goodbye,
    /// The peer answers our goodbye.
    Farewell,
    /// The time allowed in this state is over.
    Deadline,
    /// The connection is lost or of no more use.
    Break,
}

use Input::*;
use State::*;

/// Whatever is not here is illegal: it changes no state, and a frame that caused it is refused.
#[rustfmt::skip]
const TRANSITIONS: &[(State, Input, State, &str)] = &[
    (Open, Send, Open, "The request takes a place in the window"),
    (Open, Request, Open, "The request is handed over and answered later"),
    (Open, Close, Draining, "Nothing new is sent"),
    (Open, Goodbye, Parting, "Nothing new is sent"),
    (Open, Break, Closed, "Unanswered requests are in doubt, or unsent if never written"),
    (LoggingIn, Accept, Open, "The link is up"),
    (LoggingIn, Refuse, Closed, "The peer's code is reported"),
    (LoggingIn, Request, LoggingIn, "A request that overtakes the login's answer is handed over"),
    (LoggingIn, Close, Closed, "No goodbye is owed"),
    (LoggingIn, Goodbye, Closed, "The goodbye is answered"),
    (LoggingIn, Deadline, Closed, "The login was not answered in time"),
    (LoggingIn, Break, Closed, "The attempt has failed"),
    (AwaitingLogin, Login, Verifying, "The credentials are handed over"),
    (AwaitingLogin, Close, Closed, "No goodbye is owed"),
    (AwaitingLogin, Goodbye, Closed, "The goodbye is answered"),
    (AwaitingLogin, Deadline, Closed, "The peer did not log in in time"),
    (AwaitingLogin, Break, Closed, "The attempt has failed"),
    (Verifying, Accept, Open, "The login is answered and the link is up"),
    (Verifying, Refuse, Closed, "The login is answered with the reason"),
    (Verifying, Close, Closed, "No goodbye is owed"),
    (Verifying, Goodbye, Closed, "The goodbye is answered"),
    (Verifying, Deadline, Closed, "The check took too long"),
    (Verifying, Break, Closed, "The attempt has failed"),
    (Draining, Request, Draining, "The request is still handed over"),
    (Draining, Drained, Leaving, "Our goodbye is sent"),
    (Draining, Deadline, Leaving, "Our goodbye is sent all the same"),
    (Draining, Goodbye, Parting, "The peer was first to say it"),
    (Draining, Break, Closed, "As from `Open`"),
    (Leaving, Request, Leaving, "The request is still handed over"),
    (Leaving, Farewell, Closed, "An orderly end"),
    (Leaving, Goodbye, Closed, "The goodbyes crossed, and the peer's is answered"),
    (Leaving, Deadline, Closed, "Our goodbye was not answered"),
    (Leaving, Break, Closed, "As from `Open`"),
    (Parting, Drained, Closed, "The goodbye is answered"),
    (Parting, Deadline, Closed, "The goodbye is answered all the same"),
    (Parting, Break, Closed, "As from `Open`"),
];

impl State {
    /// `None` if the input is illegal in this state.
    pub fn after(self, input: Input) -> Option<State> {
        TRANSITIONS.iter().find(|row| (row.0, row.1) == (self, input)).map(|row| row.2)
    }
}

/// The transitions, for the manual.
pub fn markdown_table() -> String {
    let mut table = String::from("| State | Input | Next state | Effect |\n|---|---|---|---|\n");
    for (state, input, next, effect) in TRANSITIONS {
        let _ = writeln!(table, "| `{state:?}` | `{input:?}` | `{next:?}` | {effect} |");
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_input_in_every_state_leads_where_it_should() {
        let inputs = [Login, Accept, Refuse, Send, Request, Close, Drained, Goodbye, Farewell, Deadline, Break];
        let [i, v, o, d, l, p, c] = [LoggingIn, Verifying, Open, Draining, Leaving, Parting, Closed].map(Some);
        let no = None;
        #[rustfmt::skip]
        let expected = [
            (LoggingIn,     [no, o,  c,  no, i,  c,  no, c,  no, c,  c]),
            (AwaitingLogin, [v,  no, no, no, no, c,  no, c,  no, c,  c]),
            (Verifying,     [no, o,  c,  no, no, c,  no, c,  no, c,  c]),
            (Open,          [no, no, no, o,  o,  d,  no, p,  no, no, c]),
            (Draining,      [no, no, no, no, d,  no, l,  p,  no, l,  c]),
            (Leaving,       [no, no, no, no, l,  no, no, c,  c,  c,  c]),
            (Parting,       [no, no, no, no, no, no, c,  no, no, c,  c]),
            (Closed,        [no; 11]),
        ];
        for (state, row) in expected {
            assert_eq!(inputs.map(|input| state.after(input)), row, "{state:?}");
        }
        let legal = expected.iter().flat_map(|(_, row)| row).flatten().count();
        assert_eq!(TRANSITIONS.len(), legal, "a row is there twice");
    }
}
