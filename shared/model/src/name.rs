//! The names of catalog objects, which keep their spelling and compare without regard to case.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The longest name, in bytes. At this length, three names fit a DynamoDB sort key.
const LONGEST: usize = 255;

/// The error for a text that cannot be a name, with the reason.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} cannot be a name: {reason}")]
pub struct InvalidName {
    name: String,
    reason: String,
}

/// The name of a share or a recipient, or one part of a table's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name(String);

impl Name {
    /// Accepts only names that every client can put into a URL and a `share.schema.table` path.
    pub fn new(name: &str) -> Result<Self, InvalidName> {
        // macOS writes an accent apart from its letter. Names that look the same must be the same.
        let name: &str = &name.nfc().collect::<String>();
        let unaddressable = |c: &char| c.is_whitespace() || c.is_control() || "./%?#".contains(*c);
        let reason = if name.is_empty() {
            "it is empty".to_owned()
        } else if name.len().max(name.to_lowercase().len()) > LONGEST {
            format!("it is longer than {LONGEST} bytes")
        } else if let Some(c) = name.chars().find(unaddressable) {
            format!("clients cannot address a name that contains {c:?}")
        } else {
            return Ok(Self(name.to_owned()));
        };
        Err(InvalidName { name: name.to_owned(), reason })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name in lower case, which is the form that keys and comparisons use.
    pub fn folded(&self) -> String {
        self.0.to_lowercase()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A table's name within a share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedName {
    pub schema: Name,
    pub table: Name,
}

impl SharedName {
    pub fn folded(&self) -> String {
        format!("{}.{}", self.schema.folded(), self.table.folded())
    }
}

impl fmt::Display for SharedName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.schema, self.table)
    }
}

/// The provider's own name for a registered table. Recipients never see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableName {
    pub catalog: Name,
    pub schema: Name,
    pub table: Name,
}

impl TableName {
    pub fn folded(&self) -> String {
        format!("{}.{}", self.catalog.folded(), self.last_two_parts().folded())
    }

    pub fn last_two_parts(&self) -> SharedName {
        SharedName { schema: self.schema.clone(), table: self.table.clone() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.catalog, self.schema, self.table)
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn refuses_what_no_client_can_address() {
        let long = "é".repeat(128);
        for name in ["", "a b", "a.b", "a/b", "50%", "a?", "a#", "a\u{7f}", "a\u{2028}", &long] {
            assert!(Name::new(name).is_err(), "{name:?}");
        }
    }

    #[test]
    fn keeps_spelling_and_ignores_case() {
        let name = Name::new("Données-2025").unwrap();
        assert_eq!(name, Name::new("DONNÉES-2025").unwrap());
        assert_eq!(name, Name::new("Donne\u{301}es-2025").unwrap());
        assert_eq!(name.as_str(), "Données-2025");
    }
}
