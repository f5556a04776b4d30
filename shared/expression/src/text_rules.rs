//! What a column's declaration says about how its text compares.

use crate::error::{Analyzed, unsupported};

/// How the strings in a value compare, where that is not byte by byte.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextRules {
    /// The length of a `CHAR` column. Only the column itself has it, and nothing that is computed from the column.
    pub padding: Option<usize>,
    /// Whether the value is a struct's field, which Spark pads as it reads it but not for a comparison.
    pub is_field: bool,
    /// The name of the collation, which passes on to all text that is computed from the column.
    pub collation: Option<String>,
    /// The rules of a struct's fields, in their order.
    pub fields: Vec<Self>,
}

impl TextRules {
    /// The collation of this value or of any field inside it.
    pub fn any_collation(&self) -> Option<&str> {
        self.collation.as_deref().or_else(|| self.fields.iter().find_map(Self::any_collation))
    }

    /// Whether this is the one collation that comparisons follow. It compares text in lower case.
    pub fn ignores_case(&self) -> bool {
        self.collation.as_deref() == Some("UTF8_LCASE")
    }

    /// Refuses an operation that would compare collated text byte by byte.
    pub fn require_bytewise(&self, operation: &str) -> Analyzed<()> {
        self.any_collation().map_or(Ok(()), |collation| {
            Err(unsupported(
                format!("{operation} on text that compares by {collation}"),
                "to go by its bytes, write decode(CAST(x AS BINARY), 'UTF-8') in its place",
            ))
        })
    }
}
