//! Background jobs. A job is a record with a lease. It can safely run twice, so whoever finds its lease lapsed starts it
//! again.

mod queue;
mod record;
mod stored;
mod wait;

pub use queue::{JobQueue, RunJob};
pub use record::{Job, JobRequest, JobState, Progress};
pub use wait::Wait;
