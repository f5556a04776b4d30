//! Writing one Iceberg snapshot: its manifests, its manifest list and the table's new `metadata.json`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use headgate_catalog::Wait;
use headgate_core::{
    Content, Conversion, CopyIndex, DELTA_VERSION, Generation, IcebergTable, METADATA, OWN_LOCATION, Pitfalls,
    random_name,
};
use headgate_iceberg::{
    ConversionFailure, Deletes, DescribedFile, EntryBuilder, Kind, Mapping, Misread, Pitfall, Schema, Snapshot, Stamp,
    Status, Stored, Table, position_deletes, schema_of, write_manifest_list,
};
use headgate_model::{ApiError, Digest, Result, SharingOptions};
use headgate_snapshot::{FileListing, ListedFile, Scan};
use headgate_storage::{DataReader, Storage};
use headgate_table::{DataFile, LogFile, StatsDetail, TableConfiguration, check_vector, outside_roots};
use roaring::RoaringBitmap;
use uuid::Uuid;

use super::shards::{EntryKey, SHARDS, Shard, ShardWriter, key_of};

/// The most footers that are read at a time.
pub const FOOTERS_IN_FLIGHT: usize = 96;
/// The most earlier snapshots that a table keeps, since every `loadTable` sends them all.
const EARLIER_SNAPSHOTS: usize = 99;
/// The topics of the notes beside a `metadata.json`.
const KEYS: &str = "keys";
const PITFALLS: &str = "pitfalls";
/// The extension of a file of position deletes.
const DELETES: &str = "deletes.parquet";

type Outcome<T> = std::result::Result<T, ConversionFailure>;

/// The version of a Delta table or a view that is to be converted.
pub struct DeltaVersion {
    pub listing: Arc<FileListing>,
    /// The version's configuration, with Iceberg ids on the fields.
    pub config: Arc<TableConfiguration>,
    pub commits: Vec<LogFile>,
    pub are_own_files: bool,
}

/// The writer of the snapshot that follows a base conversion, or of a table's first snapshot.
pub struct SnapshotWriter<'a> {
    pub storage: &'a Storage,
    pub table: &'a IcebergTable,
    pub generation: &'a Generation,
    pub base: Option<&'a Conversion>,
    pub wait: &'a Wait,
}

/// The state that a conversion takes over from its base, and then brings up to date.
struct TableState {
    table: Table,
    layouts: Vec<Stored>,
    pitfalls: Pitfalls,
    /// The pitfalls that single files have.
    file_pitfalls: Vec<(EntryKey, Pitfall)>,
    shards: Vec<(Shard, Vec<EntryKey>)>,
}

/// The results of writing the manifests, apart from the shards.
struct Manifests {
    mapping: Mapping,
    /// The objects that this snapshot is the first to name.
    written: Vec<Digest>,
    removes_files: bool,
}

