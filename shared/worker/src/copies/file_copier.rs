//! From one source file to what the recipient gets in its place: nothing, the file itself, or a copy.

use std::sync::{Arc, LazyLock};

use headgate_core::CopyIndex;
use headgate_model::{ApiError, Digest, Result, compute, cores};
use headgate_rewrite::{FileRewriter, RewriteOutcome, RowSelection};
use headgate_storage::{DataReader, Precondition};
use headgate_table::policy::{FileMode, PolicyPlan};
use headgate_table::{DataFile, copy_statistics, outside_roots, past_limit};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::copier::CopyJob;
use super::stage::{OptionalVector, stage};
use crate::scratch::scratch_folder;

/// The extension of a copy.
pub const PARQUET: &str = "parquet";
/// The contents of an object that stands in a copy's place, where the recipient gets no rows or the file itself. With
/// it the source file is not read again to learn the same.
const NOTHING: &[u8] = b"nothing";
const ORIGINAL: &[u8] = b"original";
/// The most megabytes of source files that are rewritten at a time. The files and their copies must fit the worker's
/// disk, and each copy must fit one upload.
const DISK_MEGABYTES: u32 = 4096;
const WRITE_ATTEMPTS: usize = 3;

static DISK: Semaphore = Semaphore::const_new(DISK_MEGABYTES as usize);
static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));

/// A file that is to be judged. The parts of a job store it by the order of its fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// A number by which the caller puts the results in order.
    pub position: u64,
    /// The index of the file's plan among the copier's plans.
    #[serde(rename = "shape")]
    pub plan: usize,
    pub file: DataFile,
    pub rows: RowSelection<OptionalVector>,
}

impl SourceFile {
    /// The live rows of a file, under the first plan.
    pub fn live(file: DataFile) -> Self {
        Self { position: 0, plan: 0, rows: RowSelection::Live(file.vector.clone()), file }
    }
}

/// The verdict on a file, as far as the log alone decides it.
pub enum Judgement {
    /// The file's partition values rule out all its rows.
    Hidden,
    /// The file itself, described as the recipient may see it.
    Original(Box<DataFile>),
    /// The verdict needs the file's rows or its deletion vector, which are in storage.
    MustBeRead,
}

/// The result for a file that had to be read: what the recipient gets, and where that is stored.
pub struct CopyResult {
    pub shown: Option<DataFile>,
    /// The name of the copy or the marker that holds this result, if one was stored.
    pub object: Option<Digest>,
}

/// A copier that judges and copies the files of one table, each under one of a few plans.
pub struct FileCopier<'a> {
    index: &'a CopyIndex,
    data: DataReader<'a>,
    plans: Vec<CompiledPlan>,
}

struct CompiledPlan {
    plan: Arc<PolicyPlan>,
    rewriter: Arc<FileRewriter>,
    digest: Digest,
}

impl<'a> FileCopier<'a> {
    pub fn new(job: &CopyJob<'a>, plans: Vec<Arc<PolicyPlan>>) -> Result<Self> {
        let compile = |plan: Arc<PolicyPlan>| {
            Ok(CompiledPlan { rewriter: Arc::new(FileRewriter::new(&plan)?), digest: plan.digest()?, plan })
        };
        Ok(Self {
            index: job.table.copies(),
            data: DataReader { storage: &job.copier.storage, roots: &job.table.content().table()?.source.roots },
            plans: plans.into_iter().map(compile).collect::<Result<_>>()?,
        })
    }

    pub fn plans(&self) -> impl Iterator<Item = &PolicyPlan> {
        self.plans.iter().map(|compiled| &*compiled.plan)
    }

    fn compiled(&self, source: &SourceFile) -> Result<&CompiledPlan> {
        self.plans.get(source.plan).ok_or_else(|| ApiError::internal("a file has no schema to be read with"))
    }

    /// Judges a file without reading it.
    pub fn judge(&self, source: &SourceFile) -> Result<Judgement> {
        let CompiledPlan { plan, rewriter, .. } = self.compiled(source)?;
        if !rewriter.admits(&source.file)? {
            return Ok(Judgement::Hidden);
        }
        if !self.data.roots.hold(&source.file) {
            return Err(outside_roots());
        }
        let is_shown_as_it_is = match plan.mode {
            FileMode::Selected => source.file.vector.as_ref().is_none_or(|vector| vector.is_inline()),
            FileMode::Plain | FileMode::Flat => {
                matches!(source.rows, RowSelection::Live(None) | RowSelection::Recorded)
                    && plan.may_show_originals()
                    && plan.only_selects
            }
        };
        Ok(if is_shown_as_it_is {
            Judgement::Original(Box::new(original(plan, &source.file)))
        } else {
            Judgement::MustBeRead
        })
    }

