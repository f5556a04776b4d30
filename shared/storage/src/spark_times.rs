//! Finding the times in a file that only Spark reads right: INT96 timestamps that do not fit into 64 bits of nanoseconds,
//! which other readers silently wrap around, and early dates and times in Spark's legacy calendar.

use std::io::Cursor;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use deltalake::parquet::basic::Type;
use deltalake::parquet::column::reader::ColumnReaderImpl;
use deltalake::parquet::data_type::Int96Type;
use deltalake::parquet::errors::ParquetError;
use deltalake::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use deltalake::parquet::file::serialized_reader::SerializedPageReader;
use headgate_model::{Memory, Result, compute};
use headgate_table::calendar::{FIRST_COMMON_SECOND, chunks_in_doubt, may_need_rebase};
use headgate_table::parquet_validation::Chunk;
use headgate_table::prune::{Bounds, FileFacts, Scalar};
use headgate_table::{DataFile, InspectedFile, TableConfiguration, damaged_file};

use crate::data_reader::{DataReader, reserve_memory};

/// The furthest time from 1970, in microseconds, that fits into 64 bits of nanoseconds.
const FURTHEST_MICROS: i128 = i64::MAX as i128 / 1000;
const LARGEST_CHUNK: usize = 256 << 20;
const ROWS_AT_ONCE: usize = 8192;

impl DataReader<'_> {
    /// Reads what it takes to judge how clients will read one of the table's own files. Searching its times can take
    /// more than the footer.
    pub async fn inspect(
        self,
        config: &TableConfiguration,
        file: &DataFile,
        searches_times: bool,
    ) -> Result<InspectedFile> {
        let (size, footer) = self.footer(&file.path).await?;
        let has_spark_time = searches_times && has_spark_time(self, config, file, &footer).await?;
        Ok(InspectedFile { size, footer, has_spark_time })
    }
}

/// Whether the file has such a time. Only the INT96 columns whose statistics do not tell are read.
async fn has_spark_time(
    data: DataReader<'_>,
    config: &TableConfiguration,
    file: &DataFile,
    footer: &ParquetMetaData,
) -> Result<bool> {
    if chunks_in_doubt(footer).any(|chunk| chunk.column_type() != Type::INT96) {
        return Ok(true);
    }
    let earliest = if may_need_rebase(footer) { i128::from(FIRST_COMMON_SECOND) * 1_000_000 } else { -FURTHEST_MICROS };
    let safe = earliest..=FURTHEST_MICROS;
    let is_near = |bound: &Option<Scalar>| matches!(bound, Some(Scalar::Whole(micros)) if safe.contains(micros));
    let mut in_doubt = Vec::new();
    {
        let facts = FileFacts::new(file);
        for group in footer.row_groups() {
            for chunk in group.columns().iter().filter(|chunk| chunk.column_type() == Type::INT96) {
                let column = config.schema.columns.iter().find(|own| own.physical_path == chunk.column_path().parts());
                let bounds = column.map_or(Bounds::UNKNOWN, |column| facts.bounds(column));
                if bounds.may_have_value && !(is_near(&bounds.min) && is_near(&bounds.max)) {
                    in_doubt.push((chunk.clone(), group.num_rows()));
                }
            }
        }
    }
    for (chunk, rows) in in_doubt {
        let Some(pages) = Chunk::of(&chunk) else { return Ok(true) };
        let start = pages.bytes.start;
        let length = pages.bytes.end - start;
        if length > Memory::of_process().working_set(LARGEST_CHUNK) as u64 {
            return Ok(true);
        }
        if rows == 0 || length == 0 {
            continue;
        }
        let _permit = reserve_memory(length).await?;
        let bytes = data.part(&file.path, start, length).await?;
        pages.check_pages(&mut Cursor::new(&bytes), start).map_err(|cause| damaged_file(&file.path, cause))?;
        let safe = safe.clone();
        let path = file.path.clone();
        let damaged =
            move |cause: ParquetError| damaged_file(&path, "its INT96 times cannot be decoded").quoting(cause);
        if compute(move || holds_time_outside(chunk, rows, bytes, &safe).map_err(damaged)).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn holds_time_outside(
    chunk: ColumnChunkMetaData,
    rows: i64,
    bytes: Bytes,
    safe: &RangeInclusive<i128>,
) -> std::result::Result<bool, ParquetError> {
    // The bytes begin with the chunk's first page.
    let chunk = chunk.into_builder().set_dictionary_page_offset(None).set_data_page_offset(0).build()?;
    let pages = SerializedPageReader::new(Arc::new(bytes), &chunk, usize::try_from(rows)?, None)?;
    let mut reader = ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
    loop {
        let mut definition_levels = Vec::new();
        let mut repetition_levels = Vec::new();
        let mut times = Vec::new();
        let (rows, ..) = reader.read_records(
            ROWS_AT_ONCE,
            Some(&mut definition_levels),
            Some(&mut repetition_levels),
            &mut times,
        )?;
        let is_far = times.iter().any(|time| !safe.contains(&time.to_micros().into()));
        if is_far || rows == 0 {
            return Ok(is_far);
        }
    }
}
