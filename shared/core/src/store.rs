//! An S3-compatible store, which takes the place of S3 and STS for tables and work files.

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use headgate_api::{ApiError, optional_setting, read_secret};
use serde::Deserialize;

#[derive(Clone)]
pub struct Store {
    pub endpoint: String,
    /// `None` where the process's own credentials are the store's, as on the local stack.
    pub(crate) credentials: Option<SharedCredentialsProvider>,
}

impl Store {
    /// `secret` is the name of its access key in Secrets Manager. `None` for S3 itself.
    pub fn new(aws: &SdkConfig, endpoint: Option<String>, secret: Option<String>) -> Option<Self> {
        let provider = |name| SharedCredentialsProvider::new(KeyInSecret { aws: aws.clone(), name });
        match endpoint {
            Some(endpoint) => Some(Self { endpoint, credentials: secret.map(provider) }),
            None => {
                let endpoint = optional_setting("AWS_ENDPOINT_URL_S3").or(aws.endpoint_url().map(str::to_owned))?;
                Some(Self { endpoint, credentials: None })
            }
        }
    }

    pub(crate) fn from_env(aws: &SdkConfig) -> Option<Self> {
        Self::new(aws, optional_setting("HEADGATE_S3_ENDPOINT"), optional_setting("HEADGATE_S3_SECRET"))
    }
}

/// Each client keeps the key for a quarter of an hour, so a rotation needs no deployment.
#[derive(Debug)]
struct KeyInSecret {
    aws: SdkConfig,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Key {
    access_key_id: String,
    secret_access_key: String,
}

impl ProvideCredentials for KeyInSecret {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            let text = read_secret(&self.aws, &self.name).await;
            let text = text.map_err(|error| {
                let cause = format!("S3Secret: {}", error.cause.as_deref().unwrap_or_default());
                CredentialsError::provider_error(error.because(cause))
            })?;
            // The parser's own error could quote the secret.
            let key: Key = serde_json::from_str(&text).map_err(|_| {
                let cause = "S3Secret is not JSON with accessKeyId and secretAccessKey";
                CredentialsError::invalid_configuration(ApiError::misconfigured(cause))
            })?;
            Ok(Credentials::new(key.access_key_id, key.secret_access_key, None, None, "S3Secret"))
        })
    }
}
