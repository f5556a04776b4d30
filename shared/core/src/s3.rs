//! S3 clients and addresses for buckets in any region, and what S3's errors mean.

use aws_config::SdkConfig;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sdk_s3::config::{Region, RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use headgate_api::{ApiError, ErrorKind, Result, optional_setting};
use headgate_catalog::{Location, Prefix, describe_sdk_error};
use quick_cache::sync::Cache;
use std::error::Error;

use crate::Store;
use crate::bucket::Bucket;

pub struct Buckets {
    aws: SdkConfig,
    store: Option<Store>,
    /// Whether URLs name the hosts that IPv6 reaches.
    dual_stack: bool,
    clients: Cache<String, Client>,
}

impl Buckets {
    pub fn new(aws: &SdkConfig, store: Option<Store>) -> Self {
        let dual_stack = optional_setting("HEADGATE_DUAL_STACK").is_some_and(|setting| setting == "true");
        Self { aws: aws.clone(), store, dual_stack, clients: Cache::new(64) }
    }

    pub fn is_aws(&self) -> bool {
        self.store.is_none()
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.store.as_ref().map(|store| store.endpoint.as_str())
    }

    /// A store with a key of its own has its own STS, at the same address.
    pub fn sts(&self) -> aws_sdk_sts::Client {
        let mut config = aws_sdk_sts::config::Builder::from(&self.aws);
        if let Some(Store { endpoint, credentials: Some(credentials) }) = self.store.clone() {
            config = config.endpoint_url(endpoint).credentials_provider(credentials);
        }
        aws_sdk_sts::Client::from_conf(config.build())
    }

    pub fn home_region(&self) -> &str {
        self.aws.region().map_or("us-east-1", Region::as_ref)
    }

    pub fn client(&self, region: &str) -> Client {
        self.clients.get(region).unwrap_or_else(|| {
            // A bucket with Object Lock refuses a write without a checksum. Not every other store takes one.
            let checksums = match self.is_aws() {
                true => RequestChecksumCalculation::WhenSupported,
                false => RequestChecksumCalculation::WhenRequired,
            };
            let mut config = aws_sdk_s3::config::Builder::from(&self.aws)
                .region(Region::new(region.to_owned()))
                .force_path_style(!self.is_aws())
                .request_checksum_calculation(checksums)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
            if let Some(Store { endpoint, credentials }) = self.store.clone() {
                config = credentials
                    .into_iter()
                    .fold(config.endpoint_url(endpoint), |config, own| config.credentials_provider(own));
            }
            let client = Client::from_conf(config.build());
            self.clients.insert(region.to_owned(), client.clone());
            client
        })
    }

    pub fn bucket(&self, location: &Location) -> Bucket {
        Bucket { client: self.client(&location.region), name: location.prefix.bucket().to_owned() }
    }

    /// S3 names a bucket's region even when it redirects or refuses.
    pub async fn locate(&self, prefix: Prefix) -> Result<Location> {
        let home = self.home_region();
        let region = match self.client(home).head_bucket().bucket(prefix.bucket()).send().await {
            Ok(reply) => reply.bucket_region.unwrap_or_else(|| home.to_owned()),
            Err(error) if status(&error) == Some(404) => {
                return Err(ApiError::invalid(format!("There is no bucket {}.", prefix.bucket())));
            }
            Err(error) => {
                let named = error.raw_response().and_then(|reply| reply.headers().get("x-amz-bucket-region"));
                named.ok_or_else(|| read_failure(&error))?.to_owned()
            }
        };
        Ok(Location { prefix, region })
    }

    pub async fn base_url(&self, location: &Location) -> Result<String> {
        bucket_url(location.prefix.bucket(), &location.region, self.endpoint(), self.dual_stack).await
    }
}

/// The URL that object keys are appended to. The SDK's rules choose the host and the address style.
pub async fn bucket_url(bucket: &str, region: &str, endpoint: Option<&str>, dual_stack: bool) -> Result<String> {
    let params = Params::builder()
        .bucket(bucket)
        .region(region)
        .set_endpoint(endpoint.map(str::to_owned))
        .force_path_style(endpoint.is_some())
        .use_dual_stack(dual_stack && endpoint.is_none())
        .build()
        .map_err(ApiError::internal)?;
    let resolved = DefaultResolver::new().resolve_endpoint(&params).await.map_err(ApiError::internal)?;
    Ok(resolved.url().trim_end_matches('/').to_owned())
}

/// From `bytes <first>-<last>/<size>`.
pub fn start_and_size(content_range: &str) -> Option<(u64, u64)> {
    let (range, size) = content_range.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}

pub fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// Whether a call to AWS would fail the same way if it were made again.
fn is_lasting<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    // Parts of codes: S3 passes on those of KMS with a prefix. A write misses its key if the object was just deleted.
    let passing = [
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
        && !error.code().is_some_and(|code| passing.iter().any(|part| code.contains(part)))
}

/// For a failed call to S3 or STS. `lasting` is the answer if another try would not help.
pub fn failure<E>(service: &str, error: &SdkError<E>, lasting: ApiError) -> ApiError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    // The call was not made if the store's key could not be read.
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<ApiError>()) {
        return own.clone();
    }
    let cause = format!("{service}: {}", describe_sdk_error(error));
    if is_lasting(error) { lasting.because(cause) } else { ApiError::unavailable(cause) }
}

/// For a failed read of a table's log or files.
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
