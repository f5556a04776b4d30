//! Converts the schema and the files of a Delta table to their Iceberg forms.
//!
//! A version becomes a snapshot with `delta-version` in its summary, whose id is a hash of the table, the version and
//! the resolved policy. Partition columns become identity partitions, but copies are not partitioned by a `double`. A
//! deletion vector becomes a position-delete file. Column mapping ids, UniForm's included, are the field ids, and an
//! unmapped or restricted table gets ids that the catalog keeps. `byte` and `short` become `int`, `timestamp` becomes
//! `timestamptz`, and `timestamp_ntz` becomes `timestamp`. Statistics become bounds that are never too narrow, and
//! there are none for floats, nested fields or decimals of over 15 digits.

mod entries;
mod field_ids;
mod schema;
mod stored_partitions;

pub use entries::{ConversionFailure, DescribedFile, EntryBuilder, contradicts_partition_value};
pub use field_ids::FieldSlots;
pub use schema::schema_of;