    /// Finds the file's copy, or writes it.
    pub async fn copy(&self, source: &SourceFile) -> Result<CopyResult> {
        let CompiledPlan { plan, rewriter, digest } = self.compiled(source)?;
        let file = &source.file;
        if let Some(vector) = file.vector.as_ref().filter(|_| plan.mode == FileMode::Selected) {
            let shown = original(plan, file).with_vector(Some(self.data.inlined(vector).await?));
            return Ok(CopyResult { shown: Some(shown), object: None });
        }
        // The copy's file id is made from this name, so what goes into it must never change.
        let name = Digest::of(&(digest, &file.path, file.size, &file.partition_values, &source.rows))?;
        let key = self.index.key_of(name, PARQUET);
        let bucket = &self.index.bucket;

        let mut tail = bucket.tail(&key).await?;
        // S3 can refuse a conditional write for a racing one that then fails too.
        for _ in 0..WRITE_ATTEMPTS {
            if tail.is_some() {
                break;
            }
            self.write_copy(rewriter, source, &key).await?;
            // Whoever wrote first, the object there is the copy.
            tail = bucket.tail(&key).await?;
        }
        let mut tail = tail.ok_or_else(|| ApiError::unavailable("a copy was gone as soon as it was written"))?;

        let shown = match &*tail.bytes {
            NOTHING => None,
            ORIGINAL => Some(original(plan, file)),
            _ => {
                let copy = DataFile::new(self.index.uri_of(name, PARQUET), tail.size, file.time)
                    .with_partition_values(plan.shown_partition(file));
                let stats = copy_statistics(&bucket.footer(&key, &mut tail).await?, &plan.stored());
                Some(DataFile { origin: Some(file.key()), ..copy.with_stats(Some(stats)) })
            }
        };
        Ok(CopyResult { shown, object: Some(name) })
    }

    async fn write_copy(&self, rewriter: &Arc<FileRewriter>, source: &SourceFile, key: &str) -> Result<()> {
        let megabytes = u32::try_from(source.file.size >> 20).ok().filter(|megabytes| *megabytes < DISK_MEGABYTES);
        let megabytes =
            megabytes.ok_or_else(|| past_limit("one of its files has 4 GiB or more, too much to rewrite"))?;
        let _room = DISK.acquire_many(megabytes + 1).await.map_err(ApiError::internal)?;
        let folder = scratch_folder()?;
        let input = stage(self.data, &source.file, &source.rows, &folder.path().join("source")).await?;
        let kms_key = input.kms_key.clone();
        let output = folder.path().join("copy");

        let core = CORES.acquire().await.map_err(ApiError::internal)?;
        let rewriter = Arc::clone(rewriter);
        let path = output.clone();
        let outcome = compute(move || rewriter.rewrite(&input, &path)).await?;
        drop(core);
        tracing::info!(?outcome, source_bytes = source.file.size, "a file was rewritten");

        let bucket = &self.index.bucket;
        match outcome {
            RewriteOutcome::NoRows => bucket.put(key, NOTHING, Precondition::Absent).await,
            RewriteOutcome::Original => bucket.put(key, ORIGINAL, Precondition::Absent).await,
            RewriteOutcome::Written { .. } => bucket.upload(key, &output, kms_key.as_ref()).await,
        }
        .map(drop)
    }
}

/// A source file as the recipient may see it described. Its row ids are left out, since they count the rows of other files.
fn original(plan: &PolicyPlan, file: &DataFile) -> DataFile {
    let mut shown = DataFile::new(file.path.to_string(), file.size, file.time);
    shown.origin = Some(file.key());
    shown.vector = file.vector.clone();
    if plan.only_selects {
        shown.partition_values = Arc::clone(&file.partition_values);
        return shown.with_stats(file.stats().map(str::to_owned));
    }
    shown
        .with_partition_values(plan.shown_partition(file))
        .with_stats(file.stats().and_then(|stats| shown_stats(plan, stats)))
}

fn shown_stats(plan: &PolicyPlan, stats: &str) -> Option<String> {
    let Value::Object(mut stats) = serde_json::from_str(stats).ok()? else { return None };
    stats.retain(|key, value| match (key.as_str(), value) {
        ("minValues" | "maxValues" | "nullCount", Value::Object(columns)) => {
            columns.retain(|name, _| plan.shows_unmasked(name));
            true
        }
        (key, value) => key == "numRecords" && value.is_u64(),
    });
    Some(Value::Object(stats).to_string())
}
