//! The files of an answer, which are settled but need not be in memory.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use headgate_model::Result;
use headgate_table::{StatsDetail, TableConfiguration};
use roaring::RoaringBitmap;

use crate::actions::{CommitStamp, MetadataAction};
use crate::choose::{ServedBatch, ServedFile, ServedListing};

/// The number of runs of neighbouring files in a sample. It takes runs since neighbours compress better than scattered
/// files.
const STRETCHES: u64 = 8;
const STRETCH_FILES: u64 = 128;

/// The files of an answer.
#[derive(Clone)]
pub enum Files {
    /// Files of a snapshot, which are read from the cache as the response needs them.
    OfSnapshot(SnapshotFiles),
    /// The files of one page of a window.
    InMemory(Vec<ServedBatch>),
}

/// The selected files of a snapshot.
#[derive(Clone)]
pub struct SnapshotFiles {
    pub served: ServedListing,
    /// The positions of the selected files in the snapshot.
    pub numbers: RoaringBitmap,
    pub stamp: Option<CommitStamp>,
    pub with_empty_files: bool,
}

/// The files of an answer, as they are read.
pub type Batches = BoxStream<'static, Result<ServedBatch>>;

impl Files {
    /// The files as a stream. The first batch is read ahead, so that a failure there still gets its proper status.
    pub async fn into_batches(self, detail: StatsDetail) -> Result<Batches> {
        let SnapshotFiles { served, numbers, stamp, with_empty_files } = match self {
            Self::InMemory(batches) => return Ok(stream::iter(batches).map(Ok).boxed()),
            Self::OfSnapshot(files) => files,
        };
        let config = Arc::clone(&served.listing().snapshot().config);
        let batch = move |files: Vec<ServedFile>| {
            let files = files.into_iter().filter(|file| with_empty_files || !file.is_empty()).map(|file| (None, file));
            ServedBatch { config: Arc::clone(&config), stamp, metadata_actions: Vec::new(), files: files.collect() }
        };
        let mut batches = served.files(numbers, detail).map_ok(batch).fuse().boxed();
        let first = batches.try_next().await?;
        Ok(stream::iter(first).map(Ok).chain(batches).boxed())
    }

    /// The table configuration of each version that has files here.
    pub fn configs(&self) -> Vec<Arc<TableConfiguration>> {
        match self {
            Self::OfSnapshot(files) => vec![Arc::clone(&files.served.listing().snapshot().config)],
            Self::InMemory(batches) => batches.iter().map(|batch| Arc::clone(&batch.config)).collect(),
        }
    }

    /// The protocol and metadata lines between the files.
    pub fn metadata_actions(&self) -> impl Iterator<Item = &MetadataAction> {
        let batches = if let Self::InMemory(batches) = self { &batches[..] } else { &[] };
        batches.iter().flat_map(|batch| &batch.metadata_actions)
    }

    /// About a thousand of the `total` files, from all over, with their statistics.
    pub async fn sample(&self, total: u64) -> Result<Vec<ServedBatch>> {
        let step = (total / STRETCHES).max(STRETCH_FILES);
        let mut positions = 0..;
        let mut takes_next = move || positions.next().is_some_and(|position: u64| position % step < STRETCH_FILES);
        match self {
            Self::OfSnapshot(files) => {
                let numbers = files.numbers.iter().filter(|_| takes_next()).collect();
                let sample = Self::OfSnapshot(SnapshotFiles { served: files.served.clone(), numbers, ..*files });
                sample.into_batches(StatsDetail::Columns).await?.try_collect().await
            }
            Self::InMemory(batches) => {
                let thinned = batches.iter().map(|batch| ServedBatch {
                    config: Arc::clone(&batch.config),
                    stamp: batch.stamp,
                    metadata_actions: Vec::new(),
                    files: batch.files.iter().filter(|_| takes_next()).cloned().collect(),
                });
                Ok(thinned.collect())
            }
        }
    }
}
