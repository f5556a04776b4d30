//! The types of chosen files. They are made only from a whole table or from the worker's product, so a restricted
//! table's own files cannot get to the signer unjudged.

use std::ops::Deref;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use headgate_model::Result;
use headgate_snapshot::{FileListing, Scan, Snapshot, SnapshotCache};
use headgate_table::{DataFile, FileForm, FileMode, Roots, StatsDetail, outside_roots};
use roaring::RoaringBitmap;

use crate::actions::Batch;
use crate::clients::python::Faults;
use crate::clients::{FooterFindings, sample};
use crate::paging::PageBounds;
use crate::prepared::{PreparedListing, PreparedWindow};
use crate::resolve::WholeTable;
use crate::window::WindowPage;

/// A file that may be signed for the recipient.
///
/// A file that was read from a log cannot be made into one anywhere else:
///
/// ```compile_fail,E0423
/// fn skip_the_policy(file: headgate_table::DataFile) -> headgate_core::ServedFile {
///     headgate_core::ServedFile(file)
/// }
/// ```
#[derive(Clone)]
pub struct ServedFile(DataFile);

/// A batch whose files may be signed.
pub type ServedBatch = Batch<ServedFile>;

impl Deref for ServedFile {
    type Target = DataFile;

    fn deref(&self) -> &DataFile {
        &self.0
    }
}

/// A snapshot, all of whose files may be signed.
#[derive(Clone)]
pub struct ServedListing {
    listing: Arc<FileListing>,
    /// The form of a listing that the worker prepared.
    form: Option<FileForm>,
    /// The faults that the Python client's readers may have on the table's own files in the listing.
    python_faults: Faults,
}

impl ServedListing {
    /// The own files of a whole table, at one of its snapshots.
    pub(super) fn own_files(whole: &WholeTable, cache: &Arc<SnapshotCache>, snapshot: Arc<Snapshot>) -> Self {
        Self { listing: cache.listing(&whole.table().source, snapshot), form: None, python_faults: Faults::default() }
    }

    pub(super) fn prepared(listing: PreparedListing) -> Self {
        Self { form: Some(listing.form()), listing: listing.into_listing(), python_faults: Faults::default() }
    }

    /// Notes the findings in the table's own files, as far as they hold for the files that are served.
    pub(super) fn with_findings(mut self, findings: Option<&FooterFindings>, source: &Snapshot) -> Self {
        // A sample of a short listing has all its files, and does not count those that were replaced.
        let Some(findings) = findings.filter(|_| !sample::is_every_file(self.listing.snapshot().totals.files)) else {
            return self;
        };
        let is_all_copies = |form: FileForm| form.mode != FileMode::Selected && !source.config.has_plain_columns();
        self.python_faults = match self.form.filter(|form| form.may_have_copies()) {
            None => findings.python.clone(),
            Some(form) if form.replaces.python_faults || is_all_copies(form) => {
                findings.python.clone().left_in_copies()
            }
            Some(_) => findings.python_beside_copies.clone(),
        };
        self
    }

    pub fn python_faults(&self) -> &Faults {
        &self.python_faults
    }

    /// A hash of everything that orders the files. A copy need not stand where its source file does, so the defects for
    /// which files are replaced count too.
    pub fn fingerprint(&self) -> u64 {
        let replacing = self.form.filter(|form| !form.replaces.is_empty());
        let of_form = replacing.map_or(0, |form| twox_hash::XxHash3_64::oneshot(form.stored_name().as_bytes()));
        self.listing.snapshot().totals.fingerprint ^ of_form
    }

    /// The listing, for selecting and sampling. What its scans give cannot be signed.
    pub fn listing(&self) -> &Arc<FileListing> {
        &self.listing
    }

    /// The files at these positions, in order.
    pub fn files(&self, numbers: RoaringBitmap, detail: StatsDetail) -> BoxStream<'static, Result<Vec<ServedFile>>> {
        let batches = self.listing.scan(Scan { numbers, filter: None, detail });
        batches.map_ok(|batch| batch.into_iter().map(|listed| ServedFile(listed.file)).collect()).boxed()
    }
}

impl WindowPage<ServedFile> {
    /// Takes one page of a whole table's own files. They must lie in the table's own locations: the signer also accepts
    /// the folder of copies, but a log may not name a file there.
    pub(super) fn own_files(whole: &WholeTable, page: WindowPage<DataFile>) -> Result<Self> {
        let roots = &whole.table().source.roots;
        if !page.batches.iter().flat_map(|batch| &batch.files).all(|(_, file)| roots.hold(file)) {
            return Err(outside_roots());
        }
        Ok(Self::served(page))
    }

    pub(super) fn prepared(window: PreparedWindow, page: &PageBounds, roots: &Roots) -> Result<Self> {
        window.into_page(page, roots).map(Self::served)
    }

    fn served(page: WindowPage<DataFile>) -> Self {
        let WindowPage { first, last, totals, batches, metadata_changes, next } = page;
        let batches = batches.into_iter().map(|Batch { config, stamp, metadata_actions, files }| {
            let files = files.into_iter().map(|(operation, file)| (operation, ServedFile(file))).collect();
            Batch { config, stamp, metadata_actions, files }
        });
        Self { first, last, totals, batches: batches.collect(), metadata_changes, next }
    }
}
