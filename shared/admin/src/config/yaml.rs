//! This module writes a configuration as YAML in which every invisible character is escaped.

use anyhow::Result;
use serde_norway::Value;
use uuid::Uuid;

use super::entries::Configuration;
use crate::escape::{printable, printable_json};

impl Configuration {
    /// Writes the text of a configuration file.
    pub fn to_yaml(&self) -> Result<String> {
        let mut document = serde_norway::to_value(self)?;
        let marker = format!("text{}", Uuid::new_v4().simple());
        let mut set_aside = Vec::new();
        set_aside_hidden(&mut document, &marker, &mut set_aside);
        let yaml = serde_norway::to_string(&document)?;
        let mut parts = yaml.split(&marker).map(str::to_owned);
        let mut text = parts.next().unwrap_or_default();
        for (hidden, part) in set_aside.iter().zip(parts) {
            // A JSON string is a YAML string too. The part starts with the marker's number.
            text += &(printable_json(hidden)? + part.trim_start_matches(|c: char| c.is_ascii_digit()));
        }
        Ok(text)
    }
}

/// Replaces each string that has invisible characters with a numbered marker. The YAML writer would leave some of them
/// raw, and the file could then appear to say something other than what it applies.
fn set_aside_hidden(value: &mut Value, marker: &str, set_aside: &mut Vec<String>) {
    match value {
        Value::String(text) if printable(text) != *text => {
            set_aside.push(std::mem::replace(text, format!("{marker}{}", set_aside.len())));
        }
        Value::Sequence(items) => items.iter_mut().for_each(|item| set_aside_hidden(item, marker, set_aside)),
        Value::Mapping(members) => {
            for (mut key, mut value) in std::mem::take(members) {
                set_aside_hidden(&mut key, marker, set_aside);
                set_aside_hidden(&mut value, marker, set_aside);
                members.insert(key, value);
            }
        }
        _ => {}
    }
}
