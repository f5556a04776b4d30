//! Making the copy of one source file, or finding the one that was made before.
//!
//! A copy has no deleted rows, no dropped columns and nothing that the policy hides. Statistics, sizes and counts
//! describe the copy. It is named by a hash of the table, the resolved policy, the schema, the source file with its
//! deletion vector, and the revision of the code that wrote it. So recipients whose policy resolves alike share copies,
//! a commit rewrites only its own files, and a corrected release makes its copies anew.
//!
//! The copy is stored with `If-None-Match`, and its statistics come from the footer of the one that won. A note of a few
//! bytes stands in for a source file that has no visible row or is served as it is.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures::{FutureExt, StreamExt, stream};
use headgate_core::CopyIndex;
use headgate_model::{ApiError, Digest, KmsKey, Result};
use headgate_rewrite::{RewriteOutcome, RowSelection, StagedFile, WantedCopy, write_copies};
use headgate_storage::{DataReader, Precondition, temp_folder_error};
use headgate_table::parquet_validation::check_file;
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, Defects, copy_statistics};
use tokio::sync::OnceCell;

use super::companions::{Companion, Companions};
use super::copier::CopyJob;
use super::file_judge::{FileJudge, Judgement, SourceFile, original};
use super::stage::Staged;
use crate::lineage::{Derivation, record_derivations};

/// The contents of an object that stands in a copy's place, where the recipient gets no rows or the file itself. With
/// it the source file is not read again to learn the same.
const NOTHING: &[u8] = b"nothing";
const ORIGINAL: &[u8] = b"original";
const WRITE_ATTEMPTS: usize = 3;
/// The most calls at a time for the copies of one file.
const CALLS_IN_FLIGHT: usize = 8;
/// A small file is copied without a look for its copy, once this many looks have found none.
const FRUITLESS_LOOKS: usize = 16;
const SMALL_FILE: u64 = 1 << 20;

/// The result for a file that had to be read: what the recipient gets, and where that is stored.
pub struct CopyResult {
    pub shown: Option<DataFile>,
    /// The name of the copy or the marker that holds this result, if one was stored.
    pub object: Option<Digest>,
}

/// What is stored under the name of a copy.
enum Stored {
    Nothing,
    Original,
    Copy { size: u64, stats: String },
}

/// A copier of the files of one table, each under one of its judge's plans.
pub struct FileCopier<'a> {
    index: CopyIndex,
    pub judge: FileJudge<'a>,
    looks: AtomicUsize,
    has_found_a_copy: AtomicBool,
}

/// The copiers of a job's companions. They are made when the first of these files has to be read.
pub struct CompanionCopiers<'a> {
    companions: Companions<'a>,
    files: &'a [SourceFile],
    copiers: OnceCell<Vec<FileCopier<'a>>>,
}

impl<'a> CompanionCopiers<'a> {
    pub fn new(job: &'a CopyJob<'a>, leader: &'a FileCopier<'a>, files: &'a [SourceFile]) -> Self {
        Self { companions: Companions { job, leader: &leader.judge }, files, copiers: OnceCell::new() }
    }

    async fn get(&self) -> &[FileCopier<'a>] {
        let make_all = async {
            let making = Vec::from_iter(self.companions.open_all().await.into_iter().map(|own| self.make(own).boxed()));
            let made: Vec<_> = stream::iter(making).buffered(CALLS_IN_FLIGHT).collect().await;
            made.into_iter().flatten().collect()
        };
        self.copiers.get_or_init(|| make_all.boxed()).await
    }

    async fn make(&self, Companion { index, plans }: Companion) -> Result<FileCopier<'a>> {
        let copier = FileCopier::with_judge(&index, FileJudge::new(self.companions.leader.data, plans)?);
        copier.record_derivations(self.files).await.map(|()| copier)
    }
}

impl<'a> FileCopier<'a> {
    pub fn new(job: &CopyJob<'a>, plans: Vec<Arc<PolicyPlan>>) -> Result<Self> {
        let data = DataReader { storage: &job.copier.storage, roots: &job.table.content().table()?.source.roots };
        Ok(Self::with_judge(job.table.copies(), FileJudge::new(data, plans)?))
    }

    fn with_judge(index: &CopyIndex, judge: FileJudge<'a>) -> Self {
        Self { index: index.clone(), judge, looks: AtomicUsize::new(0), has_found_a_copy: AtomicBool::new(false) }
    }

