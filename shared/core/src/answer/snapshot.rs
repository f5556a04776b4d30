//! The files of a snapshot that a page of a query gets.
//!
//! The latest snapshot leaves out the files that have no rows by all their statistics and vectors, since some clients
//! fail on them. A snapshot that is asked for by version or time keeps them: a stream's checkpoint is a position among
//! its files.

use std::sync::Arc;

use futures::TryStreamExt;
use headgate_model::{ApiError, Result};
use headgate_protocol::capabilities::Format;
use headgate_snapshot::{ListedFile, Scan};
use headgate_table::prune::{Filter, Matches};
use headgate_table::{Roots, StatsDetail, Totals, outside_roots};
use roaring::RoaringBitmap;

use super::files::{Files, SnapshotFiles};
use super::types::{Answer, Outline};
use crate::actions::{CommitStamp, MetadataAction};
use crate::choose::ServedListing;
use crate::paging::{Cursor, PageBounds};
use crate::query::Query;
use crate::versions::ResolvedVersions;

/// The positions of the selected files, and their totals.
#[derive(Default)]
struct Selection {
    numbers: RoaringBitmap,
    totals: Totals,
    next: Option<Cursor>,
}

/// Selects the files of a snapshot by the query's hints, its limit and its page.
pub async fn answer_snapshot(
    served: ServedListing,
    roots: &Roots,
    query: &Query,
    format: Format,
    page: &PageBounds,
) -> Result<Answer> {
    let snapshot = served.listing().snapshot();
    if snapshot.totals.files_outside > 0 {
        return Err(outside_roots());
    }

    let is_time_travel = matches!(query.versions, ResolvedVersions::TimeTravel(_));
    // Some clients fail on a file without rows. A version that is asked for by number keeps them all the same,
    // because a stream begins with one, and its checkpoint is a position among that version's files.
    let with_empty_files = is_time_travel;
    let Selection { numbers, totals, next } = select(&served, roots, query, page, with_empty_files).await?;
    let stamp = is_time_travel.then(|| CommitStamp { version: snapshot.version(), time: snapshot.committed_at });
    Ok(Answer {
        outline: Outline { version: snapshot.version(), commit: snapshot.commit.clone(), format, totals, next },
        opening: MetadataAction::opening(&snapshot, stamp.map(|stamp| stamp.version)),
        files: Files::OfSnapshot(SnapshotFiles { served, numbers, stamp, with_empty_files }),
    })
}

/// Selects the page's files. It keeps their positions and not the files, so that a large selection takes no memory.
async fn select(
    served: &ServedListing,
    roots: &Roots,
    query: &Query,
    page: &PageBounds,
    with_empty_files: bool,
) -> Result<Selection> {
    let listing = served.listing();
    let snapshot = listing.snapshot();
    let fingerprint = served.fingerprint();
    let (first, mut rows_wanted) = match page.cursor {
        Some(Cursor::AtFile { number, fingerprint: then, rows_wanted }) if then == fingerprint => (number, rows_wanted),
        Some(_) => {
            return Err(ApiError::invalid("The table's log was rewritten after the last page. Start the query again."));
        }
        None => (0, query.hints.limit_hint.and_then(|limit| limit.try_into().ok())),
    };
    let filter = Filter::of(&query.hints, &snapshot.config).map(Arc::new);
    let scan = Scan { filter, ..Scan::starting_at(first, &snapshot, StatsDetail::RowCount) };
    if scan.filter.is_none() && first == 0 && rows_wanted.is_none() && page.max_files.is_none() {
        return Ok(Selection { numbers: scan.numbers, totals: snapshot.listed_totals(with_empty_files), next: None });
    }

    let mut selection = Selection::default();
    let mut batches = listing.scan(scan);
    while let Some(batch) = batches.try_next().await? {
        for ListedFile { number, matches, file } in batch {
            if file.is_empty() && !with_empty_files {
                continue;
            }
            if rows_wanted == Some(0) {
                return Ok(selection);
            }
            if page.max_files.is_some_and(|most| most as u64 == selection.totals.files) {
                return Ok(Selection { next: Some(Cursor::AtFile { number, fingerprint, rows_wanted }), ..selection });
            }
            // Only rows that are certain to match count towards a limit.
            let certain = file.live_rows().filter(|_| matches == Matches::EveryRow).unwrap_or(0);
            rows_wanted = rows_wanted.map(|wanted| wanted.saturating_sub(certain));
            selection.numbers.insert(number);
            selection.totals.add(&file, roots);
        }
    }
    Ok(selection)
}
