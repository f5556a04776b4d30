//! What the worker prepares for restricted tables, views and Iceberg clients, and the one way to obtain it: look it up;
//! else enqueue a job, wait and look again.

mod obtain;
mod snapshots;
mod windows;
mod work;

pub use obtain::{JobRunner, obtain};
pub use snapshots::{PreparedListing, PreparedSnapshots};
pub use windows::{PreparedCommit, PreparedWindow};
pub use work::{Principal, SnapshotTarget, Target, Task, WindowTarget, Work, WorkRequest};
