//! Bringing a source file to the worker's disk.

use std::path::Path;
use std::sync::Arc;

use headgate_model::Result;
use headgate_rewrite::{RowSelection, StagedFile};
use headgate_storage::DataReader;
use headgate_table::{DataFile, DeletionVector};
use roaring::RoaringTreemap;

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
