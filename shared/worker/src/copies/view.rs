//! Computing a view from one set of source versions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::{Making, Published, ViewContent, random_name, view_state};
use headgate_model::{ApiError, Digest, ErrorKind, KmsKey, Result};
use headgate_protocol::delta::{FileFormat, Metadata};
use headgate_rewrite::{FileRewriter, RowSelection, StagedSource, ViewRows, run_view, too_large};
use headgate_snapshot::{Snapshot, SourceTable};
use headgate_storage::{DataReader, Storage};
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, Field, FileMode, LogFile, Order, Sorter, TableConfiguration, copy_statistics};

use super::copier::CopyJob;
use super::stage::stage;
use crate::lineage::{Derivation, record_derivations};
use crate::scratch::scratch_folder;

const MOST_SOURCE_FILES: usize = 20_000;
const DOWNLOADS_IN_FLIGHT: usize = 8;
const PARQUET: &str = "parquet";
/// How long the last result is served once the computation of the next has begun, however often that is started again.
const LONGEST_STAND_IN: TimeDelta = TimeDelta::hours(1);

/// A view's rows on the local disk, and the URIs of the objects that they were computed from.
pub struct ComputedView {
    pub rows: ViewRows,
    sources: Vec<String>,
    /// The KMS key of the first source file that has one.
    kms_key: Option<KmsKey>,
}

/// The files of one source that its policy's partition conditions let through, each with its place on the disk.
struct AdmittedSource<'a> {
    source: &'a SourceTable,
    plan: Arc<PolicyPlan>,
    files: Vec<(PathBuf, DataFile)>,
}

/// Downloads the view's sources at these commits into `folder`, and writes its rows there. `most_bytes` limits the sources
/// together, and again the result. The key for the rows is the first that a source file has.
pub async fn compute_view(
    storage: &Storage,
    content: &ViewContent,
    commits: &[LogFile],
    folder: &Path,
    most_bytes: u64,
) -> Result<ComputedView> {
    let mut staged = Vec::new();
    let mut sources = Vec::new();
    for AdmittedSource { source, plan, files } in admit_sources(content, commits, folder, most_bytes).await? {
        let data = DataReader { storage, roots: &source.roots };
        sources.extend(files.iter().flat_map(|(_, file)| source.roots.uris_of(file)));
        let download = |(path, file): (PathBuf, DataFile)| async move {
            stage(data, &file, &RowSelection::Live(file.vector.clone()), &path).await
        };
        let inputs = stream::iter(files).map(download).buffered(DOWNLOADS_IN_FLIGHT).try_collect().await?;
        staged.push(StagedSource { policy_plan: plan, inputs });
    }
    let kms_key = staged.iter().flat_map(|source| &source.inputs).find_map(|input| input.kms_key.clone());
    Ok(ComputedView { kms_key, rows: run_view(&content.view, staged, folder, most_bytes).await?, sources })
}

/// Lists the files to download, and refuses a view that is too large before any of them is.
async fn admit_sources<'a>(
    content: &'a ViewContent,
    commits: &[LogFile],
    folder: &Path,
    most_bytes: u64,
) -> Result<Vec<AdmittedSource<'a>>> {
    let mut admitted = Vec::new();
    let mut count = 0;
    let mut bytes = 0_u64;
    for ((resolved, source), commit) in content.view.sources.iter().zip(&content.sources).zip(commits) {
        let replayed = source.log.replay(commit).await?;
        let plan = Arc::new(PolicyPlan::new(&resolved.policy, &Arc::new(replayed.config), FileMode::Flat)?);
        let rewriter = FileRewriter::new(&plan)?;
        let mut files = Vec::new();
        for file in replayed.files {
            let file = file?;
            if !rewriter.admits(&file)? {
                continue;
            }
            count += 1;
            bytes = bytes.saturating_add(file.size);
            if count > MOST_SOURCE_FILES || bytes > most_bytes {
                return Err(too_large(format!(
                    "its sources have more than {most_bytes} bytes or {MOST_SOURCE_FILES} files"
                )));
            }
            files.push((folder.join(format!("source-{count}")), file));
        }
        admitted.push(AdmittedSource { source, plan, files });
    }
    Ok(admitted)
}

/// Computes the view at these commits of its sources, and publishes the result.
pub async fn prepare_view(job: &CopyJob<'_>, content: &ViewContent, commits: &[LogFile]) -> Result<()> {
    job.generation.limit_stand_in(Utc::now() + LONGEST_STAND_IN).await?;
    let outcome = publish_result(job, content, commits).await;
    // On a live table every computation has other inputs, so a request might never see this failure.
    if outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Unavailable) {
        job.generation.limit_stand_in(DateTime::UNIX_EPOCH).await?;
    }
    outcome
}

async fn publish_result(job: &CopyJob<'_>, content: &ViewContent, commits: &[LogFile]) -> Result<()> {
    let started = std::time::Instant::now();
    let index = job.table.copies();
    let folder = scratch_folder()?;
    let most_bytes = job.copier.limits.view_bytes;
    let ComputedView { rows: ViewRows { fields, files }, sources, kms_key } =
        compute_view(&job.copier.storage, content, commits, folder.path(), most_bytes).await?;
    let time = commits.iter().map(|commit| commit.modified).max().unwrap_or_default();

    let mut sorter = Sorter::new(Order::default());
    // Two runs may order the rows differently, so each names its files anew.
    let names = files.iter().map(|_| random_name()).collect::<Result<Vec<_>>>()?;
    record_derivations(index, &[Derivation { names: names.clone(), sources }]).await?;
    for ((path, &name), order) in files.iter().zip(&names).zip(0..) {
        let key = index.key_of(name, PARQUET);
        index.bucket.upload(&key, path, kms_key.as_ref()).await?;
        let mut tail =
            index.bucket.tail(&key).await?.ok_or_else(|| ApiError::unavailable("a view's file was not stored"))?;
        let file = DataFile::new(index.uri_of(name, PARQUET), tail.size, time + order);
        let stats = copy_statistics(&index.bucket.footer(&key, &mut tail).await?, &Vec::from_iter(&fields));
        sorter.push(file.with_stats(Some(stats)))?;
    }
    job.generation.record(&names).await?;

    let config = TableConfiguration::plain(Metadata {
        id: Digest::of(&("view", index.folder))?.uuid().to_string(),
        name: None,
        description: None,
        format: FileFormat::parquet(),
        schema_string: Field::schema_text(fields)?,
        partition_columns: Vec::new(),
        configuration: BTreeMap::new(),
        created_time: Some(content.view.view.created_at.timestamp_millis()),
    })?;
    let commit = LogFile::of_view(0, view_state(job.table, commits)?);
    let snapshot =
        Snapshot::of_files(&job.segment_store(), Arc::new(config), commit, time, job.table.roots(), sorter.finish()?)
            .await?;
    let making = Making {
        form: FileMode::Plain.into(),
        copied_bytes: 0,
        sources: commits.to_vec(),
        took: started.elapsed(),
        stands_in_until: None,
    };
    job.generation.publish(&Published { snapshot, making }, true).await
}
