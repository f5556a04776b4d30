//! This module looks names up among the registered tables and in their catalog's metastore. It changes nothing.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use headgate_catalog::{CatalogError, ObjectKind};
use headgate_model::records::Table;
use headgate_model::{Name, Prefix, TableName};

use super::client::MetastoreClient;
use super::entry::Entry;
use crate::deployment::Deployment;
use crate::validate::inspect_table;

/// A `ListedTable` is a table of a schema, whether it is registered, in the metastore or both.
pub struct ListedTable {
    /// The whole name. That of a metastore's entry need not be a valid one.
    pub name: String,
    /// The registered location, or else the metastore's.
    pub location: Option<Prefix>,
    pub is_registered: bool,
    /// Why it cannot be registered, or where the metastore now has it.
    pub problem: Option<String>,
}

impl MetastoreClient<'_> {
    /// Returns the location that the metastore now has for a name. It is `None` if the name is not there, and an error
    /// if the entry is no Delta table.
    pub async fn location(&self, name: &TableName) -> Result<Option<Result<Prefix>>> {
        Ok(self.table(&name.last_two_parts()).await?.as_ref().map(Entry::delta_location))
    }
}

/// Returns the location of a name in its catalog's metastore, if there is one and it has the name.
pub async fn location_of(client: &MetastoreClient<'_>, name: &TableName) -> Result<Option<Prefix>> {
    let found = client.location(name).await?.transpose();
    found.with_context(|| format!("cannot use {name} from {}", client.metastore))
}

/// Finds a registered table, or else opens the one that its name would register.
pub async fn find_table(deployment: &Deployment, name: &TableName) -> Result<Table> {
    if let Some(table) = deployment.catalog.table(name).await? {
        return Ok(table);
    }
    let location = match MetastoreClient::of(deployment, &name.catalog).await? {
        Some(client) => location_of(&client, name).await?,
        None => None,
    };
    let location = location.ok_or_else(|| CatalogError::Missing(ObjectKind::Table, name.to_string()))?;
    Ok(inspect_table(deployment, name, &location, &[]).await?.table)
}

/// Lists the tables of a schema by name.
pub async fn list_tables(deployment: &Deployment, catalog: &Name, schema: &Name) -> Result<Vec<ListedTable>> {
    let registered = deployment.catalog.tables_in_schema(catalog, schema).await?;
    let entries = match MetastoreClient::of(deployment, catalog).await? {
        Some(client) => client.tables(schema).await?,
        None => None,
    };
    if registered.is_empty() && entries.is_none() {
        return Err(CatalogError::Missing(ObjectKind::Schema, format!("{catalog}.{schema}")).into());
    }
    let mut listed = BTreeMap::from_iter(registered.into_iter().map(|Table { name, location, .. }| {
        let table =
            ListedTable { name: name.to_string(), location: Some(location.prefix), is_registered: true, problem: None };
        (name.table.folded(), table)
    }));
    for entry in entries.into_iter().flatten() {
        let found = name_and_location(catalog, schema, &entry).map(|(_, location)| location);
        let table = listed.entry(entry.name.to_lowercase()).or_insert_with(|| ListedTable {
            name: format!("{catalog}.{schema}.{}", entry.name),
            location: found.as_ref().ok().cloned(),
            is_registered: false,
            problem: None,
        });
        table.problem = match found {
            Ok(location) if table.location.as_ref() == Some(&location) => None,
            Ok(location) => Some(format!("the metastore now has it at {location}")),
            Err(reason) => Some(reason.to_string()),
        };
    }
    Ok(listed.into_values().collect())
}

/// Lists the entries of a schema whose names are not registered: each with its whole name, and with what it takes to
/// register it or why it cannot be. Returns `None` if no metastore has the schema.
pub async fn unregistered_tables(
    deployment: &Deployment,
    catalog: &Name,
    schema: &Name,
) -> Result<Option<Vec<(String, Result<(TableName, Prefix)>)>>> {
    let Some(client) = MetastoreClient::of(deployment, catalog).await? else { return Ok(None) };
    let Some(mut entries) = client.tables(schema).await? else { return Ok(None) };
    let registered = deployment.catalog.tables_in_schema(catalog, schema).await?;
    entries.retain(|entry| registered.iter().all(|table| table.name.table.folded() != entry.name.to_lowercase()));
    // A location is registered once, and the table's own entry has a better name than that of its manifests.
    entries.sort_by_key(Entry::is_manifest);
    let describe =
        |entry: &Entry| (format!("{catalog}.{schema}.{}", entry.name), name_and_location(catalog, schema, entry));
    Ok(Some(entries.iter().map(describe).collect()))
}

fn name_and_location(catalog: &Name, schema: &Name, entry: &Entry) -> Result<(TableName, Prefix)> {
    let location = entry.delta_location()?;
    let table = Name::new(&entry.name).map_err(|error| anyhow!("{error}; register it with CREATE TABLE"))?;
    Ok((TableName { catalog: catalog.clone(), schema: schema.clone(), table }, location))
}
