//! The files of an answer, which are settled but need not be in memory.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use headgate_api::Result;
use roaring::RoaringBitmap;

use super::answer::{Batch, Notice, Stamp};
use crate::cache::{Listed, Listing, Scan};
use crate::table::{Detail, Header};

/// A sample is this many stretches of neighbours, since neighbours compress better than strangers.
const STRETCHES: u64 = 8;
const STRETCH_FILES: u64 = 128;

#[derive(Clone)]
pub enum Files {
    OfSnapshot { listing: Arc<Listing>, numbers: RoaringBitmap, stamp: Option<Stamp>, with_empty_files: bool },
    InMemory(Vec<Batch>),
}

pub type Batches = BoxStream<'static, Result<Batch>>;

impl Files {
    /// The first batch is read ahead, so that a failure there still gets its proper status.
    pub async fn into_batches(self, detail: Detail) -> Result<Batches> {
        let (listing, numbers, stamp, with_empty_files) = match self {
            Self::InMemory(batches) => return Ok(stream::iter(batches).map(Ok).boxed()),
            Self::OfSnapshot { listing, numbers, stamp, with_empty_files } => {
                (listing, numbers, stamp, with_empty_files)
            }
        };
        let header = Arc::clone(&listing.snapshot().header);
        let batch = move |mut listed: Vec<Listed>| {
            listed.retain(|listed| with_empty_files || !listed.file.is_empty());
            let files = listed.into_iter().map(|listed| (None, listed.file)).collect();
            Batch { header: Arc::clone(&header), stamp, notices: Vec::new(), files }
        };
        let mut batches = listing.scan(Scan { numbers, filter: None, detail }).map_ok(batch).fuse().boxed();
        let first = batches.try_next().await?;
        Ok(stream::iter(first).map(Ok).chain(batches).boxed())
    }

    /// The header of each version that has files here.
    pub fn headers(&self) -> Vec<Arc<Header>> {
        match self {
            Self::OfSnapshot { listing, .. } => vec![Arc::clone(&listing.snapshot().header)],
            Self::InMemory(batches) => batches.iter().map(|batch| Arc::clone(&batch.header)).collect(),
        }
    }

    /// The protocol and metadata lines between the files.
    pub fn notices(&self) -> impl Iterator<Item = &Notice> {
        let batches = if let Self::InMemory(batches) = self { &batches[..] } else { &[] };
        batches.iter().flat_map(|batch| &batch.notices)
    }

    /// About a thousand of the `total` files, from all over, with their statistics.
    pub async fn sample(&self, total: u64) -> Result<Vec<Batch>> {
        let step = (total / STRETCHES).max(STRETCH_FILES);
        let mut positions = 0..;
        let mut takes_next = move || positions.next().is_some_and(|position: u64| position % step < STRETCH_FILES);
        match self {
            Self::OfSnapshot { listing, numbers, stamp, with_empty_files } => {
                let numbers = numbers.iter().filter(|_| takes_next()).collect();
                let sample = Self::OfSnapshot {
                    listing: Arc::clone(listing),
                    numbers,
                    stamp: *stamp,
                    with_empty_files: *with_empty_files,
                };
                sample.into_batches(Detail::Columns).await?.try_collect().await
            }
            Self::InMemory(batches) => {
                let thinned = batches.iter().map(|batch| Batch {
                    header: Arc::clone(&batch.header),
                    stamp: batch.stamp,
                    notices: Vec::new(),
                    files: batch.files.iter().filter(|_| takes_next()).cloned().collect(),
                });
                Ok(thinned.collect())
            }
        }
    }
}
