//! A session's frames and changes of state as lines for an operator.
//!
//! A line is made only from a [`Summary`], which has no place for a password or a text.

use super::Session;
use crate::link::{Event, Frame, Protocol, State};
use hongyan_core::{Name, number};
use std::fmt::Write;
use std::time::{Duration, Instant};

/// What a trace may show of a frame. An empty field is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub command: Name,
    pub sequence: u32,
    /// A response's code or a receipt's state.
    pub status: Name,
    /// The carrier's id of the part.
    pub id: Name,
    /// It is masked in the line.
    pub phone: Name,
}

impl<P: Protocol> Session<P> {
    /// Reads back the frames that were queued since the last line, so that no writer need know of the trace.
    pub(super) fn trace_output(&mut self) {
        let Some(traced) = &mut self.traced else {
            return;
        };
        let start = std::mem::replace(traced, self.written + self.output.len() as u64).checked_sub(self.written);
        let mut rest = start.and_then(|start| self.output.get(start as usize..)).unwrap_or_default();
        while let Some(length) = rest.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
            && let Some(frame) = rest.split_off(..length).filter(|_| P::FRAME_LENGTHS.contains(&length))
        {
            self.events.push_back(Event::Trace(frame_line("out", &self.protocol.summarise(frame), length, None)));
        }
    }

    pub(super) fn trace_input(&mut self, now: Instant, frame: &[u8], read: &Frame<P>) {
        if self.traced.is_none() {
            return;
        }
        let asked_at = match read {
            Frame::Answer { sequence } => self.window.sent_at(*sequence),
            Frame::LoginAnswer(_) | Frame::GoodbyeAnswer => Some(self.entered_at),
            Frame::Other => self.asked_at,
            _ => None,
        };
        self.trace_output();
        let line = frame_line("in", &self.protocol.summarise(frame), frame.len(), asked_at.map(|at| now - at));
        self.events.push_back(Event::Trace(line));
    }

    pub(super) fn trace_state(&mut self, next: State) {
        if self.traced.is_some() {
            self.trace_output();
            let cause = self.ending.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
            self.events.push_back(Event::Trace(format!("state {:?} -> {next:?}{cause}", self.state).into()));
        }
    }
}

fn frame_line(direction: &str, summary: &Summary, bytes: usize, round_trip: Option<Duration>) -> Name {
    let Summary { command, sequence, status, id, phone } = summary;
    let mut line = format!("{direction} {command} seq={sequence}");
    for (key, value) in [("status", status.as_str()), ("id", id), ("phone", &number::mask(phone))] {
        // The peer chose these, and a line goes to logs and terminals.
        let shown = value.escape_debug();
        let _ = match value {
            "" => Ok(()),
            _ if value.contains(' ') => write!(line, " {key}=\"{shown}\""),
            _ => write!(line, " {key}={shown}"),
        };
    }
    let _ = write!(line, " bytes={bytes}");
    if let Some(round_trip) = round_trip {
        let _ = write!(line, " rtt={:.3}ms", round_trip.as_secs_f64() * 1000.0);
    }
    line.into()
}
