//! A snapshot's files, cut into manifests. A manifest is written again only when one of its files goes.

use std::collections::HashSet;

use headgate_core::{CopyIndex, random_name};
use headgate_iceberg::{Content, Entry, Manifest, Schema, Stamp, Status, write_manifest};
use headgate_model::{ApiError, Digest, Result};
use headgate_table::DataFile;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

const SHARD_FILES: usize = 4096;
const MOST_SMALL_SHARDS: usize = 16;
/// The topic of the note beside a manifest list, which holds the list's shards.
pub const SHARDS: &str = "shards";
/// The topic of the note beside a manifest, which holds the manifest's live entries.
const ENTRIES: &str = "entries";

/// A hash of a file, its deletion vector and all that its entry says of it.
pub type EntryKey = u128;

/// A manifest of data files and, if any of them has deleted rows, a manifest of their delete files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    pub name: Digest,
    pub manifests: Vec<Manifest>,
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
pub async fn objects_in(index: &CopyIndex, shard: &Shard) -> Result<Vec<Digest>> {
    let entries: Vec<(EntryKey, Entry)> = index.note(shard.name, ENTRIES).await?;
    let paths =
        entries.iter().flat_map(|(_, entry)| entry.deletes.iter().map(|deletes| &deletes.path).chain([&entry.path]));
    Ok(paths.filter_map(|path| index.name_at(path)).collect())
}

/// A writer that gathers a snapshot's entries, and writes a shard whenever there are enough.
pub struct ShardWriter<'a> {
    index: &'a CopyIndex,
    schema: &'a Schema,
    stamp: Stamp,
    /// Whether removed files are listed as such. They are not where history is hidden: the path of a file that went would let a client read it.
    lists_removed: bool,
    waiting: Vec<(EntryKey, (Status, Entry))>,
    /// The finished shards, each with the keys of its live files.
    shards: Vec<(Shard, Vec<EntryKey>)>,
    /// The objects that this snapshot is the first to name.
    written: Vec<Digest>,
}

impl<'a> ShardWriter<'a> {
    pub fn new(index: &'a CopyIndex, schema: &'a Schema, stamp: Stamp, lists_removed: bool) -> Self {
        Self { index, schema, stamp, lists_removed, waiting: Vec::new(), shards: Vec::new(), written: Vec::new() }
    }

    /// Takes over the last snapshot's files, less the `removed`.
    pub async fn inherit(&mut self, shards: Vec<(Shard, Vec<EntryKey>)>, removed: &HashSet<EntryKey>) -> Result<()> {
        let is_small = |keys: &[EntryKey]| keys.len() < SHARD_FILES / 4;
        let merges = shards.iter().filter(|(_, keys)| is_small(keys)).count() > MOST_SMALL_SHARDS;
        for (shard, keys) in shards.into_iter().filter(|(_, keys)| !keys.is_empty()) {
            if !(merges && is_small(&keys) || keys.iter().any(|key| removed.contains(key))) {
                self.shards.push((shard, keys));
                continue;
            }
            for (key, entry) in self.index.note::<Vec<(EntryKey, Entry)>>(shard.name, ENTRIES).await? {
                match removed.contains(&key) {
                    false => self.push(key, Status::Existing, entry).await?,
                    true if self.lists_removed => self.push(key, Status::Deleted, entry).await?,
                    true => {}
                }
            }
        }
        Ok(())
    }

    pub async fn push(&mut self, key: EntryKey, status: Status, entry: Entry) -> Result<()> {
        if status == Status::Added {
            let paths = entry.deletes.iter().map(|deletes| &deletes.path).chain([&entry.path]);
            self.written.extend(paths.filter_map(|path| self.index.name_at(path)));
        }
        self.waiting.push((key, (status, entry)));
        if self.waiting.len() >= SHARD_FILES { self.cut().await } else { Ok(()) }
    }

    pub async fn finish(mut self) -> Result<(Vec<(Shard, Vec<EntryKey>)>, Vec<Digest>)> {
        if !self.waiting.is_empty() {
            self.cut().await?;
        }
        Ok((self.shards, self.written))
    }

    async fn cut(&mut self) -> Result<()> {
        let (keys, entries): (Vec<_>, Vec<_>) = std::mem::take(&mut self.waiting).into_iter().unzip();
        let name = random_name()?;
        let mut manifests = Vec::new();
        let has_deletes = entries.iter().any(|(_, entry)| entry.deletes.is_some());
        for (content, extension) in
            [(Content::Data, "avro")].into_iter().chain(has_deletes.then_some((Content::Deletes, "deletes.avro")))
        {
            let bytes = write_manifest(self.schema, content, self.stamp, &entries).map_err(ApiError::internal)?;
            let size = bytes.len() as u64;
            self.index.put_object(name, extension, bytes).await?;
            let path = self.index.uri_of(name, extension);
            manifests.push(Manifest::new(path, size, self.schema, content, self.stamp, &entries));
        }
        let live = keys.into_iter().zip(entries).filter(|(_, (status, _))| *status != Status::Deleted);
        let live = Vec::from_iter(live.map(|(key, (_, entry))| (key, entry)));
        self.index.put_note(name, ENTRIES, &live).await?;
        self.shards.push((Shard { name, manifests }, live.into_iter().map(|(key, _)| key).collect()));
        self.written.push(name);
        Ok(())
    }
}
