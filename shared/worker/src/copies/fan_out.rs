//! Judging and copying many files. A job of more than 256 files or 512 MiB is cut into parts.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use headgate_model::Result;
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, FileForm, TableConfiguration};
use serde::{Deserialize, Serialize};

use super::copier::CopyJob;
use super::file_copier::{CompanionCopiers, FileCopier};
use super::file_judge::{Judgement, SourceFile};
use super::parts::{Part, PartKind, Parts};

const PART_BYTES: u64 = 512 << 20;
const FILES_IN_FLIGHT: usize = 16;
const JUDGED_AT_ONCE: usize = 96;

/// The files that the recipient gets, each with the position of its source file.
type ShownFiles = Vec<(u64, DataFile)>;

/// Some files that are to be copied.
#[derive(Serialize, Deserialize)]
pub struct CopyPart {
    /// Each plan's source configuration as text, and its form.
    plans: Vec<(String, FileForm)>,
    files: Vec<SourceFile>,
}

/// The files that were judged to need work, none of which has been done yet.
pub struct PendingCopies {
    parts: Parts<CopyPart>,
    /// The files after the last stored part.
    rest: Vec<SourceFile>,
    /// The bytes of the source files that are to be copied.
    pub bytes: u64,
}

impl PendingCopies {
    /// Judges the files, and gives `keep` each one that the recipient gets as it is, with its position.
    pub async fn judge(
        job: &CopyJob<'_>,
        copier: &FileCopier<'_>,
        sources: impl Stream<Item = Result<SourceFile>> + Send,
        mut keep: impl FnMut(u64, DataFile) -> Result<()>,
    ) -> Result<Self> {
        let judge = |source: SourceFile| async move { Ok((copier.judge.judge(&source).await?, source)) }.boxed();
        let mut judged = sources.map_ok(judge).try_buffered(JUDGED_AT_ONCE).boxed();
        let mut pending = Self { parts: Parts::new(), rest: Vec::new(), bytes: 0 };
        let mut part_bytes = 0_u64;
        while let Some((judgement, mut source)) = judged.try_next().await? {
            match judgement {
                Judgement::Hidden => continue,
                Judgement::Original(file) => {
                    keep(source.position, *file)?;
                    continue;
                }
                Judgement::OriginalWithVector => source.only_inlines_vector = true,
                Judgement::Copy => pending.bytes = pending.bytes.saturating_add(source.file.size),
            }
            if pending.rest.len() >= job.copier.limits.part_files || part_bytes >= PART_BYTES {
                pending.parts.add(job, CopyPart::new(copier, std::mem::take(&mut pending.rest))?).await?;
                part_bytes = 0;
            }
            part_bytes = part_bytes.saturating_add(source.file.size);
            source.file = source.file.detached();
            pending.rest.push(source);
            job.wait.progress.add_to_total(1);
        }
        Ok(pending)
    }

    /// Makes the copies, and gives `keep` each file that the recipient gets, with its source's position, in no order.
    pub async fn copy(
        self,
        job: &CopyJob<'_>,
        copier: &FileCopier<'_>,
        mut keep: impl FnMut(u64, DataFile) -> Result<()>,
    ) -> Result<()> {
        let Self { mut parts, rest, .. } = self;
        let mut keep_all = |shown: ShownFiles| shown.into_iter().try_for_each(|(position, file)| keep(position, file));
        if parts.is_empty() {
            return keep_all(copy_files(job, copier, rest).await?);
        }
        parts.add(job, CopyPart::new(copier, rest)?).await?;
        parts.finish(job).await?.try_for_each(|shown| std::future::ready(keep_all(shown))).await
    }
}

impl CopyPart {
    fn new(copier: &FileCopier<'_>, files: Vec<SourceFile>) -> Result<Self> {
        let plans = copier.judge.plans().map(|plan| Ok((plan.source.to_text()?, plan.form())));
        Ok(Self { plans: plans.collect::<Result<_>>()?, files })
    }
}

impl Part for CopyPart {
    const KIND: PartKind = PartKind::Copies;
    type Product = ShownFiles;

    fn files(&self) -> usize {
        self.files.len()
    }

    fn work<'a>(self, job: &'a CopyJob<'a>) -> BoxFuture<'a, Result<ShownFiles>> {
        let work = async move {
            let policy = &job.table.content().table()?.policy;
            let plan_of = |(config, form): &(String, FileForm)| {
                PolicyPlan::new(policy, &Arc::new(TableConfiguration::from_text(config)?), *form).map(Arc::new)
            };
            let copier = FileCopier::new(job, self.plans.iter().map(plan_of).collect::<Result<_>>()?)?;
            copy_files(job, &copier, self.files).await
        };
        work.boxed()
    }
}

async fn copy_files(job: &CopyJob<'_>, copier: &FileCopier<'_>, files: Vec<SourceFile>) -> Result<ShownFiles> {
    copier.record_derivations(&files).await?;
    let companions = &CompanionCopiers::new(job, copier, &files);
    let copy =
        |source: SourceFile| async move { Result::Ok((source.position, copier.copy(&source, companions).await?)) };
    // After a failure no file is begun, but those in flight end, since others may wait for their leases.
    let failure = OnceLock::new();
    let sources = files.clone().into_iter().take_while(|_| failure.get().is_none());
    let mut results = stream::iter(sources).map(copy).buffer_unordered(FILES_IN_FLIGHT).boxed();
    let mut shown = Vec::new();
    let mut objects = Vec::new();
    while let Some(result) = results.next().await {
        match result {
            Ok((position, result)) => {
                shown.extend(result.shown.map(|file| (position, file)));
                objects.extend(result.object);
                job.wait.progress.add_done(1);
            }
            Err(error) => drop(failure.set(error)),
        }
    }
    drop(results);
    match failure.into_inner() {
        Some(error) => Err(error),
        None => job.generation.record(&objects).await.map(|()| shown),
    }
}
