//! The failure to encode one of Iceberg's files.

/// An error of the Avro or the Parquet writer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Avro(#[from] apache_avro::Error),
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
}
