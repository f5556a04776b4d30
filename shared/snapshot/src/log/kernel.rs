//! What the Delta kernel does: replay a log from its checkpoints, and search it by time.

use std::sync::Arc;

use delta_kernel::engine_data::RowVisitor;
use delta_kernel::history_manager::error::LogHistoryError;
use delta_kernel::history_manager::{CommitAt, HistoryCommitType};
use delta_kernel::scan::StatsOptions;
use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::{DeltaResult, Engine, Error, Snapshot, history_manager};
use deltalake::logstore::{StorageConfig, default_logstore};
use headgate_model::{ApiError, ErrorKind, Result, task_failed};
use headgate_protocol::delta::{Metadata, Protocol};
use headgate_table::{LogFile, Order, Sorted, Sorter, TableConfiguration, Totals, changed_while_reading};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::delta_log::DeltaLog;
use super::kernel_engine::ConfinedEngine;
use super::kernel_errors::explain;
use super::kernel_store::KernelStore;
use super::scan_rows::ScanRows;
use super::spark_forms::without_stand_in;

/// The table root that the kernel is given. [`KernelStore`] knows the real location, which therefore needs no URL
/// encoding.
const ROOT: &str = "s3://table/";

/// A version of a table that was read from the log alone.
pub struct ReplayedSnapshot {
    pub config: TableConfiguration,
    pub committed_at: i64,
    pub files: Sorted,
}

/// The kernel's view of a log up to one version. To get it, the kernel reads every commit since the last checkpoint.
#[derive(Clone)]
pub struct OpenedLog(SnapshotRef);

/// The side of a timestamp on which to look for the nearest commit.
#[derive(Clone, Copy, Debug)]
pub enum Search {
    AtOrBefore,
    AtOrAfter,
}

impl DeltaLog {
    /// Reads the configuration and the files of the version at this commit.
    pub async fn replay(&self, commit: &LogFile) -> Result<ReplayedSnapshot> {
        let LogFile { version, modified, .. } = *commit;
        let replay = move |engine: &dyn Engine| {
            let snapshot = open(engine, version)?;
            let (protocol, metadata) = protocol_and_metadata(&snapshot)?;
            let config = TableConfiguration::new(protocol, metadata);
            let order = config.as_ref().map(|config| Order::of(&config.schema)).unwrap_or_default();
            let files = scan(&snapshot, engine, &order)?.sorted;
            Ok((files, config, snapshot.get_timestamp(engine).unwrap_or(modified)))
        };
        // Log clean-up can take a file between the kernel's listing and its read.
        let replayed = match self.with_engine(replay).await {
            Err(error) if error.kind == ErrorKind::TableUnreadable => self.with_engine(replay).await,
            replayed => replayed,
        };
        if self.commits_after(commit, Some(version)).await?.is_none() {
            return Err(changed_while_reading());
        }
        let (files, config, committed_at) = replayed?;
        Ok(ReplayedSnapshot { config: config?, committed_at, files: files? })
    }

    /// Reads the protocol and metadata of a version, without its files.
    pub async fn configuration(&self, version: u64) -> Result<TableConfiguration> {
        self.with_engine(move |engine| {
            let (protocol, metadata) = protocol_and_metadata(&open(engine, version)?)?;
            Ok(TableConfiguration::new(protocol, metadata))
        })
        .await?
    }

    /// Reads a version's configuration and counts its files, without their statistics. That takes a fraction of a replay.
    pub async fn count_files(&self, version: u64) -> Result<(TableConfiguration, Totals)> {
        self.with_engine(move |engine| {
            let snapshot = open(engine, version)?;
            let (protocol, metadata) = protocol_and_metadata(&snapshot)?;
            let scan = snapshot.scan_builder().without_row_transforms().with_stats(StatsOptions::none()).build()?;
            let (mut files, mut totals) = (Vec::new(), Totals::default());
            for batch in scan.scan_metadata(engine)? {
                let batch = batch?.scan_files;
                ScanRows { selection: batch.selection_vector(), files: &mut files }.visit_rows_of(batch.data())?;
                files.drain(..).for_each(|file| totals.add_size(&file));
            }
            Ok(TableConfiguration::new(protocol, metadata).map(|config| (config, totals)))
        })
        .await?
    }

    /// Opens a version for searching. Given an `earlier` one of the same log, it reads only the commits since.
    pub async fn open_at(&self, version: u64, earlier: Option<OpenedLog>) -> Result<OpenedLog> {
        let opened = self.with_engine(move |engine| match earlier {
            Some(OpenedLog(earlier)) => Snapshot::builder_from(earlier).at_version(version).build(engine),
            None => open(engine, version),
        });
        opened.await.map(OpenedLog)
    }

