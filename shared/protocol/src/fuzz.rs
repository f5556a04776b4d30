//! Properties of the header parsers that must hold for any input. `make fuzz` searches for an input that breaks one.

use crate::capabilities::{Capabilities, Format};
use crate::timestamp;

pub fn capabilities(header: &str) {
    drop((Format::from_file_id_header(header), timestamp::parse("timestamp", header)));
    let parsed = Capabilities::parse(header);
    assert_eq!(parsed, Capabilities::parse(&header.to_ascii_uppercase()));
    let Ok(parsed) = parsed else { return };
    assert!(!parsed.formats.is_empty());
    for format in parsed.formats.iter().copied() {
        let answered = Capabilities::parse(&parsed.response_header(format));
        assert!(answered.is_ok_and(|answered| answered.formats == [format].into()));
    }
}

#[test]
fn the_seeds_and_findings_pass() {
    include_str!("../../../tests/fuzz/seeds/capabilities.txt").lines().for_each(capabilities);
}
