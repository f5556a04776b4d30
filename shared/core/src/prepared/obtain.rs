//! The loop that obtains prepared work.

use futures::FutureExt;
use futures::future::BoxFuture;
use headgate_catalog::{JobQueue, Wait};
use headgate_model::{ApiError, Result};

use super::work::WorkRequest;
use crate::outputs::Generation;
use crate::resolve::ResolvedTable;

/// The most times that one caller has a job run. A job can end without its product being found, since a sweep may have
/// begun another generation.
const MOST_ROUNDS: usize = 4;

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
