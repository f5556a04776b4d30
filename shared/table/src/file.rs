//! Data files, as the log describes them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use bytestring::ByteString;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::deletion_vector::DeletionVector;
use crate::schema::same_name;

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file's partition values, by the physical names of their columns. Nulls are left out.
pub type PartitionValues = Arc<[(String, String)]>;

/// A data file, as an action of the Delta log describes it. Its texts are shared, so that a file is taken from the
/// cache without allocating.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// The path as the log has it, which is a percent-encoded URI.
    pub path: ByteString,
    pub size: u64,
    /// The time in milliseconds at which the file was written or, for a `remove` action, deleted.
    pub time: i64,
    pub partition_values: PartitionValues,
    /// The statistics as JSON. They are `None` if the log has none, and also if they were not loaded from the cache.
    pub stats: Option<ByteString>,
    pub stats_bytes: usize,
    pub records: Option<u64>,
    pub vector: Option<Arc<DeletionVector>>,
    pub base_row_id: Option<i64>,
    pub default_row_commit_version: Option<i64>,
    pub clustering_provider: Option<ByteString>,
    /// The key of the source file that this one stands for in a restricted table.
    pub origin: Option<FileKey>,
    /// Whether the file was not in storage when it was to be judged. No valid URL is signed for it, since it may be
    /// restored with anything in it.
    pub is_missing: bool,
}

/// The identity of a file in a snapshot: a hash of its path and its deletion vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileKey([u8; 32]);

impl FileKey {
    /// The first bytes of the key, which are enough to rule out that a list holds the file.
    pub fn short(self) -> [u8; 4] {
        let [a, b, c, d, ..] = self.0;
        [a, b, c, d]
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// How much of a file's statistics is read or sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatsDetail {
    Columns,
    RowCount,
}

impl DataFile {
    pub fn new(path: String, size: u64, time: i64) -> Self {
        Self { path: path.into(), size, time, ..Self::default() }
    }

    pub fn with_partition_values(self, values: BTreeMap<String, String>) -> Self {
        let present = values.into_iter().filter(|(_, value)| !value.is_empty() && value != HIVE_NULL);
        Self { partition_values: present.collect(), ..self }
    }

    pub fn with_stats(self, stats: Option<String>) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Counted {
            num_records: u64,
        }
        // A checkpoint's empty struct statistics come back as "{}".
        let stats = stats.filter(|stats| !["", "{}"].contains(&stats.as_str()));
        let parsed = |stats| serde_json::from_str::<Counted>(stats).ok().map(|counted| counted.num_records);
        let records = stats.as_deref().and_then(|stats| leading_row_count(stats).or_else(|| parsed(stats)));
        // A file without rows is left out of responses, so a count of 0 is not believed if a column has a bound.
        let is_credible = |records: &u64| *records > 0 || !stats.as_deref().is_some_and(has_bounds);
        let records = records.filter(is_credible);
        let stats_bytes = stats.as_ref().map_or(0, String::len);
        Self { stats: stats.map(Into::into), stats_bytes, records, ..self }
    }

    /// Sets the file's deletion vector. Some writers put an empty struct where there is none.
    pub fn with_vector(self, vector: Option<DeletionVector>) -> Self {
        Self { vector: vector.filter(|vector| !vector.storage_type.is_empty()).map(Arc::new), ..self }
    }

    pub fn key(&self) -> FileKey {
        // No UTF-8 text has this byte.
        const END: [u8; 1] = [0xff];
        if let Some(origin) = self.origin {
            return origin;
        }
        let mut hash = Sha256::new_with_prefix(&self.path);
        if let Some(vector) = &self.vector {
            for text in [&vector.storage_type, &vector.path_or_inline_dv] {
                hash.update(END);
                hash.update(text);
            }
            hash.update(END);
            hash.update(vector.offset.unwrap_or(-1).to_le_bytes());
        }
        FileKey(hash.finalize().into())
    }

