//! The engine on a real SQLite store, with the faults that no real peer can be made to have on cue.

mod faults;
mod order;
mod rig;
