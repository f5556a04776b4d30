//! Converts the schema and the files of a Delta table to their Iceberg forms.

mod entries;
mod field_ids;
mod schema;
mod stored_partitions;

pub use entries::{ConversionFailure, DescribedFile, EntryBuilder, contradicts_partition_value};
pub use field_ids::FieldSlots;
pub use schema::schema_of;
