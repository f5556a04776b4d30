//! This module completes a configuration with the tables that it uses only by their names in a metastore.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use headgate_model::TableName;

use crate::config::{Configuration, TableEntry};
use crate::deployment::Deployment;
use crate::metastore::{MetastoreClient, location_of};
use crate::validate::tables_read_by;

/// Adds each table that a share or a view uses, that `wanted` does not declare, and whose catalog has a metastore. One
/// that is registered keeps its location and its policy, so that neither the metastore nor pruning changes them.
pub async fn declare_metastore_tables(
    deployment: &Deployment,
    current: &Configuration,
    wanted: &mut Configuration,
    prune: bool,
) -> Result<()> {
    let mut added = Vec::new();
    let kept_catalogs = if prune && wanted.catalogs.is_some() { &[] } else { current.catalogs() };
    for name in undeclared_names(current, wanted) {
        let mut catalogs = wanted.catalogs().iter().chain(kept_catalogs);
        let Some(catalog) = catalogs.find(|catalog| catalog.name == name.catalog) else { continue };
        match current.tables().iter().find(|table| table.name == name) {
            Some(registered) => added.extend(wanted.tables.is_some().then(|| registered.clone())),
            None => {
                let client = MetastoreClient::new(deployment, catalog.metastore.clone());
                let location = location_of(deployment, &client, &name).await?;
                // Pruning would replace that table by one without its row filter and masks.
                if let Some(other) = current.tables().iter().find(|table| table.location == location) {
                    bail!("{name} is registered as {}; use that name, or declare {name} under tables", other.name);
                }
                added.push(TableEntry::new(name, location));
            }
        }
    }
    if !added.is_empty() {
        // A file without the section leaves all registered tables as they are.
        wanted.tables.get_or_insert_with(|| current.tables().to_vec()).extend(added);
    }
    Ok(())
}

fn undeclared_names(current: &Configuration, wanted: &Configuration) -> Vec<TableName> {
    let views = wanted.views().iter().chain(current.views()).map(|view| &view.name);
    let declared =
        HashSet::<_>::from_iter(wanted.tables().iter().map(|table| &table.name).chain(views).map(TableName::folded));
    // A section that the file leaves out stays as it is stored.
    let shared = wanted
        .shares
        .as_deref()
        .unwrap_or(current.shares())
        .iter()
        .flat_map(|share| &share.tables)
        .map(|shared| shared.table.clone());
    let read = wanted.views.as_deref().unwrap_or(current.views()).iter().flat_map(|view| tables_read_by(&view.query));
    let mut used = BTreeMap::from_iter(shared.chain(read).map(|name| (name.folded(), name)));
    used.retain(|key, _| !declared.contains(key));
    used.into_values().collect()
}
