//! Finding the updates in one commit that move a row into or out of a recipient's slice.
//!
//! The two images of an update may lie in different change files, one of them in a partition that the recipient does not
//! get. So all change files of the commit are read, and [`UpdateTally`] matches their images.
//!
//! Headgate does not know the table's key. In a commit that also updates hidden rows, it matches images by the visible
//! columns that the commit's updates left unchanged. An image without a match becomes a `delete` or an `insert`, so
//! apply a commit's deletes first.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use headgate_model::{Digest, Result};
use headgate_rewrite::{FileRewriter, RowSelection, StagedFile, UpdateTally};
use headgate_storage::DataReader;
use headgate_table::{DataFile, DeletionVector};
use roaring::RoaringTreemap;

use super::copier::CopyJob;
use super::file_judge::{FileJudge, SourceFile};
use super::stage::{OptionalVector, Staged};

const FILES_IN_FLIGHT: usize = 8;

/// Marks, in the change files among one commit's files, the images that are to become deletes and inserts.
pub async fn retype_crossing_updates(
    job: &CopyJob<'_>,
    judge: &FileJudge<'_>,
    commit: &mut [SourceFile],
) -> Result<()> {
    let mut files = Vec::from_iter(commit.iter_mut().filter(|source| matches!(source.rows, RowSelection::Recorded)));
    let Some(first) = files.first() else { return Ok(()) };
    let compiled = judge.compiled(first)?;
    let admitted = files.iter().map(|source| compiled.rewriter.admits(&source.file)).collect::<Result<Vec<_>>>()?;

    let shows_every_row = !compiled.plan.has_conditions_on_rows() && !admitted.contains(&false);
    if shows_every_row || !admitted.contains(&true) {
        return Ok(());
    }

    // A commit is in many windows, so the result is kept.
    let data_files = Vec::from_iter(files.iter().map(|source| source.file.clone()));
    let identities = Vec::from_iter(data_files.iter().map(|file| (&file.path, file.size, &file.partition_values)));
    let name = format!("updates-{}", Digest::of(&(compiled.digest, identities))?);
    let unmatched = match job.generation.read(&name).await? {
        Some(unmatched) => unmatched,
        None => {
            let unmatched = find_unmatched(judge.data, &compiled.rewriter, &data_files).await?;
            job.generation.write(&name, &unmatched).await?;
            unmatched
        }
    };
    for (source, rows) in files.iter_mut().zip(unmatched).filter(|(_, rows)| rows.is_some()) {
        source.rows = RowSelection::Retyped(rows);
    }
    Ok(())
}

/// Returns, for each file, the positions of its unmatched images, if it has any. Files past the end have none.
async fn find_unmatched(
    data: DataReader<'_>,
    rewriter: &Arc<FileRewriter>,
    files: &[DataFile],
) -> Result<Vec<OptionalVector>> {
    let tallies = files.iter().map(|file| {
        let rewriter = Arc::clone(rewriter);
        read_change_file(data, file, move |input| UpdateTally::of_file(&rewriter, input)).boxed()
    });
    let tallies: Vec<_> = stream::iter(Vec::from_iter(tallies)).buffered(FILES_IN_FLIGHT).try_collect().await?;
    let mut total = UpdateTally::default();
    tallies.iter().for_each(|tally| total.add(tally));
    if !total.may_cross() {
        return Ok(Vec::new());
    }

    let images = files.iter().zip(&tallies).map(|(file, tally)| {
        if !tally.has_visible_images() {
            return futures::future::ok(Vec::new()).boxed();
        }
        let rewriter = Arc::clone(rewriter);
        let total = total.clone();
        read_change_file(data, file, move |input| total.visible_images(&rewriter, input)).boxed()
    });
    let images: Vec<_> = stream::iter(Vec::from_iter(images)).buffered(FILES_IN_FLIGHT).try_collect().await?;
    let as_vector = |rows: &RoaringTreemap| (!rows.is_empty()).then(|| DeletionVector::of_rows(rows).map(Arc::new));
    total.unmatched(&images).iter().map(|rows| as_vector(rows).transpose()).collect()
}

async fn read_change_file<T: Send + 'static>(
    data: DataReader<'_>,
    file: &DataFile,
    read: impl FnOnce(&StagedFile) -> Result<T> + Send + 'static,
) -> Result<T> {
    Staged::new(data, file, &RowSelection::Recorded).await?.compute(read).await
}
