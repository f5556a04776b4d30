//! One resolved policy's folder of copies, and the index in the work bucket that says which of them are in use.
//!
//! The index is kept in generations. A listing is served only from the current one, and the worker records a listing's
//! copies there before it publishes it. So a sweep, which begins a new generation, knows every copy that a live URL can
//! name; and a bucket that was emptied has no generation at all.
//!
//! Under `ledgers/<folder>/`, `epoch` holds the id of the current generation, and each generation is a folder. In it,
//! `snapshot-*` and `window-*` are the listings of versions and of ranges, and `part-*` and `done-*` are the parts of a
//! large job and their results. `verified-*` is a verification, `updates-*` holds a commit's unmatched update
//! images, `measured-*` a version's measurements for the table's promises, `empty-file` describes a file without rows,
//! and `iceberg` is the newest conversion. Each of those names starts with the revision. `record-*` lists the copies
//! that the generation's listings name.
//!
//! `lineage/owner` names the tables from which the folder derives, and without it the folder counts as unused.
//! `lineage/derived-*` has the source files of each object, and `lineage/live` marks that none of them needs checking.
//! `ledgers/due/<time>-<id>` lists the Iceberg files that are to be retired at that time.

use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use headgate_model::{ApiError, Digest, Location, Result};
use headgate_storage::{Bucket, Precondition, Storage};
use headgate_table::{pack, unpack};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::revision::Revision;
use super::roots::OutputRoots;

/// The folder of all indexes in the work bucket.
pub const INDEX_FOLDER: &str = "ledgers/";
/// The start of the name of each list of copies that a generation keeps.
pub const RECORD_PREFIX: &str = "record-";
/// The furthest that a pointer's times may lie ahead. A pointer beyond that is damaged, and would hold up its workers
/// or its sweeps.
const FURTHEST_AHEAD: TimeDelta = TimeDelta::minutes(5);
const SWEEP_POLL: Duration = Duration::from_millis(200);

/// The folder of copies of one table or view under one resolved policy, and its index.
#[derive(Clone)]
pub struct CopyIndex {
    /// The folder's name, which is a hash of the table or view and the resolved policy.
    pub folder: Digest,
    pub location: Location,
    /// The revision whose copies and listings are read and written.
    pub revision: Revision,
    /// The bucket of the copies.
    pub bucket: Bucket,
    /// The bucket of the index, which is the work bucket.
    pub index_bucket: Bucket,
}

/// The stored object that names an index's current generation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GenerationPointer {
    pub id: Uuid,
    pub began_at: DateTime<Utc>,
    /// The time until which the sweep that began the generation may delete copies. No copy may be reused before then.
    pub sweeping_until: DateTime<Utc>,
}

/// The result of reading the key of a [`GenerationPointer`]. A damaged pointer has an ETag and no value.
#[derive(Default)]
pub struct StoredPointer {
    pub pointer: Option<GenerationPointer>,
    pub etag: Option<String>,
}

/// The listings and records that an index holds between two sweeps.
#[derive(Clone)]
pub struct Generation {
    pub index: CopyIndex,
    pub id: Uuid,
}

impl GenerationPointer {
    pub fn beginning_now() -> Self {
        Self { id: Uuid::new_v4(), began_at: Utc::now(), sweeping_until: DateTime::UNIX_EPOCH }
    }
}

impl CopyIndex {
    /// The index of the folder with this name under `root`.
    pub fn new(storage: &Storage, roots: &OutputRoots, root: &Location, folder: Digest, revision: Revision) -> Self {
        Self {
            folder,
            location: root.join(folder),
            revision,
            bucket: storage.bucket(root),
            index_bucket: storage.bucket(&roots.work_bucket),
        }
    }

    /// The key of the folder of copies.
    pub fn copies_folder(&self) -> &str {
        self.location.prefix.path()
    }

    /// The key of the index's own folder.
    pub fn index_folder(&self) -> String {
        format!("{INDEX_FOLDER}{}/", self.folder)
    }

    pub fn pointer_key(&self) -> String {
        format!("{}epoch", self.index_folder())
    }

    /// The key of an object among the copies. Objects that differ only in their extension are collected together.
    pub fn key_of(&self, name: Digest, extension: &str) -> String {
        format!("{}{name}.{extension}", self.copies_folder())
    }

    /// The URI of such an object, as a log or a manifest names it.
    pub fn uri_of(&self, name: Digest, extension: &str) -> String {
        self.location.prefix.uri_of(&self.key_of(name, extension))
    }

    /// The name and the extension of the copy that this revision makes. `identity` is a hash of what is copied and how.
    pub fn name_of_copy(&self, identity: Digest) -> Result<(Digest, String)> {
        Ok((Digest::of(&(identity, self.revision.on_any_day()))?, format!("{identity}.parquet")))
    }

