//! Refusals of answers that the client would read as other values than the table has.

use std::sync::Arc;

use futures::TryStreamExt;
use headgate_api::{Call, Result};
use headgate_protocol::capabilities::Capabilities;

use super::answer::{Answer, Notice, Query, Span, WindowStyle};
use super::negotiate::Usage;
use crate::clients::{self, Client, python};
use crate::offer::Offer;
use crate::table::{Detail, Header, Kind, check_binary_partition_values};

pub async fn refuse_if_misread(offer: &Offer, call: &Call, query: &Query, answer: &Answer) -> Result<()> {
    let has_binary_partition = |header: &Arc<Header>| header.schema.partition_kinds.contains(&Kind::Binary);
    if answer.files.headers().iter().any(has_binary_partition) {
        let mut batches = answer.files.clone().into_batches(Detail::RowCount).await?;
        while let Some(batch) = batches.try_next().await? {
            batch.files.iter().try_for_each(|(_, file)| check_binary_partition_values(&batch.header, file))?;
        }
    }
    let is_history =
        matches!(query.span, Span::TimeTravel(_) | Span::Window { style: WindowStyle { change_feed: true, .. }, .. });
    if is_history && Client::is_official_python(call) {
        refuse_wrong_python_reader(offer, answer).await?;
    }
    Ok(())
}

/// The Python client takes its reader for an earlier version from the latest one, and for a change feed from its
/// arguments. It then offers that format alone, so the other cannot be sent.
async fn refuse_wrong_python_reader(offer: &Offer, answer: &Answer) -> Result<()> {
    let Answer { outline, head: [_, Notice::Metadata { header, .. } | Notice::Protocol { header, .. }], files } =
        answer;
    let mut usage = Usage::default();
    usage.note_header(header);
    usage.note_vectors(outline.totals.files_with_vectors);
    if !usage.fits_both_formats(&Capabilities::parse(python::CAPABILITIES)?) {
        return Ok(());
    }
    let batches = files.sample(outline.totals.files).await?;
    let candidates = Vec::from_iter(batches.iter().flat_map(|batch| &batch.files).map(|(_, file)| file));
    clients::survey_for_python(offer, header, candidates).await?.refuse_avoidable_misreading(outline.format)
}
