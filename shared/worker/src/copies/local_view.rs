//! Computing a view on the local disk, from one set of source versions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_core::ViewContent;
use headgate_model::{ApiError, KmsKey, Result};
use headgate_rewrite::{RowSelection, StagedFile, StagedSource, ViewRows, run_view, too_large};
use headgate_storage::{DataReader, FileParts, Storage};
use headgate_table::{DataFile, LogFile};

use crate::view_sources::{PrunedSource, pruned_sources};

const MOST_SOURCE_FILES: usize = 20_000;
/// The most separate ranges of files that are downloaded. Each takes a call to storage.
const MOST_RANGES: usize = 200_000;
const DOWNLOADS_IN_FLIGHT: usize = 8;
const FOOTERS_IN_FLIGHT: usize = 16;

/// A view's rows on the local disk, and the URIs of the objects that they were computed from.
pub struct ComputedView {
    pub rows: ViewRows,
    pub(super) sources: Vec<String>,
    /// The KMS key of the first source file that has one.
    pub(super) kms_key: Option<KmsKey>,
}

/// A source file, and its place on the disk.
struct Download {
    file: DataFile,
    path: PathBuf,
    /// The parts that the view reads, or `None` if the whole file is downloaded.
    parts: Option<FileParts>,
}

/// Downloads the view's sources at these commits into `folder`, and writes its rows there. `most_bytes` limits the sources
/// together, and again the result. The key for the rows is the first that a source file has.
pub async fn compute_view(
    storage: &Storage,
    content: &ViewContent,
    commits: &[LogFile],
    folder: &Path,
    most_bytes: u64,
) -> Result<ComputedView> {
    let mut pruned = pruned_sources(content, commits).await?;
    let mut downloads = list_downloads(&mut pruned, folder)?;
    if downloads.iter().flatten().map(|download| download.file.size).fold(0, u64::saturating_add) > most_bytes {
        narrow_to_columns(storage, &pruned, &mut downloads, most_bytes).await?;
    }
    let mut staged = Vec::new();
    let mut sources = Vec::new();
    for (source, downloads) in pruned.iter().zip(downloads) {
        let data = DataReader { storage, roots: &source.table.roots };
        sources.extend(downloads.iter().flat_map(|download| data.roots.uris_of(&download.file)));
        let staging = stream::iter(downloads).map(|download| download.stage(data));
        let inputs = staging.buffered(DOWNLOADS_IN_FLIGHT).try_collect().await?;
        staged.push(StagedSource { policy_plan: Arc::clone(&source.plan), inputs });
    }
    drop(pruned);
    let kms_key = staged.iter().flat_map(|source| &source.inputs).find_map(|input| input.kms_key.clone());
    Ok(ComputedView { kms_key, rows: run_view(&content.view, staged, folder, most_bytes).await?, sources })
}

/// Whether a view failed only because it is too much for one machine.
pub fn is_too_large(error: &ApiError) -> bool {
    error.message == too_large(String::new()).message
}

/// Lists the files to download for each source, and refuses a view that has too many.
fn list_downloads(sources: &mut [PrunedSource<'_>], folder: &Path) -> Result<Vec<Vec<Download>>> {
    let mut count = 0;
    let list = |source: &mut PrunedSource<'_>| {
        let mut downloads = Vec::new();
        while let Some(file) = source.next_file()? {
            count += 1;
            if count > MOST_SOURCE_FILES {
                return Err(too_large(format!("its sources have more than {MOST_SOURCE_FILES} files that may match")));
            }
            downloads.push(Download { file, path: folder.join(format!("source-{count}")), parts: None });
        }
        Ok(downloads)
    };
    sources.iter_mut().map(list).collect()
}

/// Narrows each download to the footer and the column chunks that are read. It stops at the first footer with which
/// these pass the limit.
async fn narrow_to_columns(
    storage: &Storage,
    sources: &[PrunedSource<'_>],
    downloads: &mut [Vec<Download>],
    most_bytes: u64,
) -> Result<()> {
    let mut bytes = 0_u64;
    let mut ranges = 0;
    for (source, downloads) in sources.iter().zip(downloads) {
        let data = DataReader { storage, roots: &source.table.roots };
        let scan = &source.scan;
        let choose = |file: DataFile| async move { data.choose_parts(&file, |footer| scan.byte_ranges(footer)).await };
        let files = Vec::from_iter(downloads.iter().map(|download| download.file.clone()));
        let mut chosen = stream::iter(files).map(choose).buffered(FOOTERS_IN_FLIGHT);
        for download in downloads {
            let Some(parts) = chosen.try_next().await? else { break };
            bytes = bytes.saturating_add(parts.bytes());
            ranges += parts.range_count();
            if bytes > most_bytes || ranges > MOST_RANGES {
                return Err(too_large(format!(
                    "its sources have more than {most_bytes} bytes or {MOST_RANGES} ranges in the columns that it reads"
                )));
            }
            download.parts = Some(parts);
        }
    }
    Ok(())
}

impl Download {
    async fn stage(self, data: DataReader<'_>) -> Result<StagedFile> {
        let Self { file, path, parts } = self;
        let rows = RowSelection::Live(data.deleted_rows(file.vector.as_deref()).await?);
        let kms_key = match parts {
            Some(parts) => data.download_parts(&file, &parts, &path).await?,
            None => data.download(&file, &path).await?,
        };
        Ok(StagedFile { path, file, rows, kms_key })
    }
}
