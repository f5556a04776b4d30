//! Listing and deleting the objects in a folder of copies.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::CopyIndex;
use headgate_model::{Digest, Result};
use headgate_storage::Bucket;

/// The most calls to storage that a collection makes at a time.
pub const CALLS_IN_FLIGHT: usize = 32;

/// An object's key, and when it was written.
pub type FolderObject = (String, DateTime<Utc>);

pub async fn list_objects(index: &CopyIndex) -> Result<Vec<FolderObject>> {
    index.bucket.list(index.copies_folder()).try_collect().await
}

/// The names of the objects that clients read. A note has the same name as the object beside it, and must not stand in
/// for that object.
pub fn served_names(index: &CopyIndex, objects: &[FolderObject]) -> HashSet<Digest> {
    let is_served = |key: &&String| [".parquet", ".avro", ".json"].iter().any(|extension| key.ends_with(extension));
    objects.iter().map(|(key, _)| key).filter(is_served).filter_map(|key| index.name_at(key)).collect()
}

/// Deletes those of the objects that have one of these names, and returns how many there were.
pub async fn delete_named(index: &CopyIndex, objects: &[FolderObject], names: &HashSet<Digest>) -> Result<usize> {
    let is_named = |key: &&String| index.name_at(key).is_some_and(|name| names.contains(&name));
    let keys = Vec::from_iter(objects.iter().map(|(key, _)| key).filter(is_named).cloned());
    let count = keys.len();
    delete_all(&index.bucket, keys).await.map(|()| count)
}

pub async fn delete_all(bucket: &Bucket, keys: Vec<String>) -> Result<()> {
    stream::iter(keys).map(|key| bucket.delete(key)).buffer_unordered(CALLS_IN_FLIGHT).try_collect().await
}

/// Deletes every object under a prefix, and returns how many there were.
pub async fn delete_under(bucket: &Bucket, prefix: &str) -> Result<u64> {
    let keys: Vec<_> = bucket.list(prefix).map_ok(|(key, _)| key).try_collect().await?;
    let count = keys.len() as u64;
    delete_all(bucket, keys).await.map(|()| count)
}
