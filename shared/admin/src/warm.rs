//! This module has the worker prepare copies, views and Iceberg metadata before a request needs them.

use anyhow::Result;
use headgate_api::TableAccess;
use headgate_catalog::jobs::Progress;
use headgate_catalog::{Name, Wanted};
use headgate_core::warm::audiences;

use crate::access::authorize;
use crate::deployment::Deployment;
use crate::error::for_operator;

/// Lists the granted tables that need preparing, once for each recipient. `recipient` narrows the list to that
/// recipient's tables, and `table` with it to that one table.
pub async fn tables_to_prepare(
    deployment: &Deployment,
    recipient: Option<&Name>,
    table: Option<&Wanted>,
) -> Result<Vec<TableAccess>> {
    let catalog = &deployment.catalog;
    if let Some(recipient) = recipient {
        if let Some(table) = table {
            return Ok(vec![authorize(deployment, recipient, table).await?]);
        }
        catalog.require_recipient(recipient).await?;
    }
    let mut all = audiences(catalog, catalog.places_with_copies().await?).await?;
    all.retain(|access| recipient.is_none_or(|name| access.recipient().name == *name));
    Ok(all)
}

/// Has the worker prepare the latest version of a table, and returns the number of files that needed work.
pub async fn prepare(deployment: &Deployment, access: &TableAccess, on_progress: impl FnMut(Progress)) -> Result<u64> {
    Ok(deployment.jobs()?.warm(access, on_progress).await.map_err(for_operator)?.total)
}
