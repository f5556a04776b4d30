//! A snapshot's files, cut into manifests. A manifest is written again only when one of its files goes.
//!
//! A manifest holds up to 4,096 files, and more than 16 small ones are merged.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, TryStreamExt};
use headgate_core::{Conversion, CopyIndex, random_name};
use headgate_iceberg::{Content, Entry, Manifest, Schema, Stamp, Status, write_manifest};
use headgate_model::{ApiError, Digest, Result, compute, cores, detach};
use headgate_table::DataFile;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::lineage::{Derivation, record_derivations};

const SHARD_FILES: usize = 4096;
const MOST_SMALL_SHARDS: usize = 16;
/// The topic of the note beside a manifest list, which holds the list's shards.
pub const SHARDS: &str = "shards";
/// The topic of the note beside a manifest, which holds the manifest's live entries.
const ENTRIES: &str = "entries";

/// A hash of a file, its deletion vector and all that its entry says of it.
pub type EntryKey = u128;
type Listed = (EntryKey, (Status, Entry));
/// A shard, the keys of its live files, and what it derives from.
type WrittenShard = (Shard, Vec<EntryKey>, Derivation);

/// A manifest of data files and, if any of them has deleted rows, a manifest of their delete files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    pub name: Digest,
    pub manifests: Vec<Manifest>,
    /// Whether it lists removed files. The next snapshot writes it again without them.
    lists_removed: bool,
}

pub fn key_of(file: &DataFile) -> EntryKey {
    let mut hash = Sha256::new_with_prefix(file.key().bytes());
    hash.update(file.size.to_le_bytes());
    for text in file.partition_values().map(|(_, value)| value).chain([&*file.path]) {
        hash.update(text);
        hash.update([0xff]);
    }
    hash.finalize().first_chunk().copied().map_or(0, EntryKey::from_le_bytes)
}

/// The copies and delete files that a shard names.
async fn objects_in(index: &CopyIndex, shard: &Shard) -> Result<Vec<Digest>> {
    let entries: Vec<(EntryKey, Entry)> = index.note(shard.name, ENTRIES).await?;
    let paths = entries.iter().flat_map(|(_, entry)| paths_of(entry));
    Ok(paths.filter_map(|path| index.name_at(path)).collect())
}

/// A writer that gathers a snapshot's entries, and writes a shard whenever there are enough.
pub struct ShardWriter<'a> {
    index: &'a CopyIndex,
    schema: &'a Schema,
    stamp: Stamp,
    /// Whether removed files are listed as such. They are not where history is hidden: the path of a file that went would let a client read it.
    lists_removed: bool,
    waiting: Vec<Listed>,
    writing: FuturesOrdered<BoxFuture<'static, Result<WrittenShard>>>,
    /// The finished shards, each with the keys of its live files.
    shards: Vec<(Shard, Vec<EntryKey>)>,
    /// The objects that this snapshot is the first to name.
    written: Vec<Digest>,
    pub derivations: Vec<Derivation>,
}

impl<'a> ShardWriter<'a> {
    pub fn new(index: &'a CopyIndex, schema: &'a Schema, stamp: Stamp, lists_removed: bool) -> Self {
        Self {
            index,
            schema,
            stamp,
            lists_removed,
            waiting: Vec::new(),
            writing: FuturesOrdered::new(),
            shards: Vec::new(),
            written: Vec::new(),
            derivations: Vec::new(),
        }
    }

    /// Takes over the last snapshot's files, less the `removed`.
    pub async fn inherit(&mut self, shards: Vec<(Shard, Vec<EntryKey>)>, removed: &HashSet<EntryKey>) -> Result<()> {
        let is_small = |keys: &[EntryKey]| keys.len() < SHARD_FILES / 4;
        let merges = shards.iter().filter(|(_, keys)| is_small(keys)).count() > MOST_SMALL_SHARDS;
        for (shard, keys) in shards.into_iter().filter(|(_, keys)| !keys.is_empty()) {
            if !(shard.lists_removed || merges && is_small(&keys) || keys.iter().any(|key| removed.contains(key))) {
                self.shards.push((shard, keys));
                continue;
            }
            for (key, entry) in self.index.note::<Vec<(EntryKey, Entry)>>(shard.name, ENTRIES).await? {
                match removed.contains(&key) {
                    false => self.push(key, Status::Existing, entry).await?,
                    // The bounds are values of the removed rows, which must not outlive their file.
                    true if self.lists_removed => {
                        self.push(key, Status::Deleted, Entry { metrics: Vec::new(), ..entry }).await?
                    }
                    true => {}
                }
            }
        }
        Ok(())
    }

