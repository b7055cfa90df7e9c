#![no_main]

use hongyan_fuzz::{Script, smpp};

libfuzzer_sys::fuzz_target!(|script: Script| smpp::play(&script));
