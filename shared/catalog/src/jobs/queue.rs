//! Starting jobs, running them under a lease, and waiting for them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::types::InvocationType;
use futures::FutureExt;
use futures::future::BoxFuture;
use headgate_model::metrics::Metric;
use headgate_model::{ApiError, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use tracing::Instrument;
use uuid::Uuid;

use super::record::{Job, JobRequest, JobState};
use super::stored::LeaseAttempt;
use super::wait::{ProgressMeter, Wait, still_preparing};
use crate::aws::{describe_sdk_error, is_refusal};
use crate::catalog::Catalog;
use crate::lease::{Backoff, hold_while};

/// The longest wait for an invocation's reply. Lambda accepts an event at once. The local gateway answers only when the
/// job has ended.
const WAIT_FOR_START: Duration = Duration::from_secs(2);

/// The event that tells the worker to run a stored job.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunJob {
    pub job: String,
}

/// A job whose lease this worker holds.
pub struct ClaimedJob {
    pub job: Job,
    holder: Uuid,
}

/// The job records, and the Lambda function that runs them.
#[derive(Clone)]
pub struct JobQueue {
    catalog: Catalog,
    aws: SdkConfig,
    worker_function: Option<String>,
    lambda: Arc<OnceLock<aws_sdk_lambda::Client>>,
}

impl JobQueue {
    pub fn new(catalog: Catalog, aws: SdkConfig, worker_function: Option<String>) -> Self {
        Self { catalog, aws, worker_function, lambda: Arc::default() }
    }

    /// Sends the worker an event. The call fails only if another try would not help. After any other failure the job's
    /// lease lapses, and whoever looks next starts the job.
    pub async fn invoke_worker(&self, event: &impl Serialize) -> Result<()> {
        let client = self.lambda.get_or_init(|| {
            let config = aws_sdk_lambda::config::Builder::from(&self.aws).timeout_config(TimeoutConfig::disabled());
            aws_sdk_lambda::Client::from_conf(config.build())
        });
        let invoke = client
            .invoke()
            .set_function_name(self.worker_function.clone())
            .invocation_type(InvocationType::Event)
            .payload(serde_json::to_vec(event).map_err(ApiError::internal)?.into());
        let refusal = async {
            let error = invoke.send().await.err()?;
            let cause = describe_sdk_error(&error);
            tracing::warn!(error = cause, "the worker was not started");
            is_refusal(&error).then_some(cause)
        };
        match tokio::time::timeout(WAIT_FOR_START, tokio::spawn(refusal.in_current_span())).await {
            Ok(Ok(Some(cause))) => Err(ApiError::misconfigured(format!("Lambda: {cause}"))),
            _ => Ok(()),
        }
    }

    /// Finds or creates the job, and starts the worker if no worker has the job.
    pub async fn submit(&self, request: &JobRequest) -> Result<Option<Job>> {
        self.start_if_idle(&request.id, Some(request)).await
    }

    /// Finds a job, and starts the worker again if its lease has lapsed.
    pub async fn poll(&self, id: &str) -> Result<Option<Job>> {
        self.start_if_idle(id, None).await
    }

    async fn start_if_idle(&self, id: &str, request: Option<&JobRequest>) -> Result<Option<Job>> {
        let Some(LeaseAttempt { job, is_won }) = self.catalog.lease_job(id, request, None).await? else {
            return Ok(None);
        };
        // The age is recorded here as well as in the worker, so that a worker which never starts shows.
        if is_won || job.state == JobState::Abandoned {
            Metric::JobAge.record(job.age().as_seconds_f64());
        }
        if is_won {
            self.invoke_worker(&RunJob { job: job.id.clone() }).await?;
        }
        Ok(Some(job))
    }

    /// Has the worker run a job, and waits until it has ended. The caller then looks for its product.
    pub async fn submit_and_wait(&self, request: &JobRequest, wait: &Wait) -> Result<()> {
        let mut backoff = Backoff::default();
        let mut found = self.submit(request).await;
        loop {
            // If Lambda refused, the next request must not wait out the lease of a job that nobody runs.
            if found.as_ref().is_err_and(|error| error.kind == ErrorKind::Misconfigured) {
                drop(self.catalog.change_job(&request.id, Job::forgotten).await);
            }
            let Some(job) = found? else { return Ok(()) };
            wait.progress.set(job.progress);
            if !job.is_pending() {
                return self.report_end(&job, request).await;
            }
            wait.pause(&mut backoff).await?;
            found = self.poll(&request.id).await;
        }
    }

