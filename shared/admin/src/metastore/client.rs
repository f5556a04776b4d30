//! This module gives Glue and Hive one interface.

use anyhow::{Context, Result};
use headgate_model::records::LinkedCatalog;
use headgate_model::{Metastore, Name, SharedName};

use super::entry::Entry;
use super::{glue, hive};
use crate::deployment::Deployment;

/// A `MetastoreClient` reads the metastore of one catalog. Both kinds keep their names in lower case.
pub struct MetastoreClient<'a> {
    deployment: &'a Deployment,
    pub metastore: Metastore,
}

impl<'a> MetastoreClient<'a> {
    pub fn new(deployment: &'a Deployment, metastore: Metastore) -> Self {
        Self { deployment, metastore }
    }

    /// Returns the client for a catalog's metastore, if it has one.
    pub async fn of(deployment: &'a Deployment, catalog: &Name) -> Result<Option<Self>> {
        let linked = deployment.catalog.linked_catalog(catalog).await?;
        Ok(linked.map(|LinkedCatalog { metastore, .. }| Self::new(deployment, metastore)))
    }

    pub async fn schemas(&self) -> Result<Vec<String>> {
        let mut schemas = self.explained(match &self.metastore {
            Metastore::Glue => glue::schemas(self.deployment.glue()).await,
            Metastore::Hive(uri) => hive::schemas(&uri.address()).await,
        })?;
        schemas.sort();
        Ok(schemas)
    }

    /// Lists a schema's entries by name. Returns `None` if there is no such schema.
    pub(super) async fn tables(&self, schema: &Name) -> Result<Option<Vec<Entry>>> {
        let mut entries = self.explained(match &self.metastore {
            Metastore::Glue => glue::tables(self.deployment.glue(), &schema.folded()).await,
            Metastore::Hive(uri) => hive::tables(&uri.address(), &schema.folded()).await,
        })?;
        entries.iter_mut().for_each(|entries| entries.sort_by(|one, other| one.name.cmp(&other.name)));
        Ok(entries)
    }

    pub async fn table(&self, name: &SharedName) -> Result<Option<Entry>> {
        let (schema, table) = (name.schema.folded(), name.table.folded());
        self.explained(match &self.metastore {
            Metastore::Glue => glue::table(self.deployment.glue(), &schema, &table).await,
            Metastore::Hive(uri) => hive::table(&uri.address(), &schema, &table).await,
        })
    }

    fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| format!("cannot read {}", self.metastore))
    }
}
