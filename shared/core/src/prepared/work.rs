//! What a job is to do, and for whom. Job records hold these types as JSON, so their serialized names never change.

use headgate_api::TableAccess;
use headgate_catalog::{Catalog, Job, JobRequest, ResourcePath};
use headgate_model::{ApiError, Digest, Memory, Name, Result, SharedName};
use headgate_table::LogFile;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::targets::Target;
use crate::outputs::Audience;
use crate::query::Query;
use crate::resolve::ResolvedTable;

/// The recipient and the shared table for which a job runs. The worker checks the grant and resolves the policy anew.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    recipient: Name,
    recipient_id: Uuid,
    share: Name,
    table: SharedName,
    #[serde(default)]
    pub for_iceberg: bool,
    #[serde(default, skip_serializing_if = "Audience::is_default")]
    pub audience: Audience,
}

/// A job's principal and its work, as the job's record stores them.
#[derive(Serialize, Deserialize)]
pub struct Task {
    #[serde(flatten)]
    pub principal: Principal,
    #[serde(flatten)]
    pub work: Work,
}

/// The work that a job does. A `folder` names the folder of copies for which the job was asked, under the policy as it
/// was then.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// The slow part of an async query.
    Query(Query),
    /// Judging files and making copies.
    Prepare { folder: Digest, target: Target },
    /// Converting the latest version to Iceberg.
    Convert { folder: Digest },
    /// Preparing the latest version for every kind of client. The `companions` are other recipients of the table, whose
    /// copies are made on the way.
    Warm {
        #[serde(default)]
        companions: Vec<Principal>,
    },
}

/// A piece of work, and the job under which it runs.
pub struct WorkRequest {
    pub job: JobRequest,
    pub work: Work,
}

impl Principal {
    /// The most companions of one job. Each has an open file, and a place in the events for its helpers.
    pub const MOST_COMPANIONS: usize = 100;

    /// The principal of a Delta Sharing client with this access.
    pub fn of_access(access: &TableAccess) -> Self {
        Self {
            recipient: access.recipient().name.clone(),
            recipient_id: access.recipient().id,
            share: access.shared().share.clone(),
            table: access.shared().name.clone(),
            for_iceberg: false,
            audience: Audience::AllEngines,
        }
    }

    /// The companions of an access, among those that are warmed with it.
    pub fn companions_of(access: &TableAccess, all: &[TableAccess]) -> Vec<Self> {
        let others = all.iter().filter(|other| !std::ptr::eq(*other, access));
        others
            .filter(|other| other.relation().id() == access.relation().id())
            .take(Self::MOST_COMPANIONS)
            .map(Self::of_access)
            .collect()
    }

    pub fn of(table: &ResolvedTable) -> Self {
        Self {
            for_iceberg: table.iceberg_identity().is_some(),
            audience: table.iceberg_audience(),
            ..Self::of_access(table.access())
        }
    }

    /// Checks the recipient's grant again.
    pub async fn access(&self, catalog: &Catalog) -> Result<TableAccess> {
        let path = ResourcePath { share: Some(self.share.clone()), table: Some(self.table.clone()) };
        TableAccess::for_job(catalog, &self.recipient, self.recipient_id, &path).await
    }
}

impl Task {
    pub fn of(job: &Job) -> Result<Self> {
        serde_json::from_str(&job.task).map_err(ApiError::internal)
    }

    pub fn to_text(&self) -> Result<String> {
        serde_json::to_string(self).map_err(ApiError::internal)
    }
}

impl WorkRequest {
    /// The request to prepare a target. All recipients who see the same share its job.
    pub fn prepare(table: &ResolvedTable, target: Target) -> Result<Self> {
        let folder = table.copies().folder;
        let mut shared_by_all = target.clone();
        if let Target::Snapshot(snapshot) = &mut shared_by_all {
            // A table's version is also in its commit's name.
            snapshot.commit.version = 0;
        }
        // A refusal past the limit must end as soon as the provider lifts that limit.
        let inputs = table.content().with_inputs(Digest::of(&(folder, shared_by_all, table.copy_limit()))?)?;
        // Work that was past the memory may fit once the provider has given the functions more.
        let with_memory = Digest::of(&(inputs, Memory::of_process()))?;
        // A view has one computation at a time, and a table one survey. Otherwise each commit would start another.
        let id = match &target {
            Target::Snapshot(snapshot) if !snapshot.sources.is_empty() => format!("prepare-{folder}"),
            Target::Survey { depth, .. } => {
                format!("survey-{}", Digest::of(&(table.content().table()?.source.id, depth))?)
            }
            _ => format!("prepare-{inputs}"),
        };
        Self::new(table, id, Work::Prepare { folder, target }, Some(with_memory))
    }

    /// The request to convert a table to Iceberg. A folder has one conversion job at a time, so that each snapshot
    /// follows the one before. `commits` are the latest that the requester has seen, and without them a failure is not
    /// remembered.
    pub fn convert(table: &ResolvedTable, commits: Option<&[LogFile]>) -> Result<Self> {
        let folder = table.copies().folder;
        let inputs = |commits| table.content().with_inputs(Digest::of(&(commits, table.copy_limit()))?);
        let inputs = commits.map(inputs).transpose()?;
        Self::new(table, format!("convert-{folder}"), Work::Convert { folder }, inputs)
    }

    fn new(table: &ResolvedTable, id: String, work: Work, inputs: Option<Digest>) -> Result<Self> {
        let task = Task { principal: Principal::of(table), work };
        Ok(Self { job: JobRequest { id, task: task.to_text()?, inputs }, work: task.work })
    }
}
