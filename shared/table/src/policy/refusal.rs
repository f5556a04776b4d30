//! The error for a policy that cannot be applied.

use headgate_model::{ApiError, ErrorKind};

/// Returns the error for a policy that cannot be applied. The recipient learns that there is a policy, and only the
/// operator what is wrong with it.
pub fn refusal(cause: impl ToString) -> ApiError {
    let message = "The provider's policy for this table cannot be applied. Give the request id to the provider.";
    ApiError::new(ErrorKind::Forbidden, message).because(cause)
}
