//! What making copies needs, for the worker as a whole and for one job.

use std::sync::Arc;
use std::time::Duration;

use headgate_catalog::{Catalog, JobQueue, Wait};
use headgate_core::{Generation, Principal, ResolvedTable, Resolver};
use headgate_model::JobLimits;
use headgate_snapshot::{SegmentStore, SnapshotCache};
use headgate_storage::Storage;

use crate::spark::SparkRunner;

/// The longest time that a worker waits for another. It leaves the worker time to finish the part that it has begun.
const WORKER_TIMEOUT: Duration = Duration::from_secs(600);

/// The clients and limits with which the worker makes copies.
#[derive(Clone)]
pub struct Copier {
    pub resolver: Resolver,
    pub catalog: Catalog,
    pub storage: Storage,
    pub snapshots: Arc<SnapshotCache>,
    pub queue: JobQueue,
    pub limits: JobLimits,
    /// The way to Spark, if the deployment has large views.
    pub spark: Option<Arc<SparkRunner>>,
    /// The other recipients whose copies are made from the same reading of each file.
    pub companions: Vec<Principal>,
}

/// One job's table, and the generation into which it writes.
pub struct CopyJob<'a> {
    pub copier: &'a Copier,
    pub table: &'a ResolvedTable,
    pub generation: Generation,
    pub wait: &'a Wait,
}

impl CopyJob<'_> {
    /// The store for the file lists of the job's prepared snapshots.
    pub fn segment_store(&self) -> SegmentStore {
        self.copier.snapshots.segment_store(self.table.copies().folder.uuid())
    }
}

/// Starts the time for which one event may wait for other workers.
pub fn worker_wait() -> Wait {
    Wait::at_most(WORKER_TIMEOUT)
}
