//! Judging and copying many files. A large job is cut into parts, which further workers take up under leases of their own.
//! The first worker takes parts too, so it never waits for one that is not running.
//!
//! A job of more than 256 files or 512 MiB is cut, for up to `JobWorkers` invocations of the worker. A job that is
//! started again skips the parts and copies that are there.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use headgate_catalog::{JobRequest, Wait};
use headgate_core::{Principal, ResolvedTable};
use headgate_model::{ApiError, Digest, Result};
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, FileForm, TableConfiguration};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::copier::{Copier, CopyJob};
use super::file_copier::FileCopier;
use super::file_judge::{Judgement, SourceFile};
use crate::lineage::record_derivations;

const PART_BYTES: u64 = 512 << 20;
const FILES_IN_FLIGHT: usize = 16;
const JUDGED_AT_ONCE: usize = 96;
/// The most parts that one event names, which keeps it within Lambda's size limit.
const MOST_PARTS_PER_HELPER: usize = 4000;
const PARTS_POLL: Duration = Duration::from_millis(250);

/// The files that the recipient gets, each with the position of its source file.
type ShownFiles = Vec<(u64, DataFile)>;

/// The stored input of one part.
#[derive(Serialize, Deserialize)]
struct Part {
    /// Each plan's source configuration as text, and its form.
    plans: Vec<(String, FileForm)>,
    files: Vec<SourceFile>,
}

/// A part that has been stored.
struct StoredPart {
    name: Digest,
    files: u64,
}

/// The event that asks another worker for help.
#[derive(Debug, Serialize, Deserialize)]
pub struct AssistEvent {
    pub assist: Assist,
}

/// The parts that one helper is given.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assist {
    pub principal: Principal,
    folder: Digest,
    #[serde(rename = "epoch")]
    generation: Uuid,
    parts: Vec<Digest>,
}

/// The files that were judged to need work, none of which has been done yet.
pub struct PendingCopies {
    parts: Vec<StoredPart>,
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
        let mut pending = Self { parts: Vec::new(), rest: Vec::new(), bytes: 0 };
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
                pending.parts.push(store_part(job, copier, std::mem::take(&mut pending.rest)).await?);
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
        parts.push(store_part(job, copier, rest).await?);
        start_helpers(job, &parts).await;
        finish_parts(job, parts, keep_all).await
    }
}

/// Does each part that no helper has, and waits for the others.
async fn finish_parts(
    job: &CopyJob<'_>,
    mut parts: Vec<StoredPart>,
    mut keep: impl FnMut(ShownFiles) -> Result<()>,
) -> Result<()> {
    loop {
        let mut running = Vec::new();
        // The helpers begin at the other end.
        for part in parts.into_iter().rev() {
            let done_before = job.wait.progress.get().done;
            match try_part(job, part.name).await? {
                Some(shown) => {
                    job.wait.progress.set_done(done_before + part.files);
                    keep(shown)?;
                }
                None => running.push(part),
            }
        }
        if running.is_empty() {
            return Ok(());
        }
        parts = running;
        tokio::time::sleep(PARTS_POLL).await;
    }
}

/// Stores a part. It is named by its content, so that a job which is started again finds the parts that are done.
async fn store_part(job: &CopyJob<'_>, copier: &FileCopier<'_>, files: Vec<SourceFile>) -> Result<StoredPart> {
    let plans = copier.judge.plans().map(|plan| Ok((plan.source.to_text()?, plan.form()))).collect::<Result<_>>()?;
    let part = Part { plans, files };
    let name = Digest::of(&part)?;
    job.generation.write(&format!("part-{name}"), &part).await?;
    Ok(StoredPart { name, files: part.files.len() as u64 })
}

async fn start_helpers(job: &CopyJob<'_>, parts: &[StoredPart]) {
    let invoke = |share: &[StoredPart]| {
        let assist = Assist {
            principal: Principal::of(job.table),
            folder: job.table.copies().folder,
            generation: job.generation.id,
            parts: share.iter().take(MOST_PARTS_PER_HELPER).map(|part| part.name).collect(),
        };
        async move { job.copier.queue.invoke_worker(&AssistEvent { assist }).await }
    };
    let invocations = Vec::from_iter(helpers_shares(parts, job.copier.limits.workers).map(invoke));
    // The parts of a helper that does not start are left to this worker.
    drop(futures::future::join_all(invocations).await);
}

