//! Classifying the errors of S3 and STS as permanent or transient.

use std::error::Error;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use headgate_catalog::describe_sdk_error;
use headgate_model::{ApiError, ErrorKind};

/// Returns the HTTP status of a failed call, if there was a response.
pub fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// Whether a call to AWS would fail the same way if it were made again.
fn is_permanent<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    // These are parts of codes, because S3 passes on those of KMS with a prefix. `NoSuchKey` is among them because a
    // write misses its key if the object was just deleted.
    let transient = [
        "Timeout",
        "TimeTooSkewed",
        "Expired",
        "TokenRefresh",
        "Throttl",
        "SlowDown",
        "LimitExceeded",
        "NoSuchKey",
        "IncompleteBody",
        "BadDigest",
        "Internal",
        "Unavailable",
    ];
    // STS has one code for a wrong key and for a signature that was held up.
    let is_late = error.message().is_some_and(|message| message.starts_with("Signature expired"));
    matches!(status(error), Some(301 | 400 | 403 | 404 | 405 | 501))
        && !is_late
        && !error.code().is_some_and(|code| transient.iter().any(|part| code.contains(part)))
}

/// Converts the error of a call to S3 or STS. `permanent` is the result if another try would not help.
pub fn failure<E>(service: &str, error: &SdkError<E>, permanent: ApiError) -> ApiError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    // The call was not made if the store's key could not be read.
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<ApiError>()) {
        return own.clone();
    }
    let cause = format!("{service}: {}", describe_sdk_error(error));
    if is_permanent(error) { permanent.denied_by_storage().because(cause) } else { ApiError::unavailable(cause) }
}

/// Converts the error of a read of a table's log or files.
pub fn read_failure<E>(error: &SdkError<E>) -> ApiError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    failure(
        "S3",
        error,
        ApiError::new(ErrorKind::TableUnreadable, "The server is not able to read the table's storage."),
    )
}