    /// The name of the object at a key or URI, if that is in this folder.
    pub fn name_at(&self, path: &str) -> Option<Digest> {
        let (_, name) = path.rsplit_once(self.copies_folder())?;
        Digest::parse(name.split('.').next()?)
    }

    pub async fn read_pointer(&self) -> Result<StoredPointer> {
        let Some(fetched) = self.index_bucket.get(&self.pointer_key(), None).await? else {
            return Ok(StoredPointer::default());
        };
        let is_possible =
            |pointer: &GenerationPointer| pointer.began_at.max(pointer.sweeping_until) < Utc::now() + FURTHEST_AHEAD;
        Ok(StoredPointer {
            pointer: serde_json::from_slice(&fetched.bytes).ok().filter(is_possible),
            etag: Some(fetched.etag),
        })
    }

    /// Replaces the pointer that was read as `before`. Returns false if another writer came first.
    pub async fn write_pointer(&self, pointer: &GenerationPointer, before: &StoredPointer) -> Result<bool> {
        let body = serde_json::to_vec(pointer).map_err(ApiError::internal)?;
        let precondition = before.etag.as_deref().map_or(Precondition::Absent, Precondition::Unchanged);
        self.index_bucket.put(&self.pointer_key(), body, precondition).await
    }

    /// Forgets every listing, as an emptied bucket does. A sweep that is deleting keeps its time.
    pub async fn reset(&self) -> Result<()> {
        let before = self.read_pointer().await?;
        let sweeping_until = before.pointer.map_or(DateTime::UNIX_EPOCH, |pointer| pointer.sweeping_until);
        self.write_pointer(&GenerationPointer { sweeping_until, ..GenerationPointer::beginning_now() }, &before)
            .await
            .map(drop)
    }

    pub fn generation(&self, id: Uuid) -> Generation {
        Generation { index: self.clone(), id }
    }

    /// The current generation, if there is one.
    pub async fn open_to_read(&self) -> Result<Option<Generation>> {
        Ok(self.read_pointer().await?.pointer.map(|pointer| self.generation(pointer.id)))
    }

    /// Returns the current generation once no sweep is deleting, and begins one if there is none.
    pub async fn open_to_write(&self) -> Result<Generation> {
        loop {
            let stored = self.read_pointer().await?;
            match stored.pointer {
                Some(pointer) if pointer.sweeping_until <= Utc::now() => return Ok(self.generation(pointer.id)),
                None if self.write_pointer(&GenerationPointer::beginning_now(), &stored).await? => {}
                _ => tokio::time::sleep(SWEEP_POLL).await,
            }
        }
    }
}

impl Generation {
    /// The key of the generation's folder in the index.
    pub fn folder(&self) -> String {
        format!("{}{}/", self.index.index_folder(), self.id)
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let fetched = self.index.index_bucket.get(&format!("{}{name}", self.folder()), None).await?;
        Ok(fetched.map(|fetched| fetched.bytes))
    }

    pub(super) async fn put(&self, name: &str, packed: Bytes) -> Result<()> {
        self.index.index_bucket.put(&format!("{}{name}", self.folder()), packed, Precondition::None).await.map(drop)
    }

    /// Reads a stored value. One that is damaged counts as missing.
    pub async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let packed = self.get(&format!("{}-{name}", self.index.revision)).await?;
        Ok(packed.and_then(|packed| unpack(&packed).ok()).map(|(value, _)| value))
    }

    pub async fn has(&self, name: &str) -> Result<bool> {
        self.index.index_bucket.exists(&format!("{}{}-{name}", self.folder(), self.index.revision)).await
    }

    pub async fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put(&format!("{}-{name}", self.index.revision), pack(value)?).await
    }

    /// Keeps these copies until the generation after this one ends.
    pub async fn record(&self, copies: &[Digest]) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        self.put(&format!("{RECORD_PREFIX}{}", Uuid::new_v4()), pack(&copies)?).await
    }
}

/// Returns, in two pieces, the path from which a file's id is made. `folder` is the URI of the folder of copies.
///
/// A copy's path is taken without the name that its revision gave it, so that a stream's checkpoint, which counts files in
/// the order of their ids, outlives an upgrade.
pub fn path_for_id<'a>(folder: &'a str, path: &'a str) -> [&'a str; 2] {
    let without_name = path.strip_prefix(folder).and_then(|name| name.split_once('.')).map(|(_, rest)| rest);
    without_name.filter(|rest| rest.contains('.')).map_or([path, ""], |rest| [folder, rest])
}

#[test]
fn only_a_copy_loses_its_revision_for_its_id() {
    let id_path = |path| path_for_id("s3://work/copies/f/", path).concat();
    assert_eq!(id_path("s3://work/copies/f/name.identity.parquet"), "s3://work/copies/f/identity.parquet");
    for path in ["s3://work/copies/f/result.parquet", "part-0.snappy.parquet", "s3://lake/t/a.b.parquet"] {
        assert_eq!(id_path(path), path);
    }
}
