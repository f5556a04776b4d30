//! The audit bucket, reached with the same credentials and endpoint as every other AWS call.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use deltalake::logstore::{LogStoreRef, StorageConfig, default_logstore};
use futures::lock::Mutex;
use headgate_model::StorageSettings;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential, Checksum};
use object_store::prefix::PrefixStore;
use url::Url;

use crate::error::{Result, TrailError};

const FOLDER: &str = "audit";
/// Credentials that expire within this time are fetched again.
const RENEW_WITHIN: Duration = Duration::from_secs(60);

pub fn log_store(aws: &SdkConfig, storage: &StorageSettings, bucket: &str) -> Result<LogStoreRef> {
    let unusable = |why: &str| TrailError::Unusable(why.to_owned());
    let credentials = aws.credentials_provider().ok_or_else(|| unusable("there are no AWS credentials"))?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(aws.region().ok_or_else(|| unusable("there is no AWS region"))?.as_ref())
        // A bucket with Object Lock refuses a write without a checksum.
        .with_checksum_algorithm(Checksum::SHA256)
        .with_credentials(Arc::new(SdkCredentials { provider: credentials, cached: Mutex::default() }));
    if let Some(endpoint) = storage.sdk_endpoint.as_deref().or(aws.endpoint_url()) {
        builder = builder.with_allow_http(endpoint.starts_with("http:")).with_endpoint(endpoint);
    }
    let root = Arc::new(builder.build()?);
    let location = Url::parse(&format!("s3://{bucket}/{FOLDER}/")).map_err(|error| unusable(&error.to_string()))?;
    Ok(default_logstore(Arc::new(PrefixStore::new(root.clone(), FOLDER)), root, &location, &StorageConfig::default()))
}

/// The SDK's credentials, cached for `object_store`. The SDK caches them in its clients and not in the provider, and
/// SSO is slow to ask.
#[derive(Debug)]
struct SdkCredentials {
    provider: SharedCredentialsProvider,
    cached: Mutex<Option<Credentials>>,
}

#[async_trait]
impl CredentialProvider for SdkCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        let is_fresh =
            |cached: &Credentials| cached.expiry().is_none_or(|expiry| expiry > SystemTime::now() + RENEW_WITHIN);
        let found = match cached.take().filter(is_fresh) {
            Some(found) => Ok(found),
            None => self.provider.provide_credentials().await,
        };
        let found =
            cached.insert(found.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?);
        Ok(Arc::new(AwsCredential {
            key_id: found.access_key_id().to_owned(),
            secret_key: found.secret_access_key().to_owned(),
            token: found.session_token().map(str::to_owned),
        }))
    }
}
