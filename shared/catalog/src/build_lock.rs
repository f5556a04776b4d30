//! Leases in the cache table, so that many cold requests at once cause one build of a snapshot. A lease that cannot be
//! read or written counts as won: the cost is a second build.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::{AttributeValue, ReturnValue};
use chrono::{DateTime, TimeDelta, Utc};
use futures::future::BoxFuture;
use headgate_model::Result;
use uuid::Uuid;

use crate::aws::describe_sdk_error;
use crate::lease::{Backoff, Lease, hold_while};

const LEASE: TimeDelta = TimeDelta::seconds(10);
/// A lease that ends further ahead than this comes from a wrong clock, and is ignored.
const FURTHEST_AHEAD: TimeDelta = TimeDelta::seconds(60);

/// The outcome of an attempt to write a lease.
#[derive(PartialEq, Eq)]
enum Attempt {
    HeldByAnother,
    /// The lease was written over one that its holder had released.
    WonAfterRelease,
    Won,
}

/// A lock that lets one process at a time build the snapshot with a given name.
pub struct BuildLock {
    client: Client,
    table_name: String,
}

impl BuildLock {
    pub fn new(client: Client, table_name: String) -> Self {
        Self { client, table_name }
    }

    /// Runs `build`, unless `find` comes up with what another process built.
    pub async fn build_once<'a, T>(
        &self,
        name: &str,
        find: impl Fn() -> BoxFuture<'a, Result<Option<T>>>,
        build: BoxFuture<'a, Result<T>>,
    ) -> Result<T> {
        let holder = Some(Uuid::new_v4());
        let take = || self.write(name, Lease::new(holder, LEASE));
        let release = || self.write(name, Lease::new(holder, -LEASE));

        let mut attempt = take().await;
        let has_waited = attempt == Attempt::HeldByAnother;
        let mut backoff = Backoff::default();
        while attempt == Attempt::HeldByAnother {
            backoff.pause().await;
            if let Some(found) = find().await? {
                return Ok(found);
            }
            attempt = take().await;
        }
        let work = async {
            // The last holder may have finished just now.
            match find().await? {
                Some(found) => Ok(found),
                None => build.await,
            }
        };
        // A build that left nothing to find, as of a broken log, must not make the others queue.
        if has_waited && attempt == Attempt::WonAfterRelease {
            release().await;
            return work.await;
        }
        let outcome = hold_while(work, || async { take().await != Attempt::HeldByAnother }).await;
        release().await;
        outcome
    }

    /// Writes the lease unless another holder has a live one. Writing one that has lapsed releases it.
    async fn write(&self, name: &str, lease: Lease) -> Attempt {
        let seconds = |time: DateTime<Utc>| AttributeValue::N(time.timestamp().to_string());
        let holder = AttributeValue::S(lease.holder.unwrap_or_default().to_string());
        let request = self
            .client
            .put_item()
            .table_name(&self.table_name)
            .item("pk", AttributeValue::S(format!("turn#{name}")))
            .item("sk", AttributeValue::S("turn".into()))
            .item("holder", holder.clone())
            .item("expires_at", seconds(lease.until))
            .item("given_back", AttributeValue::Bool(lease.has_lapsed()))
            .return_values(ReturnValue::AllOld)
            .condition_expression("holder = :holder OR NOT (expires_at BETWEEN :now AND :far)")
            .expression_attribute_values(":holder", holder)
            .expression_attribute_values(":now", seconds(Utc::now()))
            .expression_attribute_values(":far", seconds(Utc::now() + FURTHEST_AHEAD));
        match request.send().await {
            Ok(reply) => match reply.attributes.unwrap_or_default().get("given_back") {
                Some(AttributeValue::Bool(true)) => Attempt::WonAfterRelease,
                _ => Attempt::Won,
            },
            Err(error) if error.as_service_error().is_some_and(PutItemError::is_conditional_check_failed_exception) => {
                Attempt::HeldByAnother
            }
            Err(error) => {
                tracing::warn!(error = describe_sdk_error(&error), "a build goes on without its lease");
                Attempt::Won
            }
        }
    }
}
