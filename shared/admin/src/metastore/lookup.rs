//! This module looks names up among the registered tables and in their catalog's metastore. It changes nothing.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use headgate_catalog::{CatalogError, ObjectKind};
use headgate_model::records::{DroppedTable, Table};
use headgate_model::{Name, Prefix, TableName};
use headgate_sql::nearest;

use super::client::MetastoreClient;
use super::entry::Entry;
use crate::deployment::Deployment;
use crate::validate::inspect_table;

/// A `ListedTable` is a table of a schema, whether it is registered, in the metastore or both.
pub struct ListedTable {
    /// The whole name. That of a metastore's entry need not be a valid one.
    pub name: String,
    pub standing: Standing,
}

/// A `Standing` says how a name's registration compares with its metastore's entry.
pub enum Standing {
    /// The table is registered at this location, and the metastore has nothing else.
    Registered(Prefix),
    /// The metastore has a Delta table at another location than the registered one.
    Moved { registered: Prefix, now: Prefix },
    /// The first use of the name registers it at this location.
    Unused { name: TableName, location: Prefix, is_manifest: bool },
    /// The entry cannot be registered by its name, for this reason.
    Unusable(anyhow::Error),
}

/// Returns the location at which the first use of a name registers it.
pub async fn location_of(deployment: &Deployment, client: &MetastoreClient<'_>, name: &TableName) -> Result<Prefix> {
    let Some(entry) = client.table(&name.last_two_parts()).await? else {
        let others = client.tables(&name.schema).await.ok().flatten().unwrap_or_default();
        let hint = nearest(name.table.as_str(), others.iter().map(|entry| &entry.name));
        let hint = hint.map(|table| format!(". Did you mean {}.{}.{table}?", name.catalog, name.schema));
        bail!("table {name} does not exist, here or in {}{}", client.metastore, hint.unwrap_or_default());
    };
    let location = usable_location(&entry, name, &deployment.catalog.dropped_tables().await?);
    location.with_context(|| format!("cannot use {name} from {}", client.metastore))
}

/// Finds a registered table, or else opens the one that its name would register.
pub async fn find_table(deployment: &Deployment, name: &TableName) -> Result<Table> {
    if let Some(table) = deployment.catalog.table(name).await? {
        return Ok(table);
    }
    let client = MetastoreClient::of(deployment, &name.catalog).await?;
    let client = client.ok_or_else(|| CatalogError::Missing(ObjectKind::Table, name.to_string()))?;
    let location = location_of(deployment, &client, name).await?;
    Ok(inspect_table(deployment, name, &location, &[]).await?.table)
}

/// Refuses a name for a location if the name's metastore has a Delta table elsewhere under it.
pub async fn check_not_elsewhere(client: &MetastoreClient<'_>, name: &TableName, location: &Prefix) -> Result<()> {
    match client.table(&name.last_two_parts()).await?.map(|entry| entry.delta_location()) {
        Some(Ok(now)) if now != *location => Err(elsewhere(name, location, &now)),
        _ => Ok(()),
    }
}

/// The refusal to share anew a name that stands for two tables.
pub fn elsewhere(name: &dyn std::fmt::Display, location: &Prefix, in_metastore: &Prefix) -> anyhow::Error {
    anyhow!(
        "{name} stands for {location} here, and for {in_metastore} in its metastore. Register the one that you mean \
         under another catalog's name, or move the table as headgate doctor describes"
    )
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
        (name.table.folded(), ListedTable { name: name.to_string(), standing: Standing::Registered(location.prefix) })
    }));
    let dropped = deployment.catalog.dropped_tables().await?;
    for entry in entries.into_iter().flatten() {
        let key = entry.name.to_lowercase();
        match listed.get_mut(&key) {
            Some(ListedTable { standing, .. }) => {
                if let (Standing::Registered(registered), Ok(now)) = (&*standing, entry.delta_location())
                    && now != *registered
                {
                    *standing = Standing::Moved { registered: registered.clone(), now };
                }
            }
            None => {
                let standing = unused(catalog, schema, &entry, &dropped).unwrap_or_else(Standing::Unusable);
                listed.insert(key, ListedTable { name: format!("{catalog}.{schema}.{}", entry.name), standing });
            }
        }
    }
    Ok(listed.into_values().collect())
}

fn unused(catalog: &Name, schema: &Name, entry: &Entry, dropped: &[DroppedTable]) -> Result<Standing> {
    let table = Name::new(&entry.name).map_err(|error| anyhow!("{error}; register it with CREATE TABLE"))?;
    let name = TableName { catalog: catalog.clone(), schema: schema.clone(), table };
    let location = usable_location(entry, &name, dropped)?;
    Ok(Standing::Unused { name, location, is_manifest: entry.is_manifest() })
}

fn usable_location(entry: &Entry, name: &TableName, dropped: &[DroppedTable]) -> Result<Prefix> {
    let location = entry.delta_location()?;
    if let Some(earlier) = dropped.iter().find(|earlier| earlier.name == *name || earlier.location == location) {
        bail!(
            "it had a row filter or a mask when it was dropped as {}; register it with CREATE TABLE or under tables, and \
             set those again before you share it",
            earlier.name
        );
    }
    Ok(location)
}
