//! This module words the errors of the serving code for an operator.

use anyhow::{Error, anyhow};
use headgate_model::{ApiError, ErrorKind};

/// Reveals the cause of a refusal. A recipient is not told what is wrong with a policy, but the operator is.
pub fn for_operator(error: ApiError) -> Error {
    match (error.kind, &error.cause) {
        (ErrorKind::Forbidden | ErrorKind::NotFound, Some(cause)) => anyhow!("{cause}"),
        _ => error.into(),
    }
}
