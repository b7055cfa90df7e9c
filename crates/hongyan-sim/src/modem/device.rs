//! What the modem answers. It is as strict as a real one about its mode, its PIN and a PDU's length.

use super::{Counts, Faults};
use foldhash::HashMap;
use hongyan_core::Name;
use hongyan_core::inbound::{Assembly, Inbound};
use hongyan_wire::modem::at::{CANCEL, Failure, SEND};
use hongyan_wire::modem::network;
use jiff::Timestamp;
use std::collections::VecDeque;
use std::fmt::Write;
use tokio::sync::broadcast;

const MEMORIES: [&str; 2] = ["SM", "SR"];
const TEXTS: usize = 0;
const REPORTS: usize = 1;
/// In each memory.
const PLACES: usize = 20;
const PIN_TRIES: u8 = 3;
const LONGEST_INPUT: usize = 1024;
/// Of texts that lack parts, and of what the network holds while a memory is full.
const MOST_WAITING: usize = 10_000;

/// What a loss of power clears.
#[derive(Default)]
struct Session {
    is_quiet: bool,
    is_unlocked: bool,
    is_in_pdu_mode: bool,
    announces: bool,
    stores_reports: bool,
    memory: usize,
    /// The length of the PDU that it has prompted for.
    awaits: Option<usize>,
    input: String,
}

pub(super) struct Device {
    pub faults: Faults,
    pub output: String,
    pub received: VecDeque<Inbound>,
    pub pdus: VecDeque<Vec<u8>>,
    pub watchers: broadcast::Sender<Inbound>,
    keep: usize,
    pin: Option<String>,
    session: Session,
    counts: Counts,
    memories: [[Option<Vec<u8>>; PLACES]; 2],
    waiting: [VecDeque<Vec<u8>>; 2],
    incomplete: HashMap<(Name, u16), Assembly>,
    texts: u8,
}

fn keep_last<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    list.push_back(item);
    if list.len() > most {
        list.pop_front();
    }
}

fn with_length(pdu: &[u8]) -> String {
    format!("{}\r\n{}", network::length(pdu).unwrap_or(0), hex::encode_upper(pdu))
}

impl Device {
    pub(super) fn new(pin: Option<String>, faults: Faults, keep: usize) -> Self {
        Self {
            faults,
            output: String::new(),
            received: VecDeque::new(),
            pdus: VecDeque::new(),
            watchers: broadcast::Sender::new(4096),
            keep,
            pin,
            session: Session::default(),
            counts: Counts::default(),
            memories: Default::default(),
            waiting: Default::default(),
            incomplete: HashMap::default(),
            texts: 0,
        }
    }

    pub(super) fn restart(&mut self) {
        self.session = Session::default();
    }

    pub(super) fn counts(&self) -> Counts {
        Counts { stored: self.memories.iter().flatten().flatten().count(), ..self.counts }
    }

    fn say(&mut self, line: impl std::fmt::Display) {
        let _ = write!(self.output, "\r\n{line}\r\n");
    }

    fn conclude(&mut self, result: Result<(), Failure>) {
        match result {
            Ok(()) => self.say("OK"),
            Err(Failure::Plain) => self.say("ERROR"),
            Err(Failure::Cms(code)) => self.say(format_args!("+CMS ERROR: {code}")),
            Err(Failure::Cme(code)) => self.say(format_args!("+CME ERROR: {code}")),
        }
    }

    fn chatter(&mut self) {
        if self.faults.chatters {
            ["+CREG: 1", "RING", "^RSSI:17"].into_iter().for_each(|line| self.say(line));
        }
    }

    pub(super) fn push(&mut self, byte: u8) {
        match (byte, self.session.awaits) {
            _ if self.faults.silent => {}
            (CANCEL, _) => (self.session.awaits, self.session.input) = (None, String::new()),
            (SEND, Some(length)) => {
                self.session.awaits = None;
                let digits = std::mem::take(&mut self.session.input);
                self.submit(&digits, length);
            }
            (b'\r', None) => {
                let command = std::mem::take(&mut self.session.input);
                if !self.session.is_quiet {
                    self.output += &format!("{command}\r");
                }
                self.chatter();
                let result = self.obey(command.trim());
                if self.session.awaits.is_none() {
                    self.chatter();
                    self.conclude(result);
                }
            }
            _ if self.session.input.len() < LONGEST_INPUT => self.session.input.push(byte.into()),
            _ => {}
        }
        self.fill_memories();
    }