/// The parts for each helper. The first worker counts among `workers`, and keeps the last part for itself.
fn helpers_shares<T>(parts: &[T], workers: usize) -> impl Iterator<Item = &[T]> {
    let helpers = workers.saturating_sub(1);
    let for_helpers = parts.split_last().map_or(&[][..], |(_, others)| others);
    for_helpers.chunks(for_helpers.len().div_ceil(helpers.max(1)).max(1)).take(helpers)
}

/// Does a helper's parts, unless the policy has changed since they were cut.
pub async fn work_on_parts(copier: &Copier, table: &ResolvedTable, assist: Assist, wait: &Wait) -> Result<()> {
    if assist.folder != table.copies().folder {
        return Ok(());
    }
    let job = CopyJob { copier, table, generation: table.copies().generation(assist.generation), wait };
    // Parts that an earlier revision cut are not found. Their job cuts new ones when it is started again.
    let Some(first) = assist.parts.first() else { return Ok(()) };
    if job.generation.read::<Part>(&format!("part-{first}")).await?.is_none() {
        return Ok(());
    }
    for name in assist.parts {
        if wait.is_over() {
            break;
        }
        try_part(&job, name).await?;
    }
    Ok(())
}

/// Returns the result of a part, and does the part first if nobody has. Returns `None` while another worker has it.
async fn try_part(job: &CopyJob<'_>, name: Digest) -> Result<Option<ShownFiles>> {
    let result_name = format!("done-{name}");
    if let Some(shown) = job.generation.read(&result_name).await? {
        return Ok(Some(shown));
    }
    let work = async {
        let part = job.generation.read(&format!("part-{name}")).await?;
        let Part { plans, files } = part.ok_or_else(|| ApiError::unavailable("a part of a job was deleted"))?;
        let policy = &job.table.content().table()?.policy;
        let plan_of = |(config, form): &(String, FileForm)| {
            PolicyPlan::new(policy, &Arc::new(TableConfiguration::from_text(config)?), *form).map(Arc::new)
        };
        let copier = FileCopier::new(job, plans.iter().map(plan_of).collect::<Result<_>>()?)?;
        job.generation.write(&result_name, &copy_files(job, &copier, files).await?).await
    };
    let id = format!("part-{}", Digest::of(&(job.generation.id, name))?);
    let request = JobRequest { id, task: String::new(), inputs: None };
    match job.copier.queue.try_run(&request, &job.wait.progress, work.boxed()).await? {
        None => job.generation.read(&result_name).await,
        Some(_running_elsewhere) => Ok(None),
    }
}

async fn copy_files(job: &CopyJob<'_>, copier: &FileCopier<'_>, files: Vec<SourceFile>) -> Result<ShownFiles> {
    // The derivations come first, so that no copy is ever without one.
    let derivations = files.iter().filter_map(|source| copier.derivation(source).transpose());
    record_derivations(job.table.copies(), &derivations.collect::<Result<Vec<_>>>()?).await?;

    let copy = |source: SourceFile| async move { Result::Ok((source.position, copier.copy(&source).await?)) };
    let mut results = stream::iter(files).map(copy).buffer_unordered(FILES_IN_FLIGHT);
    let mut shown = Vec::new();
    let mut objects = Vec::new();
    while let Some((position, result)) = results.try_next().await? {
        shown.extend(result.shown.map(|file| (position, file)));
        objects.extend(result.object);
        job.wait.progress.add_done(1);
    }
    job.generation.record(&objects).await?;
    Ok(shown)
}

#[cfg(test)]
mod tests {
    use super::helpers_shares;

    #[test]
    fn a_job_takes_no_more_workers_than_it_may_or_than_it_has_parts() {
        let shares = |parts: usize, workers| {
            Vec::from_iter(helpers_shares(&Vec::from_iter(0..parts), workers).map(<[usize]>::to_vec))
        };
        assert_eq!(shares(3, 4), [[0], [1]]);
        assert_eq!(shares(4, 4), [[0], [1], [2]]);
        assert_eq!(shares(5, 4), [[0, 1], [2, 3]]);
        assert_eq!(shares(4, 2), [[0, 1, 2]]);
        assert!(shares(4, 1).is_empty() && shares(4, 0).is_empty() && shares(1, 4).is_empty());
        assert_eq!(shares(1000, 4).len(), 3);
        assert_eq!(shares(1000, 4).concat(), Vec::from_iter(0..999));
    }
}
