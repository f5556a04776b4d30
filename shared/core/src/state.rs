//! What a function that reads tables builds at its cold start. Handlers take the whole, and give each step its own part.

use std::sync::Arc;

use headgate_api::{ApiState, FunctionState, RequestContext};
use headgate_catalog::{JobQueue, Wait};
use headgate_model::Result;
use headgate_snapshot::SnapshotCache;
use headgate_storage::{SigningRole, Storage};

use crate::answer::QueryPlanner;
use crate::outputs::OutputRoots;
use crate::resolve::{LatestVersions, Resolver};
use crate::response::worker_timeout;

/// The parts of the request path, with the caches that they keep between requests.
pub struct AppState {
    pub(crate) api: &'static ApiState,
    pub(crate) resolver: Resolver,
    pub(crate) snapshots: Arc<SnapshotCache>,
    pub(crate) latest: LatestVersions,
    pub(crate) planner: QueryPlanner,
    pub(crate) signing_role: SigningRole,
    pub(crate) jobs: JobQueue,
}

impl FunctionState for AppState {
    fn build(api: &'static ApiState) -> Result<&'static Self> {
        let settings = &api.settings;
        let (resolver, snapshots) = open_tables(api)?;
        let latest = LatestVersions::new(&resolver, Arc::clone(&snapshots));
        let jobs = JobQueue::new(api.catalog.clone(), api.aws.clone(), settings.worker_function.clone());
        let planner = QueryPlanner::new(&resolver, Arc::clone(&snapshots), Arc::new(jobs.clone()));
        let signing_role = SigningRole::new(&resolver.storage, settings.signing_role.clone(), settings.url_lifetime);
        Ok(Box::leak(Box::new(Self { api, resolver, snapshots, latest, planner, signing_role, jobs })))
    }
}

impl AppState {
    /// Starts the time for which this request may wait for the worker.
    pub(crate) fn wait_for(&self, request: &RequestContext) -> Wait {
        Wait::at_most(worker_timeout(&self.api.settings.response, request))
    }
}

/// The resolver and the snapshot cache that the settings describe. The worker starts from the same two.
pub fn open_tables(api: &ApiState) -> Result<(Resolver, Arc<SnapshotCache>)> {
    let settings = &api.settings;
    let storage = Storage::new(&api.aws, &settings.storage);
    let outputs =
        OutputRoots::new(storage.own_bucket(settings.work_bucket.get()?)?, settings.iceberg_prefixes.as_deref())?;
    let work_bucket = storage.bucket(&outputs.work_bucket);
    let snapshots =
        SnapshotCache::new(&api.dynamodb, settings.cache_table.get()?, work_bucket, settings.segment_files)?;
    Ok((Resolver::new(api.catalog.clone(), storage, outputs, settings.copy_limit), Arc::new(snapshots)))
}
