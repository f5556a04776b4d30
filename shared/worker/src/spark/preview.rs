//! What an operator is shown of a view that is too large to compute on their own machine.

use std::path::Path;

use chrono::{DateTime, Utc};
use headgate_core::{ResolvedTable, Resolver};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_rewrite::{ViewRows, read_written};

use super::output::result_keys;
use super::run::{RunEnd, SparkRuns};

/// The state of a view's last Spark job.
pub enum SparkPreview {
    /// No job has been submitted, or its result has been deleted.
    NoResult,
    Going {
        submitted_at: DateTime<Utc>,
    },
    Failed(ApiError),
    /// The first files of the result, and the time at which the versions of its sources were the latest.
    Rows {
        rows: ViewRows,
        submitted_at: DateTime<Utc>,
    },
}

/// Finds the view's last job, and downloads into `folder` at least `limit` rows of its result, or all that there are.
pub async fn preview_spark_result(
    resolver: &Resolver,
    view: &ResolvedTable,
    limit: usize,
    folder: &Path,
) -> Result<SparkPreview> {
    let index = view.copies();
    let stored = SparkRuns::new(resolver).read(index.folder).await?;
    let Some(run) = stored.run.filter(|run| run.is_wanted()) else { return Ok(SparkPreview::NoResult) };
    let submitted_at = run.submitted_at;
    let keys = match &run.end {
        None => return Ok(SparkPreview::Going { submitted_at }),
        Some(RunEnd { failure: Some(failure), .. }) => return Ok(SparkPreview::Failed(failure.clone())),
        Some(_) => match result_keys(index, &run).await {
            Err(error) if error.kind == ErrorKind::Misconfigured => return Ok(SparkPreview::NoResult),
            keys => keys?,
        },
    };
    let mut files = Vec::new();
    let mut found = 0;
    for key in keys {
        if found >= limit {
            break;
        }
        let path = folder.join(format!("result-{}", files.len()));
        if index.bucket.download(&key, &path).await?.is_none() {
            return Ok(SparkPreview::NoResult);
        }
        found += read_written(std::slice::from_ref(&path), limit)?.iter().map(|rows| rows.num_rows()).sum::<usize>();
        files.push(path);
    }
    Ok(SparkPreview::Rows { rows: ViewRows { fields: run.result.fields, files }, submitted_at })
}
