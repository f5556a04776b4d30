//! The answer for a range of commits: a streaming window or a change feed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use headgate_api::Result;
use headgate_protocol::capabilities::Format;

use super::answer::{Answer, Notice, Outline, Page, Query, WindowStyle};
use super::commits::{Commits, Window};
use super::files::Files;
use super::negotiate::Usage;
use crate::offer::{Offer, check_same_table};
use crate::policy::Layout;
use crate::table::{Header, Totals};

pub async fn answer(
    offer: &Offer,
    query: &Query,
    versions: RangeInclusive<u64>,
    style: WindowStyle,
    page: Page,
) -> Result<Answer> {
    let window = Window::open(offer, versions, style).await?;
    check_same_table(query.held_mark(), &window.last.anchor)?;
    // From the two ends alone, so that every page comes out the same.
    let mut at_ends = Usage::of(&window.last);
    at_ends.note_header(&window.first.header);
    at_ends.note_vectors(window.first.totals.files_with_vectors);
    at_ends.assume_declared_vectors();
    let (least, (source, slice)) = (offer.least_layout(&at_ends, query.reader()), offer.table()?);
    slice.check_for_slips(&window.last.header)?;
    let (mut commits, roots) = match slice.is_whole() && least == Layout::Selected {
        true => (window.read(page).await?, &source.roots),
        false => (offer.prepared_window(&window, least, page).await?, &offer.roots),
    };

    let totals = Totals::of(commits.batches.iter().flat_map(|batch| &batch.files).map(|(_, file)| file), roots);
    let mut usage = Usage::default();
    usage.note_vectors(totals.files_with_vectors);
    let mut headers: Vec<_> =
        commits.batches.iter().map(|batch| &batch.header).chain([&commits.first, &commits.last]).collect();
    headers.dedup_by(|one, other| Arc::ptr_eq(one, other));
    headers.into_iter().for_each(|header| usage.note_header(header));
    let mut format = usage.choose_format(&query.capabilities)?;
    // Every page has the first one's format, and a later one may have a vector.
    if commits.next.is_some() {
        usage.assume_declared_vectors();
        format = usage.choose_format(&query.capabilities).unwrap_or(format);
    }

    let announces_protocols = style.historical_protocol && format == Format::Delta;
    for batch in &mut commits.batches {
        batch.notices.retain(|notice| match notice {
            Notice::Protocol { .. } => announces_protocols,
            Notice::Metadata { .. } => style.historical_metadata,
        });
    }
    let (version, anchor) = (window.first.version(), window.last.anchor.clone());
    Ok(Answer {
        head: head(&commits, version, style, announces_protocols),
        outline: Outline { version, anchor, format, totals, next: commits.next },
        files: Files::InMemory(commits.batches),
    })
}

/// A client that is told of no changes gets the protocol and schema that cover the whole range.
fn head(commits: &Commits, version: u64, style: WindowStyle, announces_protocols: bool) -> [Notice; 2] {
    let Commits { first, last, totals, .. } = commits;
    let features = |header: &Header| header.protocol.implied_reader_features().len();
    let protocol = if announces_protocols || features(first) > features(last) { first } else { last };
    let metadata = if style.historical_metadata { first } else { last };
    [
        Notice::Protocol { header: Arc::clone(protocol), version: announces_protocols.then_some(version) },
        Notice::Metadata { header: Arc::clone(metadata), totals: *totals, version: Some(version) },
    ]
}
