//! A recipient's optional limit on requests. All functions count in one item for each minute of the clock.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use chrono::{Timelike, Utc};
use headgate_catalog::Catalog;
use headgate_model::records::Recipient;
use headgate_model::{ApiError, ErrorKind, Result};
use uuid::Uuid;

/// The check of recipients' rate limits. It remembers each recipient's minute and count as this process last saw them,
/// so that a flood past the limit causes no more writes.
#[derive(Default)]
pub(crate) struct RateLimiter(Mutex<HashMap<Uuid, (i64, u64)>>);

impl RateLimiter {
    /// Counts the request, and refuses it if the recipient has used up this minute's limit.
    pub async fn admit(&self, catalog: &Catalog, recipient: &Recipient) -> Result<()> {
        let Some(limit) = recipient.settings.requests_per_minute else { return Ok(()) };
        let minute = Utc::now().timestamp() / 60;
        let counts = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_used_up = counts()
            .get(&recipient.id)
            .is_some_and(|(counted_minute, count)| *counted_minute == minute && *count >= limit.get());
        if !is_used_up {
            let count = catalog.count_request(recipient.id, minute, limit.get()).await?;
            counts().insert(recipient.id, (minute, count.unwrap_or(limit.get())));
            if count.is_some() {
                return Ok(());
            }
        }
        let message = format!("The provider allows {limit} requests a minute. Try again in the next minute.");
        Err(ApiError::new(ErrorKind::RateLimited, message))
    }
}

/// Returns the value of the `Retry-After` header for a request that was over the limit.
pub(crate) fn seconds_to_next_minute() -> u32 {
    60 - Utc::now().second()
}
