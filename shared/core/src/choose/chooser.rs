//! The choice between a table's own files and prepared ones, for a snapshot and for a window.

use std::ops::RangeInclusive;
use std::sync::Arc;

use headgate_catalog::Wait;
use headgate_model::Result;
use headgate_protocol::capabilities::Capabilities;
use headgate_snapshot::{Snapshot, SnapshotCache};
use headgate_table::TableFeatures;
use headgate_table::policy::{FileMode, PolicyPlan};

use super::served::{ServedFile, ServedListing};
use crate::paging::PageBounds;
use crate::prepared::{JobRunner, PreparedListing, PreparedSnapshots, PreparedWindow, SnapshotTarget};
use crate::resolve::{Content, LatestVersions, ResolvedTable, TableContent};
use crate::versions::{VersionPin, WindowStyle};
use crate::window::{Window, WindowPage};

/// The step of a request that chooses the files of a resolved table that a client with given capabilities may have and
/// can read.
pub struct FileChooser {
    snapshots: Arc<SnapshotCache>,
    latest: LatestVersions,
    prepared: Arc<PreparedSnapshots>,
    runner: Arc<dyn JobRunner>,
}

impl FileChooser {
    pub fn new(snapshots: Arc<SnapshotCache>, latest: LatestVersions, runner: Arc<dyn JobRunner>) -> Self {
        let prepared = PreparedSnapshots::new(Arc::clone(&snapshots), Arc::clone(&runner));
        Self { snapshots, latest, prepared, runner }
    }

    /// The files at `version`, or else as the table is now. `pin` has the version that an earlier request saw.
    pub async fn snapshot(
        &self,
        table: &Arc<ResolvedTable>,
        version: Option<u64>,
        pin: Option<&VersionPin>,
        client: &Capabilities,
        wait: &Wait,
    ) -> Result<ServedListing> {
        let (content, original, generation) = match table.content() {
            Content::View(_) => return self.view(table, pin, wait).await.map(ServedListing::prepared),
            Content::Whole(whole) => {
                let original = self.source_snapshot(whole.table(), version, pin).await?;
                whole.table().policy.check_for_slips(&original.config)?;
                if least_mode(table, &TableFeatures::of(&original.config, &original.totals), client)
                    == FileMode::Selected
                {
                    return Ok(ServedListing::own_files(whole, &self.snapshots, original));
                }
                (whole.table(), original, table.copies().open_to_read().await?)
            }
            Content::Restricted(content) => {
                let (original, generation) =
                    futures::try_join!(self.source_snapshot(content, version, pin), table.copies().open_to_read())?;
                (content, original, generation)
            }
        };
        let least = least_mode(table, &TableFeatures::of(&original.config, &original.totals), client);
        let mode = PolicyPlan::mode(&content.policy, &original.config, least)?;
        let target = SnapshotTarget { commit: original.commit.clone(), mode, sources: Vec::new(), broken: None };
        self.prepared.listing(table, generation, target, wait).await.map(ServedListing::prepared)
    }

    pub async fn open_window(
        &self,
        table: &ResolvedTable,
        versions: RangeInclusive<u64>,
        style: WindowStyle,
    ) -> Result<Window> {
        Window::open(&self.snapshots, table, versions, style).await
    }

    /// One page of the files of a window.
    pub async fn window_page(
        &self,
        table: &ResolvedTable,
        window: &Window,
        page: &PageBounds,
        client: &Capabilities,
        wait: &Wait,
    ) -> Result<WindowPage<ServedFile>> {
        table.content().table()?.policy.check_for_slips(&window.last.config)?;
        // The choice goes by the two ends alone, so that every page comes out the same.
        let mut features = TableFeatures::of(&window.last.config, &window.last.totals);
        features.note_configuration(&window.first.config);
        features.note_vectors(window.first.totals.files_with_vectors);
        features.assume_declared_vectors();
        match (table.content(), least_mode(table, &features, client)) {
            (Content::Whole(whole), FileMode::Selected) => WindowPage::own_files(whole, window, page).await,
            (_, least) => {
                let prepared = PreparedWindow::obtain(&*self.runner, table, window, least, wait).await?;
                WindowPage::prepared(prepared, page, table.roots())
            }
        }
    }

    async fn source_snapshot(
        &self,
        content: &TableContent,
        version: Option<u64>,
        pin: Option<&VersionPin>,
    ) -> Result<Arc<Snapshot>> {
        let snapshot = self.snapshots.get(&content.source, version).await?;
        if let Some(pin) = pin {
            pin.check_same_table(&snapshot.commit)?;
        }
        Ok(snapshot)
    }

    async fn view(&self, view: &Arc<ResolvedTable>, pin: Option<&VersionPin>, wait: &Wait) -> Result<PreparedListing> {
        if let Some(pin) = pin {
            self.latest.check_for_slips(view).await?;
            return self.prepared.pinned_view(view, pin).await;
        }
        let (version, generation) = futures::try_join!(self.latest.of_view(view), view.copies().open_to_read())?;
        let target = SnapshotTarget {
            commit: version.commit,
            mode: FileMode::Plain,
            sources: version.source_commits,
            broken: None,
        };
        self.prepared.listing(view, generation, target, wait).await
    }
}

/// The file mode that the client needs: copies if it cannot read the table's own files, and the provider allows them.
fn least_mode(table: &ResolvedTable, features: &TableFeatures, client: &Capabilities) -> FileMode {
    let needs_copies = table.access().options().compatible_copies && features.choose_format(client).is_err();
    if needs_copies { FileMode::Plain } else { FileMode::Selected }
}
