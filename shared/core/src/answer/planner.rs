//! The steps from a query to its answer: choosing files, choosing the format, and selecting.

use std::sync::Arc;

use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_model::Result;
use headgate_snapshot::SnapshotCache;
use headgate_table::outside_roots;

use super::changes::answer_window;
use super::snapshot::answer_snapshot;
use super::types::{Answer, TableMetadata};
use crate::actions::MetadataAction;
use crate::choose::{FileChooser, SharingClient};
use crate::clients::{FormatChooser, Surveyor};
use crate::paging::PageBounds;
use crate::prepared::JobRunner;
use crate::query::Query;
use crate::resolve::{LatestVersions, ResolvedTable, Resolver};
use crate::versions::ResolvedVersions;

/// The steps that answer a query, in a request and in the worker alike.
pub struct QueryPlanner {
    pub files: FileChooser,
    pub formats: FormatChooser,
}

impl QueryPlanner {
    pub fn new(resolver: &Resolver, snapshots: Arc<SnapshotCache>, runner: Arc<dyn JobRunner>) -> Self {
        let latest = LatestVersions::new(resolver, Arc::clone(&snapshots));
        let surveyor = Arc::new(Surveyor::new(resolver.storage.clone(), Arc::clone(&snapshots)));
        Self {
            files: FileChooser::new(snapshots, latest, Arc::clone(&surveyor), runner),
            formats: FormatChooser::new(surveyor),
        }
    }

    /// The metadata of `version`, or else of the latest.
    pub(crate) async fn metadata(
        &self,
        table: &Arc<ResolvedTable>,
        version: Option<u64>,
        client: SharingClient<'_>,
        wait: &Wait,
    ) -> Result<TableMetadata> {
        let files = self.files.snapshot(table, version, None, client, wait).await?;
        let (listing, faults) = (files.listing(), files.python_faults());
        let format = self.formats.choose(table, listing, faults, client.capabilities, client.client).await?;
        let snapshot = listing.snapshot();
        Ok(TableMetadata { version: snapshot.version(), format, actions: MetadataAction::opening(&snapshot, version) })
    }

    pub async fn answer(
        &self,
        table: &Arc<ResolvedTable>,
        query: &Query,
        page: &PageBounds,
        wait: &Wait,
    ) -> Result<Answer> {
        let pin = query.pin.as_ref();
        let client = SharingClient { client: query.client, capabilities: query.choosing_capabilities() };
        let answer = match query.versions {
            ResolvedVersions::Window { start, end, style } => {
                let window = self.files.open_window(table, start..=end, style).await?;
                if let Some(pin) = pin {
                    pin.check_same_table(&table.content().table()?.source, &window.last.commit)?;
                }
                let files = self.files.window_page(table, &window, page, client, wait).boxed().await?;
                answer_window(&window, files, table.roots(), &query.capabilities)?
            }
            versions => {
                let files = self.files.snapshot(table, versions.first_version(), pin, client, wait).boxed().await?;
                let (listing, faults) = (files.listing(), files.python_faults());
                let format =
                    self.formats.choose(table, listing, faults, &query.capabilities, query.client).boxed().await?;
                answer_snapshot(files, table.roots(), query, format, page).await?
            }
        };
        if answer.outline.totals.files_outside > 0 {
            return Err(outside_roots());
        }
        Ok(answer)
    }
}
