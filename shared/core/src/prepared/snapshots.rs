//! Snapshots of restricted tables and views. Each lists only files that the worker has judged or written.

use std::sync::Arc;

use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_model::{ApiError, Digest, Result};
use headgate_snapshot::{FileListing, Snapshot, SnapshotCache};
use headgate_table::policy::FileMode;
use quick_cache::sync::Cache;
use uuid::Uuid;

use super::obtain::{JobRunner, obtain};
use super::work::{SnapshotTarget, Target, WorkRequest};
use crate::outputs::Generation;
use crate::resolve::ResolvedTable;
use crate::versions::VersionPin;

const REMEMBERED_SNAPSHOTS: usize = 128;

/// The files of a snapshot that the worker prepared. Only [`PreparedSnapshots`] makes one.
pub struct PreparedListing(Arc<FileListing>);

impl PreparedListing {
    pub fn into_listing(self) -> Arc<FileListing> {
        self.0
    }
}

/// The source of prepared snapshots. It finds them, and has the worker prepare those that are missing.
pub struct PreparedSnapshots {
    snapshots: Arc<SnapshotCache>,
    runner: Arc<dyn JobRunner>,
    /// The snapshots that this process has read, by generation, file mode and the fingerprint of their commit.
    remembered: Cache<(Uuid, FileMode, Digest), Arc<Snapshot>>,
}

impl PreparedSnapshots {
    pub fn new(snapshots: Arc<SnapshotCache>, runner: Arc<dyn JobRunner>) -> Arc<Self> {
        Arc::new(Self { snapshots, runner, remembered: Cache::new(REMEMBERED_SNAPSHOTS) })
    }

    /// Obtains the listing of the target's files. `generation` is the table's current one, as the caller has just read
    /// it.
    pub async fn listing(
        self: &Arc<Self>,
        table: &Arc<ResolvedTable>,
        generation: Option<Generation>,
        target: SnapshotTarget,
        wait: &Wait,
    ) -> Result<PreparedListing> {
        let snapshot = self.snapshot(table, generation, &target, wait).await?;
        let store = self.snapshots.segment_store(table.copies().folder.uuid());
        let context = Arc::new((Arc::clone(self), Arc::clone(table), wait.clone()));
        let rebuild = move |broken: Arc<Snapshot>| {
            let context = Arc::clone(&context);
            let target = SnapshotTarget { broken: Some(broken.build), ..target.clone() };
            async move {
                let (prepared, table, wait) = &*context;
                prepared.snapshot(table, None, &target, wait).await
            }
            .boxed()
        };
        Ok(PreparedListing(FileListing::new(store, snapshot, Box::new(rebuild))))
    }

    /// A view as an earlier request saw it, for as long as that result is kept.
    pub async fn pinned_view(&self, view: &ResolvedTable, pin: &VersionPin) -> Result<PreparedListing> {
        let gone = || ApiError::invalid("The view has changed since this query began. Start the query again.");
        let generation = view.copies().open_to_read().await?.ok_or_else(gone)?;
        let found = self.find(&generation, FileMode::Plain, pin.fingerprint, None).await?.ok_or_else(gone)?;
        let mut snapshot = Arc::unwrap_or_clone(found);
        snapshot.commit.version = pin.version;
        let store = self.snapshots.segment_store(view.copies().folder.uuid());
        Ok(PreparedListing(FileListing::new(
            store,
            Arc::new(snapshot),
            Box::new(move |_| async move { Err(gone()) }.boxed()),
        )))
    }

    async fn snapshot(
        &self,
        table: &ResolvedTable,
        generation: Option<Generation>,
        target: &SnapshotTarget,
        wait: &Wait,
    ) -> Result<Arc<Snapshot>> {
        let fingerprint = target.commit.fingerprint()?;
        let look = |generation: Generation| {
            async move { self.find(&generation, target.mode, fingerprint, target.broken).await }.boxed()
        };
        let first_look = match generation {
            Some(generation) => look(generation).await?,
            None => None,
        };
        let request = || WorkRequest::prepare(table, Target::Snapshot(target.clone()));
        let mut snapshot = Arc::unwrap_or_clone(obtain(&*self.runner, table, wait, first_look, request, look).await?);
        // A view's rows are the same for all who see the same, but its version is each recipient's own.
        snapshot.commit = target.commit.clone();
        Ok(Arc::new(snapshot))
    }

    async fn find(
        &self,
        generation: &Generation,
        mode: FileMode,
        fingerprint: Digest,
        broken: Option<Uuid>,
    ) -> Result<Option<Arc<Snapshot>>> {
        let key = (generation.id, mode, fingerprint);
        let is_sound = |snapshot: &Arc<Snapshot>| Some(snapshot.build) != broken;
        if let Some(snapshot) = self.remembered.get(&key).filter(is_sound) {
            return Ok(Some(snapshot));
        }
        let stored = generation.snapshot(mode, Some(fingerprint)).await?.map(Arc::new).filter(is_sound);
        if let Some(snapshot) = &stored {
            self.remembered.insert(key, Arc::clone(snapshot));
        }
        Ok(stored)
    }
}
