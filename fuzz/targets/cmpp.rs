#![no_main]

use hongyan_fuzz::{Script, china};
use hongyan_wire::china::Kind;

libfuzzer_sys::fuzz_target!(|script: Script| china::play(
    if script.option(1) { Kind::Cmpp2 } else { Kind::Cmpp3 },
    &script
));
