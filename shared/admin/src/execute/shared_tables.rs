//! This module adds tables and views to a share, changes their clauses, and removes them.

use anyhow::{Result, bail, ensure};
use headgate_catalog::{Catalog, CatalogError, TableShare};
use headgate_model::records::SharedTable;
use headgate_model::{Name, OptionChange, RestrictionClauses, SharedName, TableName};
use headgate_sql::TablesOf;

use super::future_tables::keep_out_new;
use super::outcome::ChangeOutcome;
use crate::deployment::Deployment;
use crate::validate::{Declarations, check_directory_access, check_start_version};

/// `SharedTables` changes the entries of shares through a catalog that writes the audit record.
pub struct SharedTables<'a> {
    pub deployment: &'a Deployment,
    pub catalog: &'a Catalog,
}

impl SharedTables<'_> {
    /// Checks an `ADD TABLE`. `is_named` says whether the statement states the name.
    pub async fn check_addition(
        &self,
        share: &Name,
        table: &TableName,
        name: &SharedName,
        is_named: bool,
        options: &OptionChange,
        limits: &RestrictionClauses,
    ) -> Result<TableShare> {
        if self.catalog.view(table).await?.is_some() {
            bail!("{table} is a view: add it with ADD VIEW");
        }
        let registered = self.catalog.require_table(table).await?;
        let (options, limits) = &self.on_terms_of_schema(share, table, options, limits).await?;
        check_directory_access(&registered, options)?;
        check_start_version(self.deployment, &registered, options.history_from.flatten()).await?;
        let restriction = Declarations::new(self.deployment).restriction(table, limits).await?;
        if !is_named {
            self.catalog.check_not_restricted_elsewhere(share, &registered).await?;
        }
        Ok(TableShare {
            share: share.clone(),
            table: table.clone(),
            name: name.clone(),
            change: options.clone(),
            restriction,
        })
    }

    /// Lays a statement's clauses over the terms on which a table that this command has registered is yet to join the share.
    async fn on_terms_of_schema(
        &self,
        share: &Name,
        table: &TableName,
        options: &OptionChange,
        limits: &RestrictionClauses,
    ) -> Result<(OptionChange, RestrictionClauses)> {
        if self.deployment.is_new_table(table)
            && self.entries(share, &TablesOf::Relation(table.clone())).await?.is_empty()
        {
            let all_terms = self.catalog.future_tables_of(&self.catalog.require_share(share).await?).await?;
            if let Some(terms) = all_terms.into_iter().find(|terms| terms.takes(table)) {
                let (comment, public_id) = (options.comment.clone(), options.public_id.clone());
                let options = OptionChange { comment, public_id, ..OptionChange::of(&terms.options.changed(options)?) };
                return Ok((options, terms.clauses.with(limits)));
            }
        }
        Ok((options.clone(), limits.clone()))
    }

    /// Changes the clauses of a table or a view that the share has.
    pub async fn alter_shared(
        &self,
        share: &Name,
        table: &TableName,
        name: Option<&SharedName>,
        options: &OptionChange,
        limits: &RestrictionClauses,
    ) -> Result<SharedTable> {
        let found = self.entries(share, &TablesOf::Relation(table.clone())).await?;
        ensure!(!found.is_empty(), CatalogError::NotInShare(share.clone(), table.to_string()));
        let names = Vec::from_iter(found.iter().map(|shared| shared.name.to_string())).join(" and ");
        let chosen = Vec::from_iter(found.iter().filter(|shared| name.is_none_or(|name| shared.name == *name)));
        match chosen[..] {
            [] => bail!("share {share} has {table} as {names}. To give it another name, remove it and add it again"),
            [view] if view.is_view() => {
                ensure!(*limits == RestrictionClauses::default(), "a view takes no PARTITION, WHERE or column list");
                Ok(self.catalog.share_view(share, table, &view.name, options).await?)
            }
            [shared] => {
                let added = self.check_addition(share, table, &shared.name, true, options, limits).await?;
                Ok(self.catalog.share_table(&added).await?)
            }
            _ => bail!("share {share} has {table} as {names}: choose one with AS"),
        }
    }

    pub async fn remove_tables_of(&self, share: &Name, tables: &TablesOf) -> Result<ChangeOutcome> {
        if let TablesOf::Relation(table) = tables
            && let Some(name) = keep_out_new(self.deployment, self.catalog, share, |new| new == table).await?
        {
            return Ok(ChangeOutcome::RemovedFromShare { share: share.clone(), names: vec![name] });
        }
        let found = self.entries(share, tables).await?;
        let (schema, label) = match tables {
            TablesOf::Schema { catalog, schema } => (Some((catalog, schema)), format!("{catalog}.{schema}")),
            TablesOf::Relation(name) => (None, name.to_string()),
        };
        let future = self.catalog.future_tables_of(&self.catalog.require_share(share).await?).await?;
        let takes_future = future.iter().any(|terms| schema == Some((&terms.catalog, &terms.schema)));
        ensure!(takes_future || !found.is_empty(), CatalogError::NotInShare(share.clone(), label));
        self.catalog.remove_tables(share, &found, schema).await?;
        Ok(match found.is_empty() {
            true => ChangeOutcome::ShareAltered { share: share.clone() },
            false => ChangeOutcome::RemovedFromShare {
                share: share.clone(),
                names: found.into_iter().map(|shared| shared.name).collect(),
            },
        })
    }

    async fn entries(&self, share: &Name, tables: &TablesOf) -> Result<Vec<SharedTable>> {
        let mut entries = self.catalog.shared_tables_in(&self.catalog.require_share(share).await?).await?;
        entries.retain(|shared| tables.has(&shared.table));
        Ok(entries)
    }
}
