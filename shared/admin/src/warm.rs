//! This module has the worker prepare copies, views and Iceberg metadata before a request needs them.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use futures::{Stream, StreamExt, stream};
use headgate_api::TableAccess;
use headgate_catalog::{JobRequest, Progress, ResourcePath, Wait};
use headgate_core::{Principal, Task, Work};
use headgate_model::Name;
use headgate_model::records::{SharedTable, Table};
use headgate_table::TableFeatures;
use uuid::Uuid;

use crate::access::authorize;
use crate::deployment::Deployment;
use crate::error::for_operator;

/// This is longer than any job, each of whose starts has a quarter of an hour.
const TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const REPORT_EVERY: Duration = Duration::from_millis(200);
/// The jobs that run at a time, unless the deployment says how many workers it can spare.
const JOBS_AT_ONCE: usize = 4;
const LOGS_IN_FLIGHT: usize = 16;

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
    let mut all = TableAccess::of_all_grantees(catalog, shared_tables_with_copies(deployment).await?).await?;
    all.retain(|access| recipient.is_none_or(|name| access.recipient().name == *name));
    Ok(all)
}

/// Lists the shared tables and views of which the worker may have to make copies for every client.
async fn shared_tables_with_copies(deployment: &Deployment) -> Result<Vec<SharedTable>> {
    let catalog = &deployment.catalog;
    let tables = HashMap::<_, _>::from_iter(catalog.tables().await?.into_iter().map(|table| (table.id, table)));
    let mut all = Vec::new();
    for share in catalog.shares().await? {
        all.extend(catalog.shared_tables_in(&share).await?);
    }
    let is_declared = |shared: &SharedTable| {
        shared.asks_for_copies()
            || tables.get(&shared.table_id).is_some_and(|table| !table.policy.is_empty() || !table.signs_urls_for(&[]))
    };
    let is_in_doubt = |shared: &&SharedTable| !is_declared(shared) && !shared.options.shares_everything();
    let in_doubt = HashSet::<_>::from_iter(all.iter().filter(is_in_doubt).map(|shared| shared.table_id));
    let looks = stream::iter(in_doubt.iter().filter_map(|id| tables.get(id)))
        .map(|table| async move { (table.id, may_hold_deleted_data(deployment, table).await) });
    let found: HashMap<_, _> = looks.buffer_unordered(LOGS_IN_FLIGHT).collect().await;
    all.retain(|shared| is_declared(shared) || (is_in_doubt(&shared) && found.get(&shared.table_id) == Some(&true)));
    Ok(all)
}

/// Whether a table's files may hold deleted rows or dropped columns. One that is broken has nothing to prepare, and one
/// that only could not be read just now is left to the worker.
async fn may_hold_deleted_data(deployment: &Deployment, table: &Table) -> bool {
    match deployment.inspector.configuration(table).await {
        Ok(config) => {
            let mut features = TableFeatures::default();
            features.note_configuration(&config);
            features.declares_vectors() || config.may_have_dropped_columns()
        }
        Err(error) => !error.is_permanent(),
    }
}

/// Prepares each of these tables, and streams the outcomes in order. Of one table's recipients the first goes alone, since
/// its job makes most copies for them all, and the others go side by side.
pub fn prepare_all<'a>(
    deployment: &'a Deployment,
    all: &'a [TableAccess],
    on_progress: &'a impl Fn(&TableAccess, Progress),
) -> impl Stream<Item = (&'a TableAccess, Result<u64>)> {
    let at_once = deployment.settings.job_workers.map_or(JOBS_AT_ONCE, |workers| workers.max(1) as usize);
    let of_tables = all.chunk_by(|one, other| one.relation().id() == other.relation().id());
    stream::iter(of_tables.flat_map(|of_table| of_table.chunks(Principal::MOST_COMPANIONS + 1))).flat_map(
        move |group| {
            let job = move |access| async move {
                (access, prepare(deployment, access, group, |progress| on_progress(access, progress)).await)
            };
            let others = stream::iter(group.iter().skip(1)).map(job).buffered(at_once);
            stream::iter(group.first()).then(job).chain(others)
        },
    )
}

/// Has the worker prepare the latest version of a table, and returns the number of files that needed work. While
/// it reads a file, it also makes the copies for the others of its `group`.
pub async fn prepare(
    deployment: &Deployment,
    access: &TableAccess,
    group: &[TableAccess],
    mut on_progress: impl FnMut(Progress),
) -> Result<u64> {
    let queue = deployment.jobs()?;
    let work = Work::Warm { companions: Principal::companions_of(access, group) };
    let task = Task { principal: Principal::of_access(access), work }.to_text()?;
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
