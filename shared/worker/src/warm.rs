//! Filling the cache and making copies when a commit lands, ahead of the next request. No answer depends on this.
//!
//! Copies that only PyIceberg or a parquet-only client needs are warmed only for a table that is shared `WITH
//! COMPATIBLE COPIES`. The worker also reads the footers of more than 1,000 new files, and any INT96 times without
//! statistics. It does so once, and again after a change of schema, a purge or seven idle days. To warm a table for
//! that alone, an operator names it and a recipient.

use std::collections::HashSet;
use std::sync::Arc;

use headgate_api::TableAccess;
use headgate_catalog::Wait;
use headgate_core::clients::{Depth, python};
use headgate_core::{
    Audience, Principal, QueryPlanner, ResolvedTable, Resolver, SharingClient, is_still_computing, newest_conversion,
};
use headgate_model::{ErrorKind, Prefix, Result};
use headgate_protocol::Client;
use headgate_protocol::capabilities::Capabilities;
use headgate_snapshot::{SnapshotCache, SourceTable};
use headgate_table::TableFeatures;
use headgate_table::choice::TableFacts;
use serde::Deserialize;

use crate::copies::{Copier, worker_wait};
use crate::iceberg::Converter;
use crate::promises::assess;

/// The `detail` of S3's "Object Created" event in EventBridge.
#[derive(Debug, Deserialize)]
pub struct ObjectCreated {
    bucket: Bucket,
    object: Object,
}

#[derive(Debug, Deserialize)]
struct Bucket {
    name: String,
}

#[derive(Debug, Deserialize)]
struct Object {
    key: String,
}

impl ObjectCreated {
    /// The roots of the tables in whose log the object may lie. The key is taken as it stands and as form-encoded,
    /// which is how S3's other notifications give it.
    fn table_roots(&self) -> Vec<Prefix> {
        let spaced = self.object.key.replace('+', " ");
        let decoded = percent_encoding::percent_decode_str(&spaced).decode_utf8_lossy();
        let root = |key: &str| {
            let (folder, _) = key.rsplit_once("_delta_log/")?;
            Prefix::parse(&format!("s3://{}/{folder}", self.bucket.name)).ok()
        };
        let mut roots = Vec::from_iter([self.object.key.as_str(), &decoded].into_iter().filter_map(root));
        roots.dedup();
        roots
    }
}

/// The part of the worker that prepares the latest version of a table before a request needs it.
pub struct Warmer {
    pub resolver: Resolver,
    pub snapshots: Arc<SnapshotCache>,
    pub converter: Arc<Converter>,
}

impl Warmer {
    /// Judges the commit, moves the table's cached snapshot forward, and prepares whatever its recipients get in place of its own files.
    pub async fn after_commit(&self, event: ObjectCreated) -> Result<()> {
        let catalog = &self.resolver.catalog;
        for root in event.table_roots() {
            let Some(table) = catalog.table_at(&root).await? else { continue };
            if let Err(error) = assess(&self.converter.copier, &table).await {
                tracing::warn!(%error, "a commit was not judged");
            }
            let latest = self.snapshots.get(&SourceTable::new(&self.resolver.storage, &table), None).await?;
            let suspected = TableFacts::from_log(&latest.config, latest.totals, latest.findings).suspected;
            let mut shared = catalog.shared_tables_of(table.id).await?;
            let has_many_footers = !Depth::Footer.fits_a_request(latest.totals.files, latest.totals.bytes);
            let needs_worker = !table.policy.is_empty() || !suspected.is_empty() || has_many_footers;
            shared.retain(|shared| shared.asks_for_copies() || needs_worker);
            for view in catalog.views().await?.iter().filter(|view| view.sources.contains(&table.name)) {
                shared.extend(catalog.shared_tables_of(view.id).await?);
            }
            self.warm_each(TableAccess::of_all_grantees(catalog, shared).await?).await;
        }
        Ok(())
    }

    /// Warms once for all recipients who see the same. A failure for one does not stop the others.
    async fn warm_each(&self, accesses: Vec<TableAccess>) {
        let mut warmed = HashSet::new();
        for (position, access) in accesses.iter().enumerate() {
            let companions = Principal::companions_of(access, accesses.get(position + 1..).unwrap_or_default());
            let recipient = access.recipient().name.to_string();
            let clauses = (access.options().clone(), access.shared().restriction.is_empty());
            let outcome = match self.resolver.resolve(access.clone()).await {
                Ok(table) if warmed.insert((table.copies().folder, clauses)) => {
                    self.warm(&table, &companions, &worker_wait()).await
                }
                resolved => resolved.map(drop),
            };
            if let Some(error) = outcome.err().filter(|error| !is_still_computing(error)) {
                tracing::warn!(%error, recipient, "copies were not prepared");
            }
        }
    }

    /// Prepares the latest version for Spark, for the Python client and for Iceberg engines. Copies that only a client
    /// without table features or PyIceberg needs wait for its first request, unless the provider has asked for them.
    pub async fn warm(&self, table: &Arc<ResolvedTable>, companions: &[Principal], wait: &Wait) -> Result<()> {
        match self.warm_for_sharing_clients(table, companions, wait).await {
            // Iceberg engines get the result of another Spark job, which need not wait for this one.
            Err(error) if is_still_computing(&error) => self.warm_for_iceberg(table, wait).await.and(Err(error)),
            Err(error) => Err(error),
            Ok(()) => self.warm_for_iceberg(table, wait).await,
        }
    }

    async fn warm_for_sharing_clients(
        &self,
        table: &Arc<ResolvedTable>,
        companions: &[Principal],
        wait: &Wait,
    ) -> Result<()> {
        let copier = Copier { companions: companions.to_vec(), ..Copier::clone(&self.converter.copier) };
        let planner = QueryPlanner::new(&self.resolver, Arc::clone(&self.snapshots), Arc::new(copier));
        let options = table.access().options();
        let spark = SharingClient { client: Client::Spark, capabilities: &TableFeatures::full_capabilities() };
        planner.files.snapshot(table, None, None, spark, wait).await?;

        let parquet_only = options.compatible_copies.then_some((Client::Unknown, ""));
        for (client, capabilities) in [(Client::Python, python::CAPABILITIES)].into_iter().chain(parquet_only) {
            let client = SharingClient { client, capabilities: &Capabilities::parse(capabilities)? };
            match planner.files.snapshot(table, None, None, client, wait).await {
                // A client that cannot read the table at all has nothing to wait for.
                Err(error) if error.kind != ErrorKind::Unsupported => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    async fn warm_for_iceberg(&self, table: &Arc<ResolvedTable>, wait: &Wait) -> Result<()> {
        let options = table.access().options();
        for audience in Audience::BOTH.into_iter().filter(|_| options.iceberg) {
            let table = self.resolver.resolve_for_iceberg(table.access().clone(), audience).await?;
            let is_wanted = audience.is_default()
                || options.compatible_copies
                || newest_conversion(&table.resolved).await?.is_some();
            if is_wanted && table.location.audience == audience {
                self.converter.convert_under_lease(&table, wait).await?;
            }
        }
        Ok(())
    }
}
