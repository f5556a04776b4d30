//! The loop that obtains prepared work.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use headgate_catalog::{JobQueue, Wait};
use headgate_model::{ApiError, ErrorKind, Result};

use super::work::WorkRequest;
use crate::outputs::Generation;
use crate::resolve::ResolvedTable;

/// The most times that one caller has a job run. A job can end without its product being found, since a sweep may have
/// begun another generation.
const MOST_ROUNDS: usize = 4;
/// How long a request waits for the verification of an earlier result, beyond its wait for the current one.
const FALLBACK_WAIT: Duration = Duration::from_secs(5);
const STILL_COMPUTING: &str = "The view is being computed, which can take a long time. Try again later.";

/// The error with which a job ends that has left a view to Spark. Nobody waits for that.
pub fn still_computing(cause: String) -> ApiError {
    ApiError::new(ErrorKind::Unavailable, STILL_COMPUTING).because(cause)
}

/// Whether an error is [`still_computing`]. It is known by its message, which a job's record keeps.
pub fn is_still_computing(error: &ApiError) -> bool {
    error.message == STILL_COMPUTING
}

/// A way to get a job done. A request has the worker run it, and the worker runs it itself.
pub trait JobRunner: Send + Sync {
    /// Has the job run, and returns once it has ended.
    fn run<'a>(
        &'a self,
        table: &'a ResolvedTable,
        request: &'a WorkRequest,
        wait: &'a Wait,
    ) -> BoxFuture<'a, Result<()>>;
}

impl JobRunner for JobQueue {
    fn run<'a>(&'a self, _: &'a ResolvedTable, request: &'a WorkRequest, wait: &'a Wait) -> BoxFuture<'a, Result<()>> {
        self.submit_and_wait(&request.job, wait).boxed()
    }
}

/// Returns `first_look` if that found the work's product. Otherwise it has the work done, and looks again in the
/// generation that is then the current one.
pub async fn obtain<'a, T>(
    runner: &dyn JobRunner,
    table: &ResolvedTable,
    wait: &Wait,
    first_look: Option<T>,
    request: impl FnOnce() -> Result<WorkRequest>,
    look_again: impl Fn(Generation) -> BoxFuture<'a, Result<Option<T>>>,
) -> Result<T> {
    if let Some(product) = first_look {
        return Ok(product);
    }
    let request = request()?;
    for _ in 0..MOST_ROUNDS {
        runner.run(table, &request, wait).await?;
        if let Some(generation) = table.copies().open_to_read().await?
            && let Some(product) = look_again(generation).await?
        {
            return Ok(product);
        }
    }
    Err(ApiError::unavailable("the worker's product was not found"))
}

/// Obtains a view's current result or, if computing that outlasts the wait or is left to Spark, gives the `newest` one
/// that has finished. Its successor is then computed meanwhile. `took` is how long the newest result took, and where the
/// wait is shorter than that, the request only starts the job.
pub async fn current_or_newest<'a, T>(
    wait: &Wait,
    took: Option<Duration>,
    current: impl FnOnce(Wait) -> BoxFuture<'a, Result<T>>,
    newest: impl Fn(Wait) -> BoxFuture<'a, Result<Option<T>>>,
) -> Result<T> {
    let is_slow = took.is_some_and(|took| took > wait.time_left());
    if is_slow && let Some(fallback) = newest(Wait::at_most(FALLBACK_WAIT)).await? {
        return match current(Wait::at_most(Duration::ZERO)).await {
            Err(error) if error.kind == ErrorKind::Unavailable => Ok(fallback),
            outcome => outcome,
        };
    }
    let has_timed_out = |error: &ApiError| !is_slow && error.kind == ErrorKind::Unavailable && wait.is_over();
    match current(wait.clone()).await {
        Err(error) if has_timed_out(&error) || is_still_computing(&error) => {
            newest(Wait::at_most(FALLBACK_WAIT)).await?.ok_or(error)
        }
        outcome => outcome,
    }
}