    /// Finds the commit nearest to a time, or returns `None` if no commit lies on that side of it.
    pub async fn search(&self, opened: &OpenedLog, time: i64, search: Search) -> Result<Option<CommitAt>> {
        let (snapshot, latest) = (Arc::clone(&opened.0), opened.0.version());
        let find = match search {
            Search::AtOrBefore => history_manager::latest_version_as_of,
            Search::AtOrAfter => history_manager::first_version_after,
        };
        self.with_engine(move |engine| {
            let at = |time| match find(&snapshot, engine, time, HistoryCommitType::Published) {
                Err(Error::LogHistory(error)) if matches!(*error, LogHistoryError::TimestampOutOfRange { .. }) => {
                    Ok(None)
                }
                found => found.map(Some),
            };
            match (at(time)?, search) {
                // The kernel looks no further if the latest commit has this time. In S3's whole seconds, others can too.
                (Some(found), Search::AtOrAfter) if found == CommitAt::new(latest, time) => {
                    let first = at(time.saturating_sub(1))?.unwrap_or(found);
                    Ok(Some(if first.timestamp < time { CommitAt::new(first.version + 1, time) } else { first }))
                }
                (found, _) => Ok(found),
            }
        })
        .await
    }

    /// Finds the first version that the log can still reconstruct.
    pub async fn earliest(&self) -> Result<u64> {
        self.with_engine(|engine| {
            let folder = Url::parse(ROOT)?.join("_delta_log/")?;
            history_manager::get_earliest_commit(engine, &folder, None, HistoryCommitType::Recreatable)
        })
        .await
    }

    /// Runs the kernel's blocking work on its own thread, with an engine that reads only this log.
    async fn with_engine<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Engine) -> DeltaResult<T> + Send + 'static,
    ) -> Result<T> {
        let store = Arc::new(KernelStore::new(self.clone()));
        let root = Url::parse(ROOT).map_err(ApiError::internal)?;
        let engine = default_logstore(store.clone(), store.clone(), &root, &StorageConfig::default()).engine(None);
        let outcome = tokio::task::spawn_blocking(move || work(&ConfinedEngine(engine))).await;
        // The store is asked even after a success, because the kernel ignores some failed reads.
        if let Some(failure) = store.failure() {
            return Err(failure);
        }
        outcome.map_err(task_failed)?.map_err(explain)
    }
}

fn open(engine: &dyn Engine, version: u64) -> DeltaResult<SnapshotRef> {
    Snapshot::builder_for(ROOT).at_version(version).build(engine)
}

fn protocol_and_metadata(snapshot: &SnapshotRef) -> DeltaResult<(Protocol, Metadata)> {
    let configuration = snapshot.table_configuration();
    let metadata = without_stand_in(convert(configuration.metadata())?);
    Ok((convert(configuration.protocol())?, metadata))
}

/// The outcome of a scan in which the kernel found no fault with the log.
struct ScannedFiles {
    /// The files in order. An error here is this machine's, such as a full disk, and not the log's.
    sorted: Result<Sorted>,
    /// Whether some file came without statistics.
    lacks_stats: bool,
}

/// Lists and sorts a snapshot's files, with their statistics.
fn scan(snapshot: &SnapshotRef, engine: &dyn Engine, order: &Order) -> DeltaResult<ScannedFiles> {
    let scan_with = |stats| -> DeltaResult<ScannedFiles> {
        let scan = Arc::clone(snapshot).scan_builder().without_row_transforms().with_stats(stats).build()?;
        let mut sorter = Sorter::new(order.clone());
        let mut files = Vec::new();
        let mut lacks_stats = false;
        for batch in scan.scan_metadata(engine)? {
            let batch = batch?.scan_files;
            ScanRows { selection: batch.selection_vector(), files: &mut files }.visit_rows_of(batch.data())?;
            lacks_stats |= files.iter().any(|file| file.stats().is_none());
            if let Err(error) = files.drain(..).try_for_each(|file| sorter.push(file)) {
                return Ok(ScannedFiles { sorted: Err(error), lacks_stats: false });
            }
        }
        Ok(ScannedFiles { sorted: sorter.finish(), lacks_stats })
    };
    let files = scan_with(StatsOptions::json_only())?;
    // A checkpoint may hold statistics as structs only. Asking for those is several times slower.
    if files.lacks_stats && !snapshot.log_segment().listed.checkpoint_parts.is_empty() {
        return Ok(scan_with(StatsOptions::all()).unwrap_or(files));
    }
    Ok(files)
}

/// Converts one of the kernel's actions to Headgate's type for it, by way of JSON.
fn convert<T: DeserializeOwned>(action: &impl Serialize) -> DeltaResult<T> {
    Ok(serde_json::from_value(serde_json::to_value(action)?)?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_in_the_kernel_is_an_internal_error_and_not_damage() {
    // The work reads nothing, so the client needs no address.
    let aws = aws_config::SdkConfig::builder().behavior_version(aws_config::BehaviorVersion::latest()).build();
    let storage = headgate_storage::Storage::new(&aws, &headgate_model::StorageSettings::default());
    let log = DeltaLog::new(&storage, &storage.own_bucket("lake").unwrap());
    let error = log.with_engine::<()>(|_| panic!("a fault of the kernel's")).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Internal);
}
