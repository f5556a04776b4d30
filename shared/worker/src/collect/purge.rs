//! Deleting everything that was derived from one table. Whatever is still needed is made again at the next request.

use std::collections::BTreeSet;

use headgate_core::{CopyIndex, Resolver};
use headgate_model::records::Table;
use headgate_model::{Result, TableName};
use headgate_snapshot::{CACHE_FOLDER, SnapshotCache};

use super::indexes::find_indexes;
use crate::lineage::read_owner;
use crate::objects::delete_under;
use crate::spark::SparkRuns;

/// The counts of what a purge removed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Purged {
    /// The copies of the table's files, and the results of the views that read it.
    pub copies: u64,
    /// The Iceberg metadata, manifests, delete files and copies.
    pub iceberg_files: u64,
    /// The listings of prepared versions, and the other objects of their indexes.
    pub listings: u64,
    /// The cache's objects and items.
    pub cached: u64,
}

/// Deletes the copies, view results, Iceberg files, listings and cached snapshots of the table with this name. It need
/// no longer be `registered`. A folder that names no owner may be of this table too, and is served to nobody, so it goes
/// as well, unless nothing is known of the name.
pub async fn purge(
    resolver: &Resolver,
    snapshots: &SnapshotCache,
    name: &TableName,
    registered: Option<&Table>,
) -> Result<Purged> {
    let mut failures = Vec::new();
    let mut purged = Purged::default();
    let mut table_ids = BTreeSet::from_iter(registered.map(|table| table.id));
    let mut indexes = Vec::new();
    let is_meant = |table: &&Table| table.name == *name || registered.is_some_and(|own| own.location == table.location);
    for index in find_indexes(resolver, &mut failures).await?.into_values() {
        if let Some(owner) = read_owner(&index).await? {
            let meant = Vec::from_iter(owner.tables.iter().filter(is_meant).map(|table| table.id));
            if meant.is_empty() {
                continue;
            }
            table_ids.extend(meant);
        }
        indexes.push(index);
    }

    let runs = SparkRuns::new(resolver);
    let mut list_owners = Vec::new();
    for index in indexes.into_iter().filter(|_| !table_ids.is_empty()) {
        let is_iceberg = index.location != resolver.outputs.for_copies().join(index.folder);
        runs.abandon(index.folder).await?;
        let (objects, listings) = empty_folder(&index).await?;
        *(if is_iceberg { &mut purged.iceberg_files } else { &mut purged.copies }) += objects;
        purged.listings += listings;
        list_owners.push(index.folder.uuid());
    }

    let bucket = resolver.storage.bucket(&resolver.outputs.work_bucket);
    for layout in bucket.folders(CACHE_FOLDER).await? {
        for id in table_ids.iter().chain(&list_owners) {
            purged.cached += delete_under(&bucket, &format!("{layout}{id}/")).await?;
        }
    }
    for id in table_ids {
        purged.cached += snapshots.delete_items(id).await?;
    }
    failures.into_iter().next().map_or(Ok(purged), Err)
}

/// Empties a folder and its index, and returns how many objects each had.
async fn empty_folder(index: &CopyIndex) -> Result<(u64, u64)> {
    // The index is reset first, so that nothing more is offered. It is deleted last, which also forgets any listing that
    // a worker has made in between from copies that were about to go.
    index.reset().await?;
    let objects = delete_under(&index.bucket, index.copies_folder()).await?;
    index.index_bucket.delete(index.pointer_key()).await?;
    Ok((objects, delete_under(&index.index_bucket, &index.index_folder()).await?))
}
