//! This module validates a whole plan against the tables in storage, before anything is changed or removed.

use anyhow::{Context, Result};
use chrono::Utc;
use futures::{TryFutureExt, TryStreamExt};
use headgate_model::TableName;
use headgate_model::records::StorageCredential;
use headgate_rewrite::check_function;
use headgate_sql::{CatalogObject, Change, Rule};

use super::joins::Joins;
use crate::abbreviate::outline;
use crate::deployment::Deployment;
use crate::error::for_operator;
use crate::error::is_not_about_the_table;
use crate::notice::OperatorNotice;
use crate::plan::{Plan, Step};
use crate::promises::{check_hold, declare};
use crate::validate::{
    Declarations, check_credential, check_directory_access, check_start_version, inspect_table_with, set_rule,
};

/// Refuses a new or replaced function that puts a mistake into a rule which calls it and which the plan leaves alone.
pub async fn check_callers(deployment: &Deployment, plan: &Plan) -> Result<()> {
    let stays = |caller: &TableName, own: &Rule| {
        !plan.changes().any(|change| match change {
            Change::SetRule { table, rule } => table == caller && rule.place() == own.place(),
            Change::DropRule { table, masks } => table == caller && *masks == own.masks,
            Change::Drop(CatalogObject::Table(table)) => table == caller,
            _ => false,
        })
    };
    for change in plan.changes() {
        if let Change::CreateFunction { function, .. } = change {
            Declarations::new(deployment).check_callers(function, stays).await?;
        }
    }
    Ok(())
}

/// Opens the new tables, and checks every step against the tables' schemas and versions. Each step that creates a
/// table is then replaced by one that registers the opened table together with its row filter and masks.
pub async fn check_tables(deployment: &Deployment, steps: &mut Vec<Step>, joins: &Joins) -> Result<()> {
    let mut planned = planned_declarations(deployment, steps).await?;
    for step in std::mem::take(steps) {
        match (check_definition(deployment, &step.change, &mut planned).await, &step.change) {
            (Err(reason), Change::AddTable { share, table, .. })
                if joins.has(share, table) && !is_not_about_the_table(&reason) =>
            {
                deployment.notify(OperatorNotice::LeftOut { share: share.clone(), table: table.clone(), reason });
            }
            (checked, _) => checked.map(|()| steps.push(step))?,
        }
    }

    let creations = steps.iter_mut().filter(|step| matches!(step.change, Change::CreateTable { .. }));
    creations.zip(planned.tables).for_each(|(step, table)| step.change = Change::RegisterTable(table));
    Ok(())
}

/// Collects the tables and functions that the steps create, and checks each by itself.
async fn planned_declarations<'a>(deployment: &'a Deployment, steps: &[Step]) -> Result<Declarations<'a>> {
    let mut planned = Declarations::new(deployment);
    let mut credentials = deployment.catalog.storage_credentials().await?;
    let mut new_tables = Vec::new();
    for Step { change, .. } in steps {
        match change {
            Change::CreateStorageCredential { name, prefix, settings } => {
                let (name, prefix, settings) = (name.clone(), prefix.clone(), settings.clone());
                let credential = StorageCredential { name, prefix, settings, created_at: Utc::now() };
                check_credential(deployment, &credential).await.with_context(|| outline(change))?;
                // It comes first, since the plan may drop one that covers the same tables.
                credentials.insert(0, credential);
            }
            Change::CreateTable { name, location, auxiliary } => new_tables.push((name, location, auxiliary)),
            Change::CreateFunction { function, .. } => {
                check_function(function)
                    .map_err(for_operator)
                    .with_context(|| format!("function {}", function.name))?;
                planned.functions.push(function.clone());
            }
            _ => {}
        }
    }
    let credentials = &credentials;
    let inspections = new_tables.into_iter().map(|(name, location, auxiliary)| {
        inspect_table_with(deployment, credentials, name, location, auxiliary).map_ok(|inspection| inspection.table)
    });
    planned.tables = deployment.in_parallel("Opening tables", inspections.collect()).try_collect().await?;
    Ok(planned)
}

/// Checks a restriction, a promise, a view, a row filter or a mask, and adds the last two to the planned tables.
async fn check_definition(deployment: &Deployment, change: &Change, planned: &mut Declarations<'_>) -> Result<()> {
    match change {
        Change::AddTable { table, options, limits, .. } => {
            if options.directory_access == Some(true) {
                check_directory_access(&planned.table(table).await?, options)?;
            }
            if let Some(start @ Some(1..)) = options.history_from {
                check_start_version(deployment, &planned.table(table).await?, start).await?;
            }
            planned.restriction(table, limits).await.with_context(|| outline(change))?;
        }
        Change::CreateView { name, query, .. } => {
            drop(planned.view(name, query).await.with_context(|| format!("view {name}"))?)
        }
        Change::SetRule { table, rule } => {
            let applied = planned.rule(table, rule).await?;
            // A view may name the table already, so a new one is registered together with its rules.
            if let Some(new) = planned.tables.iter_mut().find(|new| new.name == *table) {
                set_rule(&mut new.policy, rule.masks.as_deref(), Some(applied));
            }
        }
        Change::SetPromise { table, changes } => {
            let table = planned.table(table).await?;
            let (name, before) = (table.name.clone(), deployment.catalog.promises(table.id).await?);
            let was_held = table.holds_on_failure;
            let (table, after) =
                declare(deployment, table, &before, changes).await.with_context(|| format!("table {name}"))?;
            if table.holds_on_failure && !was_held {
                check_hold(deployment, &table, &after).await.with_context(|| format!("table {name}"))?;
            }
        }
        _ => {}
    }
    Ok(())
}
