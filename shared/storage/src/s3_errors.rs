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
    let failed = |text: &str| {
        let cause = format!("{service}: {text}");
        if is_permanent(error) { permanent.mendable_in_storage().because(cause) } else { ApiError::unavailable(cause) }
    };
    let text = describe_sdk_error(error);
    // A store's message can name the object, whose folders can be named by partition values.
    if service == "S3" && text.contains(['/', '%']) {
        return failed(&without_keys(error.code(), &text)).quoting(text);
    }
    failed(&text)
}

/// Reduces the description of an error to its code, and the words in it that tell which permission is lacking.
fn without_keys(code: Option<&str>, text: &str) -> String {
    let telling = [
        "s3:GetObject",
        "s3:PutObject",
        "s3:DeleteObject",
        "s3:ListBucket",
        "kms:Decrypt",
        "kms:GenerateDataKey",
        "explicit deny",
        "identity-based policy",
        "resource-based policy",
        "service control policy",
        "resource control policy",
        "session policy",
        "permissions boundary",
        "VPC endpoint policy",
    ];
    let found = telling.into_iter().filter(|words| text.contains(words));
    Vec::from_iter(std::iter::once(code.unwrap_or("the call failed")).chain(found)).join(", ")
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

#[test]
fn a_denial_keeps_its_reason_and_loses_its_key() {
    let text = "no s3:GetObject on arn:aws:s3:::lake/desk=secret/a, with an explicit deny in a resource-based policy";
    assert_eq!(
        without_keys(Some("AccessDenied"), text),
        "AccessDenied, s3:GetObject, explicit deny, resource-based policy"
    );
}
