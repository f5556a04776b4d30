//! The lease, by which one process at a time does a piece of work: a job, a build of a snapshot, or a batch of changes
//! to a share. Each of those stores its lease in its own item, so that the two change together.
//!
//! The holder renews a lease every 3 seconds, and anyone may take the work over once it has lapsed. All leased work can
//! safely be done twice, so a holder that was replaced runs to its end, but records no outcome.

use std::pin::pin;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::future::{Either, select};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const RENEW_EVERY: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// One holder's right to a piece of work until a time. Once that time has passed, anyone may take the work over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The process that holds the lease. There is none while a job waits for the worker that was invoked for it.
    #[serde(default)]
    pub holder: Option<Uuid>,
    #[serde(rename = "lease_until")]
    pub until: DateTime<Utc>,
}

impl Lease {
    pub fn new(holder: Option<Uuid>, length: TimeDelta) -> Self {
        Self { holder, until: Utc::now() + length }
    }

    pub fn has_lapsed(&self) -> bool {
        self.until <= Utc::now()
    }

    /// Whether this holder may renew or end the lease, which it may until another one has taken it.
    pub fn is_open_to(&self, holder: Uuid) -> bool {
        self.holder.is_none_or(|own| own == holder)
    }
}

/// Runs `work` and renews its lease meanwhile, until `renew` answers that the lease is lost. Even then the work goes on
/// to its end: all leased work can safely be done twice.
pub async fn hold_while<T, F: Future<Output = bool>>(work: impl Future<Output = T>, renew: impl Fn() -> F) -> T {
    let renewals = async {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if !renew().await {
                break;
            }
        }
    };
    match select(pin!(work), pin!(renewals)).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right(((), work)) => work.await,
    }
}

/// The growing pauses of a process that waits for a lease's holder. They make a wait about an eighth longer at most.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = LONGEST_PAUSE.min(self.0 * 9 / 8);
    }
}
