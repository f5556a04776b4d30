//! The course of a Spark run: submitting its job, finding that it has ended, and holding back the next one.
//!
//! Nobody waits for a job. A run is advanced by whoever looks next: the event of the job's end, a request for the view,
//! or the schedule. Every step can be done twice, and the record changes only by conditional writes.

use std::sync::Arc;

use aws_config::SdkConfig;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use headgate_core::{
    Generation, ResolvedTable, Resolver, SnapshotTarget, ViewContent, later_view_result, random_name, still_computing,
    view_state,
};
use headgate_model::metrics::Metric;
use headgate_model::{ApiError, Digest, ErrorKind, Result, SparkSettings};
use headgate_snapshot::SnapshotCache;
use headgate_storage::Storage;
use headgate_table::LogFile;

use super::execution_policy::execution_policy;
use super::inputs::InputWriter;
use super::output::{record_lineage, result_files};
use super::report::{Report, failure_of};
use super::run::{Encryption, RunEnd, SparkRun, SparkRuns, StoredRun, inputs_folder, output_folder};
use super::service::{JobState, SparkService};
use crate::objects::delete_under;
use crate::view_result::ViewResult;

/// The application's `QueueTimeoutMinutes` in the template, and half an hour for it to start and stop.
const LONGEST_DELAY: TimeDelta = TimeDelta::minutes(360 + 30);
/// The schedule does not read a record that has not changed for this long, which is past any deadline.
const LONGEST_WATCH: TimeDelta = TimeDelta::days(2);

/// The part of the worker that has Spark compute views.
pub struct SparkRunner {
    pub runs: SparkRuns,
    service: SparkService,
    storage: Storage,
    snapshots: Arc<SnapshotCache>,
    interval: TimeDelta,
    timeout: TimeDelta,
}

impl SparkRunner {
    pub fn new(aws: &SdkConfig, settings: &SparkSettings, resolver: &Resolver, snapshots: Arc<SnapshotCache>) -> Self {
        Self {
            runs: SparkRuns::new(resolver),
            service: SparkService::new(aws, settings.clone()),
            storage: resolver.storage.clone(),
            snapshots,
            interval: settings.interval,
            timeout: settings.timeout,
        }
    }

    /// Whether the view's last run has given the target's result. If not, the view may be computed now. It fails while a
    /// job is going, and for the interval after one: with that job's failure, if it failed and `retries` is not set.
    pub async fn has_computed(
        &self,
        view: &ResolvedTable,
        generation: &Generation,
        target: &SnapshotTarget,
        retries: bool,
    ) -> Result<bool> {
        let Some(run) = self.advance(view.copies().folder).await? else { return Ok(false) };
        let end = run.end.as_ref().ok_or_else(|| under_way(&run))?;
        let next_at = end.at + self.interval;
        let is_held_back = Utc::now() < next_at;
        if !run.is_wanted() || run.revision != view.copies().revision {
            return Ok(false);
        }
        if let Some(failure) = &end.failure {
            return if is_held_back && !retries { Err(failure.clone()) } else { Ok(false) };
        }
        if is_held_back || run.result.commits == target.sources {
            self.restore_listing(&run, generation, target, end.at).await?;
        }
        if later_view_result(view, generation, target).await?.is_some() {
            return Ok(true);
        }
        if is_held_back {
            let next_at = next_at.to_rfc3339_opts(SecondsFormat::Secs, true);
            return Err(still_computing(format!(
                "LargeViewIntervalMinutes holds the next Spark job back until {next_at}"
            )));
        }
        Ok(false)
    }

