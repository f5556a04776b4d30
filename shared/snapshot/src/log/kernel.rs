//! What the Delta kernel does: replay a log from its checkpoints, and search it by time.

use std::sync::Arc;

use delta_kernel::engine_data::RowVisitor;
use delta_kernel::history_manager::error::LogHistoryError;
use delta_kernel::history_manager::{CommitAt, HistoryCommitType};
use delta_kernel::scan::StatsOptions;
use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::{DeltaResult, Engine, Error, Snapshot, history_manager};
use deltalake::logstore::{StorageConfig, default_logstore};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_table::{LogFile, Order, Sorted, Sorter, TableConfiguration, changed_while_reading};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::delta_log::DeltaLog;
use super::kernel_engine::Confined;
use super::kernel_errors::explain;
use super::kernel_store::KernelStore;
use super::scan_rows::ScanRows;
use super::spark_forms::without_stand_in;

/// [`KernelStore`] knows the real location, which therefore needs no URL encoding.
const ROOT: &str = "s3://table/";

/// A version read from the log alone.
pub struct ReplayedSnapshot {
    pub config: TableConfiguration,
    pub committed_at: i64,
    pub files: Sorted,
}

#[derive(Clone, Copy, Debug)]
pub enum Search {
    AtOrBefore,
    AtOrAfter,
}

impl DeltaLog {
    pub async fn replay(&self, commit: &LogFile) -> Result<ReplayedSnapshot> {
        let LogFile { version, modified, .. } = *commit;
        let replay = move |engine: &dyn Engine| {
            let snapshot = open(engine, version)?;
            let config = configuration_of(&snapshot)?;
            let order = config.as_ref().map(|config| Order::of(&config.schema)).unwrap_or_default();
            Ok((scan(&snapshot, engine, &order)?, config, snapshot.get_timestamp(engine).unwrap_or(modified)))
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

    /// The protocol and metadata of a version, without its files.
    pub async fn configuration(&self, version: u64) -> Result<TableConfiguration> {
        self.with_engine(move |engine| configuration_of(&open(engine, version)?)).await?
    }

    /// `None` if no commit lies on that side of the time.
    pub async fn search(&self, latest: u64, time: i64, search: Search) -> Result<Option<CommitAt>> {
        let find = match search {
            Search::AtOrBefore => history_manager::latest_version_as_of,
            Search::AtOrAfter => history_manager::first_version_after,
        };
        self.with_engine(move |engine| {
            let snapshot = open(engine, latest)?;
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

    /// The first version that can still be rebuilt.
    pub async fn earliest(&self) -> Result<u64> {
        self.with_engine(|engine| {
            let folder = Url::parse(ROOT)?.join("_delta_log/")?;
            history_manager::get_earliest_commit(engine, &folder, None, HistoryCommitType::Recreatable)
        })
        .await
    }

    async fn with_engine<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Engine) -> DeltaResult<T> + Send + 'static,
    ) -> Result<T> {
        let store = Arc::new(KernelStore::new(self.clone()));
        let root = Url::parse(ROOT).map_err(ApiError::internal)?;
        let engine = default_logstore(store.clone(), store.clone(), &root, &StorageConfig::default()).engine(None);
        let outcome = tokio::task::spawn_blocking(move || work(&Confined(engine))).await;
        // Also after a success: the kernel passes over some failed reads.
        if let Some(failure) = store.failure() {
            return Err(failure);
        }
        outcome.map_err(ApiError::internal)?.map_err(explain)
    }
}

fn open(engine: &dyn Engine, version: u64) -> DeltaResult<SnapshotRef> {
    Snapshot::builder_for(ROOT).at_version(version).build(engine)
}

fn configuration_of(snapshot: &SnapshotRef) -> DeltaResult<Result<TableConfiguration>> {
    let configuration = snapshot.table_configuration();
    let metadata = without_stand_in(convert(configuration.metadata())?);
    Ok(TableConfiguration::new(convert(configuration.protocol())?, metadata))
}

/// The outer error is the log's, the inner one this machine's.
fn scan(snapshot: &SnapshotRef, engine: &dyn Engine, order: &Order) -> DeltaResult<Result<Sorted>> {
    let scan_with = |stats| -> DeltaResult<(Result<Sorted>, bool)> {
        let scan = Arc::clone(snapshot).scan_builder().without_row_transforms().with_stats(stats).build()?;
        let (mut sorter, mut files, mut lacks_stats) = (Sorter::new(order.clone()), Vec::new(), false);
        for batch in scan.scan_metadata(engine)? {
            let batch = batch?.scan_files;
            ScanRows { selection: batch.selection_vector(), files: &mut files }.visit_rows_of(batch.data())?;
            lacks_stats |= files.iter().any(|file| file.stats().is_none());
            if let Err(error) = files.drain(..).try_for_each(|file| sorter.push(file)) {
                return Ok((Err(error), false));
            }
        }
        Ok((sorter.finish(), lacks_stats))
    };
    let (files, lacks_stats) = scan_with(StatsOptions::json_only())?;
    // A checkpoint may hold statistics as structs only. Asking for those is several times slower.
    if lacks_stats && !snapshot.log_segment().listed.checkpoint_parts.is_empty() {
        return Ok(scan_with(StatsOptions::all()).map_or(files, |(files, _)| files));
    }
    Ok(files)
}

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
