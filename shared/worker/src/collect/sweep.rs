//! Sweeping one folder: beginning a new generation, and deleting what neither it nor the ending one names.
//!
//! Every 30 minutes the worker sweeps each policy's copies whose last sweep is over 75 minutes old, which is longer
//! than a URL lives. The copies of the newest prepared version stay while a recipient has that policy. Any other copy
//! goes in the second sweep after it was last offered, about three hours later at most, and is made again if it is
//! asked for.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::{CopyIndex, Generation, GenerationPointer};
use headgate_model::{Digest, Result};
use headgate_snapshot::SnapshotCache;
use headgate_storage::Bucket;
use uuid::Uuid;

use super::carry_over::{carry_over, recorded_copies};
use crate::lineage::lineage_folder;
use crate::objects::{CALLS_IN_FLIGHT, FolderObject, list_objects, served_names};

/// The longest time that a sweep spends deleting, since the folder's workers wait meanwhile. What is left goes in the
/// next sweep.
const LONGEST_DELETION: TimeDelta = TimeDelta::seconds(60);
/// The time that workers wait beyond that, for the last deletion to end and for clocks that differ.
const SLACK: TimeDelta = TimeDelta::seconds(30);

/// Sweeps a folder, unless its generation began after `expired`. The objects named in `kept` stay in any case.
pub async fn sweep(
    snapshots: &SnapshotCache,
    index: &CopyIndex,
    is_in_force: bool,
    mut kept: HashSet<Digest>,
    expired: DateTime<Utc>,
) -> Result<()> {
    let stored = index.read_pointer().await?;
    if stored.pointer.is_some_and(|pointer| pointer.began_at > expired) {
        return Ok(());
    }
    let objects = list_objects(index).await?;
    let ending = stored.pointer.map(|pointer| index.generation(pointer.id));
    let next = index.generation(Uuid::new_v4());
    if let Some(ending) = ending.as_ref().filter(|_| is_in_force) {
        kept.extend(carry_over(snapshots, ending, &next, &served_names(index, &objects)).await?);
    }

    let stop_at = Utc::now() + LONGEST_DELETION;
    let pointer = GenerationPointer { id: next.id, began_at: Utc::now(), sweeping_until: stop_at + SLACK };
    if !index.write_pointer(&pointer, &stored).await? {
        return Ok(());
    }
    let deleted = match &ending {
        Some(ending) => delete_unused(ending, &objects, kept, expired, stop_at).await,
        // Without a generation, nothing says which copies were served. Unused copies go when the next generation ends.
        None => Ok(0),
    };
    end_sweeping(index, pointer).await?;
    let deleted = deleted?;
    tracing::info!(folder = %index.folder, deleted, left = objects.len() - deleted, "copies were collected");

    let mut keys: Vec<_> = index.index_bucket.list(&index.index_folder()).map_ok(|(key, _)| key).try_collect().await?;
    // The whole index is deleted if its folder is unused and empty.
    if is_in_force || deleted < objects.len() {
        let spared = [
            Some(index.pointer_key()),
            Some(lineage_folder(index)),
            Some(next.folder()),
            ending.as_ref().map(Generation::folder),
        ];
        keys.retain(|key| !spared.iter().flatten().any(|prefix| key.starts_with(prefix)));
    }
    delete(&index.index_bucket, keys, Utc::now() + LONGEST_DELETION).await.map(drop)
}

async fn delete_unused(
    ending: &Generation,
    objects: &[FolderObject],
    mut kept: HashSet<Digest>,
    expired: DateTime<Utc>,
    stop_at: DateTime<Utc>,
) -> Result<usize> {
    kept.extend(recorded_copies(ending).await?);
    let is_unused = |key: &str| ending.index.name_at(key).is_none_or(|name| !kept.contains(&name));
    let unused = objects.iter().filter(|(key, written)| *written <= expired && is_unused(key));
    delete(&ending.index.bucket, unused.map(|(key, _)| key.clone()).collect(), stop_at).await
}

/// Lets the folder's workers go on, unless another generation has begun meanwhile.
async fn end_sweeping(index: &CopyIndex, pointer: GenerationPointer) -> Result<()> {
    let stored = index.read_pointer().await?;
    if stored.pointer.is_some_and(|current| current.id == pointer.id) {
        index.write_pointer(&GenerationPointer { sweeping_until: DateTime::UNIX_EPOCH, ..pointer }, &stored).await?;
    }
    Ok(())
}

/// Deletes objects until `stop_at`, and returns how many it deleted.
async fn delete(bucket: &Bucket, keys: Vec<String>, stop_at: DateTime<Utc>) -> Result<usize> {
    let in_time = stream::iter(keys).take_while(|_| std::future::ready(Utc::now() < stop_at));
    Ok(in_time.map(|key| bucket.delete(key)).buffer_unordered(CALLS_IN_FLIGHT).try_collect::<Vec<()>>().await?.len())
}
