//! Limits on a request, far above what clients send. Within them, a hint that is too large to be worth judging is skipped.

use headgate_model::{ApiError, Result};
use serde_json::Value;

use crate::request::Hints;

const DEEPEST_HINT: usize = 1000;
const MOST_PREDICATES: usize = 20_000;
/// The protocol's type for a page size is Int32.
const LARGEST_PAGE_SIZE: u64 = i32::MAX as u64;
const MOST_VERSIONS: u64 = 100_000;

pub fn check_page_size(name: &str, size: u64) -> Result<u64> {
    match size {
        0..=LARGEST_PAGE_SIZE => Ok(size),
        _ => Err(ApiError::invalid(format!("{name} is {size}, and the limit is {LARGEST_PAGE_SIZE}."))),
    }
}

pub fn check_version_range(start: u64, end: u64) -> Result<()> {
    if end.saturating_sub(start) >= MOST_VERSIONS {
        return Err(ApiError::invalid(format!(
            "The range from version {start} to {end} is longer than the limit of {MOST_VERSIONS} versions. \
             Give endingVersion, and read it in parts."
        )));
    }
    Ok(())
}

impl Hints {
    /// Refuses hints that are too deep or too many. It looks at their text alone, before anything parses it.
    pub fn check_limits(&self) -> Result<()> {
        let sql = match &self.predicate_hints {
            Value::Array(hints) => hints.as_slice(),
            hint => std::slice::from_ref(hint),
        };
        let tree =
            self.json_predicate_hints.as_str().map_or_else(|| self.json_predicate_hints.to_string(), str::to_owned);
        let depths = sql.iter().filter_map(Value::as_str).map(|sql| depth(sql, b'(', b')'));
        let deepest = depths.fold(depth(&tree, b'{', b'}'), usize::max);
        let count = sql.len() + tree.matches("\"op\"").count();
        let excess = match (deepest, count) {
            (..=DEEPEST_HINT, ..=MOST_PREDICATES) => return Ok(()),
            (..=DEEPEST_HINT, _) => format!("have {count} parts, and the limit is {MOST_PREDICATES}"),
            _ => format!("are nested {deepest} deep, and the limit is {DEEPEST_HINT}"),
        };
        Err(ApiError::invalid(format!("The predicate hints {excess}. Send simpler ones, or none.")))
    }
}

/// Returns the deepest nesting of brackets in a text. Brackets in quotes do not count.
fn depth(text: &str, open: u8, close: u8) -> usize {
    let mut bytes = text.bytes();
    let mut quote = None;
    let mut level = 0_usize;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(delimiter), _) => quote = (byte != delimiter).then_some(delimiter),
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, _) => level = (level + usize::from(byte == open)).saturating_sub((byte == close).into()),
        }
        deepest = deepest.max(level);
    }
    deepest
}
