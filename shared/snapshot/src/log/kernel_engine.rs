//! The kernel's default engine, kept from fetching URLs and from reading every commit at once.
//!
//! The default engine reads a Parquet file whose location looks presigned over HTTP, bypassing the object store. A log
//! can name such a sidecar, and a log is untrusted input.

use std::sync::Arc;

use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    DeltaResult, DeltaResultIterator, Engine, EngineData, Error, EvaluationHandler, FileDataReadResultIterator,
    FileMeta, FileSize, FilteredEngineData, JsonHandler, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use headgate_model::{Memory, Scheme};
use url::Url;

use super::spark_forms::{with_optional_fields, with_standard_metadata};

const JSON_BYTES_AT_ONCE: usize = 32 << 20;
/// How many files the engine opens at once. Each takes a socket, and Lambda allows 1,024 open files.
const FILES_AT_ONCE: usize = 64;

/// A wrapper of the kernel's engine that reads only through the object store, a few files at a time, and writes
/// nothing.
#[derive(Clone)]
pub struct ConfinedEngine(pub Arc<dyn Engine>);

impl Engine for ConfinedEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        self.0.evaluation_handler()
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        self.0.storage_handler()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl JsonHandler for ConfinedEngine {
    fn parse_json(&self, texts: Box<dyn EngineData>, schema: SchemaRef) -> DeltaResult<Box<dyn EngineData>> {
        self.0.json_handler().parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        predicate: Option<PredicateRef>,
    ) -> DeltaResult<FileDataReadResultIterator> {
        let schema = with_optional_fields(&schema)?;
        let most_bytes = Memory::of_process().buffer(JSON_BYTES_AT_ONCE) as u64;
        let mut bytes = 0_u64;
        let groups = Vec::from_iter(
            files
                .chunk_by(|one, _| {
                    bytes = bytes.saturating_add(one.size);
                    let has_room = bytes < most_bytes;
                    bytes = if has_room { bytes } else { 0 };
                    has_room
                })
                .flat_map(|group| group.chunks(FILES_AT_ONCE))
                .map(<[FileMeta]>::to_vec),
        );
        let handler = self.0.json_handler();
        Ok(read_group_by_group(groups, move |files| {
            handler.read_json_files(files, Arc::clone(&schema), predicate.clone())
        }))
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: DeltaResultIterator<'_, FilteredEngineData>,
        _: bool,
    ) -> DeltaResult<FileSize> {
        Err(Error::generic("the provider's table is read-only"))
    }
}

impl ParquetHandler for ConfinedEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        predicate: Option<PredicateRef>,
    ) -> DeltaResult<FileDataReadResultIterator> {
        files.iter().try_for_each(check_scheme)?;
        let groups = files.chunks(FILES_AT_ONCE).map(<[FileMeta]>::to_vec).collect();
        let handler = self.0.parquet_handler();
        Ok(read_group_by_group(groups, move |files| {
            handler.read_parquet_files(files, Arc::clone(&schema), predicate.clone())
        }))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> DeltaResult<ParquetFooter> {
        check_scheme(file)?;
        self.0.parquet_handler().read_parquet_footer(file)
    }

    fn write_parquet_file(&self, _: Url, _: FileDataReadResultIterator) -> DeltaResult<()> {
        Err(Error::generic("the provider's table is read-only"))
    }
}

fn read_group_by_group(
    groups: Vec<Vec<FileMeta>>,
    read: impl Fn(&[FileMeta]) -> DeltaResult<FileDataReadResultIterator> + Send + 'static,
) -> FileDataReadResultIterator {
    let batches_of =
        move |files: Vec<FileMeta>| read(&files).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
    Box::new(groups.into_iter().flat_map(batches_of).map(|batch| with_standard_metadata(batch?)))
}

/// Refuses a file whose URL does not have the scheme of an object store.
fn check_scheme(file: &FileMeta) -> DeltaResult<()> {
    if Scheme::named(file.location.scheme()).is_none() {
        return Err(Error::file_not_found("a sidecar outside the table's log"));
    }
    Ok(())
}
