//! Sessions of the signing role. Only `AssumeRole` gives credentials whose expiry is known.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use headgate_api::{ApiError, Result, TableAccess, setting};
use quick_cache::sync::Cache;
use uuid::Uuid;

use super::Reach;
use crate::numeric_setting;
use crate::s3::{Buckets, failure};
use crate::table::unreadable;

/// The least that STS issues, and the most that one role may ask of another.
const SHORTEST: TimeDelta = TimeDelta::minutes(15);
const LONGEST: TimeDelta = TimeDelta::hours(1);

/// Has no `Debug`, so that it cannot reach a log.
pub struct Session {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub token: String,
    pub expires_at: DateTime<Utc>,
}

pub struct Sessions {
    sts: aws_sdk_sts::Client,
    is_aws: bool,
    pub(super) url_lifetime: TimeDelta,
    open: Cache<(Uuid, String, TimeDelta), Arc<Session>>,
}

impl Sessions {
    pub fn new(buckets: &Buckets) -> Result<Self> {
        let minutes: u8 = numeric_setting("HEADGATE_URL_LIFETIME_MINUTES", 60)?;
        let lifetime = numeric_setting("HEADGATE_URL_LIFETIME_SECONDS", 60 * u16::from(minutes))?;
        Ok(Self {
            sts: buckets.sts(),
            is_aws: buckets.is_aws(),
            url_lifetime: TimeDelta::seconds(lifetime.into()),
            open: Cache::new(1024),
        })
    }

    /// Its secret stays here, so it may outlive the URLs that it signs.
    pub async fn for_urls(&self, access: &TableAccess, reach: Reach) -> Result<Arc<Session>> {
        self.open(access, reach, LONGEST).await
    }

    /// Lives no longer than a URL would.
    pub async fn to_hand_out(&self, access: &TableAccess, reach: Reach) -> Result<Arc<Session>> {
        self.open(access, reach, self.url_lifetime.clamp(SHORTEST, LONGEST)).await
    }

    /// Each recipient has sessions of its own, so that S3's access logs name it.
    async fn open(&self, access: &TableAccess, reach: Reach, lifetime: TimeDelta) -> Result<Arc<Session>> {
        let role = setting("HEADGATE_SIGNING_ROLE_ARN")?;
        let networks = access.recipient().settings.ip_filter.for_storage().iter().map(ToString::to_string);
        let partition = role.split(':').nth(1).unwrap_or("aws");
        let policy = reach.policy(partition, self.is_aws, &Vec::from_iter(networks))?;
        let key = (access.recipient().id, policy, lifetime);
        // Reused only while it is young: Spark discards URLs with under 15 minutes left.
        let needed_until = Utc::now() + self.url_lifetime.min(lifetime * 5 / 6);
        if let Some(session) = self.open.get(&key).filter(|session| session.expires_at >= needed_until) {
            return Ok(session);
        }
        let request = self.sts.assume_role().role_arn(role).role_session_name(format!("headgate-{}", key.0));
        let seconds = lifetime.num_seconds().try_into().map_err(ApiError::internal)?;
        let reply = request.policy(&key.1).duration_seconds(seconds).send().await;
        let reply =
            reply.map_err(|error| failure("STS", &error, unreadable("the server is not allowed to sign for it")))?;
        let issued = reply.credentials.ok_or_else(|| ApiError::unavailable("STS gave no credentials"))?;
        let expires_at = DateTime::from_timestamp(issued.expiration.secs(), 0).filter(|expiry| *expiry > Utc::now());
        let session = Arc::new(Session {
            expires_at: expires_at.ok_or_else(|| ApiError::unavailable("STS gave expired credentials"))?,
            access_key_id: issued.access_key_id,
            secret_access_key: issued.secret_access_key,
            token: issued.session_token,
        });
        self.open.insert(key, Arc::clone(&session));
        Ok(session)
    }
}
