//! The protocol, metadata and schema of one version of a table.

use headgate_model::{ApiError, Result};
use headgate_protocol::delta::{Metadata, Protocol};

use crate::schema::{Field, Kind, Schema, same_name};

/// The protocol and metadata in force at a version.
#[derive(Debug)]
pub struct TableConfiguration {
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub schema: Schema,
}

impl TableConfiguration {
    pub fn new(protocol: Protocol, metadata: Metadata) -> Result<Self> {
        Ok(Self { schema: Schema::of(&metadata)?, protocol, metadata })
    }

    /// Serializes the configuration as JSON, because optional fields need a format that describes itself.
    pub fn to_text(&self) -> Result<String> {
        serde_json::to_string(&(&self.protocol, &self.metadata)).map_err(ApiError::internal)
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let (protocol, metadata) = serde_json::from_str(text).map_err(ApiError::internal)?;
        Self::new(protocol, metadata)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.schema.fields.iter().find(|field| same_name(&field.name, name))
    }

    pub fn is_partition_column(&self, name: &str) -> bool {
        self.metadata.partition_columns.iter().any(|column| same_name(column, name))
    }

    /// Whether column mapping has given out more ids than the schema has now. Files that were written before a column was
    /// dropped still hold it.
    pub fn may_have_dropped_columns(&self) -> bool {
        if !self.metadata.maps_columns() {
            return false;
        }
        let mut ids = 0;
        for mut field in self.schema.fields.iter().cloned() {
            field.visit(&mut |field| {
                let nested = field.metadata.get("delta.columnMapping.nested.ids").and_then(|ids| ids.as_object());
                ids += 1 + nested.map_or(0, |ids| ids.len());
            });
        }
        let last_id = self.metadata.property("delta.columnMapping.maxColumnId").and_then(|id| id.parse::<usize>().ok());
        last_id.is_none_or(|last_id| last_id > ids)
    }

    /// Whether the data files hold each column under its name and as its type, so that a reader needs no table feature.
    pub fn has_plain_columns(&self) -> bool {
        !self.metadata.maps_columns()
            && !self.schema.columns.iter().any(|column| column.widened || column.kind == Kind::Variant)
    }

    pub fn has_change_data_feed(&self) -> bool {
        self.metadata.is_enabled(Metadata::CHANGE_DATA_FEED)
    }

    pub fn has_in_commit_timestamps(&self) -> bool {
        self.metadata.is_enabled("delta.enableInCommitTimestamps")
    }

    /// Returns a configuration with this metadata and the lowest protocol that its schema allows.
    pub fn plain(metadata: Metadata) -> Result<Self> {
        let basic =
            Protocol { min_reader_version: 1, min_writer_version: 4, reader_features: None, writer_features: None };
        let mut config = Self::new(basic, metadata)?;
        let needs = [(Kind::TimestampNtz, "timestampNtz"), (Kind::Variant, "variantType")].into_iter();
        let needs = needs.filter(|(kind, _)| config.schema.columns.iter().any(|column| column.kind == *kind));
        let features = Vec::from_iter(needs.map(|(_, feature)| feature.to_owned()));
        if !features.is_empty() {
            let for_writers = [&features[..], &["changeDataFeed".to_owned()]].concat();
            config.protocol = Protocol {
                min_reader_version: 3,
                min_writer_version: 7,
                reader_features: Some(features),
                writer_features: Some(for_writers),
            };
        }
        Ok(config)
    }
}