    /// Records the sources of these files' copies. That comes first, so that no copy is ever without such a record.
    pub async fn record_derivations(&self, files: &[SourceFile]) -> Result<()> {
        let derivations = files.iter().filter_map(|source| self.derivation(source).transpose());
        record_derivations(&self.index, &derivations.collect::<Result<Vec<_>>>()?).await
    }

    /// What the file's copy is derived from. A file that keeps its rows has no copy.
    fn derivation(&self, source: &SourceFile) -> Result<Option<Derivation>> {
        let roots = self.judge.data.roots;
        let mut sources = roots.uris_of(&source.file);
        if let RowSelection::Changed { before, after } = &source.rows {
            for vector in before.iter().chain(after) {
                sources.extend(roots.uris_of(&DataFile { vector: vector.clone(), ..source.file.clone() }));
            }
        }
        let (name, _) = self.name_of(source)?;
        Ok((!source.only_inlines_vector).then(|| Derivation { names: vec![name], sources }))
    }

    /// The name and the extension of the file's copy.
    fn name_of(&self, source: &SourceFile) -> Result<(Digest, String)> {
        let file = &source.file;
        let plan = self.judge.compiled(source)?.digest;
        // The copy's file id is made from this hash, so what goes into it must never change.
        self.index.name_of_copy(Digest::of(&(plan, &file.path, file.size, &file.partition_values, &source.rows))?)
    }

    fn key_of(&self, source: &SourceFile) -> Result<String> {
        self.name_of(source).map(|(name, extension)| self.index.key_of(name, &extension))
    }

    /// Finds the file's copy, or writes it together with those that the companions lack.
    pub async fn copy(&self, source: &SourceFile, copiers: &CompanionCopiers<'_>) -> Result<CopyResult> {
        let compiled = self.judge.compiled(source)?;
        let file = &source.file;
        if let Some(vector) = file.vector.as_ref().filter(|_| source.only_inlines_vector) {
            let shown = original(compiled, file).with_vector(Some(self.judge.data.inlined(vector).await?));
            return Ok(CopyResult { shown: Some(shown), object: None });
        }
        let mut stored = if self.is_worth_a_look(source) { self.find(source).await? } else { None };
        // S3 can refuse a conditional write for a racing one that then fails too.
        for _ in 0..WRITE_ATTEMPTS {
            if stored.is_none() {
                stored = match copiers.get().await {
                    [] => self.write(source, &[]).boxed().await?,
                    others => copiers.companions.in_turn(source, || self.find_or_write(source, others).boxed()).await?,
                };
            }
            if stored.is_none() {
                // Whoever wrote first, the object there is the copy.
                stored = self.find(source).await?;
            }
        }
        let (name, extension) = self.name_of(source)?;
        let shown = match stored.ok_or_else(|| ApiError::unavailable("a copy was gone as soon as it was written"))? {
            Stored::Nothing => None,
            Stored::Original => Some(original(compiled, file)),
            Stored::Copy { size, stats } => {
                let copy = DataFile::new(self.index.uri_of(name, &extension), size, file.time)
                    .with_partition_values(compiled.plan.shown_partition(file));
                Some(DataFile { origin: Some(file.key()), ..copy.with_stats(Some(stats)) })
            }
        };
        Ok(CopyResult { shown, object: Some(name) })
    }

    /// Whether to look for a copy before making it. For a small file, the look costs nearly as much.
    fn is_worth_a_look(&self, source: &SourceFile) -> bool {
        source.file.size >= SMALL_FILE
            || self.has_found_a_copy.load(Ordering::Relaxed)
            || self.looks.load(Ordering::Relaxed) < FRUITLESS_LOOKS
    }

    async fn find(&self, source: &SourceFile) -> Result<Option<Stored>> {
        let (bucket, key) = (&self.index.bucket, self.key_of(source)?);
        let tail = bucket.tail(&key).await?;
        self.looks.fetch_add(1, Ordering::Relaxed);
        let Some(mut tail) = tail else { return Ok(None) };
        self.has_found_a_copy.store(true, Ordering::Relaxed);
        Ok(Some(match &*tail.bytes {
            NOTHING => Stored::Nothing,
            ORIGINAL => Stored::Original,
            _ => {
                let footer = bucket.footer(&key, &mut tail).await?;
                let columns = self.judge.compiled(source)?.plan.stored_as();
                Stored::Copy { size: tail.size, stats: copy_statistics(&footer, &Vec::from_iter(&columns)) }
            }
        }))
    }

