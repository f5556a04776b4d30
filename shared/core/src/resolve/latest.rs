//! The latest version of a resolved table, from the listings of logs. No file list is read.

use std::sync::Arc;

use futures::future::try_join_all;
use headgate_catalog::Catalog;
use headgate_model::{Digest, Result};
use headgate_snapshot::{ConfigurationCache, SnapshotCache};
use headgate_table::LogFile;

use super::content::Content;
use super::table::{ResolvedTable, Resolver};

/// The lookup of the latest versions of tables and views.
#[derive(Clone)]
pub struct LatestVersions {
    catalog: Catalog,
    snapshots: Arc<SnapshotCache>,
    configurations: Arc<ConfigurationCache>,
}

/// One version of a view for one recipient.
pub struct ViewVersion {
    /// The value that stands in for a commit, which a view does not have.
    pub commit: LogFile,
    pub source_commits: Vec<LogFile>,
}

impl LatestVersions {
    pub fn new(resolver: &Resolver, snapshots: Arc<SnapshotCache>) -> Self {
        Self { catalog: resolver.catalog.clone(), snapshots, configurations: Arc::clone(&resolver.configurations) }
    }

    /// Returns the table's latest commit. The schema is read too where the policy may have a slip.
    pub async fn of(&self, table: &ResolvedTable) -> Result<LogFile> {
        if let Content::View(_) = table.content() {
            return Ok(self.of_view(table).await?.commit);
        }
        let latest = self.snapshots.latest_version(&table.content().table()?.source).await?;
        table.content().check_for_slips(&self.configurations, std::slice::from_ref(&latest)).await?;
        Ok(latest)
    }

    /// A view's version, which rises whenever its sources or its policy have changed since the recipient last asked.
    pub async fn of_view(&self, view: &ResolvedTable) -> Result<ViewVersion> {
        let observe = || async {
            let commits = self.of_sources(view).await?;
            view.content().check_for_slips(&self.configurations, &commits).await?;
            let state = Digest::of(&(view.copies().folder, &commits))?;
            Result::Ok((state.to_string(), (state, commits)))
        };
        let access = view.access();
        let (version, (state, source_commits)) =
            self.catalog.view_version(access.relation().id(), access.recipient().id, observe).await?;
        Ok(ViewVersion { commit: LogFile::of_view(version, state), source_commits })
    }

    /// Refuses a table whose stored policy has a slip at its latest version.
    pub async fn check_for_slips(&self, table: &ResolvedTable) -> Result<()> {
        table.content().check_for_slips(&self.configurations, &[]).await
    }

    /// The latest commit of the table, or of each table that the view reads.
    pub async fn of_sources(&self, table: &ResolvedTable) -> Result<Vec<LogFile>> {
        let listings = table.content().sources().iter().map(|source| self.snapshots.latest_version(source));
        try_join_all(Vec::from_iter(listings)).await
    }
}
