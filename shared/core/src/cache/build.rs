//! Making a snapshot: from the log alone, or from an earlier snapshot and the commits since.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_api::Result;
use uuid::Uuid;

use super::Snapshot;
use super::blobs::{Blob, Shelf};
use super::file_list::{FileList, Patch, write_segments};
use super::update::Changes;
use crate::compute;
use crate::log::{LogFile, Operation, Replayed};
use crate::memory::MEMORY;
use crate::source::Source;
use crate::table::{DataFile, Header, Order, Roots, Sorted, Totals};

/// Past this, a checkpoint is the shorter way.
const LONGEST_TAIL: usize = 256;
/// A tail is applied in memory. A replay sorts on disk.
const LARGEST_TAIL: usize = 48 << 20;

pub async fn from_log(shelf: Shelf, source: &Source, anchor: LogFile) -> Result<Snapshot> {
    let Replayed { header, committed_at, files } = source.log.replay(&anchor).await?;
    Snapshot::of_files(shelf, Arc::new(header), anchor, committed_at, &source.roots, files).await
}

impl Snapshot {
    pub async fn of_files(
        shelf: Shelf,
        header: Arc<Header>,
        anchor: LogFile,
        committed_at: i64,
        roots: &Roots,
        files: Sorted,
    ) -> Result<Self> {
        let mut totals = Totals::default();
        let mut empty_files = Totals::default();
        let count = |file: &DataFile| {
            totals.add(file, roots);
            if file.is_empty() {
                empty_files.add(file, roots);
            }
        };
        let file_list = list_of(shelf, &header, files, count).await?;
        Ok(Self { header, anchor, committed_at, totals, empty_files, file_list, build: Uuid::new_v4() })
    }

    pub async fn changed(mut self, shelf: Shelf, roots: &Roots, changes: Changes) -> Result<Self> {
        for file in changes.values().flatten() {
            self.totals.add(file, roots);
            if file.is_empty() {
                self.empty_files.add(file, roots);
            }
        }
        let mut list = FileList::clone(&*shelf.load(&self.file_list).await?);
        for file in list.apply(shelf, &Order::of(&self.header.schema), changes).await? {
            self.totals.subtract(&file, roots);
            if file.is_empty() {
                self.empty_files.subtract(&file, roots);
            }
        }
        self.file_list = list.folded(shelf, &self.header).await?.keep(shelf).await?;
        Ok(self)
    }
}

/// Holds a few segments in memory, never the list. `count` is shown each file.
async fn list_of(
    shelf: Shelf,
    header: &Arc<Header>,
    files: Sorted,
    mut count: impl FnMut(&DataFile) + Send,
) -> Result<Blob> {
    let next_batch = move |mut files: Sorted| {
        compute(move || {
            let batch: Vec<DataFile> = files.by_ref().take(shelf.segment_files).collect::<Result<_>>()?;
            Ok((!batch.is_empty()).then_some((batch, files)))
        })
    };
    let batches = stream::try_unfold(files, next_batch);
    let mut batches = batches.inspect_ok(|batch| batch.iter().for_each(&mut count)).fuse().boxed();
    let (first, second) = (batches.try_next().await?.unwrap_or_default(), batches.try_next().await?);
    let list = match second {
        None => {
            drop(batches);
            let whole = Patch { added: first, ..Patch::default() };
            FileList::new(shelf, Vec::new(), BTreeMap::from([(0, Arc::new(whole))])).await?
        }
        Some(second) => {
            let segments = write_segments(shelf, header, stream::iter([Ok(first), Ok(second)]).chain(batches)).await?;
            FileList::new(shelf, segments, BTreeMap::new()).await?
        }
    };
    list.keep(shelf).await
}

/// What some commits did.
pub struct Tail {
    pub changes: Changes,
    /// The last of them, with its in-commit timestamp.
    last: Option<(LogFile, Option<i64>)>,
}

impl Tail {
    /// `None` where the kernel must judge: a long tail, a new protocol or schema, or a file named twice in a commit.
    pub async fn read(source: &Source, commits: Vec<LogFile>) -> Result<Option<Self>> {
        let bytes: u64 = commits.iter().map(|commit| commit.size).sum();
        if commits.len() > LONGEST_TAIL || bytes > MEMORY.buffer(LARGEST_TAIL) as u64 {
            return Ok(None);
        }
        let mut tail = Self { changes: Changes::new(), last: None };
        let mut commits = std::pin::pin!(source.log.read_commits(commits, usize::MAX));
        while let Some((anchor, commit)) = commits.try_next().await? {
            if commit.changes_header() {
                return Ok(None);
            }
            let mut of_commit = Changes::new();
            for action in commit.files.into_iter().filter(|action| action.operation != Operation::Change) {
                let key = action.file.key();
                if of_commit.insert(key, (action.operation == Operation::Add).then_some(action.file)).is_some() {
                    return Ok(None);
                }
            }
            tail.changes.extend(of_commit);
            tail.last = Some((anchor, commit.in_commit_timestamp));
        }
        Ok(Some(tail))
    }
}

pub async fn from_commits(
    shelf: Shelf,
    source: &Source,
    base: &Snapshot,
    commits: Vec<LogFile>,
) -> Result<Option<Snapshot>> {
    let Some(Tail { changes, last: Some((anchor, stamp)) }) = Tail::read(source, commits).await? else {
        return Ok(None);
    };
    let committed_at = stamp.filter(|_| base.header.stamps_commits()).unwrap_or(anchor.modified);
    Snapshot { anchor, committed_at, ..base.clone() }.changed(shelf, &source.roots, changes).await.map(Some)
}
