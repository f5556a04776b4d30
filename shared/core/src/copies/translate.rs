//! From one source file to what the recipient gets in its place: nothing, the file, or a copy.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use headgate_api::{ApiError, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::engine::{Input, Outcome, Plan, Rewriter, Rows};
use super::ledger::Book;
use crate::bucket::Precondition;
use crate::data::Data;
use crate::digest::Digest;
use crate::footer::statistics;
use crate::policy::{Layout, Shape};
use crate::sign::outside_roots;
use crate::table::{DataFile, Roots, Vector, past_limit};
use crate::{compute, cores, scratch};

/// These stand in a copy's place, so that the source file is not read again to learn the same.
const NOTHING: &[u8] = b"nothing";
const ORIGINAL: &[u8] = b"original";
/// Files and their copies must fit the worker's disk, and a copy one upload.
const DISK_MEGABYTES: u32 = 4096;
const WRITE_ATTEMPTS: usize = 3;

static DISK: Semaphore = Semaphore::const_new(DISK_MEGABYTES as usize);
static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// For the caller, to put the results in order.
    pub position: u64,
    /// An index into the translator's shapes.
    pub shape: usize,
    pub file: DataFile,
    pub rows: Rows<Option<Arc<Vector>>>,
}

impl Unit {
    pub fn live(position: u64, shape: usize, file: DataFile) -> Self {
        Self { position, shape, rows: Rows::Live(file.vector.clone()), file }
    }
}

pub struct Translator {
    pub book: Book,
    pub shapes: Vec<Compiled>,
    source_roots: Roots,
}

pub struct Compiled {
    pub shape: Arc<Shape>,
    plan: Arc<dyn Plan>,
    digest: Digest,
}

impl Translator {
    pub fn new(book: Book, rewriter: &dyn Rewriter, source_roots: &Roots, shapes: Vec<Arc<Shape>>) -> Result<Self> {
        let compile = |shape: Arc<Shape>| Ok(Compiled { plan: rewriter.plan(&shape)?, digest: shape.digest()?, shape });
        Ok(Self {
            book,
            shapes: shapes.into_iter().map(compile).collect::<Result<_>>()?,
            source_roots: source_roots.clone(),
        })
    }

    fn compiled(&self, unit: &Unit) -> Result<&Compiled> {
        self.shapes.get(unit.shape).ok_or_else(|| ApiError::internal("a file has no schema to be read with"))
    }

