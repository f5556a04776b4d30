//! Changes to functions, views, and the row filters and column masks of tables.

use headgate_model::records::{Function, Table, View};
use headgate_model::{TableName, TablePolicy};

use super::transaction::{TABLES_PER_TRANSACTION, clean_up};
use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult, ObjectKind};
use crate::index_items::{Claim, TableUse};
use crate::keys;
use crate::store::{PageRequest, Record, Transaction};

impl Catalog {
    pub async fn create_function(&self, function: &Function, replace: bool) -> CatalogResult<()> {
        self.change(async |transaction| match replace {
            true => transaction.put(function),
            false => transaction.create(function, ObjectKind::Function, &function.name).await,
        })
        .await
    }

    /// Drops a function. The tables whose policies call it are refused from then on.
    pub async fn drop_function(&self, name: &TableName) -> CatalogResult<()> {
        self.change(async |transaction| {
            let function = transaction.require(&keys::function(name), ObjectKind::Function, name).await?;
            transaction.delete(function.key());
            Ok(())
        })
        .await
    }

    pub async fn change_policy(
        &self,
        name: &TableName,
        change: impl Fn(&mut TablePolicy) -> CatalogResult<()>,
    ) -> CatalogResult<Table> {
        self.change(async |transaction| {
            let mut table = transaction.require(&keys::table(name), ObjectKind::Table, name).await?;
            change(&mut table.policy)?;
            if let Some(claim) = transaction.get(&Claim::on(&table.location.prefix)).await? {
                check_no_clone(&table, &claim)?;
            }
            transaction.put(&table)?;
            Ok(table)
        })
        .await
    }

    /// Creates or replaces a view. A view that is replaced stays in its shares.
    pub async fn create_view(&self, view: &View, replace: bool) -> CatalogResult<()> {
        self.change(async |transaction| {
            if transaction.get(&keys::table(&view.name)).await?.is_some() {
                return Err(name_of_other_kind(&view.name, ObjectKind::Table));
            }
            match transaction.get(&view.key()).await? {
                None => transaction.put(view),
                Some(View { id, created_at, .. }) if replace => {
                    transaction.put(&View { id, created_at, ..view.clone() })
                }
                Some(_) => Err(CatalogError::Exists(ObjectKind::View, view.name.to_string())),
            }
        })
        .await
    }

    pub async fn drop_view(&self, name: &TableName) -> CatalogResult<()> {
        let forget = async |transaction: &mut Transaction<'_>| {
            let view = transaction.require(&keys::view(name), ObjectKind::View, name).await?;
            let first = PageRequest::first(TABLES_PER_TRANSACTION);
            self.unshare(transaction, &self.store.page(&TableUse::of_table(view.id), "", &first).await?.items).await?;
            transaction.delete(view.key());
            Ok(view.id)
        };
        let id = self.change(forget).await?;
        clean_up(async { self.sweep_uses(&self.store.all(&TableUse::of_table(id), "").await?).await }).await
    }
}

pub(super) fn name_of_other_kind(name: &TableName, kind: ObjectKind) -> CatalogError {
    CatalogError::Refused(format!("{name} is the name of a {kind}"))
}

/// Refuses a policy on a table whose root is another table's auxiliary location. Such a shallow clone reads the same
/// files under another name, and so bypasses the policy.
pub(super) fn check_no_clone(table: &Table, root: &Claim) -> CatalogResult<()> {
    match root.auxiliary_of.first() {
        Some(clone) if !table.policy.is_empty() => Err(CatalogError::Refused(format!(
            "{clone} would give the files of {} past its row filter and masks, through an auxiliary location; \
             a table cannot have both",
            table.name
        ))),
        _ => Ok(()),
    }
}
