#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| headgate_table::fuzz::hints(input));
