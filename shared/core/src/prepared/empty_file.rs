//! A Parquet file without rows, which holds a stream's position for a file that has aged out.

use std::sync::Arc;

use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_model::{ApiError, Digest, Result};
use headgate_storage::Precondition;
use headgate_table::DataFile;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::obtain::{JobRunner, obtain};
use super::targets::Target;
use super::work::WorkRequest;
use crate::outputs::Generation;
use crate::resolve::ResolvedTable;

const NAME: &str = "empty-file";
/// Readers take a table's columns for missing ones. The field has an id, since a reader that maps columns by id refuses
/// a file without any.
const SCHEMA: &str = "message empty { OPTIONAL BOOLEAN _headgate_no_rows = 2147483000; }";

/// The empty file among a folder's copies.
pub struct EmptyFile(DataFile);

impl EmptyFile {
    /// Finds the file, or has the worker write it.
    pub async fn obtain(runner: &dyn JobRunner, table: &ResolvedTable, wait: &Wait) -> Result<Self> {
        let look = |generation: Generation| async move { generation.read(NAME).await }.boxed();
        let first_look = match table.copies().open_to_read().await? {
            Some(generation) => look(generation).await?,
            None => None,
        };
        obtain(runner, table, wait, first_look, || WorkRequest::prepare(table, Target::EmptyFile), look).await.map(Self)
    }

    /// Writes the file, and keeps it for this generation's URLs.
    pub async fn write(generation: &Generation) -> Result<()> {
        let bytes = no_rows().map_err(ApiError::internal)?;
        let index = &generation.index;
        let name = Digest::of(&bytes)?;
        let file = DataFile::new(index.uri_of(name, "parquet"), bytes.len() as u64, 0);
        generation.record(&[name]).await?;
        index.bucket.put(&index.key_of(name, "parquet"), bytes, Precondition::None).await?;
        generation.write(NAME, &file.with_stats(Some(r#"{"numRecords":0}"#.to_owned()))).await
    }

    pub fn into_file(self) -> DataFile {
        self.0
    }
}

fn no_rows() -> parquet::errors::Result<Vec<u8>> {
    SerializedFileWriter::new(Vec::new(), Arc::new(parse_message_type(SCHEMA)?), Arc::default())?.into_inner()
}
