//! Background jobs. A job is a record with a lease. It can safely run twice, so whoever finds its lease lapsed starts it
//! again.
//!
//! An async query, a rewrite or a conversion is a job: a DynamoDB record with a 45-second lease. A request that finds
//! the lease lapsed starts the worker again, up to five starts in all. A transient failure is reported once, and the
//! next request tries again. A permanent failure is given to every request until a source gets a commit, the view, the
//! policy or the limit on copies changes, five minutes pass, or `headgate warm` runs. A failure of AWS, a refused
//! permission, and a missing or damaged file that was to be copied are not remembered.

mod queue;
mod record;
mod stored;
mod wait;

pub use queue::{JobQueue, RunJob};
pub use record::{Job, JobRequest, JobState, Progress};
pub use wait::Wait;
