//! This module completes a configuration with the tables that it uses only by their names in a metastore.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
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
) -> Result<()> {
    let mut added = Vec::new();
    for name in undeclared_names(current, wanted) {
        let mut catalogs = wanted.catalogs().iter().chain(current.catalogs());
        let Some(catalog) = catalogs.find(|catalog| catalog.name == name.catalog) else { continue };
        match current.tables().iter().find(|table| table.name == name) {
            Some(registered) => added.extend(wanted.tables.is_some().then(|| registered.clone())),
            None => {
                let client = MetastoreClient::new(deployment, catalog.metastore.clone());
                added.extend(location_of(&client, &name).await?.map(|location| TableEntry::new(name, location)));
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
    let shared = wanted.shares().iter().flat_map(|share| &share.tables).map(|shared| shared.table.clone());
    let read = wanted.views().iter().flat_map(|view| tables_read_by(&view.query));
    let mut used = BTreeMap::from_iter(shared.chain(read).map(|name| (name.folded(), name)));
    used.retain(|key, _| !declared.contains(key));
    used.into_values().collect()
}
