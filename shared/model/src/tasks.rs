//! Running work on other threads. A panic there comes back as an internal error.

use std::sync::LazyLock;

use futures::FutureExt;
use tokio::task::JoinError;
use tracing::Instrument;

use crate::error::{ApiError, Result};

/// The number of cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Starts a long computation on a thread of its own, at once.
pub fn compute<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    tokio::task::spawn_blocking(work).map(|outcome| outcome.map_err(task_failed)?)
}

/// Starts a task at once, so that it goes on while its caller waits for a slow client.
pub fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    tokio::spawn(work.in_current_span()).map(|outcome| outcome.map_err(task_failed)?)
}

/// Converts the error of a task that did not finish. Its text has the panic's message, which can quote a value.
pub fn task_failed(error: JoinError) -> ApiError {
    ApiError::internal(if error.is_panic() { "a task panicked" } else { "a task was cancelled" }).quoting(error)
}
