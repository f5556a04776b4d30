//! Writing what a Spark job reads beside the tables: its script, its specification and the lists of the sources' files.
//!
//! The job reads the files in these lists and no others. So it reads only what the worker has found under the registered
//! locations, and exactly what the result's lineage names.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::{CopyIndex, ViewContent};
use headgate_model::{ApiError, Digest, KmsKey, Prefix, Result};
use headgate_rewrite::view_fields;
use headgate_storage::{DataReader, Precondition, Storage};
use headgate_table::{DataFile, DeletionVector, Field, LogFile, Roots, TableConfiguration, outside_roots, pack};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, json};

use super::run::{inputs_folder, output_folder};
use super::specification::{SourceSpecification, Specification, not_for_spark};
use crate::objects::CALLS_IN_FLIGHT;
use crate::view_sources::{PrunedSource, pruned_sources};

pub const SCRIPT: &str = "compute_view.py";
pub const SPECIFICATION: &str = "view.json";
/// The start of the name of each list of the URIs that the result derives from. Only the worker reads these.
pub const LINEAGE_PREFIX: &str = "lineage-";
const SCRIPT_TEXT: &str = include_str!("../../../../functions/spark/compute_view.py");
const FILES_IN_A_LIST: usize = 50_000;
/// The most files of one list that are asked for their KMS key.
const KEY_SAMPLES: usize = 64;
const ESCAPED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'=');

/// The writer of one run's inputs.
pub struct InputWriter<'a> {
    storage: &'a Storage,
    index: &'a CopyIndex,
    name: Digest,
    /// The first KMS key that a source file was found to have.
    pub kms_key: Option<KmsKey>,
    /// The ends of the names of the lists of lineage.
    pub lineage_lists: Vec<String>,
}

impl<'a> InputWriter<'a> {
    pub fn new(storage: &'a Storage, index: &'a CopyIndex, name: Digest) -> Self {
        Self { storage, index, name, kms_key: None, lineage_lists: Vec::new() }
    }

    /// Writes the inputs for the view at these commits of its sources, and returns the view's columns.
    pub async fn write(&mut self, content: &ViewContent, commits: &[LogFile]) -> Result<Vec<Field>> {
        self.check_regions(content)?;
        let mut sources = pruned_sources(content, commits).await?;
        let configs = Vec::from_iter(sources.iter().map(|source| Arc::clone(&source.plan.source)));
        let fields = view_fields(&content.view, &configs).await?;
        let output = self.index.location.prefix.uri_of(&output_folder(&self.index.location, self.name));
        let mut specification = Specification::new(&content.view, &sources, commits, fields.clone(), output)?;
        for (position, (source, described)) in sources.iter_mut().zip(&mut specification.sources).enumerate() {
            self.write_lists(position, source, described).await?;
        }
        self.put(SPECIFICATION, serde_json::to_vec(&specification).map_err(ApiError::internal)?).await?;
        self.put(SCRIPT, SCRIPT_TEXT.into()).await?;
        Ok(fields)
    }

    /// Outside a VPC, a job reaches S3 in its own region only.
    fn check_regions(&self, content: &ViewContent) -> Result<()> {
        let own = &self.index.location.region;
        let mut locations = content.sources.iter().flat_map(|source| source.roots.locations());
        locations.find(|location| location.region != *own).map_or(Ok(()), |other| {
            Err(not_for_spark(format!("{} lies in {}, and a job reaches only {own}", other.prefix, other.region)))
        })
    }

    async fn write_lists(
        &mut self,
        position: usize,
        source: &mut PrunedSource<'_>,
        described: &mut SourceSpecification,
    ) -> Result<()> {
        let roots = &source.table.roots;
        described.roots = roots.locations().iter().map(|root| encoded(&root.prefix, root.prefix.path())).collect();
        loop {
            let mut files = Vec::new();
            let mut lines = Vec::new();
            while files.len() < FILES_IN_A_LIST
                && let Some(file) = source.next_file()?
            {
                lines.extend(format!("{}\n", add_action(&file, roots, &source.plan.source)?).into_bytes());
                files.push(DataFile { stats: None, ..file });
            }
            if files.is_empty() {
                return Ok(());
            }
            if self.kms_key.is_none() {
                self.kms_key = first_key(DataReader { storage: self.storage, roots }, &files).await?;
            }
            let number = format!("{position}-{}", described.file_lists.len());
            let uris = Vec::from_iter(files.iter().flat_map(|file| roots.uris_of(file)));
            self.put(&format!("{LINEAGE_PREFIX}{number}"), pack(&uris)?.into()).await?;
            described.file_lists.push(self.put(&format!("files-{number}.json"), lines).await?);
            described.file_count += files.len();
            self.lineage_lists.push(number);
        }
    }

    /// Writes one input, and returns its URI.
    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<String> {
        let key = format!("{}{name}", inputs_folder(self.index.folder, self.name));
        self.index.index_bucket.put(&key, bytes, Precondition::None).await?;
        Ok(self.index.location.prefix.uri_of(&key))
    }
}

/// Describes a file as Delta's `add` action does, with absolute paths and without statistics.
fn add_action(file: &DataFile, roots: &Roots, config: &TableConfiguration) -> Result<serde_json::Value> {
    let absolute = |path: &str| {
        let mut key = Vec::new();
        let object = roots.resolve(path, &mut key).ok_or_else(outside_roots)?;
        Result::Ok(encoded(&object.location().prefix, object.key()))
    };
    let vector = match file.vector.as_deref() {
        Some(vector) if !vector.is_inline() => {
            let path_or_inline_dv = absolute(&vector.path().ok_or_else(outside_roots)?)?;
            let offset = Some(vector.offset.unwrap_or(1));
            Some(DeletionVector { storage_type: "p".to_owned(), path_or_inline_dv, offset, ..vector.clone() })
        }
        inline => inline.cloned(),
    };
    let partition =
        config.schema.partition_columns.iter().map(|name| (name.clone(), file.partition_value(name).into()));
    Ok(json!({
        "path": absolute(&file.path)?,
        "partitionValues": Map::from_iter(partition),
        "size": file.size,
        "modificationTime": file.time,
        "dataChange": true,
        "deletionVector": vector,
    }))
}

/// The percent-encoded URI of a key in the prefix's bucket.
fn encoded(prefix: &Prefix, key: &str) -> String {
    prefix.uri_of(&utf8_percent_encode(key, ESCAPED_IN_KEYS).to_string())
}

/// Finds the first KMS key among some evenly spaced files, of which the last file is one.
async fn first_key(data: DataReader<'_>, files: &[DataFile]) -> Result<Option<KmsKey>> {
    let sample = files.iter().rev().step_by(files.len().div_ceil(KEY_SAMPLES).max(1)).rev();
    let lookups = Vec::from_iter(sample.map(|file| data.kms_key(&file.path)));
    let keys: Vec<_> = stream::iter(lookups).buffered(CALLS_IN_FLIGHT).try_collect().await?;
    Ok(keys.into_iter().flatten().next())
}