    pub async fn push(&mut self, key: EntryKey, status: Status, entry: Entry) -> Result<()> {
        if status == Status::Added {
            self.written.extend(paths_of(&entry).filter_map(|path| self.index.name_at(path)));
        }
        self.waiting.push((key, (status, entry)));
        if self.waiting.len() >= SHARD_FILES { self.cut().await } else { Ok(()) }
    }

    pub async fn finish(mut self) -> Result<(Vec<(Shard, Vec<EntryKey>)>, Vec<Digest>)> {
        if !self.waiting.is_empty() {
            self.cut().await?;
        }
        self.await_shards(0).await?;
        record_derivations(self.index, &self.derivations).await?;
        Ok((self.shards, self.written))
    }

    /// Starts writing the waiting entries as a shard, once few enough others are being written.
    async fn cut(&mut self) -> Result<()> {
        self.await_shards(cores()).await?;
        let (index, schema, entries) = (self.index.clone(), self.schema.clone(), std::mem::take(&mut self.waiting));
        self.writing.push_back(detach(write_shard(index, schema, self.stamp, entries)).boxed());
        Ok(())
    }

    async fn await_shards(&mut self, most_left: usize) -> Result<()> {
        while self.writing.len() > most_left
            && let Some((shard, keys, derivation)) = self.writing.try_next().await?
        {
            self.written.push(shard.name);
            self.shards.push((shard, keys));
            self.derivations.push(derivation);
        }
        Ok(())
    }
}

/// Writes a shard's manifests, and the note of its live entries.
async fn write_shard(index: CopyIndex, schema: Schema, stamp: Stamp, waiting: Vec<Listed>) -> Result<WrittenShard> {
    let (keys, entries): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
    let (name, shared) = (random_name()?, Arc::new((schema, entries)));
    let (schema, entries) = &*shared;
    let mut manifests = Vec::new();
    let has_deletes = entries.iter().any(|(_, entry)| entry.deletes.is_some());
    for (content, extension) in
        [(Content::Data, "avro")].into_iter().chain(has_deletes.then_some((Content::Deletes, "deletes.avro")))
    {
        let own = Arc::clone(&shared);
        let bytes = compute(move || write_manifest(&own.0, content, stamp, &own.1).map_err(ApiError::internal)).await?;
        let size = bytes.len() as u64;
        index.put_object(name, extension, bytes).await?;
        manifests.push(Manifest::new(index.uri_of(name, extension), size, schema, content, stamp, entries));
    }
    let lists_removed = entries.iter().any(|(status, _)| *status == Status::Deleted);
    // The entry of a removed file has its partition values, which must not outlive it either.
    let removed = entries.iter().filter(|(status, entry)| *status == Status::Deleted && !entry.partition.is_empty());
    let mut sources = Vec::from_iter(removed.map(|(_, entry)| entry.path.clone()));
    let live = keys.into_iter().zip(entries).filter(|(_, (status, _))| *status != Status::Deleted);
    let live = Vec::from_iter(live.map(|(key, (_, entry))| (key, entry)));
    index.put_note(name, ENTRIES, &live).await?;
    sources.extend(live.iter().flat_map(|(_, entry)| paths_of(entry)).cloned());
    let keys = live.into_iter().map(|(key, _)| key).collect();
    Ok((Shard { name, manifests, lists_removed }, keys, Derivation { names: vec![name], sources }))
}

/// The URIs of an entry's data file and delete file.
fn paths_of(entry: &Entry) -> impl Iterator<Item = &String> {
    entry.deletes.iter().map(|deletes| &deletes.path).chain([&entry.path])
}

/// The shards of each snapshot that a conversion keeps.
pub async fn shards_of(index: &CopyIndex, conversion: &Conversion) -> Result<Vec<Shard>> {
    let mut shards = Vec::new();
    for list in manifest_lists(index, conversion) {
        shards.extend(index.note::<Vec<Shard>>(list, SHARDS).await?);
    }
    Ok(shards)
}

fn manifest_lists(index: &CopyIndex, conversion: &Conversion) -> Vec<Digest> {
    conversion.table.snapshots.iter().filter_map(|snapshot| index.name_at(&snapshot.manifest_list)).collect()
}

/// The names of all objects that a conversion leads to, apart from the `skipped` shards and what only those name.
pub async fn objects_of(
    index: &CopyIndex,
    conversion: &Conversion,
    skipped: &HashSet<Digest>,
) -> Result<HashSet<Digest>> {
    let mut named = HashSet::from_iter(manifest_lists(index, conversion));
    named.insert(conversion.name);
    for shard in shards_of(index, conversion).await? {
        if !skipped.contains(&shard.name) && named.insert(shard.name) {
            named.extend(objects_in(index, &shard).await?);
        }
    }
    Ok(named)
}
