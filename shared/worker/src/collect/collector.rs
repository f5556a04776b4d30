//! Finding every folder of copies, and which of them a policy in force still uses.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use headgate_api::TableAccess;
use headgate_catalog::{Catalog, SkippedRecords};
use headgate_core::{CopyIndex, INDEX_FOLDER, Resolver};
use headgate_model::records::Export;
use headgate_model::{ApiError, Digest, ErrorKind, Location, Prefix, Result};
use headgate_snapshot::SnapshotCache;

use super::sweep::sweep;
use crate::copies::worker_wait;
use crate::iceberg::{Converter, pointer_name};

/// The scheduled job that sweeps all folders of copies.
pub struct Collector {
    pub resolver: Resolver,
    pub snapshots: Arc<SnapshotCache>,
    pub converter: Arc<Converter>,
}

impl Collector {
    /// Sweeps every folder of copies. `grace` is how long after its request a URL or a credential can live.
    ///
    /// A damaged record or a folder that fails stops nothing else. The first such error is returned at the end, so that
    /// the operator hears of it.
    pub async fn collect(&self, grace: TimeDelta) -> Result<()> {
        let skipped = SkippedRecords::default();
        let catalog = self.resolver.catalog.skipping_damaged(&skipped);
        let mut failures = Vec::new();
        // The exports are refreshed first, so that no pointer names what is about to go.
        let exports = self.refresh_exports(catalog.exports().await?).await;
        let found = self.find_indexes(&mut failures).await?;
        let in_force = if found.is_empty() { HashMap::new() } else { self.indexes_in_force(catalog).await? };

        for (folder, found) in &found {
            let index = in_force.get(folder).unwrap_or(found);
            let pointers = exports.iter().filter(|export| export.folder == index.location).map(pointer_name).collect();
            let swept =
                sweep(&self.snapshots, index, in_force.contains_key(folder), pointers, Utc::now() - grace).await;
            if let Err(error) = swept {
                tracing::warn!(%error, %folder, "copies were not collected");
                failures.push(error);
            }
        }
        failures.into_iter().chain(skipped.first_error()).next().map_or(Ok(()), Err)
    }

    /// Brings every pointer up to date. Returns the exports that are not known to have ended.
    async fn refresh_exports(&self, exports: Vec<Export>) -> Vec<Export> {
        let mut kept = Vec::new();
        for export in exports {
            let is_in_force = self.converter.refresh_export(&export, &worker_wait()).await.unwrap_or_else(|error| {
                tracing::warn!(%error, recipient = %export.recipient, "an Iceberg pointer was not brought up to date");
                true
            });
            kept.extend(is_in_force.then_some(export));
        }
        kept
    }

    /// Finds each index that has a folder of copies or a folder of its own. A prefix in a data bucket that cannot be
    /// searched is added to `failures`.
    async fn find_indexes(&self, failures: &mut Vec<ApiError>) -> Result<BTreeMap<Digest, CopyIndex>> {
        let outputs = &self.resolver.outputs;
        let copies = outputs.for_copies();
        let mut found = BTreeMap::from_iter(self.indexes_in(INDEX_FOLDER, &copies).await?);
        for root in [copies, outputs.for_iceberg(None)] {
            found.extend(self.indexes_in(root.prefix.path(), &root).await?);
        }
        for prefix in &outputs.iceberg_prefixes {
            match self.indexes_beside_tables(prefix).await {
                Ok(indexes) => found.extend(indexes),
                Err(error) if error.kind == ErrorKind::InvalidRequest => {
                    tracing::warn!(%error, "a prefix was not swept")
                }
                Err(error) => failures.push(error),
            }
        }
        Ok(found)
    }

    async fn indexes_beside_tables(&self, prefix: &Prefix) -> Result<Vec<(Digest, CopyIndex)>> {
        if self.resolver.catalog.is_inside_a_table(prefix).await? {
            return Ok(Vec::new());
        }
        self.indexes_in(prefix.path(), &self.resolver.storage.locate(prefix.clone()).await?).await
    }

    /// Returns an index under `root` for each folder that is listed under `listed`, which is a key in the root's
    /// bucket.
    async fn indexes_in(&self, listed: &str, root: &Location) -> Result<Vec<(Digest, CopyIndex)>> {
        let Resolver { storage, outputs, .. } = &self.resolver;
        let names = storage.bucket(root).folders(listed).await?;
        let folders = names.iter().filter_map(|name| Digest::parse(name.strip_prefix(listed)?.strip_suffix('/')?));
        Ok(folders.map(|folder| (folder, CopyIndex::new(storage, outputs, root, folder))).collect())
    }

    /// The indexes that some grant leads to. No request can use what depends on a damaged record, so such an index
    /// counts as unused.
    async fn indexes_in_force(&self, catalog: Catalog) -> Result<HashMap<Digest, CopyIndex>> {
        let accesses = TableAccess::of_all_grantees(&catalog, catalog.shared_tables_with_copies().await?).await?;
        let resolver = Resolver { catalog, ..self.resolver.clone() };
        let mut indexes = HashMap::new();
        for access in accesses {
            let for_iceberg = resolver.resolve_for_iceberg(access.clone()).await.map(|table| table.resolved);
            for resolved in [resolver.resolve(access).await, for_iceberg] {
                match resolved {
                    Ok(table) => drop(indexes.insert(table.copies().folder, table.copies().clone())),
                    Err(error) if error.kind.is_withheld() => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(indexes)
    }
}
