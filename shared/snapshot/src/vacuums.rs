//! Finding out from a table's log whether a VACUUM has run since some commit.

use futures::TryStreamExt;
use headgate_model::Result;
use headgate_table::{LogFile, are_commits_from};
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::source::SourceTable;

/// The most commits that are searched. Beyond that, asking storage for the files is the shorter way.
const MOST_COMMITS: u64 = 256;
/// A commit that records a VACUUM has no file actions, so a larger one is not read.
const LARGEST_VACUUM_COMMIT: u64 = 16 << 10;
const REMEMBERED_COMMITS: usize = 8192;

/// A search for VACUUM commits, which remembers the commits that it has read.
pub struct VacuumSearch(Cache<(Uuid, LogFile), bool>);

impl Default for VacuumSearch {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED_COMMITS))
    }
}

impl VacuumSearch {
    /// Returns the commits after this one, if none of them records a VACUUM. It returns `None` if one does, and also
    /// if the log cannot tell.
    pub async fn commits_without_vacuum(&self, source: &SourceTable, after: &LogFile) -> Result<Option<Vec<LogFile>>> {
        let last = after.version.saturating_add(MOST_COMMITS + 1);
        let listed = source.log.versions(after.version, Some(last)).await?;
        let Some((first, commits)) = listed.split_first() else { return Ok(None) };
        let is_unbroken = first == after && are_commits_from(after.version.saturating_add(1), commits);
        if !is_unbroken || commits.len() as u64 > MOST_COMMITS {
            return Ok(None);
        }
        let mut unread = Vec::new();
        for commit in commits.iter().filter(|commit| commit.size <= LARGEST_VACUUM_COMMIT) {
            match self.0.get(&(source.id, commit.clone())) {
                Some(true) => return Ok(None),
                Some(false) => {}
                None => unread.push(commit.clone()),
            }
        }
        let mut read = std::pin::pin!(source.log.read_commits(unread, 0));
        while let Some((file, commit)) = read.try_next().await? {
            self.0.insert((source.id, file), commit.is_vacuum);
            if commit.is_vacuum {
                return Ok(None);
            }
        }
        Ok(Some(commits.to_vec()))
    }
}
