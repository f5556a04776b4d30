//! The record of each folder's last Spark job, and where that job's objects lie.
//!
//! The records lie outside the folders' indexes, since a job must still be cancelled after its index is deleted.

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use headgate_core::{CopyIndex, INDEX_FOLDER, Resolver, Revision};
use headgate_model::{ApiError, Digest, Location, Result};
use headgate_storage::{Bucket, Precondition};
use serde::{Deserialize, Serialize};

use crate::objects::delete_under;
use crate::view_result::ViewResult;

/// One Spark job for one view under one resolved policy. It has all that is needed to start the job and to publish its
/// result, so neither depends on the recipient who asked first.
#[derive(Clone, Serialize, Deserialize)]
pub struct SparkRun {
    /// The name of the job's output among the copies, which is also its client token.
    pub name: Digest,
    pub folder: Digest,
    /// The location of that folder, which is in the work bucket.
    pub location: Location,
    pub revision: Revision,
    pub result: ViewResult,
    /// The ends of the names of the inputs that list what the result derives from.
    pub lineage_lists: Vec<String>,
    pub encryption: Option<Encryption>,
    /// The IAM policy that narrows the job's role.
    pub execution_policy: Option<String>,
    pub submitted_at: DateTime<Utc>,
    /// The time by which the job has ended, unless the service has lost it.
    pub deadline: DateTime<Utc>,
    /// The service's id for the job, once it has given one.
    pub job_run: Option<String>,
    /// Whether nobody wants the result any more.
    pub is_abandoned: bool,
    pub end: Option<RunEnd>,
}

/// The KMS key under which a job must write.
#[derive(Clone, Serialize, Deserialize)]
pub struct Encryption {
    pub key: Option<String>,
    pub is_dual_layer: bool,
}

/// When and how a run ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunEnd {
    pub at: DateTime<Utc>,
    pub failure: Option<ApiError>,
}

/// The result of reading a folder's record. A damaged record has an ETag and no run.
#[derive(Default)]
pub struct StoredRun {
    pub run: Option<SparkRun>,
    etag: Option<String>,
}

/// The records of all folders.
#[derive(Clone)]
pub struct SparkRuns {
    pub(super) bucket: Bucket,
}

impl SparkRun {
    /// Whether the job may still be writing a result that will be published.
    pub fn is_under_way(&self) -> bool {
        self.end.is_none() && self.is_wanted() && Utc::now() < self.deadline
    }

    pub(super) fn is_wanted(&self) -> bool {
        !self.is_abandoned && self.revision.is_of_this_code()
    }

    /// The job, as a cause names it.
    pub(super) fn label(&self) -> String {
        self.job_run.as_ref().map_or("a Spark job".to_owned(), |id| format!("the Spark job {id}"))
    }

    /// The key of the folder that the job writes. All objects in it have the run's name, and are collected together.
    pub(super) fn output_folder(&self) -> String {
        output_folder(&self.location, self.name)
    }

    pub(super) fn inputs_folder(&self) -> String {
        inputs_folder(self.folder, self.name)
    }

    /// The URI of a key in the work bucket.
    pub(super) fn uri_of(&self, key: &str) -> String {
        self.location.prefix.uri_of(key)
    }
}

pub(super) fn output_folder(copies: &Location, name: Digest) -> String {
    format!("{}{name}.spark/", copies.prefix.path())
}

pub(super) fn inputs_folder(folder: Digest, name: Digest) -> String {
    format!("{}{name}/", inputs_of_all_runs(folder))
}

fn inputs_of_all_runs(folder: Digest) -> String {
    format!("{INDEX_FOLDER}spark/inputs/{folder}/")
}

fn records_folder() -> String {
    format!("{INDEX_FOLDER}spark/runs/")
}

fn record_key(folder: Digest) -> String {
    format!("{}{folder}", records_folder())
}

impl SparkRuns {
    pub fn new(resolver: &Resolver) -> Self {
        Self { bucket: resolver.storage.bucket(&resolver.outputs.work_bucket) }
    }

    pub(super) fn index_of(&self, run: &SparkRun) -> CopyIndex {
        let bucket = self.bucket.clone();
        CopyIndex {
            folder: run.folder,
            location: run.location.clone(),
            revision: run.revision.clone(),
            index_bucket: bucket.clone(),
            bucket,
        }
    }

    /// The folders that have a record, each with the time at which that last changed.
    pub async fn folders(&self) -> Result<Vec<(Digest, DateTime<Utc>)>> {
        let prefix = records_folder();
        let records: Vec<_> = self.bucket.list(&prefix).try_collect().await?;
        Ok(records.iter().filter_map(|(key, time)| Some((Digest::parse(key.strip_prefix(&prefix)?)?, *time))).collect())
    }

    pub async fn read(&self, folder: Digest) -> Result<StoredRun> {
        let Some(fetched) = self.bucket.get(&record_key(folder), None).await? else { return Ok(StoredRun::default()) };
        Ok(StoredRun { run: serde_json::from_slice(&fetched.bytes).ok(), etag: Some(fetched.etag) })
    }

    /// Replaces the record that was read as `before`. Returns false if another writer came first.
    pub(super) async fn write(&self, run: &SparkRun, before: &StoredRun) -> Result<bool> {
        let body = serde_json::to_vec(run).map_err(ApiError::internal)?;
        let precondition = before.etag.as_deref().map_or(Precondition::Absent, Precondition::Unchanged);
        self.bucket.put(&record_key(run.folder), body, precondition).await
    }

    pub(super) async fn forget(&self, folder: Digest) -> Result<()> {
        self.bucket.delete(record_key(folder)).await
    }

    /// Deletes the inputs of all the folder's runs, also those of a worker that was cut off before it stored a record.
    pub(super) async fn delete_inputs(&self, folder: Digest) -> Result<()> {
        delete_under(&self.bucket, &inputs_of_all_runs(folder)).await.map(drop)
    }

    /// Forgets the folder's run. One that may still be going is marked instead, and the worker then cancels its job.
    pub async fn abandon(&self, folder: Digest) -> Result<()> {
        loop {
            let stored = self.read(folder).await?;
            let Some(run) = stored.run.as_ref().filter(|run| run.end.is_none() && Utc::now() < run.deadline) else {
                if stored.etag.is_some() {
                    self.forget(folder).await?;
                }
                break;
            };
            if self.write(&SparkRun { is_abandoned: true, ..run.clone() }, &stored).await? {
                break;
            }
        }
        self.delete_inputs(folder).await
    }
}
