//! Settings and clients, built once for each cold start.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use headgate_catalog::{Catalog, TableNames, describe_sdk_error, is_refusal};
use tokio::sync::OnceCell;

use crate::rate::Rates;
use crate::{ApiError, Result, Sealer};

/// Of each call to AWS.
pub const ATTEMPTS: u32 = 3;

pub struct Service {
    pub aws: SdkConfig,
    pub dynamodb: aws_sdk_dynamodb::Client,
    pub catalog: Catalog,
    pub(crate) rates: Rates,
    sealer: OnceCell<Sealer>,
}

impl Service {
    pub(crate) async fn from_env(attempts: u32) -> Result<Self> {
        let aws = load_aws_config(aws_config::from_env(), attempts).await;
        let dynamodb = aws_sdk_dynamodb::Client::new(&aws);
        let tables = TableNames {
            catalog: setting("HEADGATE_CATALOG_TABLE")?,
            tokens: setting("HEADGATE_TOKENS_TABLE")?,
            audit: setting("HEADGATE_AUDIT_TABLE")?,
            jobs: setting("HEADGATE_JOBS_TABLE")?,
        };
        let catalog = Catalog::new(dynamodb.clone(), tables);
        Ok(Self { catalog, dynamodb, aws, rates: Rates::default(), sealer: OnceCell::new() })
    }

    /// The key is fetched on first use: most requests need none.
    pub async fn sealer(&self) -> Result<&Sealer> {
        let secret = optional_setting("HEADGATE_SIGNING_KEY_ARN");
        self.sealer.get_or_try_init(|| Box::pin(Sealer::fetch(&self.aws, secret.as_deref()))).await
    }
}

/// A stalled call is given up and retried well before the gateway's own timeout.
pub async fn load_aws_config(loader: aws_config::ConfigLoader, attempts: u32) -> SdkConfig {
    let timeouts =
        TimeoutConfig::builder().connect_timeout(Duration::from_secs(3)).read_timeout(Duration::from_secs(8));
    let retries = RetryConfig::standard().with_initial_backoff(Duration::from_millis(50)).with_max_attempts(attempts);
    loader.timeout_config(timeouts.build()).retry_config(retries).load().await
}

pub async fn read_secret(aws: &SdkConfig, id: &str) -> Result<String> {
    let reply = aws_sdk_secretsmanager::Client::new(aws).get_secret_value().secret_id(id).send().await;
    let failed = |error| {
        let cause = format!("Secrets Manager: {}", describe_sdk_error(&error));
        if is_refusal(&error) { ApiError::misconfigured(cause) } else { ApiError::unavailable(cause) }
    };
    Ok(reply.map_err(failed)?.secret_string.unwrap_or_default())
}

pub fn optional_setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn setting(name: &str) -> Result<String> {
    optional_setting(name).ok_or_else(|| ApiError::misconfigured(format!("{name} is not set")))
}