impl SnapshotWriter<'_> {
    pub async fn write(&self, version: &DeltaVersion) -> Outcome<Conversion> {
        let listed = version.listing.snapshot();
        if listed.totals.files_outside > 0 {
            return Err(outside_roots().into());
        }
        // Clients keep these ids, so what they are made from must never change.
        let uuid = Digest::of(&(self.table.location.identity, &version.config.metadata.id))?.uuid();
        let stamp = Stamp {
            snapshot_id: (Digest::of(&(uuid, &version.commits))?.uuid().as_u64_pair().0 >> 1).cast_signed().max(1),
            sequence: version.commits.iter().map(|commit| commit.version).fold(1, u64::saturating_add).cast_signed(),
        };
        let base = self.base.filter(|base| base.table.uuid == uuid);
        let earlier_time = base.and_then(|base| base.table.snapshots.last()).map_or(0, |last| last.time);

        let mut state = self.inherit(base, uuid, schema_for(version)?).await?;
        let manifests = self.write_manifests(version, &mut state, stamp).await?;
        self.write_metadata(version, state, manifests, stamp, listed.committed_at.max(earlier_time + 1)).await
    }

    fn index(&self) -> &CopyIndex {
        self.table.resolved.copies()
    }

    fn options(&self) -> &SharingOptions {
        self.table.resolved.access().options()
    }

    /// The state of the base, if its snapshots can stand beside one with this schema, and else that of a new table.
    async fn inherit(&self, base: Option<&Conversion>, uuid: Uuid, schema: Schema) -> Result<TableState> {
        let Some((base, table)) = base.and_then(|base| Some((base, continued(base, &schema)?))) else {
            let id = base.map_or(0, |base| base.table.schema.id + 1);
            return Ok(TableState {
                table: Table::new(uuid, Schema { id, ..schema }),
                layouts: Vec::new(),
                pitfalls: Pitfalls::default(),
                file_pitfalls: Vec::new(),
                shards: Vec::new(),
            });
        };
        let index = self.index();
        let file_pitfalls = if base.pitfalls.is_empty() { Vec::new() } else { index.note(base.name, PITFALLS).await? };
        let list = base.table.snapshots.last().and_then(|last| index.name_at(&last.manifest_list));
        let list = list.ok_or_else(|| ApiError::internal("a conversion has no snapshot"))?;
        let (shards, keys): (Vec<Shard>, Vec<Vec<EntryKey>>) =
            futures::try_join!(index.note(list, SHARDS), index.note(base.name, KEYS))?;
        let shards = shards.into_iter().zip(keys).collect();
        Ok(TableState { table, layouts: base.layouts.clone(), pitfalls: base.pitfalls.clone(), file_pitfalls, shards })
    }

    /// Takes the removed files out of the inherited manifests, and describes the new files in new ones.
    async fn write_manifests(
        &self,
        version: &DeltaVersion,
        state: &mut TableState,
        stamp: Stamp,
    ) -> Outcome<Manifests> {
        let mut removed = HashSet::from_iter(state.shards.iter().flat_map(|(_, keys)| keys).copied());
        let added = new_files(&version.listing, &mut removed).await?;
        state.file_pitfalls.retain(|(key, _)| !removed.contains(key));

        let history_from = self.options().history_from;
        // A table's sequence number is its Delta version plus one.
        let is_shared = |earlier: &Snapshot| {
            history_from.is_some_and(|first| earlier.stamp.sequence.cast_unsigned() > first)
                && earlier.stamp.sequence < stamp.sequence
        };
        let lists_removed = state.table.snapshots.last().is_some_and(is_shared);
        state.table.retain(EARLIER_SNAPSHOTS, is_shared);
        let mut shards = ShardWriter::new(self.index(), &state.table.schema, stamp, lists_removed);
        shards.inherit(std::mem::take(&mut state.shards), &removed).await?;

        self.wait.progress.add_to_total(added.len());
        let builder = EntryBuilder::new(
            self.table.resolved.roots(),
            &version.config,
            &state.table.schema,
            self.options().compatible_copies,
        );
        let mut mapping = mapping_for(&state.table, &state.layouts)?;
        let batches = version.listing.scan(Scan { numbers: added, filter: None, detail: StatsDetail::Columns });
        let files =
            batches.map_ok(|batch| stream::iter(batch).map(Result::Ok)).try_flatten().map_err(ConversionFailure::Other);
        let describe = |listed: ListedFile| self.describe(&builder, version, listed.file, stamp).boxed();
        let mut described = files.map_ok(describe).try_buffered(FOOTERS_IN_FLIGHT).boxed();
        while let Some((key, file)) = described.try_next().await? {
            state.file_pitfalls.extend(file.pitfalls.into_iter().map(|pitfall| (key, pitfall)));
            if let Some(layout) = file.layout.filter(|layout| !state.layouts.contains(layout)) {
                mapping.admit(&layout)?;
                state.layouts.push(layout);
            }
            shards.push(key, Status::Added, file.entry).await?;
            self.wait.progress.add_done(1);
        }
        let (shards, written) = shards.finish().await?;
        state.shards = shards;
        Ok(Manifests { mapping, written, removes_files: !removed.is_empty() })
    }

    /// A file's manifest entry. The deletion vector of one of the table's own files becomes a file of position deletes.
    async fn describe(
        &self,
        builder: &EntryBuilder<'_>,
        version: &DeltaVersion,
        file: DataFile,
        stamp: Stamp,
    ) -> Outcome<(EntryKey, DescribedFile)> {
        let data = DataReader { storage: self.storage, roots: self.table.resolved.roots() };
        if !version.are_own_files {
            let footer = if builder.needs_footers_of_copies() { Some(data.footer(&file.path).await?.1) } else { None };
            return Ok((key_of(&file), builder.describe_copy(&file, footer.as_ref(), stamp)?));
        }
        let mut described = builder.describe_own_file(&file, &data.inspect(&version.config, &file).await?, stamp)?;
        let deleted = data.deleted_rows(file.vector.as_deref()).await?;
        check_vector(&deleted, described.entry.records)?;
        if !deleted.is_empty() {
            let content = position_deletes(&described.entry.path, deleted.iter()).map_err(ApiError::internal)?;
            let bytes = content.len() as u64;
            let name = random_name()?;
            let kms_key = data.kms_key(&file.path).await?;
            self.index().bucket.put_under(&self.index().key_of(name, DELETES), content, kms_key.as_ref()).await?;
            described.entry.deletes =
                Some(Deletes { path: self.index().uri_of(name, DELETES), bytes, records: deleted.len() });
        }
        Ok((key_of(&file), described))
    }

    /// Adds the snapshot to the table, and writes its manifest list, the `metadata.json` and the notes for the next one.
    async fn write_metadata(
        &self,
        version: &DeltaVersion,
        state: TableState,
        manifests: Manifests,
        stamp: Stamp,
        time: i64,
    ) -> Outcome<Conversion> {
        let TableState { mut table, layouts, mut pitfalls, file_pitfalls, shards } = state;
        let Manifests { mapping, mut written, removes_files } = manifests;
        let (shards, keys): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
        let index = self.index();
        let listed = version.listing.snapshot();
        let name = random_name()?;
        let list_name = random_name()?;

        let operation = if removes_files { "overwrite" } else { "append" };
        let mut summary = BTreeMap::from([("operation".to_owned(), operation.to_owned())]);
        if !matches!(self.table.resolved.content(), Content::View(_)) {
            summary.insert(DELTA_VERSION.to_owned(), listed.version().to_string());
        }
        let mut snapshot = Snapshot {
            stamp,
            time,
            schema_id: table.schema.id,
            manifest_list: index.uri_of(list_name, "avro"),
            summary,
        };
        let manifests = Vec::from_iter(shards.iter().flat_map(|shard| &shard.manifests));
        snapshot.count(&manifests);
        let list = write_manifest_list(&snapshot, &manifests).map_err(ApiError::internal)?;
        table.snapshots.push(snapshot);

        pitfalls.update(&table, &layouts, file_pitfalls.iter().map(|(_, pitfall)| *pitfall));
        if version.are_own_files && self.options().compatible_copies {
            pitfalls.prefer_copies(&table)?;
        }
        if !pitfalls.is_empty() {
            index.put_note(name, PITFALLS, &file_pitfalls).await?;
        }

        let mut properties = BTreeMap::from([(OWN_LOCATION, index.uri_of(name, METADATA))]);
        properties.extend(version.config.metadata.description.clone().map(|text| ("comment", text)));
        let metadata = table.metadata(&self.table.location.folder.prefix.to_string(), &mapping, properties).to_string();
        let checksum = Conversion::checksum_of(metadata.as_bytes());
        written.extend([name, list_name]);
        futures::try_join!(
            index.put_object(list_name, "avro", list),
            index.put_note(list_name, SHARDS, &shards),
            index.put_object(name, METADATA, metadata),
            index.put_note(name, KEYS, &keys),
            self.generation.record(&written),
        )?;
        let commits = version.commits.clone();
        Ok(Conversion { name, checksum, commits, table, layouts, pitfalls, misread_under: None, totals: listed.totals })
    }
}

