//! This module has the worker prepare copies, views and Iceberg metadata before a request needs them.

use std::time::Duration;

use anyhow::Result;
use headgate_api::TableAccess;
use headgate_catalog::{JobRequest, Progress, ResourcePath, Wait};
use headgate_core::{Principal, Task, Work};
use headgate_model::Name;
use uuid::Uuid;

use crate::access::authorize;
use crate::deployment::Deployment;
use crate::error::for_operator;

/// This is longer than any job, each of whose starts has a quarter of an hour.
const TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const REPORT_EVERY: Duration = Duration::from_millis(200);

/// Lists the granted tables that need preparing, once for each recipient. `recipient` narrows the list to that
/// recipient's tables, and `table` with it to that one table.
pub async fn tables_to_prepare(
    deployment: &Deployment,
    recipient: Option<&Name>,
    table: Option<&ResourcePath>,
) -> Result<Vec<TableAccess>> {
    let catalog = &deployment.catalog;
    if let Some(recipient) = recipient {
        if let Some(table) = table {
            return Ok(vec![authorize(deployment, recipient, table).await?]);
        }
        catalog.require_recipient(recipient).await?;
    }
    let mut all = TableAccess::of_all_grantees(catalog, catalog.shared_tables_with_copies().await?).await?;
    all.retain(|access| recipient.is_none_or(|name| access.recipient().name == *name));
    Ok(all)
}

/// Has the worker prepare the latest version of a table, and returns the number of files that needed work.
pub async fn prepare(
    deployment: &Deployment,
    access: &TableAccess,
    mut on_progress: impl FnMut(Progress),
) -> Result<u64> {
    let queue = deployment.jobs()?;
    let task = Task { principal: Principal::of_access(access), work: Work::Warm {} }.to_text()?;
    let request = JobRequest { id: format!("warm-{}", Uuid::new_v4()), task, inputs: None };
    let wait = Wait::at_most(TIMEOUT);
    let mut job = std::pin::pin!(queue.submit_and_wait(&request, &wait));
    loop {
        match tokio::time::timeout(REPORT_EVERY, &mut job).await {
            Ok(outcome) => return outcome.map(|()| wait.progress.get().total).map_err(for_operator),
            Err(_) => on_progress(wait.progress.get()),
        }
    }
}
