//! Keeping copies from outliving their sources.
//!
//! VACUUM never deletes a file of a table's latest version. So the copies of an earlier version are offered only while
//! it is known that their source files are still there: they were at some time less than [`LIFETIME`] ago, and the log
//! records no VACUUM since. Otherwise the worker asks storage for those files.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_model::{Digest, Result};
use headgate_snapshot::{SnapshotCache, SourceTable};
use headgate_table::LogFile;
use serde::{Deserialize, Serialize};

use super::obtain::{JobRunner, obtain};
use super::targets::{SourceVersions, Target};
use super::work::WorkRequest;
use crate::outputs::Generation;
use crate::resolve::ResolvedTable;

/// How long a verification counts. This bounds the time for which a VACUUM that its writer does not log goes unnoticed.
const LIFETIME: TimeDelta = TimeDelta::minutes(45);

/// A time at which some source files were in storage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    /// For each source table, a commit after which no VACUUM had been logged at that time.
    pub commits: Vec<LogFile>,
    pub at: DateTime<Utc>,
}

impl Verification {
    /// Begins a verification. `commits` are the latest, as they were listed before storage is asked.
    pub fn now(commits: Vec<LogFile>) -> Self {
        Self { commits, at: Utc::now() }
    }

    pub fn is_recent(&self) -> bool {
        is_recent(self.at.timestamp_millis())
    }

    /// Whether the files can still be taken to be there.
    pub async fn holds(&self, snapshots: &SnapshotCache, sources: &[Arc<SourceTable>]) -> Result<bool> {
        for (source, commit) in sources.iter().zip(&self.commits) {
            if !self.is_recent() || snapshots.vacuums.commits_without_vacuum(source, commit).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_recent(milliseconds: i64) -> bool {
    milliseconds > (Utc::now() - LIFETIME).timestamp_millis()
}

impl SourceVersions {
    /// The name under which a generation holds the verification of these versions.
    pub fn stored_name(&self) -> Result<String> {
        Ok(format!("verified-{}", Digest::of(self)?))
    }

    /// Whether the log alone shows that the files are still there. A snapshot's files were until the next commit, and a
    /// window's files until its first.
    async fn are_verified_by_log(&self, snapshots: &SnapshotCache, sources: &[Arc<SourceTable>]) -> Result<bool> {
        let commits = match self {
            Self::Snapshots(commits) => commits,
            Self::Window { first, .. } => {
                let at = DateTime::from_timestamp_millis(first.modified).unwrap_or_default();
                return Verification { commits: vec![first.clone()], at }.holds(snapshots, sources).await;
            }
        };
        for (source, commit) in sources.iter().zip(commits) {
            let later = snapshots.vacuums.commits_without_vacuum(source, commit).await?;
            if !later.is_some_and(|later| later.first().is_none_or(|next| is_recent(next.modified))) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Refuses versions of which a source file has been vacuumed.
pub async fn verify_sources(
    snapshots: &SnapshotCache,
    runner: &dyn JobRunner,
    table: &ResolvedTable,
    versions: SourceVersions,
    wait: &Wait,
) -> Result<()> {
    let sources = table.content().sources();
    if versions.are_verified_by_log(snapshots, sources).await? {
        return Ok(());
    }
    let name = &versions.stored_name()?;
    let look = |generation: Generation| {
        async move {
            let Some(stored) = generation.read::<Verification>(name).await? else { return Ok(None) };
            Ok(stored.holds(snapshots, sources).await?.then_some(()))
        }
        .boxed()
    };
    let first_look = match table.copies().open_to_read().await? {
        Some(generation) => look(generation).await?,
        None => None,
    };
    obtain(runner, table, wait, first_look, || WorkRequest::prepare(table, Target::Verification(versions)), look).await
}

#[test]
fn a_verification_lapses_before_the_hour_is_over() {
    let aged = |minutes| Verification { commits: Vec::new(), at: Utc::now() - TimeDelta::minutes(minutes) };
    assert!(aged(44).is_recent() && !aged(46).is_recent());
}
