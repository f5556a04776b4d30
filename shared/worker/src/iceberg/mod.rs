//! Converting the latest version of a shared table to Iceberg, from the last conversion and the files that differ.

mod converter;
mod entries;
mod field_ids;
mod footers;
mod history;
mod pointers;
mod retirement;
mod shards;
mod snapshot_writer;
mod steps;

pub use converter::Converter;
pub use field_ids::with_iceberg_ids;
pub use footers::{FOOTERS_IN_FLIGHT, FooterPart};
pub use pointers::pointer_name;
pub use retirement::retire_due;
pub use shards::objects_of;
