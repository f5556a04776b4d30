//! Bringing a source file to the worker's disk.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use headgate_model::{ApiError, KmsKey, Result, cores};
use headgate_rewrite::{RowSelection, StagedFile};
use headgate_storage::DataReader;
use headgate_table::{DataFile, DeletionVector, past_limit};
use roaring::RoaringTreemap;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::scratch::scratch_folder;

/// A file's deletion vector, if it has one.
pub type OptionalVector = Option<Arc<DeletionVector>>;

/// Downloads a file to `path`, and reads the deletion vectors that say which of its rows are meant.
pub async fn stage(
    data: DataReader<'_>,
    file: &DataFile,
    rows: &RowSelection<OptionalVector>,
    path: &Path,
) -> Result<StagedFile> {
    let rows = match rows {
        RowSelection::Live(vector) => RowSelection::Live(data.deleted_rows(vector.as_deref()).await?),
        RowSelection::Recorded => RowSelection::Recorded,
        RowSelection::Retyped(rows) => RowSelection::Retyped(data.deleted_rows(rows.as_deref()).await?),
        RowSelection::Changed { before, after } => RowSelection::Changed {
            before: deleted_on_one_side(data, before.as_ref()).await?,
            after: deleted_on_one_side(data, after.as_ref()).await?,
        },
    };
    let kms_key = data.download(file, path).await?;
    Ok(StagedFile { path: path.to_owned(), file: file.clone(), rows, kms_key })
}

/// Reads a file's deleted rows before or after a commit. Returns `None` for a side where the file is not in the table.
async fn deleted_on_one_side(data: DataReader<'_>, side: Option<&OptionalVector>) -> Result<Option<RoaringTreemap>> {
    match side {
        Some(vector) => data.deleted_rows(vector.as_deref()).await.map(Some),
        None => Ok(None),
    }
}

/// The most megabytes of source files that are rewritten at a time. The files and their copies must fit the worker's
/// disk, and each copy must fit one upload.
const DISK_MEGABYTES: u32 = 4096;

static DISK: Semaphore = Semaphore::const_new(DISK_MEGABYTES as usize);

static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));

/// A source file in a folder of its own, which counts against the worker's disk until it is dropped.
pub struct Staged {
    input: Arc<StagedFile>,
    folder: TempDir,
    room: SemaphorePermit<'static>,
}

impl Staged {
    /// Waits for room on the disk, and downloads the file.
    pub async fn new(data: DataReader<'_>, file: &DataFile, rows: &RowSelection<OptionalVector>) -> Result<Self> {
        Self::for_copies(data, file, rows, 1).await
    }

    /// Does the same, with room for several copies as far as the disk has it.
    pub async fn for_copies(
        data: DataReader<'_>,
        file: &DataFile,
        rows: &RowSelection<OptionalVector>,
        copies: usize,
    ) -> Result<Self> {
        let megabytes = u32::try_from(file.size >> 20).ok().filter(|megabytes| *megabytes < DISK_MEGABYTES);
        let megabytes =
            megabytes.ok_or_else(|| past_limit("one of its files has 4 GiB or more, too much to rewrite"))?;
        let with_copies = (megabytes + 1).saturating_mul((copies as u32 + 1).div_ceil(2)).min(DISK_MEGABYTES);
        let room = DISK.acquire_many(with_copies).await.map_err(ApiError::internal)?;
        let folder = scratch_folder()?;
        let input = stage(data, file, rows, &folder.path().join("source")).await?;
        Ok(Self { input: Arc::new(input), folder, room })
    }

    /// The bytes that the file's copies may take together.
    pub fn room_for_copies(&self) -> u64 {
        ((2 * self.room.num_permits() as u64) << 20).saturating_sub(self.input.file.size)
    }

    pub fn kms_key(&self) -> Option<&KmsKey> {
        self.input.kms_key.as_ref()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Waits for a free core, and does blocking work on the file.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&StagedFile) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _core = CORES.acquire().await.map_err(ApiError::internal)?;
        let input = Arc::clone(&self.input);
        headgate_model::compute(move || work(&input)).await
    }
}