    /// Runs a job in this worker or, if another worker has it, waits until that one has ended it.
    pub async fn run_or_wait<'a>(
        &self,
        request: &JobRequest,
        wait: &Wait,
        work: impl Fn() -> BoxFuture<'a, Result<()>>,
    ) -> Result<()> {
        if wait.retries_failures {
            self.catalog.change_job(&request.id, |job| job.forgotten().filter(Job::remembers_failure)).await?;
        }
        let mut backoff = Backoff::default();
        while let Some(running) = self.try_run(request, &wait.progress, work()).await? {
            wait.progress.set(running.progress);
            wait.pause(&mut backoff).await?;
        }
        Ok(())
    }

    /// Runs a job in this worker, unless it has ended. While another worker has the job, returns its record.
    pub async fn try_run(
        &self,
        request: &JobRequest,
        meter: &ProgressMeter,
        work: BoxFuture<'_, Result<()>>,
    ) -> Result<Option<Job>> {
        let holder = Uuid::new_v4();
        match self.catalog.lease_job(&request.id, Some(request), Some(holder)).await? {
            Some(LeaseAttempt { job, is_won: true }) => {
                let claimed = ClaimedJob { job, holder };
                let outcome = self.run_claimed(&claimed, meter, work).await;
                self.finish(&claimed, meter, &outcome).await?;
                self.forget_end(&request.id).await?;
                outcome.map(|()| None)
            }
            Some(LeaseAttempt { job, .. }) if job.is_pending() => Ok(Some(job)),
            Some(LeaseAttempt { job, .. }) => self.report_end(&job, request).await.map(|()| None),
            None => Ok(None),
        }
    }

    /// Takes the job that an event names. Returns `None` if another worker has the job, or it has ended.
    pub async fn claim(&self, id: &str) -> Result<Option<ClaimedJob>> {
        let holder = Uuid::new_v4();
        let attempt = self.catalog.lease_job(id, None, Some(holder)).await?;
        Ok(attempt.filter(|attempt| attempt.is_won).map(|attempt| ClaimedJob { job: attempt.job, holder }))
    }

    /// Runs a claimed job's work, and keeps its lease and its progress up to date meanwhile.
    pub async fn run_claimed(
        &self,
        claimed: &ClaimedJob,
        meter: &ProgressMeter,
        work: BoxFuture<'_, Result<()>>,
    ) -> Result<()> {
        let renew = || async {
            match self.change_claimed(claimed, |job| job.renewed(claimed.holder, meter.get())).await {
                Ok(renewed) => renewed.is_some(),
                Err(error) => {
                    tracing::warn!(%error, "a lease was not renewed");
                    true
                }
            }
        };
        hold_while(without_panic(work), renew).await
    }

    /// Records a job's outcome, unless another worker has taken the job over.
    pub async fn finish(&self, claimed: &ClaimedJob, meter: &ProgressMeter, outcome: &Result<()>) -> Result<()> {
        let finished = |job: Job| job.finished(claimed.holder, meter.get(), outcome.as_ref().err());
        self.change_claimed(claimed, finished).await?;
        Ok(())
    }

    /// Leaves a job pending that waits for work elsewhere. Whoever finds its lease lapsed starts it again, as often as
    /// it takes.
    pub async fn postpone(&self, claimed: &ClaimedJob) -> Result<()> {
        self.change_claimed(claimed, |job| job.postponed(claimed.holder)).await.map(drop)
    }

    /// Changes a claimed job's record, unless the job was created anew for other inputs while this worker was stalled.
    async fn change_claimed(&self, claimed: &ClaimedJob, change: impl Fn(Job) -> Option<Job>) -> Result<Option<Job>> {
        let change_if_same = |job: Job| if job.has_inputs_of(&claimed.job) { change(job) } else { None };
        Ok(self.catalog.change_job(&claimed.job.id, change_if_same).await?)
    }

    /// Returns the outcome of a job that has ended. A failure on other inputs says nothing about this request.
    async fn report_end(&self, job: &Job, request: &JobRequest) -> Result<()> {
        if !job.remembers_failure() {
            self.forget_end(&job.id).await?;
        }
        if job.state == JobState::Abandoned {
            return Err(still_preparing().because("the job was started several times and never finished"));
        }
        job.failure().filter(|_| !job.is_outdated_for(request)).map_or(Ok(()), Err)
    }

    /// Forgets a job that has ended, unless it remembers a failure. Any other end is reported once, so that the next
    /// request tries again: the cause may be gone.
    async fn forget_end(&self, id: &str) -> Result<()> {
        self.catalog
            .change_job(id, |job| job.forgotten().filter(|job| !job.is_pending() && !job.remembers_failure()))
            .await?;
        Ok(())
    }
}

/// Turns a panic of the work into an internal error, so that whoever waits for the job gets a 500 and not "try again".
fn without_panic(work: BoxFuture<'_, Result<()>>) -> BoxFuture<'_, Result<()>> {
    let caught = AssertUnwindSafe(work).catch_unwind();
    caught.map(|outcome| outcome.unwrap_or_else(|_| Err(ApiError::internal("the job panicked")))).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_job_that_panics_ends_in_an_internal_error() {
        let error = without_panic(async { panic!("a fault of our own") }.boxed()).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Internal);
        assert!(without_panic(async { Ok(()) }.boxed()).await.is_ok());
    }
}