    fn obey(&mut self, command: &str) -> Result<(), Failure> {
        let (name, value) = command.split_once('=').unwrap_or((command, ""));
        let (value, is_locked) = (value.trim_matches('"'), self.pin.is_some() && !self.session.is_unlocked);
        let tries = PIN_TRIES - self.counts.wrong_pins;
        let place = value.parse().ok().filter(|index| (1..=PLACES).contains(index)).ok_or(Failure::Cms(321));
        match name {
            "AT" | "AT+CMEE" => {}
            "ATE0" => self.session.is_quiet = true,
            "AT+CPIN?" if tries == 0 => self.say("+CPIN: SIM PUK"),
            "AT+CPIN?" => self.say(if is_locked { "+CPIN: SIM PIN" } else { "+CPIN: READY" }),
            "AT+CPINR" => self.say(format_args!("+CPINR: SIM PIN,{tries},{PIN_TRIES}")),
            "AT+CPIN" if tries == 0 => return Err(Failure::Cme(12)),
            "AT+CPIN" if is_locked && self.pin.as_deref() != Some(value) => {
                self.counts.wrong_pins += 1;
                return Err(Failure::Cme(16));
            }
            "AT+CPIN" if is_locked => (self.session.is_unlocked, self.counts.wrong_pins) = (true, 0),
            "AT+CMGF?" => self.say(format_args!("+CMGF: {}", u8::from(!self.session.is_in_pdu_mode))),
            _ if is_locked => return Err(Failure::Cms(311)),
            "AT+CREG?" => self.say(if self.faults.no_network { "+CREG: 0,2" } else { "+CREG: 0,1" }),
            "AT+CMGF" => self.session.is_in_pdu_mode = value == "0",
            "AT+CSCA" | "AT+CSMS" | "AT+CMMS" => {}
            "AT+CNMI" => {
                let stores_reports = value.split(',').nth(3) == Some("2");
                if stores_reports && self.faults.direct_reports {
                    return Err(Failure::Cms(303));
                }
                (self.session.announces, self.session.stores_reports) = (true, stores_reports);
                self.counts.setups += 1;
            }
            "AT+CPMS" => self.session.memory = MEMORIES.iter().position(|it| *it == value).ok_or(Failure::Cms(302))?,
            _ if !self.session.is_in_pdu_mode => return Err(Failure::Plain),
            "AT+CMGS" => {
                self.session.awaits = Some(value.parse().map_err(|_| Failure::Plain)?);
                self.output += "\r\n> ";
            }
            "AT+CMGL" => (1..=PLACES).for_each(|index| _ = self.show(index, &format!("+CMGL: {index},"))),
            "AT+CMGR" => self.show(place?, "+CMGR: ").ok_or(Failure::Cms(321))?,
            "AT+CMGD" if self.faults.refuse_deletions => return Err(Failure::Cms(314)),
            "AT+CMGD" => self.memories[self.session.memory][place? - 1] = None,
            _ => return Err(Failure::Plain),
        }
        Ok(())
    }

    fn show(&mut self, index: usize, heading: &str) -> Option<()> {
        let pdu = with_length(self.memories[self.session.memory][index - 1].as_ref()?);
        self.counts.reads += 1;
        self.say(format_args!("{heading}0,,{pdu}"));
        Some(())
    }

    fn submit(&mut self, digits: &str, length: usize) {
        self.counts.submits += 1;
        let pdu = hex::decode(digits).ok().filter(|pdu| network::length(pdu) == Some(length)).unwrap_or_default();
        let Some((part, wants_report)) = network::read_submit(&pdu) else {
            return self.conclude(Err(Failure::Cms(304)));
        };
        if let Some(code) = self.faults.refuse_with.or(self.faults.no_network.then_some(331)) {
            return self.conclude(Err(Failure::Cms(code)));
        }
        keep_last(&mut self.pdus, pdu, self.keep);
        let (to, reference) = (part.to.clone(), self.counts.submits as u8);
        if self.incomplete.len() >= MOST_WAITING {
            self.incomplete.clear();
        }
        let whole = match part.concat {
            Some(concat) => self.incomplete.entry((to.clone(), concat.reference)).or_default().add(part),
            None => Inbound::join(&[part]),
        };
        if let Some(whole) = whole {
            let _ = self.watchers.send(whole.clone());
            keep_last(&mut self.received, whole, self.keep);
        }
        if self.faults.unanswered_one_in.is_some_and(|every| self.counts.submits.is_multiple_of(every)) {
            return;
        }
        self.say(format_args!("+CMGS: {reference}"));
        if wants_report && !self.faults.no_receipts {
            let report = network::status_report(reference, &to, self.faults.report_status, Timestamp::now());
            if self.session.stores_reports {
                keep_last(&mut self.waiting[REPORTS], report, MOST_WAITING);
            } else {
                // Ahead of the OK, as unsolicited lines may be.
                self.say(format_args!("+CDS: {}", with_length(&report)));
            }
        }
        self.conclude(Ok(()));
    }

    pub(super) fn receive_text(&mut self, from: &str, text: &str) {
        self.texts = self.texts.wrapping_add(1);
        network::deliver(from, text, self.texts, Timestamp::now()).into_iter().for_each(|pdu| self.receive(pdu));
    }

    pub(super) fn receive(&mut self, pdu: Vec<u8>) {
        keep_last(&mut self.waiting[TEXTS], pdu, MOST_WAITING);
        self.fill_memories();
    }

    fn fill_memories(&mut self) {
        for (memory, announcement) in [(TEXTS, "+CMTI"), (REPORTS, "+CDSI")] {
            while let Some(free) = self.memories[memory].iter().position(Option::is_none)
                && let Some(pdu) = self.waiting[memory].pop_front()
            {
                self.memories[memory][free] = Some(pdu);
                if self.session.announces && !self.faults.silent {
                    self.say(format_args!("{announcement}: \"{}\",{}", MEMORIES[memory], free + 1));
                }
            }
        }
    }
}
