//! Delta log actions that pass through to clients in delta format.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

/// Delta's `protocol` action: the versions and features that readers and writers need.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

impl Protocol {
    /// The reader features, with the one that reader version 2 implies.
    pub fn implied_reader_features(&self) -> Vec<&str> {
        match self.min_reader_version {
            2 => vec!["columnMapping"],
            _ => self.reader_features.iter().flatten().map(String::as_str).collect(),
        }
    }
}

/// Delta's `metaData` action. Its maps are sorted, so that its line is equal, byte for byte, on every page of a query.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: FileFormat,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "present_values")]
    pub configuration: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

impl Metadata {
    pub const CHANGE_DATA_FEED: &str = "delta.enableChangeDataFeed";

    pub fn property(&self, key: &str) -> Option<&str> {
        self.configuration.get(key).map(String::as_str)
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.property(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether readers find a column in a data file by its field id, and not by its physical name.
    pub fn maps_columns_by_id(&self) -> bool {
        self.property("delta.columnMapping.mode").is_some_and(|mode| mode.eq_ignore_ascii_case("id"))
    }

    pub fn maps_columns(&self) -> bool {
        self.property("delta.columnMapping.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("none"))
    }
}

/// The format of a table's data files, as the `metaData` action states it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFormat {
    pub provider: String,
    #[serde(default, deserialize_with = "present_values")]
    pub options: BTreeMap<String, String>,
}

impl FileFormat {
    pub fn parquet() -> Self {
        Self { provider: "parquet".to_owned(), options: BTreeMap::new() }
    }
}

/// Reads a map of strings in which the map itself, or any value, may be null.
pub fn present_values<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let map = Option::<BTreeMap<String, Option<String>>>::deserialize(input)?;
    Ok(map.into_iter().flatten().filter_map(|(key, value)| Some((key, value?))).collect())
}
