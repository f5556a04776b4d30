//! The manifest entries of a version's new files. An own file that the audience would misread is replaced by a copy.
//!
//! The conversion reads each new file's footer. It copies a file that has any of these:
//!
//! - A field id that is not the table's, or ids on some columns only. Column mapping without UniForm's nested ids does
//!   this to lists and maps.
//! - A type that Iceberg does not promote to the column's, such as an integer widened to a double.
//! - A float in a column that was widened to a double, for which DuckDB and PyIceberg would round a filter's value.
//! - A form that Iceberg lacks, such as a two-level list, or a map as `deltalake` writes it.
//! - A partition column that differs from the log's value, such as an empty text or a time in the writer's zone. A time
//!   without bounds in the footer counts as differing.
//! - A list or map of structs with none of the fields that they have now.
//! - INT96 times outside the years 1678 to 2261, or early dates in Spark's legacy calendar.
//! - A `?` or `#` in its name.
//! - A `double` partition value that a float cannot hold, such as 0.1, which PyIceberg would round.
//!
//! If the table is partitioned by a `double`, one such file has all of them copied.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use headgate_core::random_name;
use headgate_iceberg::{
    ConversionFailure, Deletes, DescribedFile, EntryBuilder, Kind, Mapping, Misread, Pitfall, Stamp, Status, Stored,
    Table, position_deletes,
};
use headgate_model::{ApiError, Result};
use headgate_snapshot::{FileListing, ListedFile, Scan};
use headgate_storage::DataReader;
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, LogFile, StatsDetail, TableConfiguration, check_vector};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::footers::{FOOTERS_IN_FLIGHT, FooterJudge, Judged, JudgedFiles};
use super::shards::{EntryKey, ShardWriter, key_of};
use crate::copies::{CopyJob, FileCopier, PendingCopies, SourceFile};
use crate::lineage::Derivation;

/// The extension of a file of position deletes.
const DELETES: &str = "deletes.parquet";

/// The result of a step of a conversion.
pub type Outcome<T> = std::result::Result<T, ConversionFailure>;

/// The version of a Delta table or a view that is to be converted.
pub struct DeltaVersion {
    pub listing: Arc<FileListing>,
    /// The version's configuration, with Iceberg ids on the fields.
    pub config: Arc<TableConfiguration>,
    pub commits: Vec<LogFile>,
    /// The time of the version, in milliseconds since 1970.
    pub time: i64,
    pub are_own_files: bool,
}

/// What is known of a snapshot's single files. The next conversion takes it over.
#[derive(Default, Serialize, Deserialize)]
pub struct FileNotes {
    pub pitfalls: Vec<(EntryKey, Pitfall)>,
    /// The entries that are copies among a table's own files, each with the size of the file that it stands for.
    pub copies: Vec<(EntryKey, u64)>,
}

impl FileNotes {
    pub fn copied_bytes(&self) -> u64 {
        self.copies.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add)
    }
}

/// The writer of the entries of one snapshot's new files.
pub struct EntryWriter<'a> {
    pub job: &'a CopyJob<'a>,
    pub version: &'a DeltaVersion,
    pub table: &'a Table,
    pub stamp: Stamp,
    /// The plan by which an own file is copied, if the version has own files.
    pub copy_plan: Option<Arc<PolicyPlan>>,
}

/// One of the table's own files, and why it is to be copied.
struct MisreadFile {
    file: DataFile,
    reason: Misread,
}

