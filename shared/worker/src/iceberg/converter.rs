//! The conversion job, and the pointers of exports that follow it.

use std::sync::Arc;

use chrono::TimeDelta;
use futures::{FutureExt, StreamExt, stream};
use headgate_catalog::Wait;
use headgate_core::{
    IcebergTable, LatestVersions, METADATA, PreparedSnapshots, Resolver, WorkRequest, current_conversion,
    delete_pointer, exported_table, is_still_computing,
};
use headgate_model::records::Export;
use headgate_model::{ApiError, Result};

use super::pointers::{delete_pointers, pointer_name, update_pointers};
use super::steps::ConversionSteps;
use crate::copies::{Copier, worker_wait};

/// The most exports that are brought up to date at a time, so that a slow one does not hold up the others.
const EXPORTS_IN_FLIGHT: usize = 4;

/// The part of the worker that converts shared tables to Iceberg.
pub struct Converter {
    pub resolver: Resolver,
    pub copier: Arc<Copier>,
    pub latest: LatestVersions,
    pub prepared: Arc<PreparedSnapshots>,
    /// How long a vended credential lives.
    pub credential_lifetime: TimeDelta,
}

impl Converter {
    /// Runs the table's conversion job in this worker, for a caller that does not hold that job's lease.
    pub async fn convert_under_lease(&self, table: &IcebergTable, wait: &Wait) -> Result<()> {
        let request = WorkRequest::convert(&table.resolved, None)?;
        // The job runs twice, since the first run may end with another worker's conversion, begun before the caller's
        // commit.
        for _ in 0..2 {
            self.copier.queue.run_or_wait(&request.job, wait, || self.convert(table, wait).boxed()).await?;
        }
        Ok(())
    }

    /// Converts the latest version, and brings the pointers of the table's exports up to date.
    pub async fn convert(&self, table: &IcebergTable, wait: &Wait) -> Result<()> {
        let root = &table.location.root.prefix;
        if self.resolver.catalog.is_inside_a_table(root).await? {
            return Err(ApiError::misconfigured(format!(
                "the Iceberg prefix {root} lies in a registered table's location"
            )));
        }
        let steps = ConversionSteps {
            resolver: &self.resolver,
            copier: &self.copier,
            latest: &self.latest,
            prepared: &self.prepared,
            table,
            wait,
        };
        match steps.convert_latest(self.credential_lifetime).await {
            Ok((conversion, behind)) => {
                update_pointers(&self.resolver, table, &conversion).await?;
                behind.map_or(Ok(()), Err)
            }
            Err(error) => {
                if !error.kind.is_servers_fault()
                    && let Err(error) = delete_pointers(&self.resolver, table).await
                {
                    tracing::warn!(%error, "the pointers of a table that is refused were not deleted");
                }
                Err(error)
            }
        }
    }

    /// Brings an export's pointer up to date, or deletes it. Returns whether the export is still in force.
    pub async fn refresh_export(&self, export: &Export, wait: &Wait) -> Result<bool> {
        match exported_table(&self.resolver, export).await? {
            Some(table) if self.is_followed(export, &table).await? => Ok(true),
            Some(table) => self.convert_under_lease(&table, wait).await.map(|()| true),
            None => delete_pointer(&self.resolver.storage, export).await.map(|()| false),
        }
    }

    /// Brings every pointer up to date. Returns the exports that are not known to have ended.
    pub async fn refresh_exports(&self, exports: Vec<Export>) -> Vec<Export> {
        let refresh = async |export: Export| {
            let is_in_force = self.refresh_export(&export, &worker_wait()).await.unwrap_or_else(|error| {
                if !is_still_computing(&error) {
                    tracing::warn!(%error, recipient = %export.recipient, "an Iceberg pointer was not brought up to date");
                }
                true
            });
            is_in_force.then_some(export)
        };
        let kept: Vec<_> = stream::iter(exports).map(refresh).buffer_unordered(EXPORTS_IN_FLIGHT).collect().await;
        kept.into_iter().flatten().collect()
    }

    /// Whether the export's pointer already repeats the table's current `metadata.json`.
    async fn is_followed(&self, export: &Export, table: &IcebergTable) -> Result<bool> {
        let Some((_, metadata)) = current_conversion(&self.latest, &table.resolved).await? else { return Ok(false) };
        Ok(table.resolved.copies().get_object(pointer_name(export), METADATA).await? == Some(metadata))
    }
}