    /// Writes statistics that hold only the row count into `text`. A reader needs the count to apply a deletion vector.
    pub fn write_row_count<'a>(&self, text: &'a mut String) -> Option<&'a str> {
        text.clear();
        let bounds = if self.vector.is_some() { r#","tightBounds":false"# } else { "" };
        write!(text, r#"{{"numRecords":{}{bounds}}}"#, self.records?).ok()?;
        Some(text)
    }

    pub fn with_row_count_only(self) -> Self {
        let stats = self.write_row_count(&mut String::new()).map(str::to_owned);
        self.with_stats(stats)
    }

    /// Returns the file with its own copies of its texts, because those of a cached file keep a whole segment in
    /// memory.
    pub fn detached(self) -> Self {
        let own = |text: &ByteString| ByteString::from(&**text);
        Self { path: own(&self.path), stats: self.stats.as_ref().map(own), ..self }
    }

    /// The total length of the file's path, partition values and deletion vector.
    pub fn text_bytes(&self) -> usize {
        let values: usize = self.partition_values().map(|(name, value)| name.len() + value.len()).sum();
        self.path.len() + values + self.vector.as_ref().map_or(0, |vector| vector.path_or_inline_dv.len())
    }

    pub fn partition_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.partition_values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Returns the value of one partition column. Writers differ in the letter case of the names.
    pub fn partition_value(&self, physical_name: &str) -> Option<&str> {
        let exact = self.partition_values().find(|(name, _)| *name == physical_name);
        exact.or_else(|| self.partition_values().find(|(name, _)| same_name(name, physical_name))).map(|found| found.1)
    }

    pub fn stats(&self) -> Option<&str> {
        self.stats.as_deref()
    }

    /// The rows in the Parquet file, deleted ones included.
    pub fn records(&self) -> Option<u64> {
        self.records
    }

    /// Whether the log says that the file has no rows, or that its deletion vector deletes them all.
    pub fn is_empty(&self) -> bool {
        self.live_rows() == Some(0)
    }

    pub fn live_rows(&self) -> Option<u64> {
        self.records?.checked_sub(self.vector.as_ref().map_or(0, |vector| vector.cardinality))
    }
}

/// The row count with which most writers begin their statistics. Taking it from there spares reading all the rest.
fn leading_row_count(stats: &str) -> Option<u64> {
    let (count, rest) = stats.strip_prefix(r#"{"numRecords":"#)?.strip_suffix('}')?.split_once(',')?;
    count.parse().ok().filter(|count| *count > 0 && !rest.contains("numRecords"))
}

/// Whether statistics give any column a smallest or largest value, which only a row can have.
fn has_bounds(stats: &str) -> bool {
    fn has_value(bounds: &serde_json::Value) -> bool {
        bounds.as_object().map_or(!bounds.is_null(), |columns| columns.values().any(has_value))
    }
    let stats: serde_json::Value = serde_json::from_str(stats).unwrap_or_default();
    ["minValues", "maxValues"].iter().filter_map(|name| stats.get(name)).any(has_value)
}

#[test]
fn a_file_is_empty_only_if_its_statistics_agree_on_that() {
    let is_empty = |stats: &str| DataFile::new("a".to_owned(), 1, 1).with_stats(Some(stats.to_owned())).is_empty();
    assert!(is_empty(r#"{"numRecords":0}"#));
    assert!(is_empty(r#"{"numRecords":0,"minValues":{"a":null,"b":{}},"nullCount":{"a":0}}"#));
    assert!(!is_empty(r#"{"numRecords":0,"maxValues":{"b":{"c":4}}}"#));
    assert!(!is_empty(r#"{"numRecords":1}"#) && !is_empty("{}"));
}

#[test]
fn the_row_count_is_found_wherever_it_stands() {
    let records = |stats: &str| DataFile::new("a".to_owned(), 1, 1).with_stats(Some(stats.to_owned())).records();
    for stats in [
        r#"{"numRecords":7}"#,
        r#"{"numRecords":7,"nullCount":{}}"#,
        r#"{"nullCount":{"numRecords":1}, "numRecords": 7}"#,
    ] {
        assert_eq!(records(stats), Some(7), "{stats}");
    }
    for stats in
        [r#"{"numRecords":7,"minValues":{"a"#, r#"{"numRecords":-7,"nullCount":{}}"#, r#"{"numRecords":7.5,"a":1}"#]
    {
        assert_eq!(records(stats), None, "{stats}");
    }
}

#[test]
fn statistics_with_two_row_counts_give_none() {
    let rows = |stats: &str| DataFile::new("a".to_owned(), 1, 1).with_stats(Some(stats.to_owned())).records;
    assert_eq!(rows(r#"{"numRecords":1,"numRecords":9}"#), None);
    assert_eq!(rows(r#"{"numRecords":1,"minValues":{"numRecords":9}}"#), Some(1));
}
