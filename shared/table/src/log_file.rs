//! The files of a Delta log that stand for its versions.

use headgate_model::{Digest, Result};
use serde::{Deserialize, Serialize};

/// A commit or checkpoint as storage lists it. A table that is recreated at the same path and version has another ETag
/// and time, so this also tells whether a cached table is still the one there.
///
/// The names and the order of its fields are hashed into the names of jobs and into Iceberg's snapshot ids.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogFile {
    pub version: u64,
    pub name: String,
    pub etag: String,
    /// The time of the object, in milliseconds.
    pub modified: i64,
    pub size: u64,
}

impl LogFile {
    /// The version in the name of a commit or checkpoint, or `None` for any other file of a log.
    pub fn version_in(name: &str) -> Option<u64> {
        let (digits, suffix) = name.split_at_checked(20)?;
        let is_checkpoint =
            suffix.starts_with(".checkpoint.") && (suffix.ends_with(".parquet") || suffix.ends_with(".json"));
        digits.parse().ok().filter(|_| suffix == ".json" || is_checkpoint)
    }

    /// A stand-in for a view, which has no log. `state` is a hash of all that the view's rows depend on.
    pub fn of_view(version: u64, state: Digest) -> Self {
        Self { version, name: String::new(), etag: state.to_string(), modified: 0, size: 0 }
    }

    /// A hash of the commit's name, ETag and time, which detects a recreated table and gives nothing else away.
    pub fn fingerprint(&self) -> Result<Digest> {
        Digest::of(&(&self.name, &self.etag, self.modified))
    }

    pub fn is_commit(&self) -> bool {
        !self.name.contains(".checkpoint.")
    }
}

pub fn are_commits_from(first: u64, files: &[LogFile]) -> bool {
    files.iter().zip(first..=u64::MAX).all(|(file, version)| file.is_commit() && file.version == version)
}
