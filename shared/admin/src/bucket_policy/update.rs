//! This module writes an edit to a bucket's policy, and reads it back.
//!
//! S3 has no conditional write for a policy, so the edit is written up to five times. It can overwrite another write of
//! the same moment. A policy that has no statement left is deleted. With `S3Endpoint`, the store's key writes the
//! policies and the principal is in the store's own form. MinIO keeps the statements, but grants its users nothing by
//! them.

use std::time::Duration;

use anyhow::{Error, Result, bail};
use headgate_model::records::Export;
use headgate_storage::{Bucket, Storage};
use serde_json::Value;

use super::document::{PolicyDocument, PolicyEdit};

const WRITES: u32 = 5;
/// The wait before the first write is read back, which lets a racing write land. Each further write waits longer.
const SETTLING: Duration = Duration::from_millis(250);

/// A `PolicyFailure` holds the statements that could not be added to a bucket's policy, or removed from it.
pub struct PolicyFailure {
    pub bucket: String,
    pub statements: Vec<Value>,
    pub cause: Error,
}

/// Returns one of the buckets in which these exports have statements. An export records only its folder's region.
pub async fn bucket_named(storage: &Storage, name: &str, exports: &[Export]) -> Result<Bucket> {
    if let Some(export) = exports.iter().find(|export| export.folder.prefix.bucket() == name) {
        return Ok(storage.bucket(&export.folder));
    }
    let at_home = storage.own_bucket(name)?;
    // If the region is not found, the call for the policy says why, or finds that the bucket is gone.
    Ok(storage.bucket(&storage.locate(at_home.prefix.clone()).await.unwrap_or(at_home)))
}

pub async fn read_policy(bucket: &Bucket) -> Result<PolicyDocument> {
    PolicyDocument::parse(bucket.policy().await?.as_deref())
}

/// Makes an edit for these exports in the policy of the bucket `name`.
pub async fn update_policy(
    storage: &Storage,
    name: &str,
    exports: &[Export],
    edit: PolicyEdit,
) -> Result<(), PolicyFailure> {
    let written = async { write_until_done(&bucket_named(storage, name, exports).await?, &edit).await }.await;
    written.map_err(|cause| PolicyFailure { bucket: name.to_owned(), statements: edit.own, cause })
}

/// Writes the edit until it is read back. S3 has no conditional write of a policy, so another writer can undo one.
async fn write_until_done(bucket: &Bucket, edit: &PolicyEdit) -> Result<()> {
    let mut policy = read_policy(bucket).await?;
    for write in 1..=WRITES {
        let edited = edit.apply(&policy)?;
        if edited == policy {
            return Ok(());
        }
        bucket.set_policy(edited.text()).await?;
        tokio::time::sleep(SETTLING * write).await;
        policy = read_policy(bucket).await?;
        if edit.is_done(&policy) {
            return Ok(());
        }
    }
    bail!("it was written {WRITES} times and never read back so; something else may be writing it")
}
