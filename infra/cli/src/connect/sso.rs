//! This module notices an SSO login that has ended, whose expired token aws-config 1.13 would send to the portal.

use std::path::{Path, PathBuf};

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use sha1::{Digest, Sha1};

use crate::environment::Environment;

/// A `CachedToken` is what `aws sso login` leaves in its cache.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CachedToken {
    expires_at: DateTime<Utc>,
}

/// Whether the profile in use has an SSO token that has expired and cannot be renewed. `named` is the value of
/// `--profile`.
pub async fn has_login_ended(aws: &SdkConfig, named: Option<&str>, environment: &Environment) -> bool {
    let Some(token) = token_file(named, environment).await.filter(|token| has_expired(token)) else { return false };
    // The SDK renews the token if it can, and saves the new one.
    if let Some(provider) = aws.credentials_provider() {
        drop(provider.provide_credentials().await);
    }
    has_expired(&token)
}

/// Returns the path of the cached token, or `None` unless the credentials come from an SSO profile.
async fn token_file(named: Option<&str>, environment: &Environment) -> Option<PathBuf> {
    if named.is_none() && environment.has_access_key {
        return None;
    }
    let named = named.map(|name| name.to_owned().into());
    let profiles =
        aws_config::profile::load(&Default::default(), &Default::default(), &Default::default(), named).await.ok()?;
    let login = profiles.get("sso_session").or(profiles.get("sso_start_url"))?;
    let login = profiles.get("role_arn").is_none().then_some(login)?;
    Some(environment.home.as_ref()?.join(format!(".aws/sso/cache/{}.json", hex::encode(Sha1::digest(login)))))
}

/// Whether the cached token has expired. A file that is missing or damaged is left for the SDK to report.
fn has_expired(token: &Path) -> bool {
    let token = std::fs::read(token).ok().and_then(|text| serde_json::from_slice::<CachedToken>(&text).ok());
    token.is_some_and(|token| token.expires_at <= Utc::now())
}
