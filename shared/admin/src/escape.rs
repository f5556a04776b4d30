//! This module escapes the characters of users' text that a terminal would act on or that a reader could not see.

use anyhow::Result;
use serde::Serialize;

/// Replaces each invisible character with its escape sequence.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes JSON with every invisible character escaped. JSON itself escapes only the first 32 controls.
pub fn printable_json(value: &impl Serialize) -> Result<String> {
    let escape = |c: char| if is_hidden(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Ok(serde_json::to_string(value)?.chars().map(escape).collect())
}

/// Whether the character is a control, a line separator, or a mark that reorders text or has no width.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}
