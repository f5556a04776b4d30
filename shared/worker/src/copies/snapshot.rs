//! A restricted table at one version: from an earlier one and the commits since, or file by file.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::{SnapshotTarget, TableContent};
use headgate_model::{ErrorKind, Result};
use headgate_snapshot::{FileChanges, LogTail, Scan, Snapshot, SourceTable};
use headgate_table::policy::PolicyPlan;
use headgate_table::{Order, Sorter, StatsDetail, changed_while_reading};

use super::copier::CopyJob;
use super::fan_out::copy_all;
use super::file_copier::{FileCopier, SourceFile};
use crate::iceberg::with_iceberg_ids;

/// Judges the files of the target's version, and publishes the listing of what the recipient gets.
pub async fn prepare_snapshot(job: &CopyJob<'_>, table: &TableContent, target: &SnapshotTarget) -> Result<()> {
    let commit = &target.commit;
    // The request found this version, so if it is gone, log clean-up has come since. Its retry will take the latest.
    let original = match job.copier.snapshots.get(&table.source, Some(commit.version)).await {
        Ok(original) if original.commit == *commit => original,
        Err(error) if error.kind != ErrorKind::InvalidRequest => return Err(error),
        _ => return Err(changed_while_reading()),
    };
    let config = with_iceberg_ids(&job.copier.catalog, job.table, &original.config).await?;
    let plan = Arc::new(PolicyPlan::new(&table.policy, &config, target.mode)?);
    let copier = FileCopier::new(job, vec![Arc::clone(&plan)])?;

    let newest = job.generation.snapshot(target.mode, None).await?;
    let is_newest = newest
        .as_ref()
        .is_none_or(|newest| (newest.commit.modified, newest.version()) <= (commit.modified, commit.version));
    let moved = match newest.filter(|base| target.broken.is_none() && base.version() <= commit.version) {
        Some(base) => moved_forward(job, &copier, &table.source, base, &original).await?,
        None => None,
    };
    let snapshot = match moved {
        Some(snapshot) => snapshot,
        None => file_by_file(job, &copier, &table.source, &plan, &original).await?,
    };
    job.generation.publish(target.mode, &snapshot, is_newest).await
}

async fn file_by_file(
    job: &CopyJob<'_>,
    copier: &FileCopier<'_>,
    source: &Arc<SourceTable>,
    plan: &PolicyPlan,
    original: &Arc<Snapshot>,
) -> Result<Snapshot> {
    let batches = job.copier.snapshots.listing(source, Arc::clone(original)).scan(Scan::starting_at(
        0,
        original,
        StatsDetail::Columns,
    ));
    let files = batches.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten();
    let mut sorter = Sorter::new(Order::of(&plan.shown.schema));
    copy_all(job, copier, files.map_ok(|listed| SourceFile::live(listed.file)), |_, file| sorter.push(file)).await?;
    let config = Arc::clone(&plan.shown);
    Snapshot::of_files(
        &job.segment_store(),
        config,
        original.commit.clone(),
        original.committed_at,
        job.table.roots(),
        sorter.finish()?,
    )
    .await
}

/// Applies the commits since `base` to it. Returns `None` where they cannot be applied, so that every file must be
/// judged.
async fn moved_forward(
    job: &CopyJob<'_>,
    copier: &FileCopier<'_>,
    source: &SourceTable,
    mut base: Snapshot,
    original: &Snapshot,
) -> Result<Option<Snapshot>> {
    let Some(commits) = source.log.commits_after(&base.commit, Some(original.version())).await? else {
        return Ok(None);
    };
    let Some(tail) = LogTail::read(source, commits).await? else { return Ok(None) };
    let mut changes = FileChanges::from_iter(tail.changes.keys().map(|key| (*key, None)));
    let mut added = Vec::from_iter(tail.changes.into_values().flatten());
    // A fixed order gives the same parts on every start of the job.
    added.sort_by(|one, other| one.path.cmp(&other.path));
    let sources = stream::iter(added).map(|file| Ok(SourceFile::live(file)));
    copy_all(job, copier, sources, |_, file| {
        changes.insert(file.key(), Some(file));
        Ok(())
    })
    .await?;
    base.commit = original.commit.clone();
    base.committed_at = original.committed_at;
    let moved = base.changed(&job.segment_store(), job.table.roots(), changes).await;
    Ok(moved.inspect_err(|error| tracing::warn!(%error, "a restricted snapshot was not moved forward")).ok())
}
