//! The files of a snapshot that a page of a query gets.

use std::sync::Arc;

use futures::TryStreamExt;
use headgate_api::{ApiError, Result};
use roaring::RoaringBitmap;

use super::answer::{Answer, Cursor, Notice, Outline, Page, Query, Span, Stamp};
use super::files::Files;
use crate::cache::{Listed, Listing, Scan};
use crate::offer::Offer;
use crate::prune::{Filter, Matches};
use crate::sign::outside_roots;
use crate::table::{Detail, Roots, Totals};

#[derive(Default)]
struct Chosen {
    numbers: RoaringBitmap,
    totals: Totals,
    next: Option<Cursor>,
}

pub async fn answer(offer: &Arc<Offer>, query: &Query, page: Page) -> Result<Answer> {
    let listing = offer.snapshot(query.span.first_version(), query.held_mark(), query.reader()).await?;
    let snapshot = listing.snapshot();
    let format = offer.tables.formats.choose(offer, &listing, &query.capabilities, query.client).await?;
    if snapshot.totals.files_outside > 0 {
        return Err(outside_roots());
    }

    let is_time_travel = matches!(query.span, Span::TimeTravel(_));
    // Some clients fail on a file without rows. A version that is asked for by number keeps them all the same,
    // because a stream begins with one, and its checkpoint is a position among that version's files.
    let with_empty_files = is_time_travel;
    let Chosen { numbers, totals, next } = choose(&listing, &offer.roots, query, page, with_empty_files).await?;
    let stamp = is_time_travel.then(|| Stamp { version: snapshot.version(), time: snapshot.committed_at });
    Ok(Answer {
        outline: Outline { version: snapshot.version(), anchor: snapshot.anchor.clone(), format, totals, next },
        head: Notice::head(&snapshot, stamp.map(|stamp| stamp.version)),
        files: Files::OfSnapshot { listing, numbers, stamp, with_empty_files },
    })
}

/// Keeps the files' positions and not the files, so that a large selection takes no memory.
async fn choose(
    listing: &Arc<Listing>,
    roots: &Roots,
    query: &Query,
    page: Page,
    with_empty_files: bool,
) -> Result<Chosen> {
    let snapshot = listing.snapshot();
    let fingerprint = snapshot.totals.fingerprint;
    let (first, mut rows_wanted) = match page.cursor {
        Some(Cursor::AtFile { number, fingerprint: then, rows_wanted }) if then == fingerprint => (number, rows_wanted),
        Some(_) => {
            return Err(ApiError::invalid("The table's log was rewritten after the last page. Start the query again."));
        }
        None => (0, query.hints.limit_hint.and_then(|limit| limit.try_into().ok())),
    };
    let filter = Filter::of(&query.hints, &snapshot.header).map(Arc::new);
    let scan = Scan { filter, ..Scan::starting_at(first, &snapshot, Detail::RowCount) };
    if scan.filter.is_none() && first == 0 && rows_wanted.is_none() && page.max_files.is_none() {
        return Ok(Chosen { numbers: scan.numbers, totals: snapshot.listed_totals(with_empty_files), next: None });
    }

    let (mut chosen, mut batches) = (Chosen::default(), listing.scan(scan));
    while let Some(batch) = batches.try_next().await? {
        for Listed { number, matches, file } in batch {
            if file.is_empty() && !with_empty_files {
                continue;
            }
            if rows_wanted == Some(0) {
                return Ok(chosen);
            }
            if page.max_files.is_some_and(|most| most as u64 == chosen.totals.files) {
                return Ok(Chosen { next: Some(Cursor::AtFile { number, fingerprint, rows_wanted }), ..chosen });
            }
            // Only rows that are certain to match count towards a limit.
            let certain = file.live_rows().filter(|_| matches == Matches::EveryRow).unwrap_or(0);
            rows_wanted = rows_wanted.map(|wanted| wanted.saturating_sub(certain));
            chosen.numbers.insert(number);
            chosen.totals.add(&file, roots);
        }
    }
    Ok(chosen)
}
