//! Parquet files that old readers open too, written in bounded memory.

use std::fs::File;
use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use headgate_model::{ApiError, Memory, Result};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

const ROW_GROUP_BYTES: usize = 96 << 20;
/// A column with more distinct values than fit is written plain, which is also faster.
const DICTIONARY_BYTES: usize = 256 << 10;

/// A writer of one Parquet file.
pub struct Writer(ArrowWriter<File>);

impl Writer {
    pub fn create(path: &Path, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_created_by("headgate version 1".to_owned());
        for leaf in ArrowSchemaConverter::new().convert(&schema).map_err(ApiError::internal)?.columns() {
            // Bounds leave NaN out, and readers that skip by them would lose those rows under a filter.
            if matches!(leaf.physical_type(), Type::FLOAT | Type::DOUBLE) && leaf.max_rep_level() == 0 {
                properties = properties.set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let file = File::create(path).map_err(ApiError::internal)?;
        ArrowWriter::try_new_with_options(file, schema, options).map(Self).map_err(ApiError::internal)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(ApiError::internal)?;
        if self.buffered_bytes() > Memory::of_process().buffer(ROW_GROUP_BYTES) { self.end_row_group() } else { Ok(()) }
    }

    pub fn buffered_bytes(&self) -> usize {
        self.0.memory_size()
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        self.0.flush().map_err(ApiError::internal)
    }

    pub fn bytes(&self) -> u64 {
        (self.0.bytes_written() + self.0.in_progress_size()) as u64
    }

    /// Closes the file, and returns the number of rows.
    pub fn finish(self) -> Result<u64> {
        Ok(self.0.close().map_err(ApiError::internal)?.file_metadata().num_rows().cast_unsigned())
    }
}
