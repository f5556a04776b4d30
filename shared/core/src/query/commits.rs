//! The file actions of a range of a table's commits.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::TryStreamExt;
use headgate_api::{ApiError, ErrorKind, Result};
use headgate_protocol::delta::Metadata;

use super::answer::{Batch, Cursor, Notice, Page, Stamp, WindowStyle};
use crate::Tables;
use crate::cache::{Listed, Scan, Snapshot, cleaned_up};
use crate::log::{FileAction, LogFile, Operation, are_commits_from, changed_while_reading};
use crate::memory::MEMORY;
use crate::offer::Offer;
use crate::source::Source;
use crate::table::{Detail, Header, Totals, unreadable};

/// Commits that share a file time are a millisecond apart, as in Spark. Counting that from this far
/// back gives a commit the same time in every window.
const TIME_LOOKBACK: u64 = 100;
/// A window is held in memory. Past the first limit its files keep their row counts alone.
const MOST_STATS_BYTES: usize = 128 << 20;
const MOST_FILES: usize = 1_000_000;

pub struct Window {
    tables: &'static Tables,
    source: Arc<Source>,
    pub style: WindowStyle,
    pub first: Arc<Snapshot>,
    pub last: Arc<Snapshot>,
    pub shared_from: u64,
}

/// One page of a window.
pub struct Commits {
    pub first: Arc<Header>,
    pub last: Arc<Header>,
    /// For the first metadata line.
    pub totals: Totals,
    pub batches: Vec<Batch>,
    /// The versions that changed the metadata.
    pub reshaping: Vec<u64>,
    pub next: Option<Cursor>,
}

impl Window {
    pub async fn open(offer: &Offer, versions: RangeInclusive<u64>, style: WindowStyle) -> Result<Self> {
        let (tables, source) = (offer.tables, Arc::clone(offer.table()?.0));
        let first = tables.snapshots.get(&source, Some(*versions.start())).await?;
        let last = tables.snapshots.get(&source, Some(*versions.end())).await?;
        Ok(Self { tables, source, style, first, last, shared_from: offer.access.options().history_from.unwrap_or(0) })
    }

    pub async fn read(&self, page: Page) -> Result<Commits> {
        let (from, mut skip) = page.start_in_commits(self.first.version());
        let mut room = page.max_files.unwrap_or(usize::MAX);
        let (files, times) = self.list_commits(from).await?;
        let mut in_force = self.snapshot(from).await?;
        let most_files = MEMORY.working_set(MOST_FILES);
        let most_stats_bytes = MEMORY.working_set(MOST_STATS_BYTES);
        let mut commits = std::pin::pin!(self.source.log.read_commits(files, most_stats_bytes));
        let (first, last) = (Arc::clone(&self.first.header), Arc::clone(&self.last.header));
        let mut read =
            Commits { first, last, totals: self.first.totals, batches: Vec::new(), reshaping: Vec::new(), next: None };
        let (mut held_files, mut held_stats) = (0, 0);
        while let Some((LogFile { version, modified, .. }, mut commit)) = commits.try_next().await? {
            if commit.changes_header() {
                in_force = self.snapshot(version).await?;
                read.reshaping.extend(commit.has_metadata.then_some(version));
            }
            let header = Arc::clone(&in_force.header);
            if self.style.change_feed && !header.records_changes() {
                return Err(self.no_change_feed_at(version).await);
            }
            // Such a MERGE writes no change files, and the files that it rewrote hold the same rows as before.
            if self.style.change_feed && commit.is_empty_merge {
                commit.files.retain(|action| action.operation == Operation::Change);
            }
            let mut actions = self.served_actions(version, &header, commit.files)?;
            if self.style.change_feed && commit.has_metadata {
                self.check_removed_rows_fit(version, &header, &actions).await?;
            }
            actions.drain(..skip.min(actions.len()));
            let taken = actions.len().min(room);
            read.next = (taken < actions.len()).then_some(Cursor::InCommit { version, skip: skip + taken });
            if taken == 0 && read.next.is_some() {
                break;
            }
            held_files += taken;
            if held_files > most_files {
                return Err(ApiError::invalid(format!(
                    "The range has more than the limit of {most_files} files. Ask for a shorter one, or page with maxFiles."
                )));
            }
            actions.truncate(taken);
            self.complete_removes(version, &mut actions).await?;

            let mut notices = Vec::new();
            if version > self.first.version() && skip == 0 {
                notices.extend(
                    commit
                        .has_protocol
                        .then(|| Notice::Protocol { header: Arc::clone(&header), version: Some(version) }),
                );
                notices.extend(commit.has_metadata.then(|| Notice::metadata(&in_force, Some(version))));
            }
            let stamp = commit.in_commit_timestamp.filter(|_| header.stamps_commits());
            let time = stamp.or(times.get(&version).copied()).unwrap_or(modified);
            let files = actions.into_iter().map(|FileAction { operation, file, .. }| {
                held_stats += file.stats_bytes;
                (Some(operation), if held_stats > most_stats_bytes { file.with_row_count_only() } else { file })
            });
            read.batches.push(Batch { header, stamp: Some(Stamp { version, time }), notices, files: files.collect() });
            if read.next.is_some() {
                break;
            }
            (room, skip) = (room - taken, 0);
        }
        Ok(read)
    }

