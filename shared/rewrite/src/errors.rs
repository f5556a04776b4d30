//! What DataFusion's errors mean for a recipient.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use headgate_model::{ApiError, ErrorKind};
use headgate_table::policy::refusal;

/// Converts an error of DataFusion. Its message can quote a hidden value, so only the operator sees that.
pub fn failed(error: impl Into<DataFusionError>) -> ApiError {
    let error = error.into();
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<ApiError>() => own.clone(),
        DataFusionError::ResourcesExhausted(cause) => too_large(cause.clone()),
        // The limit on spilled bytes has no variant of its own.
        root if root.to_string().contains("during the spilling process") => too_large(root.to_string()),
        root @ DataFusionError::IoError(_) => ApiError::internal(root),
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::IoError(..)) => {
            ApiError::internal(cause)
        }
        root => refusal(root.message()),
    }
}

pub fn too_large(cause: String) -> ApiError {
    ApiError::new(
        ErrorKind::Unsupported,
        "The view is past the size limit for views. The provider can share its rows as a table.",
    )
    .because(cause)
}
