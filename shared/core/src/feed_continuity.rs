//! Keeping a change feed from being applied to another slice than the one that it is of.
//!
//! A partner keeps a copy of its slice up to date with the feed. Once its resolved policy changes, no changes would make
//! that copy equal to the new slice, so it must read a snapshot first.

use headgate_catalog::Catalog;
use headgate_model::{ApiError, Digest, Result};

use crate::answer::Outline;
use crate::query::Query;
use crate::resolve::ResolvedTable;
use crate::versions::ResolvedVersions;

/// Refuses a range of the change feed that continues a read under another resolved policy. A range from the table's
/// first version continues nothing.
pub async fn check_feed_continues(catalog: &Catalog, table: &ResolvedTable, query: &Query) -> Result<()> {
    let access = table.access();
    let policy = policy_of(table)?;
    let earlier = catalog.policy_of_last_read(access.recipient().id, access.shared()).await?;
    if query.versions.first_version() != Some(0) && earlier.is_some_and(|earlier| earlier != policy) {
        return Err(ApiError::invalid(
            "The part of the table that is shared with you has changed since you last read it, and its changes do not \
             show that. Read the table as a snapshot, and then its changes from the next version on.",
        ));
    }
    Ok(())
}

/// Records the resolved policy under which the recipient has read a snapshot or the feed, once it has the last page.
pub async fn record_read(catalog: &Catalog, table: &ResolvedTable, query: &Query, outline: &Outline) -> Result<()> {
    let access = table.access();
    let is_read = match query.versions {
        ResolvedVersions::Window { style, .. } => style.change_feed,
        // A query with a limit gives only a glimpse of the slice.
        _ => query.hints.limit_hint.is_none(),
    };
    if access.options().change_data_feed && is_read && outline.next.is_none() {
        catalog.record_read(access.recipient().id, access.shared(), policy_of(table)?).await?;
    }
    Ok(())
}

fn policy_of(table: &ResolvedTable) -> Result<Digest> {
    table.content().with_declared_types(table.content().policy_digest()?)
}
