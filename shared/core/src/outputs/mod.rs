//! Where the worker's output lies: folders of copies, the index of each, and the folders of Iceberg files.

mod copy_index;
mod iceberg_location;
mod roots;

pub use copy_index::{CopyIndex, Generation, GenerationPointer, INDEX_FOLDER, RECORD_PREFIX, VALUE_LAYOUT};
pub use iceberg_location::IcebergLocation;
pub use roots::OutputRoots;
