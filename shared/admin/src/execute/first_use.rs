//! This module registers the tables of a metastore when a statement first uses their names.

use anyhow::{Error, Result, bail};
use headgate_catalog::CatalogError;
use headgate_model::{ApiError, ErrorKind, Name, Prefix, TableName};
use headgate_sql::Change;

use super::audit_record::audit_record;
use super::change::{ChangeExecutor, ChangeMode};
use crate::deployment::Deployment;
use crate::metastore::{MetastoreClient, location_of, unregistered_tables};
use crate::notice::OperatorNotice;
use crate::validate::tables_read_by;

/// Registers each table that the change names and that only its catalog's metastore has. Each registration is a change
/// of its own, with its own audit record. A name that is nowhere is left for the change to refuse.
pub async fn register_named_tables(deployment: &Deployment, change: &Change) -> Result<()> {
    let (names, share) = match change {
        Change::AddSchema { share, catalog, schema, .. } => {
            return register_schema(deployment, share, catalog, schema).await;
        }
        Change::AddTable { share, table, .. } => (vec![table.clone()], Some(share)),
        Change::SetRule { table, .. } => (vec![table.clone()], None),
        Change::CreateView { query, .. } => (tables_read_by(query), None),
        _ => return Ok(()),
    };
    let catalog = &deployment.catalog;
    for name in names {
        if let Some(client) = MetastoreClient::of(deployment, &name.catalog).await?
            && catalog.table(&name).await?.is_none()
            && catalog.view(&name).await?.is_none()
            && let Some(location) = location_of(&client, &name).await?
        {
            if let Some(share) = share {
                catalog.require_share(share).await?;
            }
            register(deployment, name, location).await?;
        }
    }
    Ok(())
}

/// Registers every Delta table of a schema that can be, and names each other entry with the reason.
async fn register_schema(deployment: &Deployment, share: &Name, catalog: &Name, schema: &Name) -> Result<()> {
    let Some(tables) = unregistered_tables(deployment, catalog, schema).await? else { return Ok(()) };
    deployment.catalog.require_share(share).await?;
    for (table, found) in tables {
        let outcome = match found {
            Ok((name, location)) => register(deployment, name, location).await,
            Err(reason) => Err(reason),
        };
        match outcome {
            Err(reason) if !is_not_about_the_table(&reason) => {
                deployment.notify(OperatorNotice::NotRegistered { table, reason })
            }
            outcome => outcome?,
        }
    }
    if deployment.catalog.tables_in_schema(catalog, schema).await?.is_empty() {
        bail!("{catalog}.{schema} has no Delta table that can be shared");
    }
    Ok(())
}

/// Whether a failure says nothing about the table, so that leaving the table out would share too little.
fn is_not_about_the_table(error: &Error) -> bool {
    let of_catalog = |error: &CatalogError| !matches!(error, CatalogError::Refused(_));
    error.downcast_ref().is_some_and(of_catalog)
        || error.downcast_ref().is_some_and(|error: &ApiError| error.kind == ErrorKind::Unavailable)
}

async fn register(deployment: &Deployment, name: TableName, location: Prefix) -> Result<()> {
    let change = Change::CreateTable { name: name.clone(), location: location.clone(), auxiliary: Vec::new() };
    let executor = ChangeExecutor::new(deployment, audit_record(deployment, &change).await, ChangeMode::Strict);
    match executor.execute(&change).await {
        Ok(_) => deployment.notify(OperatorNotice::Registered { table: name, location }),
        // Another operator was first.
        Err(error) if matches!(error.downcast_ref(), Some(CatalogError::Exists(..))) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
