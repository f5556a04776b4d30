//! The note that pandas leaves in a Parquet file, by which the parquet reader rebuilds the frame that was written.

use serde::Deserialize;
use serde_json::Value;

/// The file metadata under the key `pandas`. A file without it has the default.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PandasMetadata {
    /// The names of the columns that become the frame's index, or descriptions of an index that is not stored.
    index_columns: Vec<Value>,
    /// The levels of the frame's column labels.
    column_indexes: Vec<Described>,
    columns: Vec<Described>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Described {
    field_name: Option<String>,
    pandas_type: String,
    numpy_type: String,
}

impl PandasMetadata {
    pub fn parse(text: Option<&String>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn is_index(&self, column: &str) -> bool {
        self.index_columns.iter().any(|name| name == column)
    }

    /// Whether the columns come back with numbers, dates or tuples for their names.
    pub fn has_other_labels_than_text(&self) -> bool {
        let is_text = |level: &Described| {
            matches!(&*level.numpy_type, "object" | "str" | "string") && level.pandas_type != "bytes"
        };
        self.column_indexes.len() > 1 || !self.column_indexes.iter().all(is_text)
    }

    /// Whether the column comes back with pandas' own integer type, which has nulls.
    pub fn keeps_integers(&self, column: &str) -> bool {
        matches!(self.numpy_type(column), "Int64" | "int64[pyarrow]")
    }

    /// Whether the column comes back as periods or durations, where the table has numbers.
    pub fn converts(&self, column: &str) -> bool {
        ["period", "timedelta"].iter().any(|name| self.numpy_type(column).starts_with(name))
    }

    fn numpy_type(&self, column: &str) -> &str {
        let described = self.columns.iter().find(|own| own.field_name.as_deref() == Some(column));
        described.map_or("", |own| &own.numpy_type)
    }
}
