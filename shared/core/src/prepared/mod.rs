//! What the worker prepares for restricted tables, views and Iceberg clients, and the one way to obtain it: look it up;
//! else enqueue a job, wait and look again.

mod empty_file;
mod obtain;
mod snapshots;
mod targets;
mod verification;
mod windows;
mod work;

pub use empty_file::EmptyFile;
pub use obtain::{JobRunner, current_or_newest, is_still_computing, obtain, still_computing};
pub use snapshots::{PreparedListing, PreparedSnapshots, later_view_result};
pub use targets::{PromisesTarget, SnapshotTarget, SourceVersions, Target, WindowTarget};
pub use verification::Verification;
pub use windows::{PreparedCommit, PreparedWindow};
pub use work::{Principal, Task, Work, WorkRequest};
