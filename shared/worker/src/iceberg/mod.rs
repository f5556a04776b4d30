//! Converting the latest version of a shared table to Iceberg, from the last conversion and the files that differ.

mod converter;
mod field_ids;
mod pointers;
mod shards;
mod snapshot_writer;

pub use converter::Converter;
pub use field_ids::with_iceberg_ids;
pub use pointers::pointer_name;
pub use shards::{SHARDS, Shard, objects_in};
pub use snapshot_writer::FOOTERS_IN_FLIGHT;
