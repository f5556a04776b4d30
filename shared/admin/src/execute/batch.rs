//! This module executes a run of a plan's steps that register tables, or that add them to shares, in one transaction.
//!
//! Such steps collide on one item of their bucket or their schema, so they cannot simply run side by side.

use std::collections::HashSet;

use anyhow::{Result, bail};
use futures::future::{join_all, try_join_all};
use headgate_catalog::ObjectKind;
use headgate_sql::Change;

use super::audit_record::audit_record;
use super::outcome::ChangeOutcome;
use super::shared_tables::SharedTables;
use crate::deployment::Deployment;
use crate::iceberg_export::stop_ended_exports;

/// A step takes up to six of the 100 actions that a transaction may have.
const LONGEST_BATCH: usize = 16;
/// Fewer steps take no time worth saving.
const SHORTEST_BATCH: usize = 8;

/// Returns the first of these changes that can be executed together. There are none if a batch would not pay.
pub fn batch_at_start<'a>(changes: &'a [&'a Change]) -> &'a [&'a Change] {
    // A second step for one table must be checked against the first one's outcome.
    let mut tables = HashSet::new();
    let fits = |change: &&&Change| match (changes.first(), change) {
        (Some(Change::RegisterTable(_)), Change::RegisterTable(table)) => tables.insert(table.name.folded()),
        (Some(Change::AddTable { .. }), Change::AddTable { table, .. }) => tables.insert(table.folded()),
        _ => false,
    };
    let length = changes.iter().take(LONGEST_BATCH).take_while(fits).count();
    changes.get(..length).filter(|_| length >= SHORTEST_BATCH).unwrap_or_default()
}

/// Executes all changes of a batch or none, each with its audit record. A failure is not audited: the caller then
/// executes them one by one, which finds the one that fails.
pub async fn execute_batch(deployment: &Deployment, changes: &[&Change]) -> Result<Vec<ChangeOutcome>> {
    let catalog = &deployment.catalog;
    let records = join_all(changes.iter().map(|change| audit_record(deployment, change))).await;
    let shared = &SharedTables { deployment, catalog };
    let (mut tables, mut additions) = (Vec::new(), Vec::new());
    for change in changes {
        match change {
            Change::RegisterTable(table) => tables.push(table),
            Change::AddTable { share, table, name, is_named, options, limits } => {
                additions.push(shared.check_addition(share, table, name, *is_named, options, limits));
            }
            _ => bail!("a change cannot be part of a batch"),
        }
    }
    let outcomes = if additions.is_empty() {
        catalog.register_tables(&tables, &records).await?;
        let created = |name: String| ChangeOutcome::Created { kind: ObjectKind::Table, name };
        tables.iter().map(|table| created(table.name.to_string())).collect()
    } else {
        let added = catalog.share_tables(&try_join_all(additions).await?, &records).await?;
        added.into_iter().map(|shared| ChangeOutcome::AddedToShare(vec![shared])).collect()
    };
    stop_ended_exports(deployment).await;
    Ok(outcomes)
}
