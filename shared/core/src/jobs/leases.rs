//! Starting jobs, running them under a lease, and waiting for them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::types::InvocationType;
use chrono::TimeDelta;
use futures::FutureExt;
use futures::future::{BoxFuture, Either, select};
use headgate_api::metrics::Metric;
use headgate_api::{ApiError, ErrorKind, Result};
use headgate_catalog::jobs::{Job, JobState, Leased, Progress};
use headgate_catalog::{Catalog, describe_sdk_error, is_refusal};
use tracing::Instrument;

use super::JobEvent;
use crate::offer::Wait;

const LEASE: TimeDelta = TimeDelta::seconds(45);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// Lambda accepts an event at once. The local gateway answers only when the job has ended.
const WAIT_FOR_START: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Progress>>);

impl Meter {
    fn change<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn get(&self) -> Progress {
        self.change(|progress| *progress)
    }

    pub fn expect(&self, files: u64) {
        self.change(|progress| progress.total += files);
    }

    pub fn advance(&self, files: u64) {
        self.change(|progress| progress.done += files);
    }

    pub fn reach(&self, done: u64) {
        self.change(|progress| progress.done = done);
    }
}

pub struct Jobs {
    catalog: Catalog,
    aws: SdkConfig,
    worker: Option<String>,
    lambda: OnceLock<aws_sdk_lambda::Client>,
}

impl Jobs {
    /// `worker` is the name of its function.
    pub fn new(catalog: Catalog, aws: SdkConfig, worker: Option<String>) -> Self {
        Self { catalog, aws, worker, lambda: OnceLock::new() }
    }

    /// Fails only if another try would not help. Otherwise the job's lease lapses, and whoever looks next starts it.
    pub(crate) async fn start(&self, event: JobEvent) -> Result<()> {
        let client = self.lambda.get_or_init(|| {
            aws_sdk_lambda::Client::from_conf(
                aws_sdk_lambda::config::Builder::from(&self.aws).timeout_config(TimeoutConfig::disabled()).build(),
            )
        });
        let payload = serde_json::to_vec(&event).unwrap_or_default();
        let invoke = client
            .invoke()
            .set_function_name(self.worker.clone())
            .invocation_type(InvocationType::Event)
            .payload(payload.into());
        let start = async {
            let error = invoke.send().await.err()?;
            let cause = describe_sdk_error(&error);
            tracing::warn!(error = cause, "the worker was not started");
            is_refusal(&error).then_some(cause)
        };
        match tokio::time::timeout(WAIT_FOR_START, tokio::spawn(start.in_current_span())).await {
            Ok(Ok(Some(cause))) => Err(ApiError::misconfigured(format!("Lambda: {cause}"))),
            _ => Ok(()),
        }
    }

    /// Finds a job, or creates it if `task` is given, and starts the worker if none has it.
    pub(crate) async fn lease_and_start(&self, id: &str, task: Option<String>) -> Result<Option<Job>> {
        let Some(Leased { job, must_start }) = self.catalog.lease_job(id, task, LEASE).await? else { return Ok(None) };
        // Also here, so that a worker which never starts shows.
        if must_start || job.state == JobState::Abandoned {
            Metric::JobAge.record(job.age().as_seconds_f64());
        }
        if must_start {
            self.start(JobEvent::Run { job: job.id.clone() }).await?;
        }
        Ok(Some(job))
    }

    /// Has the worker run a job, and waits until it has ended. The caller then looks for its product.
    pub(crate) async fn see_through(&self, id: &str, task: String, wait: &Wait) -> Result<()> {
        let (mut task, mut pause) = (Some(task), FIRST_PAUSE);
        loop {
            let leased = self.lease_and_start(id, task.take()).await;
            // Or the next request would wait out the lease of a job that nobody runs.
            if leased.as_ref().is_err_and(|error| error.kind == ErrorKind::Misconfigured) {
                drop(self.catalog.forget_job(id).await);
            }
            let Some(job) = leased? else { break };
            wait.progress.change(|progress| *progress = job.progress);
            if self.has_ended(job).await? {
                break;
            }
            pause = pause_for(wait, pause).await?;
        }
        Ok(())
    }