fn schema_for(version: &DeltaVersion) -> Result<Schema> {
    let mut schema = schema_of(&version.config)?;
    if !version.are_own_files {
        // PyIceberg reads a manifest's doubles through 32 bits. A copy holds the column itself.
        schema.partition.retain(|id| !schema.fields.iter().any(|field| field.id == *id && field.kind == Kind::Double));
    }
    Ok(schema)
}

/// Returns the base's table with this schema as its current one, or `None` if the earlier snapshots cannot stand beside
/// one with this schema.
fn continued(base: &Conversion, schema: &Schema) -> Option<Table> {
    base.table.evolved(schema).filter(|table| mapping_for(table, &base.layouts).is_ok())
}

fn mapping_for(table: &Table, layouts: &[Stored]) -> std::result::Result<Mapping, Misread> {
    let mut mapping = table.mapping();
    layouts.iter().try_for_each(|layout| mapping.admit(layout)).map(|()| mapping)
}

/// Returns the positions of the listed files that are not in `known`. Afterwards `known` holds only the files that the
/// listing lacks.
async fn new_files(listing: &Arc<FileListing>, known: &mut HashSet<EntryKey>) -> Result<RoaringBitmap> {
    let all = Scan::starting_at(0, &listing.snapshot(), StatsDetail::RowCount);
    if known.is_empty() {
        return Ok(all.numbers);
    }
    let mut batches = listing.scan(all);
    let mut new = RoaringBitmap::new();
    while let Some(batch) = batches.try_next().await? {
        new.extend(batch.into_iter().filter(|listed| !known.remove(&key_of(&listed.file))).map(|listed| listed.number));
    }
    Ok(new)
}
