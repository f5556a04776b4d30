//! The order of a snapshot's files: by partition, then by the time of writing. Files that one
//! predicate selects then lie together, whatever their names.
//!
//! Files are ordered by partition values, then `modificationTime`, then path. Among partition values, nulls come first,
//! then values of digits alone, by their length, and then other values, each compared as text. The order does not
//! depend on the cache's layout, so a selection is a set of positions, and a page token is a position with a
//! fingerprint of the list.

use headgate_model::Digest;
use serde::{Deserialize, Serialize};

use crate::file::DataFile;
use crate::schema::Schema;

/// The sort order of the files of one table.
#[derive(Clone, Debug, Default)]
pub struct Order {
    partition_columns: Vec<String>,
}

/// Where a file stands in the order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SortKey(Vec<u8>);

impl Order {
    pub fn of(schema: &Schema) -> Self {
        Self { partition_columns: schema.partition_columns.clone() }
    }

    pub fn sort_key(&self, file: &DataFile) -> SortKey {
        let mut sort_key = Vec::with_capacity(file.text_bytes() + 48);
        for column in &self.partition_columns {
            let value = file.partition_value(column).unwrap_or_default();
            // Whole numbers go by their length first, so that 9 comes before 10.
            let digits = value.bytes().all(|byte| byte.is_ascii_digit()).then_some(value.len());
            sort_key.push(digits.and_then(|digits| digits.try_into().ok()).unwrap_or(u8::MAX));
            sort_key.extend_from_slice(value.as_bytes());
            sort_key.push(0);
        }
        sort_key.extend((file.time.cast_unsigned() ^ (1 << 63)).to_be_bytes());
        for piece in path_without_revision(file) {
            sort_key.extend_from_slice(piece.as_bytes());
        }
        sort_key.push(0);
        sort_key.extend_from_slice(file.key().bytes());
        SortKey(sort_key)
    }
}

/// Returns a file's path in two pieces. A copy's `<name>.<identity>.parquet` is taken without the name, which each
/// revision of the code gives anew, so that a page token leads to the same files after an upgrade.
fn path_without_revision(file: &DataFile) -> [&str; 2] {
    let path: &str = &file.path;
    let of_copy = || {
        let (folder, file_name) = path.split_at(path.rfind('/')? + 1);
        let (name, rest) = file_name.split_once('.')?;
        Digest::parse(name)?;
        Digest::parse(rest.strip_suffix(".parquet")?)?;
        Some([folder, rest])
    };
    file.origin.and_then(|_| of_copy()).unwrap_or([path, ""])
}
