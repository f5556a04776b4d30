//! Preparing a job's target, and running such a job inside the worker that needs its product.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use headgate_catalog::Wait;
use headgate_core::clients::{Depth, ReadBy, Surveyor};
use headgate_core::{
    Content, EmptyFile, JobRunner, PromisesTarget, ResolvedTable, Target, Work, WorkRequest, later_view_result,
};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_table::LogFile;

use super::copier::{Copier, CopyJob};
use super::measure::Measurer;
use super::snapshot::{prepare_snapshot, source_snapshot};
use super::verify::verify_versions;
use super::view::prepare_view;
use super::window::prepare_window;
use crate::lineage::open_to_derive;

/// Prepares a job's target, and stores the result in the table's current generation.
pub async fn prepare_copies(copier: &Copier, table: &ResolvedTable, target: &Target, wait: &Wait) -> Result<()> {
    let job = CopyJob { copier, table, generation: open_to_derive(table).await?, wait };
    match target {
        Target::Snapshot(target) => {
            let published = job.generation.published(target.form(), Some(target.commit.fingerprint()?)).await?;
            if published.is_some_and(|published| published.is_sound(target.broken)) {
                return Ok(());
            }
            match table.content() {
                Content::View(_) if later_view_result(table, &job.generation, target).await?.is_some() => Ok(()),
                Content::View(view) => prepare_view(&job, view, target).await,
                content => prepare_snapshot(&job, content.table()?, target).await.map_err(until_restored),
            }
        }
        Target::Window(target) => prepare_window(&job, target).await.map_err(until_restored),
        Target::Verification(versions) => verify_versions(&job, versions).await,
        Target::Survey { commit, depth } => survey(&job, commit, *depth).await,
        Target::Promises(target) => measure_slice(&job, target).await,
        Target::Cache(_) => copier.snapshots.get(&table.content().table()?.source, None).await.map(drop),
        Target::EmptyFile => EmptyFile::write(&job.generation).await,
    }
}

/// Measures the recipient's rows of a version for some of the table's promises.
async fn measure_slice(job: &CopyJob<'_>, target: &PromisesTarget) -> Result<()> {
    let Copier { storage, snapshots, limits, .. } = job.copier;
    let content = job.table.content().table()?;
    let table = job.table.access().relation().as_table().ok_or_else(|| ApiError::internal("a view has no promises"))?;
    let measurer = Measurer { storage, snapshots: Some(snapshots), most_bytes: limits.view_bytes, table, content };
    job.generation.write(&target.stored_name()?, &measurer.measure(&target.commit, &target.promises).await?).await
}

/// Reads every file of a table's version, and leaves the findings in the cache.
async fn survey(job: &CopyJob<'_>, commit: &LogFile, depth: Depth) -> Result<()> {
    let Copier { storage, snapshots, .. } = job.copier;
    let source = &job.table.content().table()?.source;
    let snapshot = source_snapshot(job, source, commit).await?;
    let surveyor = Surveyor::new(storage.clone(), Arc::clone(snapshots));
    surveyor.survey(source, &snapshot, depth, ReadBy::Worker).await.map(drop)
}

/// Keeps a missing or damaged file from being remembered, so that the table is served as soon as the file is restored.
/// Trying again costs little, since the copies of the other files are kept.
fn until_restored(error: ApiError) -> ApiError {
    if error.kind == ErrorKind::TableUnreadable { error.mendable_in_storage() } else { error }
}

/// A worker makes the copies that it needs itself, since waiting for a second invocation could take the last free one.
impl JobRunner for Copier {
    fn run<'a>(
        &'a self,
        table: &'a ResolvedTable,
        request: &'a WorkRequest,
        wait: &'a Wait,
    ) -> BoxFuture<'a, Result<()>> {
        let Work::Prepare { target, .. } = &request.work else { return self.queue.run(table, request, wait) };
        self.queue.run_or_wait(&request.job, wait, move || prepare_copies(self, table, target, wait).boxed()).boxed()
    }
}