    fn data(&self) -> Data<'_> {
        Data { buckets: &self.book.ledger.tables.buckets, roots: &self.source_roots }
    }

    /// `None` where the answer needs storage.
    pub fn decide(&self, unit: &Unit) -> Result<Option<Option<DataFile>>> {
        let Compiled { shape, plan, .. } = self.compiled(unit)?;
        if !plan.admits(&unit.file)? {
            return Ok(Some(None));
        }
        if !self.source_roots.hold(&unit.file) {
            return Err(outside_roots());
        }
        let is_shown_as_it_is = match shape.layout {
            Layout::Selected => unit.file.vector.as_ref().is_none_or(|vector| vector.is_inline()),
            _ => {
                matches!(unit.rows, Rows::Live(None) | Rows::Recorded)
                    && shape.may_show_originals()
                    && shape.only_selects
            }
        };
        Ok(is_shown_as_it_is.then(|| Some(original(shape, &unit.file))))
    }

    /// With the name of the object that holds the result.
    pub async fn translate(&self, unit: &Unit) -> Result<(Option<DataFile>, Option<Digest>)> {
        let (Compiled { shape, plan, digest }, file) = (self.compiled(unit)?, &unit.file);
        if let Some(vector) = file.vector.as_ref().filter(|_| shape.layout == Layout::Selected) {
            return Ok((Some(original(shape, file).with_vector(Some(self.data().inlined(vector).await?))), None));
        }
        let name = Digest::of(&(digest, &file.path, file.size, &file.partition_values, &unit.rows))?;
        let (ledger, key) = (self.book.ledger, self.book.ledger.key_of(name));
        let mut tail = ledger.bucket().tail(&key).await?;
        // S3 can refuse a conditional write for a racing one that then fails too.
        for _ in 0..WRITE_ATTEMPTS {
            if tail.is_some() {
                break;
            }
            self.write_copy(plan, unit, &key).await?;
            // Whoever wrote first, the object there is the copy.
            tail = ledger.bucket().tail(&key).await?;
        }
        let mut tail = tail.ok_or_else(|| ApiError::unavailable("a copy was gone as soon as it was written"))?;
        let shown = match &*tail.bytes {
            NOTHING => None,
            ORIGINAL => Some(original(shape, file)),
            _ => {
                let size = tail.size;
                let stats = statistics(&ledger.bucket().footer(&key, &mut tail).await?, &shape.stored());
                let copy = DataFile::new(ledger.path_of(name), size, file.time).with_stats(Some(stats));
                Some(DataFile { origin: Some(file.key()), ..copy.with_partition_values(shape.shown_partition(file)) })
            }
        };
        Ok((shown, Some(name)))
    }

    async fn write_copy(&self, plan: &Arc<dyn Plan>, unit: &Unit, key: &str) -> Result<()> {
        let megabytes = u32::try_from(unit.file.size >> 20).ok().filter(|megabytes| *megabytes < DISK_MEGABYTES);
        let megabytes =
            megabytes.ok_or_else(|| past_limit("one of its files has 4 GiB or more, too much to rewrite"))?;
        let _room = DISK.acquire_many(megabytes + 1).await.map_err(ApiError::internal)?;
        let folder = scratch::folder()?;
        let input = stage(self.data(), &unit.file, &unit.rows, &folder.path().join("source")).await?;
        let output = folder.path().join("copy");

        let core = CORES.acquire().await.map_err(ApiError::internal)?;
        let (plan, path) = (Arc::clone(plan), output.clone());
        let outcome = compute(move || plan.rewrite(&input, &path)).await?;
        drop(core);
        tracing::info!(?outcome, source_bytes = unit.file.size, "a file was rewritten");
        let bucket = self.book.ledger.bucket();
        let note = |text| bucket.put(key, Bytes::from_static(text).into(), Precondition::Absent);
        match outcome {
            Outcome::Nothing => note(NOTHING).await.map(drop),
            Outcome::Original => note(ORIGINAL).await.map(drop),
            Outcome::Written { .. } => bucket.upload(key, &output).await.map(drop),
        }
    }
}

/// Brings a file and its vectors to this machine.
pub async fn stage(data: Data<'_>, file: &DataFile, rows: &Rows<Option<Arc<Vector>>>, path: &Path) -> Result<Input> {
    let side = |vector: &Option<Option<Arc<Vector>>>| {
        let vector = vector.clone();
        async move {
            match vector {
                Some(vector) => data.deleted_rows(vector.as_deref()).await.map(Some),
                None => Ok(None),
            }
        }
    };
    let rows = match rows {
        Rows::Live(vector) => Rows::Live(data.deleted_rows(vector.as_deref()).await?),
        Rows::Recorded => Rows::Recorded,
        Rows::Changed { before, after } => Rows::Changed { before: side(before).await?, after: side(after).await? },
    };
    data.download(file, path).await?;
    Ok(Input { path: path.to_owned(), file: file.clone(), rows })
}

/// Without its row ids, which count the rows of other files.
fn original(shape: &Shape, file: &DataFile) -> DataFile {
    let mut shown = DataFile::new(file.path.to_string(), file.size, file.time);
    shown.origin = Some(file.key());
    shown.vector = file.vector.clone();
    if shape.only_selects {
        shown.partition_values = Arc::clone(&file.partition_values);
        return shown.with_stats(file.stats().map(str::to_owned));
    }
    shown
        .with_partition_values(shape.shown_partition(file))
        .with_stats(file.stats().and_then(|stats| shown_stats(shape, stats)))
}

fn shown_stats(shape: &Shape, stats: &str) -> Option<String> {
    let Value::Object(mut stats) = serde_json::from_str(stats).ok()? else { return None };
    stats.retain(|key, value| match (key.as_str(), value) {
        ("minValues" | "maxValues" | "nullCount", Value::Object(columns)) => {
            columns.retain(|name, _| shape.shows_unmasked(name));
            true
        }
        (key, value) => key == "numRecords" && value.is_u64(),
    });
    Some(Value::Object(stats).to_string())
}
