//! What the errors of expressions and of DataFusion mean for a recipient, and how much of them may be logged.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use headgate_expression::Failure;
use headgate_model::{ApiError, ErrorKind};
use headgate_table::policy::refusal;

/// Converts an error that arose over a table's rows. Its message can quote a value, so the cause has only its kind.
pub fn failed(error: impl Into<DataFusionError>) -> ApiError {
    convert(&error.into(), |root| refusal(kind_of(root)).quoting(root.message()))
}

pub fn failed_on_row(failure: Failure) -> ApiError {
    refusal(failure.kind()).quoting(failure.detail())
}

/// Converts an error that arose before any row was read. Its message is about SQL and types, and is the cause.
pub fn failed_to_plan(error: impl Into<DataFusionError>) -> ApiError {
    convert(&error.into(), |root| refusal(root.message()))
}

fn convert(error: &DataFusionError, refuse: impl FnOnce(&DataFusionError) -> ApiError) -> ApiError {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<ApiError>() => own.clone(),
        DataFusionError::ResourcesExhausted(cause) => too_large(cause.clone()),
        // The limit on spilled bytes has no variant of its own.
        root if root.to_string().contains("during the spilling process") => {
            too_large("it spills too much to the disk".to_owned()).quoting(root)
        }
        root @ DataFusionError::IoError(_) => ApiError::internal(root),
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::IoError(..)) => {
            ApiError::internal(cause)
        }
        root => refuse(root),
    }
}

fn kind_of(root: &DataFusionError) -> &'static str {
    match root {
        DataFusionError::Plan(_) | DataFusionError::NotImplemented(_) | DataFusionError::SchemaError(..) => {
            "the engine cannot run the SQL"
        }
        _ => "the engine fails on a value",
    }
}

pub fn too_large(cause: String) -> ApiError {
    ApiError::new(
        ErrorKind::Unsupported,
        "The view is past the size limit for views. The provider can share its rows as a table.",
    )
    .because(cause)
}
