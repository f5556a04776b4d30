//! The worker's events, and the parts that handle them.

use std::sync::Arc;

use chrono::TimeDelta;
use futures::FutureExt;
use headgate_api::ApiState;
use headgate_catalog::{JobQueue, RunJob};
use headgate_core::{LatestVersions, PreparedSnapshots, QueryPlanner, open_tables};
use headgate_model::Result;
use serde::Deserialize;

use crate::audit_rollup::AuditRollup;
use crate::collect::Collector;
use crate::copies::{AssistEvent, Copier};
use crate::iceberg::Converter;
use crate::jobs::JobExecutor;
use crate::spark::SparkRunner;
use crate::warm::{ObjectCreated, Warmer};

/// An invocation of the worker.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Event {
    /// A request or an operator has started a stored job.
    Run(RunJob),
    /// Another worker asks for help with the parts of a large job.
    Assist(AssistEvent),
    /// A commit has landed in a table's log.
    Commit { detail: ObjectCreated },
    /// The schedule asks for the unused copies to be collected.
    CollectCopies { collect_copies_older_than_seconds: u32 },
    /// The schedule asks for the audit records to be rolled into their Delta table.
    RollAudit { roll_audit_older_than_seconds: u32 },
    /// The schedule asks for the promises to be judged, for the pointers of Iceberg exports to be brought up to date, and for the Iceberg files to be
    /// deleted whose retirement is due within this many seconds.
    FollowTables { follow_tables_and_retire_within_seconds: u32 },
    /// A Spark job has ended. The event does not say which, so the worker looks at all that were going.
    SparkJobEnded { spark_job_ended: bool },
}

/// The worker's parts, which it builds at its cold start.
pub struct Worker {
    jobs: JobExecutor,
    collector: Collector,
    audit: AuditRollup,
    spark: Option<Arc<SparkRunner>>,
}

impl Worker {
    pub fn new(api: &ApiState) -> Result<Self> {
        let (resolver, snapshots) = open_tables(api)?;
        let storage = resolver.storage.clone();
        let latest = LatestVersions::new(&resolver, Arc::clone(&snapshots));
        let queue = JobQueue::new(api.catalog.clone(), api.aws.clone(), api.settings.process.function_name.clone());
        let runner = |settings| Arc::new(SparkRunner::new(&api.aws, settings, &resolver, Arc::clone(&snapshots)));
        let spark = api.settings.spark.as_ref().map(runner);
        let copier = Arc::new(Copier {
            resolver: resolver.clone(),
            companions: Vec::new(),
            catalog: api.catalog.clone(),
            storage,
            snapshots: Arc::clone(&snapshots),
            queue: queue.clone(),
            limits: api.settings.jobs,
            spark: spark.clone(),
        });
        let planner = Arc::new(QueryPlanner::new(&resolver, Arc::clone(&snapshots), copier.clone()));
        let converter = Arc::new(Converter {
            resolver: resolver.clone(),
            prepared: PreparedSnapshots::new(Arc::clone(&snapshots), copier.clone()),
            copier: Arc::clone(&copier),
            latest,
            credential_lifetime: api.settings.url_lifetime,
        });
        let warmer =
            Warmer { resolver: resolver.clone(), snapshots: Arc::clone(&snapshots), converter: Arc::clone(&converter) };
        Ok(Self {
            collector: Collector { resolver: resolver.clone(), snapshots, converter: Arc::clone(&converter) },
            jobs: JobExecutor { queue, resolver, copier, converter, planner, warmer },
            audit: AuditRollup::new(api),
            spark,
        })
    }

    /// Handles one event. The future is boxed, since an `async fn` is compiled anew in the binary that awaits it.
    pub fn handle(&self, event: Event) -> futures::future::LocalBoxFuture<'_, Result<()>> {
        let seconds = |count: u32| TimeDelta::seconds(count.into());
        match event {
            Event::Run(RunJob { job }) => async move { self.jobs.run(&job).await }.boxed_local(),
            Event::Assist(AssistEvent { assist }) => self.jobs.assist(assist).boxed_local(),
            Event::Commit { detail } => self.jobs.warmer.after_commit(detail).boxed_local(),
            Event::CollectCopies { collect_copies_older_than_seconds: age } => {
                self.collector.collect(seconds(age)).boxed_local()
            }
            Event::FollowTables { follow_tables_and_retire_within_seconds: ahead } => {
                // The event of a job's end may be lost, so this schedule looks at the Spark jobs too.
                async move { self.advance_spark_runs().await.and(self.collector.follow_tables(seconds(ahead)).await) }
                    .boxed_local()
            }
            Event::SparkJobEnded { .. } => self.advance_spark_runs().boxed_local(),
            Event::RollAudit { roll_audit_older_than_seconds: age } => self.audit.run(seconds(age)).boxed_local(),
        }
    }

    async fn advance_spark_runs(&self) -> Result<()> {
        match &self.spark {
            Some(spark) => spark.advance_all().await,
            None => Ok(()),
        }
    }
}
