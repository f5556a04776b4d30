//! The types of chosen files. They are made only from a whole table or from the worker's product, so a restricted
//! table's own files cannot get to the signer unjudged.

use std::ops::Deref;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use headgate_model::Result;
use headgate_snapshot::{FileListing, Scan, Snapshot, SnapshotCache, SourceTable};
use headgate_table::{DataFile, FileForm, FileMode, Roots, StatsDetail, outside_roots};
use roaring::RoaringBitmap;

use crate::actions::Batch;
use crate::clients::python::Faults;
use crate::clients::{FooterFindings, MissingFiles, sample};
use crate::paging::PageBounds;
use crate::prepared::{EmptyFile, PreparedListing, PreparedWindow};
use crate::resolve::WholeTable;
use crate::window::WindowPage;

/// A file that may be signed for the recipient.
///
/// A file that was read from a log cannot be made into one anywhere else:
///
/// ```compile_fail,E0451
/// fn skip_the_policy(file: headgate_table::DataFile) -> headgate_core::ServedFile {
///     headgate_core::ServedFile { file, position: None }
/// }
/// ```
#[derive(Clone)]
pub struct ServedFile {
    file: DataFile,
    position: Option<u32>,
}

/// A batch whose files may be signed.
pub type ServedBatch = Batch<ServedFile>;

impl ServedFile {
    pub(crate) fn empty(file: EmptyFile) -> Self {
        Self { file: file.into_file(), position: None }
    }

    /// Fixes the file's position in a stream's list. Spark sorts a snapshot's files by their time before their id, so
    /// all of a list get one time.
    pub(crate) fn at_position(self, position: u32, time: i64) -> Self {
        Self { file: DataFile { time, ..self.file }, position: Some(position) }
    }

    pub(crate) fn position(&self) -> Option<u32> {
        self.position
    }
}

impl Deref for ServedFile {
    type Target = DataFile;

    fn deref(&self) -> &DataFile {
        &self.file
    }
}

/// The step that marks those of a table's own files that were missing when their footers were to be read.
#[derive(Clone, Default)]
pub(super) struct MissingMarker(Option<(Arc<MissingFiles>, Arc<SourceTable>)>);

impl MissingMarker {
    pub(super) fn new(findings: Option<&FooterFindings>, source: &Arc<SourceTable>) -> Self {
        let missing = findings.map(|findings| &findings.missing).filter(|missing| !missing.is_empty());
        Self(missing.map(|missing| (Arc::clone(missing), Arc::clone(source))))
    }

    fn serve(&self, mut file: DataFile) -> ServedFile {
        if let Some((missing, source)) = &self.0 {
            // Only a prepared file has an origin, and it may be a copy, of which the findings say nothing.
            file.is_missing |= missing.has(&file) && (file.origin.is_none() || source.roots.hold(&file));
        }
        ServedFile { file, position: None }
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
    marker: MissingMarker,
}

impl ServedListing {
    /// The own files of a whole table, at one of its snapshots.
    pub(super) fn own_files(whole: &WholeTable, cache: &Arc<SnapshotCache>, snapshot: Arc<Snapshot>) -> Self {
        Self::new(None, cache.listing(&whole.table().source, snapshot))
    }

    pub(super) fn prepared(listing: PreparedListing) -> Self {
        Self::new(Some(listing.form()), listing.into_listing())
    }

    fn new(form: Option<FileForm>, listing: Arc<FileListing>) -> Self {
        Self { listing, form, python_faults: Faults::default(), marker: MissingMarker::default() }
    }

    pub(super) fn with_marker(self, marker: MissingMarker) -> Self {
        Self { marker, ..self }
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
        let marker = self.marker.clone();
        batches.map_ok(move |batch| batch.into_iter().map(|listed| marker.serve(listed.file)).collect()).boxed()
    }
}

impl WindowPage<ServedFile> {
    /// Takes one page of a whole table's own files. They must lie in the table's own locations: the signer also accepts
    /// the folder of copies, but a log may not name a file there.
    pub(super) fn own_files(whole: &WholeTable, page: WindowPage<DataFile>, marker: &MissingMarker) -> Result<Self> {
        let roots = &whole.table().source.roots;
        if !page.batches.iter().flat_map(|batch| &batch.files).all(|(_, file)| roots.hold(file)) {
            return Err(outside_roots());
        }
        Ok(Self::served(page, marker))
    }

    pub(super) fn prepared(
        window: PreparedWindow,
        page: &PageBounds,
        roots: &Roots,
        marker: &MissingMarker,
    ) -> Result<Self> {
        window.into_page(page, roots).map(|page| Self::served(page, marker))
    }

    fn served(page: WindowPage<DataFile>, marker: &MissingMarker) -> Self {
        let WindowPage { first, last, totals, batches, metadata_changes, next } = page;
        let batches = batches.into_iter().map(|Batch { config, stamp, metadata_actions, files }| {
            let files = files.into_iter().map(|(operation, file)| (operation, marker.serve(file))).collect();
            Batch { config, stamp, metadata_actions, files }
        });
        Self { first, last, totals, batches: batches.collect(), metadata_changes, next }
    }
}
