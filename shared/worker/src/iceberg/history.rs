//! Which versions of a table are Iceberg snapshots.
//!
//! An engine that travels by time takes the last snapshot before that time. So the snapshots are consecutive versions up
//! to the latest, and where a version cannot be had, those before it are dropped too.
//!
//! The history begins at the first conversion. It keeps the last 100 versions, within the history that is shared, and
//! loses those up to the last one whose files were vacuumed. A view, or a table without history, has one snapshot. The
//! history begins anew in these cases:
//!
//! - More than 99 versions are still to be converted, or their number times the table's files passes 2,000,000.
//!   `WarmOnCommit` prevents that.
//! - Those versions need copies, and they added more bytes than the table has and over 1 GiB.
//! - A version cannot be converted, its partitioning or a column's type changes, or one name mapping cannot serve both
//!   the old and the new files.
//! - The table is purged, or a release has a new revision.

use std::ops::{Range, RangeInclusive};

use futures::TryStreamExt;
use headgate_core::Verification;
use headgate_model::Result;
use headgate_snapshot::{Operation, Snapshot, SourceTable};
use headgate_storage::DataReader;
use headgate_table::LogFile;

use super::snapshot_writer::EARLIER_SNAPSHOTS;
use crate::copies::CopyJob;

/// The most files, summed over the versions, that are gone through to convert the versions that nobody loaded.
const MOST_FILES_TO_CATCH_UP: u64 = 2_000_000;
/// The bytes that are copied for such versions are at most the table's size, or this many for a smaller table.
const LEAST_BYTES_TO_CATCH_UP: u64 = 1 << 30;

/// The versions that a table's snapshots are to have.
pub struct HistoryPlan {
    /// The earliest version that is kept.
    pub first_kept: u64,
    /// The versions before the latest that are still to be converted.
    pub missing: Range<u64>,
    pub verification: Verification,
}

/// The versions that a folder has converted, or that its history is to begin with.
pub struct KnownHistory {
    pub first: u64,
    /// The first version that is not converted yet.
    pub next: u64,
    pub verification: Option<Verification>,
    /// Whether converting a version copies its new files.
    pub makes_copies: bool,
}

impl HistoryPlan {
    pub fn only(latest: &Snapshot) -> Self {
        let version = latest.version();
        Self {
            first_kept: version,
            missing: version..version,
            verification: Verification::now(vec![latest.commit.clone()]),
        }
    }

    /// Plans the history of a table whose earlier versions are shared from `shared_from` on.
    pub async fn new(job: &CopyJob<'_>, latest: &Snapshot, known: KnownHistory, shared_from: u64) -> Result<Self> {
        let mut plan = Self::only(latest);
        let version = latest.version();
        let behind = version.saturating_sub(known.next);
        if behind > EARLIER_SNAPSHOTS as u64 || behind.saturating_mul(latest.totals.files) > MOST_FILES_TO_CATCH_UP {
            return Ok(plan);
        }
        let sources = job.table.content().sources();
        let source = &job.table.content().table()?.source;
        let first = known.first.max(shared_from).max(version.saturating_sub(EARLIER_SNAPSHOTS as u64)).min(version);
        plan.first_kept = match known.verification {
            Some(earlier) if earlier.holds(&job.copier.snapshots, sources).await? => {
                plan.verification.at = earlier.at;
                first
            }
            _ => {
                let is_partitioned = !latest.config.metadata.partition_columns.is_empty();
                first_intact(job, source, first..=version, is_partitioned).await?
            }
        };
        plan.missing = known.next.max(plan.first_kept).min(version)..version;
        let most_bytes = latest.totals.bytes.max(LEAST_BYTES_TO_CATCH_UP);
        if known.makes_copies && added_bytes(source, plan.missing.clone()).await? > most_bytes {
            return Ok(Self::only(latest));
        }
        Ok(plan)
    }
}

/// The earliest of these versions from which on every version still has its files and its commit.
///
/// A snapshot lists the files that its version removed, with their partition values. So in a partitioned table it needs
/// those files too.
async fn first_intact(
    job: &CopyJob<'_>,
    source: &SourceTable,
    versions: RangeInclusive<u64>,
    is_partitioned: bool,
) -> Result<u64> {
    let (first, last) = versions.into_inner();
    if first == last {
        return Ok(first);
    }
    let mut newest_first = source.log.versions(if is_partitioned { first } else { first + 1 }, Some(last)).await?;
    newest_first.reverse();
    newest_first.retain(LogFile::is_commit);
    let data = DataReader { storage: &job.copier.storage, roots: &source.roots };
    let mut intact = last;
    let mut commits = std::pin::pin!(source.log.read_commits(newest_first, 0));
    while let Some((file, commit)) = commits.try_next().await? {
        let removed = commit.files.iter().filter(|action| action.operation == Operation::Remove);
        let uris = Vec::from_iter(removed.flat_map(|action| source.roots.uris_of(&action.file)));
        if file.version != intact {
            break;
        }
        if !data.missing_among(uris).await?.is_empty() {
            return Ok(last.min(intact + u64::from(is_partitioned)));
        }
        intact = first.max(intact.saturating_sub(1));
    }
    Ok(intact)
}

async fn added_bytes(source: &SourceTable, versions: Range<u64>) -> Result<u64> {
    if versions.is_empty() {
        return Ok(0);
    }
    let mut files = source.log.versions(versions.start, Some(versions.end - 1)).await?;
    files.retain(LogFile::is_commit);
    let add = |bytes: u64, (_, commit): (LogFile, headgate_snapshot::Commit)| {
        let added = commit.files.iter().filter(|action| action.operation == Operation::Add);
        std::future::ready(Ok(added.map(|action| action.file.size).fold(bytes, u64::saturating_add)))
    };
    source.log.read_commits(files, 0).try_fold(0, add).await
}
