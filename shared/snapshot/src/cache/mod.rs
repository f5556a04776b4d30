//! The snapshot cache: memory, then DynamoDB, then the log. Every use checks the log's tail, and
//! a cache that is missing, corrupt or unwritable costs time only.

mod build;
mod file_list;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod items;
mod listing;
mod segment;
mod segment_store;
mod snapshot;
mod snapshot_cache;
mod update;

pub use build::LogTail;
pub use listing::{FileListing, ListedFile, Scan};
pub use segment_store::CACHE_FOLDER;
pub use segment_store::{LAYOUT, SegmentStore};
pub use snapshot::Snapshot;
pub use snapshot_cache::SnapshotCache;
pub use update::FileChanges;