    /// The same for the worker, which does the work itself unless another is at it.
    pub(crate) async fn run_here<'a>(
        &self,
        id: &str,
        task: String,
        wait: &Wait,
        work: impl Fn() -> BoxFuture<'a, Result<()>>,
    ) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        while !self.attempt(id, task.clone(), &wait.progress, work()).await? {
            if let Some(job) = self.catalog.job(id).await? {
                wait.progress.change(|progress| *progress = job.progress);
            }
            pause = pause_for(wait, pause).await?;
        }
        Ok(())
    }

    /// False while another worker has the job.
    pub(crate) async fn attempt(
        &self,
        id: &str,
        task: String,
        meter: &Meter,
        work: BoxFuture<'_, Result<()>>,
    ) -> Result<bool> {
        match self.catalog.claim_job(id, Some(task), LEASE).await? {
            Some(Leased { must_start: true, .. }) => {
                let outcome = self.under_lease(id, meter, work).await;
                self.finish(id, meter, &outcome).await?;
                self.catalog.forget_job(id).await?;
                outcome.map(|()| true)
            }
            Some(Leased { job, .. }) => self.has_ended(job).await,
            None => Ok(true),
        }
    }

    /// `None` if another worker has the job, or it has ended.
    pub(crate) async fn claim(&self, id: &str) -> Result<Option<Job>> {
        Ok(self.catalog.claim_job(id, None, LEASE).await?.filter(|leased| leased.must_start).map(|leased| leased.job))
    }

    pub(crate) async fn under_lease(&self, id: &str, meter: &Meter, work: BoxFuture<'_, Result<()>>) -> Result<()> {
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                if let Err(error) = self.catalog.renew_lease(id, LEASE, meter.get()).await {
                    tracing::warn!(%error, "a lease was not renewed");
                }
            }
        };
        match select(without_panic(work), Box::pin(renew)).await {
            Either::Left((outcome, _)) | Either::Right((outcome, _)) => outcome,
        }
    }

    pub(crate) async fn finish(&self, id: &str, meter: &Meter, outcome: &Result<()>) -> Result<()> {
        let state = match outcome {
            Ok(()) => JobState::Done,
            Err(error) => JobState::Failed { error: serde_json::to_string(error).map_err(ApiError::internal)? },
        };
        Ok(self.catalog.finish_job(id, state, meter.get()).await?)
    }

    /// An end is reported once, so that the next request tries again: its cause may be gone.
    async fn has_ended(&self, job: Job) -> Result<bool> {
        if job.is_pending() {
            return Ok(false);
        }
        self.catalog.forget_job(&job.id).await?;
        match job.state {
            JobState::Failed { error } => Err(serde_json::from_str(&error).map_err(ApiError::internal)?),
            JobState::Abandoned => {
                Err(still_preparing().because("the job was started several times and never finished"))
            }
            _ => Ok(true),
        }
    }
}

/// A panic ends the job as an internal error, so that whoever waits for it gets a 500 and not "try again".
fn without_panic(work: BoxFuture<'_, Result<()>>) -> BoxFuture<'_, Result<()>> {
    let caught = AssertUnwindSafe(work).catch_unwind();
    caught.map(|outcome| outcome.unwrap_or_else(|_| Err(ApiError::internal("the job panicked")))).boxed()
}

/// Returns the next pause.
async fn pause_for(wait: &Wait, pause: Duration) -> Result<Duration> {
    if wait.is_over() {
        let Progress { done, total } = wait.progress.get();
        return Err(still_preparing().because(format!("{done} of {total} files are done")));
    }
    tokio::time::sleep(pause).await;
    Ok(LONGEST_PAUSE.min(pause * 3 / 2))
}

fn still_preparing() -> ApiError {
    ApiError::new(ErrorKind::Unavailable, "The table's files are being prepared. Try again.")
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
