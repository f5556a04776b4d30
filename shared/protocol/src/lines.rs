//! The lines of an NDJSON response, in both formats.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::delta;
use crate::json::Verbatim;
use crate::resources::AccessModes;

/// One line of a response.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Line<'a> {
    #[serde(rename = "protocol")]
    ParquetProtocol {
        min_reader_version: u32,
    },
    #[serde(rename = "protocol")]
    DeltaProtocol {
        delta_protocol: &'a delta::Protocol,
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<u64>,
    },
    #[serde(rename = "metaData")]
    ParquetMetadata(ParquetMetadata<'a>),
    #[serde(rename = "metaData")]
    DeltaMetadata {
        delta_metadata: &'a delta::Metadata,
        #[serde(flatten)]
        facts: TableFacts<'a>,
    },
    File(ParquetFile<'a>),
    Add(ParquetFile<'a>),
    Remove(ParquetFile<'a>),
    Cdf(ParquetFile<'a>),
    #[serde(rename = "file")]
    DeltaFile(DeltaFile<'a>),
    EndStreamAction(&'a EndStream),
    QueryStatus {
        query_id: &'a str,
        status: &'a str,
    },
}

/// What both formats say about a table beside its Delta metadata.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TableFacts<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    pub size: u64,
    pub num_files: u64,
    #[serde(flatten)]
    pub access: &'a AccessModes,
}

/// The `metaData` line in parquet format.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParquetMetadata<'a> {
    pub id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'a str>,
    pub format: Provider<'a>,
    pub schema_string: &'a str,
    pub partition_columns: &'a [String],
    pub configuration: BTreeMap<&'a str, &'a str>,
    #[serde(flatten)]
    pub facts: TableFacts<'a>,
}

/// The `format` object of a `metaData` line in parquet format.
#[derive(Serialize)]
pub struct Provider<'a> {
    pub provider: &'a str,
}

/// A file's partition values, which are written as a JSON object.
#[derive(Clone, Copy)]
pub struct PartitionValues<'a>(pub &'a [(&'a str, Option<Cow<'a, str>>)]);

impl Serialize for PartitionValues<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// A `file`, `add`, `remove` or `cdf` line in parquet format.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ParquetFile<'a> {
    pub url: Verbatim<'a>,
    pub expiration_timestamp: i64,
    pub id: Verbatim<'a>,
    pub partition_values: PartitionValues<'a>,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Verbatim<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
}

/// A `file` line in delta format, which wraps one action of the Delta log.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeltaFile<'a> {
    pub id: Verbatim<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector_file_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
    pub expiration_timestamp: i64,
    pub delta_single_action: DeltaAction<'a>,
}

/// The Delta action inside a `file` line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DeltaAction<'a> {
    Add {
        #[serde(flatten)]
        file: FileAction<'a>,
        modification_time: i64,
    },
    Remove {
        #[serde(flatten)]
        file: FileAction<'a>,
        deletion_timestamp: i64,
        extended_file_metadata: bool,
    },
    Cdc(FileAction<'a>),
}

/// The fields that Delta's `add`, `remove` and `cdc` actions share.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAction<'a> {
    pub path: Verbatim<'a>,
    pub partition_values: PartitionValues<'a>,
    pub size: u64,
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Verbatim<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVectorDescriptor<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<&'a str>,
}

/// The descriptor of a deletion vector, as it is sent to a client.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVectorDescriptor<'a> {
    pub storage_type: &'a str,
    pub path_or_inline_dv: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i32>,
    pub size_in_bytes: i32,
    pub cardinality: u64,
}

/// The `endStreamAction` line, which ends a response with its tokens or its error.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndStream {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_url_expiration_timestamp: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_status_error_code: Option<u16>,
}
