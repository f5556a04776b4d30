//! Listing the versions in a table's `_delta_log` folder, and reading its commits.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use headgate_model::{Location, Memory, Result, TableMove};
use headgate_storage::{Bucket, ListedObject, Storage};
use headgate_table::{LogFile, are_commits_from, changed_while_reading, unreadable};

use super::commit::{Commit, CommitParser};

const COMMITS_IN_FLIGHT: u64 = 16;
const BYTES_IN_FLIGHT: usize = 64 << 20;
/// The times of commits are counted from this many versions back, so that a commit has the same time in every range.
const TIME_LOOKBACK: u64 = 100;

/// The `_delta_log` folder of one table.
#[derive(Clone)]
pub struct DeltaLog {
    pub(super) bucket: Bucket,
    /// The folder's key, with its slash.
    pub(super) folder: String,
    /// What the log remembers of the folder from which it was copied.
    pub(crate) moved: Option<Arc<TableMove>>,
}

impl DeltaLog {
    pub fn new(storage: &Storage, root: &Location) -> Self {
        Self { bucket: storage.bucket(root), folder: format!("{}_delta_log/", root.prefix.path()), moved: None }
    }

    /// The time in milliseconds at which a version landed in the log, given that of its file. It outlasts a move.
    pub(crate) fn landed_at(&self, version: u64, modified: i64) -> i64 {
        self.moved.as_ref().and_then(|moved| moved.time_before(version, modified)).unwrap_or(modified)
    }

    /// Lists the files directly in the folder whose names sort after `after`.
    pub(super) fn entries(&self, after: &str) -> impl Stream<Item = Result<ListedObject>> + use<> {
        self.bucket.objects_in(&self.folder, after)
    }

    /// Lists one file for each version in the range: its commit or, failing that, a checkpoint.
    pub async fn versions(&self, from: u64, through: Option<u64>) -> Result<Vec<LogFile>> {
        let mut entries = std::pin::pin!(self.entries(&format!("{from:020}")));
        let mut versions = BTreeMap::new();
        while let Some(ListedObject { name, etag, modified, size }) = entries.try_next().await? {
            let Some(version) = LogFile::version_in(&name) else { continue };
            let file = LogFile { version, name, etag, modified, size };
            if through.is_some_and(|last| file.version > last) {
                break;
            }
            if file.is_commit() || !versions.contains_key(&file.version) {
                versions.insert(file.version, file);
            }
        }
        Ok(versions.into_values().collect())
    }

    /// Finds the latest version. `seen` and `_last_checkpoint` only say where to start looking.
    pub async fn latest(&self, seen: Option<u64>) -> Result<LogFile> {
        let start = match seen {
            Some(version) => version,
            None => self.checkpoint_hint("version").await.unwrap_or(0),
        };
        let mut latest = self.versions(start, None).await?.pop();
        if latest.is_none() && start > 0 {
            latest = self.versions(0, None).await?.pop();
        }
        latest.ok_or_else(|| unreadable("there is no Delta log at its location"))
    }

    /// A number from `_last_checkpoint`, such as its `version` or its `size` in actions. It may be of an earlier table.
    pub(crate) async fn checkpoint_hint(&self, name: &str) -> Option<u64> {
        let text = self.bucket.get(&self.key_of("_last_checkpoint"), None).await.ok()??.bytes;
        serde_json::from_slice::<serde_json::Value>(&text).ok()?.get(name)?.as_u64()
    }

    /// Lists the commits after `known`, up to `through` or else the latest. Returns `None` if they do not lead there
    /// without a gap, or if the log is no longer the one that had `known`.
    pub async fn commits_after(&self, known: &LogFile, through: Option<u64>) -> Result<Option<Vec<LogFile>>> {
        let versions = self.versions(known.version, through).await?;
        let Some((first, commits)) = versions.split_first() else { return Ok(None) };
        let arrives = through.is_none_or(|last| versions.last().is_some_and(|file| file.version == last));
        let follows = first == known && are_commits_from(known.version.saturating_add(1), commits);
        Ok((follows && arrives).then(|| commits.to_vec()))
    }

    /// Reads the commits in order, each with at most `most_stats_bytes` of column statistics. A commit that has changed
    /// since it was listed is an error.
    pub fn read_commits(
        &self,
        files: Vec<LogFile>,
        most_stats_bytes: usize,
    ) -> impl Stream<Item = Result<(LogFile, Commit)>> + use<> {
        let log = self.clone();
        let read_one = move |file: LogFile| {
            let log = log.clone();
            async move {
                let opened = log.bucket.open(&log.key_of(&file.name), None, Some(file.etag.clone())).await?;
                let mut body = opened.ok_or_else(changed_while_reading)?.body;
                let mut parser = CommitParser::new(file.version, most_stats_bytes);
                while let Some(text) = body.try_next().await? {
                    parser.push(&text)?;
                }
                Ok((file, parser.finish()?))
            }
        };
        let largest = files.iter().map(|file| file.size).fold(1, u64::max);
        let in_flight = (Memory::of_process().buffer(BYTES_IN_FLIGHT) as u64 / largest).clamp(1, COMMITS_IN_FLIGHT);
        stream::iter(files).map(read_one).buffered(in_flight as usize)
    }

    /// The key of the log's file with this name.
    pub fn key_of(&self, name: &str) -> String {
        format!("{}{name}", self.folder)
    }

    /// Lists the log's files in a range of versions and some before it, and gives each version's time by its file.
    /// Commits that share a file time are a millisecond apart, as in Spark.
    pub async fn timed_versions(&self, versions: RangeInclusive<u64>) -> Result<(Vec<LogFile>, HashMap<u64, i64>)> {
        let files = self.versions(versions.start().saturating_sub(TIME_LOOKBACK), Some(*versions.end())).await?;
        let mut time = i64::MIN;
        let times = files.iter().map(|file| {
            time = self.landed_at(file.version, file.modified).max(time.saturating_add(1));
            (file.version, time)
        });
        let times = times.collect();
        Ok((files, times))
    }
}
