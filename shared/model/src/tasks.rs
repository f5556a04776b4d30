//! Running work on other threads. A panic there comes back as an internal error.

use std::sync::LazyLock;

use futures::FutureExt;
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
    tokio::task::spawn_blocking(work).map(|outcome| outcome.map_err(ApiError::internal)?)
}

/// Starts a task at once, so that it goes on while its caller waits for a slow client.
pub fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    tokio::spawn(work.in_current_span()).map(|outcome| outcome.map_err(ApiError::internal)?)
}