impl EntryWriter<'_> {
    /// The number by which the key of a copy's entry differs from its source file's. It follows the schema, since a copy
    /// has the names of its time.
    fn copy_salt(&self) -> Result<EntryKey> {
        let digest = self.copy_plan.as_ref().map(|plan| plan.digest()).transpose()?;
        Ok(digest.map_or(0, |digest| digest.uuid().as_u128()))
    }

    /// Returns the positions of the version's files that are not in `known`. Afterwards `known` holds only the entries
    /// that the version lacks.
    pub async fn new_files(&self, known: &mut HashSet<EntryKey>) -> Result<RoaringBitmap> {
        let listing = &self.version.listing;
        let all = Scan::starting_at(0, &listing.snapshot(), StatsDetail::RowCount);
        if known.is_empty() {
            return Ok(all.numbers);
        }
        let salt = self.copy_salt()?;
        let mut batches = listing.scan(all);
        let mut new = RoaringBitmap::new();
        while let Some(batch) = batches.try_next().await? {
            for ListedFile { number, file, .. } in batch {
                let key = key_of(&file);
                if !known.remove(&key) && !known.remove(&(key ^ salt)) {
                    new.insert(number);
                }
            }
        }
        Ok(new)
    }

    /// Adds an entry for each of the files at these positions, and adds their sets of columns to `layouts`.
    pub async fn add(
        &self,
        added: RoaringBitmap,
        shards: &mut ShardWriter<'_>,
        layouts: &mut Vec<Stored>,
        notes: &mut FileNotes,
    ) -> Outcome<()> {
        self.job.wait.progress.add_to_total(added.len());
        let builder = EntryBuilder::new(self.job.table.roots(), &self.version.config, &self.table.schema);
        let mut mapping = mapping_for(self.table, layouts)?;
        let mut misread = Vec::new();

        let builder = &builder;
        let mut described = self.describe_all(builder, added).await?;
        while let Some((file, outcome)) = described.try_next().await? {
            let admitted = outcome.and_then(|described| {
                self.admit(described.layout.as_deref(), &mut mapping, layouts)?;
                Ok(described)
            });
            match admitted {
                Ok(described) => self.push(&file, described, shards, notes).await?,
                Err(reason) if self.may_mix_in_copies() => misread.push(MisreadFile { file: file.detached(), reason }),
                Err(reason) => return Err(reason.into()),
            }
        }
        Ok(self.add_copies(builder, misread, shards, notes).await?)
    }

    /// Whether copies can stand among the own files. PyIceberg reads the doubles in a manifest through 32 bits, so a
    /// table with such a partition column is copied whole, and is then not partitioned by it.
    fn may_mix_in_copies(&self) -> bool {
        self.copy_plan.is_some() && self.table.schema.partition_fields().all(|(field, _)| field.kind != Kind::Double)
    }

    /// Adds a file's set of columns to the name mapping, unless readers would then misread it.
    fn admit(
        &self,
        layout: Option<&Stored>,
        mapping: &mut Mapping,
        layouts: &mut Vec<Stored>,
    ) -> std::result::Result<(), Misread> {
        let Some(layout) = layout.filter(|layout| !layouts.contains(layout)) else { return Ok(()) };
        if let Err(reason) = mapping.admit(layout) {
            *mapping = mapping_for(self.table, layouts)?;
            return Err(reason);
        }
        layouts.push(layout.clone());
        Ok(())
    }

    fn data(&self) -> DataReader<'_> {
        DataReader { storage: &self.job.copier.storage, roots: self.job.table.roots() }
    }

    /// Describes the files at these positions, in order.
    async fn describe_all<'a>(
        &'a self,
        builder: &'a EntryBuilder<'a>,
        numbers: RoaringBitmap,
    ) -> Result<JudgedFiles<'a>> {
        let (Self { job, version, table, .. }, count) = (self, numbers.len());
        let batches = version.listing.scan(Scan { numbers, filter: None, detail: StatsDetail::Columns });
        let files = batches.map_ok(|batch| stream::iter(batch).map(|listed| Ok(listed.file))).try_flatten().boxed();
        if !version.are_own_files {
            let describe = move |copy: DataFile| async move {
                let described = self.describe_copy(builder, &copy).await?;
                job.wait.progress.add_done(1);
                Ok((copy, Ok(described)))
            };
            return Ok(files.map_ok(move |copy| describe(copy).boxed()).try_buffered(FOOTERS_IN_FLIGHT).boxed());
        }
        let judge = FooterJudge { job, config: &version.config, schema: &table.schema, builder };
        let judged = judge.judge_all(files, count).await?;
        Ok(judged.map_ok(|judged| self.complete(judged).boxed()).try_buffered(FOOTERS_IN_FLIGHT).boxed())
    }

    /// Stamps an own file's entry, and turns its deletion vector into a file of position deletes.
    async fn complete(&self, (file, described): Judged) -> Result<Judged> {
        let Ok(mut described) = described else { return Ok((file, described)) };
        described.entry.added_in = self.stamp;
        let data = self.data();
        let deleted = data.deleted_rows(file.vector.as_deref()).await?;
        check_vector(&deleted, described.entry.records)?;
        if !deleted.is_empty() {
            let content = position_deletes(&described.entry.path, deleted.iter()).map_err(ApiError::internal)?;
            let bytes = content.len() as u64;
            let name = random_name()?;
            let index = self.job.table.copies();
            let kms_key = data.kms_key(&file.path).await?;
            index.bucket.put_under(&index.key_of(name, DELETES), content, kms_key.as_ref()).await?;
            described.entry.deletes =
                Some(Deletes { path: index.uri_of(name, DELETES), bytes, records: deleted.len() });
        }
        Ok((file, Ok(described)))
    }

    async fn describe_copy(&self, builder: &EntryBuilder<'_>, copy: &DataFile) -> Result<DescribedFile> {
        let footer =
            if builder.needs_footers_of_copies() { Some(self.data().footer(&copy.path).await?.1) } else { None };
        builder.describe_copy(copy, footer.as_ref(), self.stamp)
    }

    async fn push(
        &self,
        file: &DataFile,
        described: DescribedFile,
        shards: &mut ShardWriter<'_>,
        notes: &mut FileNotes,
    ) -> Result<()> {
        let key = key_of(file);
        let table = self.job.table;
        if let Some(name) = described.entry.deletes.as_ref().and_then(|deletes| table.copies().name_at(&deletes.path)) {
            shards.derivations.push(Derivation { names: vec![name], sources: table.roots().uris_of(file) });
        }
        notes.pitfalls.extend(described.pitfalls.into_iter().map(|pitfall| (key, pitfall)));
        shards.push(key, Status::Added, described.entry).await
    }

    /// Copies the own files that would be misread, within the table's limit, and adds an entry for each copy.
    async fn add_copies(
        &self,
        own_builder: &EntryBuilder<'_>,
        misread: Vec<MisreadFile>,
        shards: &mut ShardWriter<'_>,
        notes: &mut FileNotes,
    ) -> Result<()> {
        let (Some(plan), Some(first)) = (&self.copy_plan, misread.first()) else { return Ok(()) };
        let job = self.job;
        let bytes = misread.iter().map(|own| own.file.size).fold(notes.copied_bytes(), u64::saturating_add);
        job.table.copy_limit().check(bytes, &first.reason.0)?;

        let copier = FileCopier::new(job, vec![Arc::clone(plan)])?;
        let sources = (0..)
            .zip(&misread)
            .map(|(position, own)| Ok(SourceFile { position, ..SourceFile::live(own.file.clone()) }));
        let mut copies = BTreeMap::new();
        let mut keep = |position, copy| {
            copies.insert(position, copy);
            Ok(())
        };
        let pending = PendingCopies::judge(job, &copier, stream::iter(Vec::from_iter(sources)), &mut keep).await?;
        pending.copy(job, &copier, keep).await?;

        let schema = self.table.schema.as_copied();
        let builder = EntryBuilder::new(job.table.roots(), &plan.shown, &schema);
        let salt = self.copy_salt()?;
        for (position, MisreadFile { file, .. }) in (0..).zip(&misread) {
            let Some(copy) = copies.get(&position) else { continue };
            let DescribedFile { mut entry, pitfalls, .. } = self.describe_copy(&builder, copy).await?;
            entry.partition = own_builder.entry(file, self.stamp)?.partition;
            let key = key_of(file) ^ salt;
            notes.pitfalls.extend(pitfalls.into_iter().map(|pitfall| (key, pitfall)));
            notes.copies.push((key, file.size));
            shards.push(key, Status::Added, entry).await?;
        }
        Ok(())
    }
}

/// The name mapping of a table whose own files have these sets of columns.
pub fn mapping_for(table: &Table, layouts: &[Stored]) -> std::result::Result<Mapping, Misread> {
    let mut mapping = table.mapping();
    layouts.iter().try_for_each(|layout| mapping.admit(layout)).map(|()| mapping)
}
