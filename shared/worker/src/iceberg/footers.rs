//! Describing a table's own files by their footers. Many files are cut into parts, which further workers take up.
//!
//! A part ends at a file whose key says so, and its product names no snapshot. So a conversion that is started again
//! finds most of its parts done, also if the table has had commits meanwhile.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use headgate_core::Audience;
use headgate_iceberg::{ConversionFailure, DescribedFile, EntryBuilder, Misread, Schema, Stamp, Stored};
use headgate_model::records::Table;
use headgate_model::{ApiError, Digest, Result};
use headgate_storage::DataReader;
use headgate_table::{DataFile, TableConfiguration};
use serde::{Deserialize, Serialize};

use super::shards::key_of;
use crate::copies::{CopyJob, Part, PartKind, Parts};

/// The most footers that are read at a time.
pub const FOOTERS_IN_FLIGHT: usize = 96;
/// A part has this many times the files of a part of copies on average, and at most four times that.
const LARGER_THAN_COPIES: usize = 8;
const MOST_STATS_BYTES: usize = 32 << 20;

/// A file with its description, or with the reason why readers would misread it.
pub type Judged = (DataFile, std::result::Result<DescribedFile, Misread>);
/// The judged files of a version, in order.
pub type JudgedFiles<'a> = BoxStream<'a, Result<Judged>>;
type Files<'a> = BoxStream<'a, Result<DataFile>>;

/// Some files whose footers are to be read.
#[derive(Serialize, Deserialize)]
pub struct FooterPart {
    /// A hash of the table's locations. The product has whole URIs, so it is another one after a move.
    locations: Digest,
    config: String,
    schema: Schema,
    files: Vec<DataFile>,
}

/// The product of a part. Most files have one layout, so each file has the index of its own, and no copy of it.
#[derive(Default, Serialize, Deserialize)]
pub struct ReadFooters {
    layouts: Vec<Arc<Stored>>,
    files: Vec<(Judged, Option<usize>)>,
}

/// The reader of the footers of one version's files.
#[derive(Clone, Copy)]
pub struct FooterJudge<'a> {
    pub job: &'a CopyJob<'a>,
    pub config: &'a TableConfiguration,
    pub schema: &'a Schema,
    pub builder: &'a EntryBuilder<'a>,
}

impl<'a> FooterJudge<'a> {
    /// Judges `count` files, in order. The entries have no stamp and no deletes yet.
    pub async fn judge_all(self, mut files: Files<'a>, count: u64) -> Result<JudgedFiles<'a>> {
        let usual = LARGER_THAN_COPIES * self.job.copier.limits.part_files;
        if count <= 2 * usual as u64 {
            return Ok(self.judge_here(files));
        }
        let (config, locations) = (self.config.to_text()?, locations_of(self.job)?);
        let part = |files| FooterPart { locations, config: config.clone(), schema: self.schema.clone(), files };
        let (mut parts, mut waiting, mut stats_bytes) = (Parts::new(), Vec::new(), 0);
        while let Some(file) = files.try_next().await? {
            let is_last = key_of(&file).is_multiple_of(usual as u128);
            stats_bytes += file.stats_bytes;
            waiting.push(file);
            if is_last || waiting.len() >= 4 * usual || stats_bytes >= MOST_STATS_BYTES {
                parts.add(self.job, part(std::mem::take(&mut waiting))).await?;
                stats_bytes = 0;
            }
        }
        parts.add(self.job, part(waiting)).await?;
        Ok(parts.finish(self.job).await?.map_ok(|read| stream::iter(read.into_files()).map(Ok)).try_flatten().boxed())
    }

    fn judge_here(self, files: Files<'a>) -> JudgedFiles<'a> {
        files.map_ok(move |file| self.judge(file).boxed()).try_buffered(FOOTERS_IN_FLIGHT).boxed()
    }

    async fn judge(self, file: DataFile) -> Result<Judged> {
        let Self { job, config, schema, builder } = self;
        let data = DataReader { storage: &job.copier.storage, roots: job.table.roots() };
        let inspected = data.inspect(config, &file, true).await?;
        job.wait.progress.add_done(1);
        match builder.describe_own_file(&file, &inspected, Stamp::default()) {
            Ok(described) if job.table.iceberg_audience() == Audience::PyIceberg => {
                Ok((file, described.check_for_pyiceberg(schema).map(|()| described)))
            }
            Ok(described) => Ok((file, Ok(described))),
            Err(ConversionFailure::Misread(reason)) => Ok((file, Err(reason))),
            Err(ConversionFailure::Other(error)) => Err(error),
        }
    }
}

impl ReadFooters {
    fn add(mut self, (mut file, mut described): Judged) -> Self {
        let layout = described.as_mut().ok().and_then(|described| described.layout.take());
        let index = layout.map(|layout| {
            self.layouts.iter().position(|known| *known == layout).unwrap_or_else(|| {
                self.layouts.push(layout);
                self.layouts.len() - 1
            })
        });
        // The entry has all that is needed of the statistics.
        file.stats.take();
        self.files.push(((file, described), index));
        self
    }

    fn into_files(self) -> impl Iterator<Item = Judged> {
        self.files.into_iter().map(move |((file, described), index)| {
            let layout = index.and_then(|index| self.layouts.get(index).cloned());
            (file, described.map(|described| DescribedFile { layout, ..described }))
        })
    }
}

impl Part for FooterPart {
    const KIND: PartKind = PartKind::Footers;
    type Product = ReadFooters;

    fn files(&self) -> usize {
        self.files.len()
    }

    fn work<'a>(self, job: &'a CopyJob<'a>) -> BoxFuture<'a, Result<ReadFooters>> {
        let work = async move {
            if self.locations != locations_of(job)? {
                return Err(ApiError::unavailable("the table moved while it was converted"));
            }
            let (config, schema) = (&TableConfiguration::from_text(&self.config)?, &self.schema);
            let builder = &EntryBuilder::new(job.table.roots(), config, schema);
            let judged =
                FooterJudge { job, config, schema, builder }.judge_here(stream::iter(self.files).map(Ok).boxed());
            judged
                .try_fold(ReadFooters::default(), |read, file| std::future::ready(Ok::<_, ApiError>(read.add(file))))
                .await
        };
        work.boxed()
    }
}

fn locations_of(job: &CopyJob<'_>) -> Result<Digest> {
    let table = job.table.access().relation().as_table();
    Digest::of(&Vec::from_iter(table.into_iter().flat_map(Table::locations).map(|location| &location.prefix)))
}
