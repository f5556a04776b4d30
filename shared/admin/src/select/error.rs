//! This module passes the errors of the catalog and the audit trail through DataFusion.

use datafusion::error::DataFusionError;

pub fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