    /// Submits a job for the view at these commits of its sources. The error says that the job is going, or why it is not.
    pub async fn submit(
        &self,
        view: &ResolvedTable,
        content: &ViewContent,
        generation: &Generation,
        commits: &[LogFile],
    ) -> Result<()> {
        let folder = view.copies().folder;
        let before = self.runs.read(folder).await?;
        if let Some(other) = before.run.as_ref().filter(|run| run.end.is_none()) {
            return Err(under_way(other));
        }
        self.runs.delete_inputs(folder).await?;
        let run = self.write_inputs(view, content, commits).await?;
        // The record comes before the job, so that no job is ever started without one.
        if self.runs.write(&run, &before).await? {
            generation.move_stand_in_limit(run.deadline).await?;
        }
        match self.advance(folder).await? {
            Some(SparkRun { end: Some(end), .. }) => end.failure.map_or(Ok(()), Err),
            stored => Err(under_way(stored.as_ref().unwrap_or(&run))),
        }
    }

    /// Advances every run that may be going. One that fails stops no other, and the last such error is returned.
    pub async fn advance_all(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (folder, changed_at) in self.runs.folders().await? {
            if changed_at > Utc::now() - LONGEST_WATCH
                && let Err(error) = self.advance(folder).await
            {
                tracing::warn!(%error, %folder, "a Spark job was not looked after");
                outcome = Err(error);
            }
        }
        outcome
    }

    async fn write_inputs(&self, view: &ResolvedTable, content: &ViewContent, commits: &[LogFile]) -> Result<SparkRun> {
        let index = view.copies();
        let name = random_name()?;
        let mut inputs = InputWriter::new(&self.storage, index, name);
        let fields = inputs.write(content, commits).await?;
        let kms_key = inputs.kms_key.map(|key| key.in_region(&index.location.region)).transpose()?;
        let roots = content.sources.iter().flat_map(|source| source.roots.locations());
        let commit = LogFile::of_view(0, view_state(view, commits)?);
        Ok(SparkRun {
            name,
            folder: index.folder,
            location: index.location.clone(),
            revision: index.revision.clone(),
            result: ViewResult { fields, commits: commits.to_vec(), commit, created_at: content.view.view.created_at },
            lineage_lists: inputs.lineage_lists,
            encryption: kms_key.map(|key| Encryption { key: key.id, is_dual_layer: key.is_dual_layer }),
            execution_policy: execution_policy(
                &Vec::from_iter(roots.map(|root| &root.prefix)),
                index.location.prefix.bucket(),
                &inputs_folder(index.folder, name),
                &output_folder(&index.location, name),
            ),
            submitted_at: Utc::now(),
            deadline: Utc::now() + LONGEST_DELAY + self.timeout,
            job_run: None,
            is_abandoned: false,
            end: None,
        })
    }

    /// Takes the folder's run as far as it can go now, and returns its record.
    async fn advance(&self, folder: Digest) -> Result<Option<SparkRun>> {
        let stored = self.runs.read(folder).await?;
        let Some(run) = stored.run.as_ref().filter(|run| run.end.is_none()) else { return Ok(stored.run) };
        let is_overdue = Utc::now() >= run.deadline;
        let overdue = || ApiError::misconfigured(format!("{} had not ended by its deadline", run.label()));
        match &run.job_run {
            _ if !run.is_wanted() => self.discard(run, is_overdue).await?,
            None if is_overdue => self.end(run, &stored, Some(overdue())).await?,
            None => self.start(run, &stored).await?,
            Some(job_run) => match self.service.state(job_run).await {
                Ok(JobState::Succeeded) => match self.publish(run).await {
                    Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                    outcome => self.end(run, &stored, outcome.err()).await?,
                },
                Ok(JobState::Ended { state, details }) => {
                    let report = Report::read(&self.runs.bucket, run).await?;
                    self.end(run, &stored, Some(failure_of(run, report, &state, &details))).await?;
                }
                _ if is_overdue => {
                    self.service.cancel(job_run).await;
                    self.end(run, &stored, Some(overdue())).await?;
                }
                Ok(JobState::Going) => return Ok(stored.run),
                Err(error) => return Err(error),
            },
        }
        Ok(self.runs.read(folder).await?.run)
    }