    async fn find_or_write(&self, source: &SourceFile, companions: &[FileCopier<'_>]) -> Result<Option<Stored>> {
        match self.find(source).await? {
            None => self.write(source, companions).await,
            found => Ok(found),
        }
    }

    /// Whether a companion's copier would have to make a copy of this file.
    async fn lacks_copy(&self, source: &SourceFile) -> Result<bool> {
        let needs_copy = matches!(self.judge.judge(source).await?, Judgement::Copy);
        Ok(needs_copy && !(self.is_worth_a_look(source) && self.find(source).await?.is_some()))
    }

    /// Reads the file, and stores its copies. Returns this copier's own, unless another writer has come first.
    async fn write(&self, source: &SourceFile, companions: &[FileCopier<'_>]) -> Result<Option<Stored>> {
        let lacking = Vec::from_iter(companions.iter().map(|other| other.lacks_copy(source).boxed()));
        let lacking: Vec<_> = stream::iter(lacking).buffered(CALLS_IN_FLIGHT).collect().await;
        let others = companions.iter().zip(lacking).filter(|(_, lacks)| matches!(lacks, Ok(true)));
        let copiers = Vec::from_iter([self].into_iter().chain(others.map(|(other, _)| other)));
        let staged = Staged::for_copies(self.judge.data, &source.file, &source.rows, copiers.len()).await?;
        let outputs = Vec::from_iter((0..copiers.len()).map(|number| staged.folder().join(number.to_string())));
        let rewrite = async |may_stay: bool| {
            let wanted = copiers.iter().zip(&outputs).map(|(copier, output)| copier.wanted(source, output, may_stay));
            let (wanted, room) = (wanted.collect::<Result<Vec<_>>>()?, staged.room_for_copies());
            staged.compute(move |input: &StagedFile| write_copies(input, &wanted, room)).await
        };
        let mut outcomes = rewrite(true).await?;
        // All clients share the result, so a file stays in its copy's place only if none of them would misread it.
        let for_any_client = Defects { spark_times: true, python_faults: true, ..Defects::default() };
        if outcomes.iter().any(|outcome| matches!(outcome, Ok(RewriteOutcome::Original)))
            && self.judge.has_defect(&self.judge.compiled(source)?.plan.source, &source.file, for_any_client).await?
        {
            outcomes = rewrite(false).await?;
        }
        let outcome = outcomes.first().and_then(|own| own.as_ref().ok());
        tracing::info!(?outcome, source_bytes = source.file.size, copies = copiers.len(), "a file was rewritten");

        let kms_key = staged.kms_key();
        let stores = copiers.iter().zip(&outputs).zip(outcomes).map(|((copier, output), outcome)| {
            async move { copier.store(source, outcome?, output, kms_key).await }.boxed()
        });
        let stored: Vec<_> = stream::iter(Vec::from_iter(stores)).buffered(CALLS_IN_FLIGHT).collect().await;
        stored.into_iter().next().unwrap_or(Ok(None))
    }

    fn wanted(&self, source: &SourceFile, output: &Path, may_stay: bool) -> Result<WantedCopy> {
        let compiled = self.judge.compiled(source)?;
        let may_stay = may_stay && !compiled.plan.only_selects;
        Ok(WantedCopy { rewriter: Arc::clone(&compiled.rewriter), may_stay, output: output.to_owned() })
    }

    /// Stores a rewrite's outcome. Returns `None` if the name is taken.
    async fn store(
        &self,
        source: &SourceFile,
        outcome: RewriteOutcome,
        output: &Path,
        kms_key: Option<&KmsKey>,
    ) -> Result<Option<Stored>> {
        let (bucket, key) = (&self.index.bucket, &self.key_of(source)?);
        let (is_first, stored) = match outcome {
            RewriteOutcome::NoRows => (bucket.put(key, NOTHING, Precondition::Absent).await?, Stored::Nothing),
            RewriteOutcome::Original => (bucket.put(key, ORIGINAL, Precondition::Absent).await?, Stored::Original),
            RewriteOutcome::Written { .. } => {
                let file = File::open(output).map_err(temp_folder_error)?;
                let footer =
                    check_file(&file, |_| Some(Vec::new())).map_err(|defect| defect.into_error(ApiError::internal))?;
                let columns = self.judge.compiled(source)?.plan.stored_as();
                let stats = copy_statistics(&footer, &Vec::from_iter(&columns));
                let size = file.metadata().map_err(temp_folder_error)?.len();
                (bucket.upload(key, output, kms_key).await?, Stored::Copy { size, stats })
            }
        };
        self.has_found_a_copy.fetch_or(!is_first, Ordering::Relaxed);
        Ok(is_first.then_some(stored))
    }
}
