//! What all calls to AWS have in common: timeouts, retries, secrets, and the meaning of their errors.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use headgate_model::{ApiError, Result};

/// The number of tries for each call to AWS.
pub const ATTEMPTS: u32 = 3;

/// Loads the SDK's configuration, with timeouts that retry a stalled call well before the gateway's own timeout.
pub async fn load_aws_config(loader: aws_config::ConfigLoader, attempts: u32) -> SdkConfig {
    let timeouts =
        TimeoutConfig::builder().connect_timeout(Duration::from_secs(3)).read_timeout(Duration::from_secs(8));
    let retries = RetryConfig::standard().with_initial_backoff(Duration::from_millis(50)).with_max_attempts(attempts);
    loader.timeout_config(timeouts.build()).retry_config(retries).load().await
}

/// Reads the text of a secret from Secrets Manager.
pub async fn read_secret(aws: &SdkConfig, id: &str) -> Result<String> {
    let reply = aws_sdk_secretsmanager::Client::new(aws).get_secret_value().secret_id(id).send().await;
    let failed = |error| {
        let cause = format!("Secrets Manager: {}", describe_sdk_error(&error));
        if is_refusal(&error) { ApiError::misconfigured(cause) } else { ApiError::unavailable(cause) }
    };
    Ok(reply.map_err(failed)?.secret_string.unwrap_or_default())
}

/// Describes an error by the service's code and message, or else by its chain of causes. The text never has the raw
/// HTTP exchange.
pub fn describe_sdk_error<E: std::error::Error + ProvideErrorMetadata>(error: &E) -> String {
    if let Some(code) = error.code() {
        return format!("{code}: {}", error.message().unwrap_or("no message"));
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Whether an error of DynamoDB, Lambda, Secrets Manager or EMR Serverless is permanent. The HTTP status does not tell,
/// since throttling is a 400 too.
pub fn is_refusal(error: &impl ProvideErrorMetadata) -> bool {
    let permanent =
        ["AccessDenied", "UnrecognizedClient", "ResourceNotFound", "Validation", "InvalidRequest", "DecryptionFailure"];
    error.code().is_some_and(|code| permanent.iter().any(|start| code.starts_with(start)))
}
