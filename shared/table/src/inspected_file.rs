//! What is read of a data file to judge how clients will read it.

use parquet::file::metadata::ParquetMetaData;

/// The size and the footer of one of a table's own files, and what only its pages show.
pub struct InspectedFile {
    pub size: u64,
    pub footer: ParquetMetaData,
    /// Whether the file has a time that only Spark reads right: an INT96 time that 64 bits of nanoseconds do not hold, or
    /// an early one in Spark's legacy calendar.
    pub has_spark_time: bool,
}
