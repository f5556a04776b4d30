//! Running a stored job on a recipient's behalf. The grant is checked and the policy resolved anew.

use std::sync::Arc;

use futures::{FutureExt, TryStreamExt};
use headgate_catalog::{JobQueue, Wait};
use headgate_core::{
    IcebergTable, PageBounds, Principal, QueryPlanner, ResolvedTable, Resolver, Task, Work, is_still_computing,
};
use headgate_model::metrics::Metric;
use headgate_model::{ErrorKind, Result, metrics};
use headgate_table::StatsDetail;

use crate::copies::{Assist, Copier, CopyPart, PartKind, prepare_copies, work_on_parts, worker_wait};
use crate::iceberg::{Converter, FooterPart};
use crate::warm::Warmer;

/// The part of the worker that claims stored jobs, and gives each to the part that does its work.
pub struct JobExecutor {
    pub queue: JobQueue,
    pub resolver: Resolver,
    pub copier: Arc<Copier>,
    pub converter: Arc<Converter>,
    pub planner: Arc<QueryPlanner>,
    pub warmer: Warmer,
}

impl JobExecutor {
    /// Runs the job with this id and records its outcome, unless another worker has it.
    pub async fn run(&self, id: &str) -> Result<()> {
        let Some(claimed) = self.queue.claim(id).await? else { return Ok(()) };
        let Task { principal, work } = Task::of(&claimed.job)?;
        let mut wait = worker_wait();
        wait.retries_failures = matches!(work, Work::Warm { .. });
        let outcome =
            self.queue.run_claimed(&claimed, &wait.progress, self.execute(&principal, &work, &wait).boxed()).await;

        let failure = outcome.as_ref().err();
        let waits_for_spark = failure.is_some_and(is_still_computing);
        let has_failed = !waits_for_spark && failure.is_some_and(|error| error.kind.is_servers_fault());
        metrics::record(&[
            (Metric::JobAge, claimed.job.age().as_seconds_f64()),
            (Metric::FailedJobs, has_failed.into()),
        ]);
        if failure.is_some_and(|error| error.kind == ErrorKind::Internal) {
            Metric::InternalErrors.count();
        }
        tracing::info!(done = outcome.is_ok(), error = failure.map(ToString::to_string), "a job ended");

        if matches!(work, Work::Query(_)) && waits_for_spark {
            return self.queue.postpone(&claimed).await;
        }
        // After a transient fault an async query stays pending, and is started again when its lease lapses.
        if matches!(work, Work::Query(_)) && failure.is_some_and(|error| error.kind == ErrorKind::Unavailable) {
            return outcome;
        }
        self.queue.finish(&claimed, &wait.progress, &outcome).await
    }

    /// Takes up some parts of another worker's job.
    pub async fn assist(&self, assist: Assist) -> Result<()> {
        let table = self.resolve(&assist.principal).await?;
        let copier = Copier { companions: assist.companions.clone(), ..Copier::clone(&self.copier) };
        match assist.kind {
            PartKind::Copies => work_on_parts::<CopyPart>(&copier, &table, assist, &worker_wait()).await,
            PartKind::Footers => work_on_parts::<FooterPart>(&copier, &table, assist, &worker_wait()).await,
        }
    }

    async fn execute(&self, principal: &Principal, work: &Work, wait: &Wait) -> Result<()> {
        match work {
            Work::Prepare { folder, target } => match unless_refused(self.resolve(principal).await)? {
                Some(table) if table.copies().folder == *folder => {
                    prepare_copies(&self.copier, &table, target, wait).await
                }
                _ => Ok(()),
            },
            Work::Convert { folder } => match unless_refused(self.resolve_for_iceberg(principal).await)? {
                Some(table) if table.location.name == *folder => self.converter.convert(&table, wait).await,
                _ => Ok(()),
            },
            Work::Warm { companions } => self.warmer.warm(&self.resolve(principal).await?, companions, wait).await,
            Work::Query(query) => {
                let table = self.resolve(principal).await?;
                let answer = self.planner.answer(&table, query, &PageBounds::default(), wait).await?;
                // Reading every batch rebuilds any part of the cache that a poll would stumble over.
                answer.files.into_batches(StatsDetail::Columns).await?.try_for_each(|_| async { Ok(()) }).await
            }
        }
    }

    async fn resolve(&self, principal: &Principal) -> Result<Arc<ResolvedTable>> {
        if principal.for_iceberg {
            return Ok(self.resolve_for_iceberg(principal).await?.resolved);
        }
        self.resolver.resolve(principal.access(&self.resolver.catalog).await?).await
    }

    async fn resolve_for_iceberg(&self, principal: &Principal) -> Result<IcebergTable> {
        self.resolver.resolve_for_iceberg(principal.access(&self.resolver.catalog).await?, principal.audience).await
    }
}

/// Turns a refusal of a shared job's principal into `None`, since other recipients wait for the job too. If the
/// principal's access has changed, the job ends without a product and without an error, and one of them starts it
/// again. A refusal of one recipient must not be remembered for them all.
fn unless_refused<T>(resolved: Result<T>) -> Result<Option<T>> {
    match resolved {
        Err(error) if !error.kind.is_servers_fault() => Ok(None),
        resolved => resolved.map(Some),
    }
}
