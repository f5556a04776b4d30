//! The ways in which reading or rolling up the audit trail can fail.

use headgate_catalog::CatalogError;

/// A failure of the audit trail, by the part that failed.
#[derive(Debug, thiserror::Error)]
pub enum TrailError {
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error("the audit table failed: {0}")]
    Table(#[from] deltalake::DeltaTableError),
    #[error("the audit bucket failed: {0}")]
    Bucket(#[from] object_store::Error),
    #[error("audit records could not be converted: {0}")]
    Arrow(#[from] deltalake::arrow::error::ArrowError),
    #[error("a file of the audit table could not be read: {0}")]
    Parquet(#[from] deltalake::parquet::errors::ParquetError),
    #[error("the audit table cannot be opened: {0}")]
    Unusable(String),
}

/// The result of a call to the audit trail.
pub type Result<T> = std::result::Result<T, TrailError>;
