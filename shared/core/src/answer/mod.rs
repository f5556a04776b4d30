//! From a query to its answer. Snapshots, time travel, change feeds and streaming windows all become one [`Answer`], and
//! everything that can be refused is refused before it is sent.

mod changes;
mod files;
mod first_metadata;
mod misreading;
mod planner;
mod snapshot;
mod types;

pub use files::{Batches, Files};
pub use first_metadata::first_metadata;
pub use misreading::refuse_if_misread;
pub use planner::QueryPlanner;
pub use types::{Answer, Outline, TableMetadata};