    pub async fn snapshot(&self, version: u64) -> Result<Arc<Snapshot>> {
        match [&self.first, &self.last].into_iter().find(|known| known.version() == version) {
            Some(known) => Ok(Arc::clone(known)),
            None => self.tables.snapshots.get(&self.source, Some(version)).await,
        }
    }

    /// Every commit from `from` to the window's end, and each one's time by its file.
    async fn list_commits(&self, from: u64) -> Result<(Vec<LogFile>, HashMap<u64, i64>)> {
        let mut files = self.source.log.versions(from.saturating_sub(TIME_LOOKBACK), Some(self.last.version())).await?;
        let holds_first = from != self.first.version() || files.contains(&self.first.anchor);
        if !holds_first || files.last() != Some(&self.last.anchor) {
            return Err(changed_while_reading());
        }
        let mut time = i64::MIN;
        let times = files.iter().map(|file| {
            time = file.modified.max(time.saturating_add(1));
            (file.version, time)
        });
        let times = times.collect();
        files.retain(|file| file.version >= from);
        if !are_commits_from(from, &files) {
            let unbroken = files.iter().rev().zip((0..=self.last.version()).rev());
            let left = unbroken.take_while(|(file, version)| file.is_commit() && file.version == *version).count();
            return Err(cleaned_up(from, self.last.version() + 1 - left as u64));
        }
        Ok((files, times))
    }

    fn served_actions(&self, version: u64, header: &Header, mut actions: Vec<FileAction>) -> Result<Vec<FileAction>> {
        let has_change_files =
            self.style.change_feed && actions.iter().any(|action| action.operation == Operation::Change);
        actions.retain(|action| match action.operation {
            Operation::Change => has_change_files,
            Operation::Add | Operation::Remove => !has_change_files && action.changes_data,
        });
        // What the first shared version deleted or updated is data of the version before it.
        if version == self.shared_from && version > 0 && actions.iter().any(|action| action.operation != Operation::Add)
        {
            return Err(ApiError::new(
                ErrorKind::NotShared,
                format!(
                    "The changes of version {version} hold rows from before the shared history. Read version \
                     {version} as a snapshot, and changes from version {} on.",
                    version + 1
                ),
            ));
        }
        let is_announced = self.style.historical_metadata || std::ptr::eq(header, &*self.last.header);
        if !is_announced && !actions.is_empty() && !self.last.header.schema.can_read(&header.schema) {
            return Err(ApiError::invalid(format!(
                "The schema of version {version} does not fit that of version {}. Ask for a range that lies on one \
                 side of the change, or set includeHistoricalMetadata.",
                self.last.version()
            )));
        }
        Ok(actions)
    }

    /// A client reads a removed file with the schema of the commit that removes it.
    async fn check_removed_rows_fit(&self, version: u64, header: &Header, actions: &[FileAction]) -> Result<()> {
        let removes = actions.iter().any(|action| action.operation == Operation::Remove);
        if let Some(before) = version.checked_sub(1).filter(|_| removes)
            && !header.schema.can_read(&self.snapshot(before).await?.header.schema)
        {
            return Err(ApiError::invalid(format!(
                "Version {version} replaced the schema, and the rows that it deleted do not fit the new one. Read \
                 version {version} as a snapshot, and changes from version {} on.",
                version + 1
            )));
        }
        Ok(())
    }

    /// Clients need the size and partition values of a removed file, which old writers leave out.
    async fn complete_removes(&self, version: u64, actions: &mut [FileAction]) -> Result<()> {
        let incomplete = actions.iter_mut().filter(|action| !action.is_complete);
        let mut wanted: HashMap<_, _> = incomplete.map(|action| (action.file.path.clone(), &mut action.file)).collect();
        if let Some(before) = version.checked_sub(1).filter(|_| !wanted.is_empty()) {
            let before = self.snapshot(before).await?;
            let all = Scan::starting_at(0, &before, Detail::RowCount);
            let mut batches = self.tables.snapshots.listing(&self.source, before).scan(all);
            while let Some(files) = batches.try_next().await? {
                for Listed { file: mut added, .. } in files {
                    if let Some(removed) = wanted.remove(&added.path) {
                        added.time = removed.time;
                        *removed = added.detached();
                    }
                }
            }
        }
        if !wanted.is_empty() {
            return Err(unreadable(&format!("commit {version} of its log removes a file that the table did not have")));
        }
        Ok(())
    }

    async fn no_change_feed_at(&self, version: u64) -> ApiError {
        let advice = match self.next_version_with_feed(version).await {
            Ok(Some(usable)) => format!("The first usable version after it is {usable}."),
            Ok(None) => format!("The provider must set {} on the table.", Metadata::CHANGE_DATA_FEED),
            Err(error) => return error,
        };
        ApiError::invalid(format!("The table recorded no change data at version {version}. {advice}"))
    }

    async fn next_version_with_feed(&self, after: u64) -> Result<Option<u64>> {
        if !self.tables.snapshots.get(&self.source, None).await?.header.records_changes() {
            return Ok(None);
        }
        let mut files = self.source.log.versions(after + 1, None).await?;
        files.retain(LogFile::is_commit);
        let mut commits = std::pin::pin!(self.source.log.read_commits(files, 0));
        while let Some((file, commit)) = commits.try_next().await? {
            if commit.enables_change_feed {
                return Ok(Some(file.version));
            }
        }
        Ok(None)
    }
}