    /// Starts the job. After a transient failure the record stays as it is, and the next try has the same client token.
    async fn start(&self, run: &SparkRun, stored: &StoredRun) -> Result<()> {
        match self.service.start(run).await {
            Ok(job_run) => {
                tracing::info!(job_run, folder = %run.folder, "a Spark job was submitted");
                self.runs.write(&SparkRun { job_run: Some(job_run), ..run.clone() }, stored).await.map(drop)
            }
            Err(error) if error.kind == ErrorKind::Unavailable => Err(error),
            Err(error) => self.end(run, stored, Some(error)).await,
        }
    }

    async fn publish(&self, run: &SparkRun) -> Result<()> {
        let index = self.runs.index_of(run);
        record_lineage(&index, run).await?;
        self.list_result(run, &index.open_to_write().await?, Utc::now()).await
    }

    async fn list_result(&self, run: &SparkRun, generation: &Generation, ended_at: DateTime<Utc>) -> Result<()> {
        let files = result_files(&self.storage, &generation.index, run).await?;
        generation.record(&[run.name]).await?;
        let took = (ended_at - run.submitted_at).to_std().unwrap_or_default();
        run.result.publish(&self.snapshots, generation, files, took).await
    }

    /// Lists a finished run's files again if its listing is lost or broken, which saves a job. Files that were erased or
    /// collected meanwhile give no listing.
    async fn restore_listing(
        &self,
        run: &SparkRun,
        generation: &Generation,
        target: &SnapshotTarget,
        ended_at: DateTime<Utc>,
    ) -> Result<()> {
        let listed = generation.published(target.form(), Some(run.result.commit.fingerprint()?)).await?;
        if listed.is_some_and(|listed| Some(listed.snapshot.build) != target.broken) {
            return Ok(());
        }
        match self.list_result(run, generation, ended_at).await {
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
            Err(error) => tracing::info!(%error, "the result of a Spark job was not listed again"),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Records the run's end. Only the one who does so deletes anything, since another may have seen a later state.
    async fn end(&self, run: &SparkRun, stored: &StoredRun, failure: Option<ApiError>) -> Result<()> {
        let end = RunEnd { at: Utc::now().min(run.deadline), failure: failure.clone() };
        if !self.runs.write(&SparkRun { end: Some(end), ..run.clone() }, stored).await? {
            return Ok(());
        }
        if let Some(error) = failure {
            tracing::warn!(%error, folder = %run.folder, "a Spark job failed");
            if error.kind.is_servers_fault() {
                Metric::FailedJobs.count();
            }
            if let Some(generation) = self.runs.index_of(run).open_to_read().await? {
                generation.limit_stand_in(DateTime::UNIX_EPOCH).await?;
            }
            delete_under(&self.runs.bucket, &run.output_folder()).await?;
        }
        delete_under(&self.runs.bucket, &run.inputs_folder()).await.map(drop)
    }

    /// Cancels a job whose result nobody wants. Once it has stopped writing, its objects and its record are deleted.
    async fn discard(&self, run: &SparkRun, is_overdue: bool) -> Result<()> {
        if let Some(job_run) = run.job_run.as_ref().filter(|_| !is_overdue)
            && matches!(self.service.state(job_run).await?, JobState::Going)
        {
            self.service.cancel(job_run).await;
            return Ok(());
        }
        delete_under(&self.runs.bucket, &run.output_folder()).await?;
        delete_under(&self.runs.bucket, &run.inputs_folder()).await?;
        if self.runs.read(run.folder).await?.run.is_some_and(|current| current.name == run.name) {
            self.runs.forget(run.folder).await?;
        }
        Ok(())
    }
}

fn under_way(run: &SparkRun) -> ApiError {
    let since = run.submitted_at.to_rfc3339_opts(SecondsFormat::Secs, true);
    still_computing(format!("{} was submitted at {since}, and has not ended", run.label()))
}
