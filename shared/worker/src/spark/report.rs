//! The report that a Spark job leaves beside its rows, and what a job's failure means.

use headgate_model::{ApiError, Result};
use headgate_storage::Bucket;
use headgate_table::policy::refusal;
use headgate_table::unreadable;
use serde::Deserialize;

use super::run::SparkRun;

/// How far a job has come. The script puts no value of a table into it.
#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Report {
    Started,
    /// The names of the files under `rows/`, in the order of the rows.
    Succeeded {
        files: Vec<String>,
    },
    Failed {
        fault: Fault,
        cause: String,
    },
}

/// Where the fault for a job's failure lies.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The view's or a policy's SQL cannot be run, or fails on a row.
    Sql,
    /// A source's log or one of its files cannot be read.
    Table,
    Other,
}

impl Report {
    /// Reads a run's report. One that is damaged says only that the script has started.
    pub async fn read(bucket: &Bucket, run: &SparkRun) -> Result<Option<Self>> {
        let stored = bucket.get(&format!("{}report", run.output_folder()), None).await?;
        Ok(stored.map(|stored| serde_json::from_slice(&stored.bytes).unwrap_or(Self::Started)))
    }
}

/// The error for a job that ended in this state without a result. `details` are the service's own.
pub fn failure_of(run: &SparkRun, report: Option<Report>, state: &str, details: &str) -> ApiError {
    let job = run.label();
    match report {
        Some(Report::Failed { fault, cause }) => {
            let cause = format!("{job} failed: {cause}");
            match fault {
                Fault::Sql => refusal(cause),
                Fault::Table => unreadable("its log or one of its data files is missing or damaged").because(cause),
                Fault::Other => ApiError::misconfigured(cause),
            }
        }
        // The script has read no table yet, so the details can quote none.
        None => ApiError::misconfigured(format!("{job} ended as {state} before its script began: {details}")),
        Some(_) => ApiError::misconfigured(format!(
            "{job} ended as {state} while its script ran, as when it runs out of memory or passes \
             LargeViewTimeoutMinutes. \"aws emr-serverless get-job-run\" has the details"
        )),
    }
}
