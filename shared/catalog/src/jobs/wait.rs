//! Waiting for jobs, and counting their progress.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use headgate_model::{ApiError, ErrorKind, Result};
use tokio::time::Instant;

use super::record::Progress;
use crate::lease::Backoff;

/// A job's progress, shared between the work that counts it and whoever reports it.
#[derive(Clone, Default)]
pub struct ProgressMeter(Arc<Mutex<Progress>>);

impl ProgressMeter {
    fn change<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn get(&self) -> Progress {
        self.change(|progress| *progress)
    }

    pub(super) fn set(&self, to: Progress) {
        self.change(|progress| *progress = to);
    }

    pub fn add_to_total(&self, files: u64) {
        self.change(|progress| progress.total += files);
    }

    pub fn add_done(&self, files: u64) {
        self.change(|progress| progress.done += files);
    }

    pub fn set_done(&self, files: u64) {
        self.change(|progress| progress.done = files);
    }
}

/// The deadline until which a request or a job may wait for other jobs, and the progress of those jobs.
#[derive(Clone)]
pub struct Wait {
    deadline: Instant,
    pub progress: ProgressMeter,
    /// Whether a remembered failure is tried again at once, as it is when an operator asks for the work.
    pub retries_failures: bool,
}

impl Wait {
    pub fn at_most(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, progress: ProgressMeter::default(), retries_failures: false }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Pauses before the next look at a job, or fails with "try again" if the time is up.
    pub(super) async fn pause(&self, backoff: &mut Backoff) -> Result<()> {
        if self.is_over() {
            let Progress { done, total } = self.progress.get();
            return Err(still_preparing().because(format!("{done} of {total} files are done")));
        }
        backoff.pause().await;
        Ok(())
    }
}

pub(super) fn still_preparing() -> ApiError {
    ApiError::new(ErrorKind::Unavailable, "The table's files are being prepared. Try again.")
}
