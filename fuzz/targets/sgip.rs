#![no_main]

use hongyan_fuzz::{Script, china};
use hongyan_wire::china::Kind;

libfuzzer_sys::fuzz_target!(|script: Script| china::play(Kind::Sgip, &script));
