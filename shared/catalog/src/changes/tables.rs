//! Registering, moving and dropping tables, and the claims that keep their locations apart.

use futures::future::try_join_all;
use headgate_model::records::{DroppedTable, SharedTable, Table};
use headgate_model::{AuditRecord, Location, Prefix, TableMove, TableName};

use super::policies::{check_no_clone, name_of_other_kind};
use super::transaction::{TABLES_PER_TRANSACTION, clean_up};
use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult, ObjectKind};
use crate::index_items::{BucketGuard, Claim, TableUse};
use crate::keys;
use crate::promises::forget_promises;
use crate::store::{PageRequest, Record, Transaction};

const MOST_AUXILIARY_LOCATIONS: usize = 8;

impl Catalog {
    /// Registers a table. A root is registered once and no two locations nest, so no second name leads to a table's
    /// files.
    pub async fn register_table(&self, table: &Table) -> CatalogResult<()> {
        self.change(async |transaction| self.register(transaction, &[table]).await).await
    }

    /// Registers several tables in one transaction, with these audit records. Those of one bucket collide otherwise.
    pub async fn register_tables(&self, tables: &[&Table], records: &[AuditRecord]) -> CatalogResult<()> {
        self.changes(records, async |transaction| self.register(transaction, tables).await).await
    }

    async fn register(&self, transaction: &mut Transaction<'_>, tables: &[&Table]) -> CatalogResult<()> {
        tables.iter().try_for_each(|table| check_own_locations(table))?;
        let prefixes = Vec::from_iter(tables.iter().flat_map(|table| table.locations()).map(|own| &own.prefix));
        let of_names = tables.iter().flat_map(|table| [keys::view(&table.name).address, table.key().address]);
        let guard = |prefix: &Prefix| BucketGuard { bucket: prefix.qualified_bucket() }.key().address;
        let of_prefixes = prefixes.iter().flat_map(|prefix| [guard(prefix), Claim::on(prefix).address]);
        transaction.prefetch(of_names.chain(of_prefixes).collect()).await?;
        for table in tables {
            if transaction.get(&keys::view(&table.name)).await?.is_some() {
                return Err(name_of_other_kind(&table.name, ObjectKind::View));
            }
            transaction.create(*table, ObjectKind::Table, &table.name).await?;
        }
        self.check_apart(transaction, &prefixes).await?;
        for table in tables {
            for location in table.locations() {
                self.claim(transaction, table, location).await?;
            }
        }
        Ok(())
    }

    /// Claims a location that has been found to lie apart from all others.
    async fn claim(&self, transaction: &mut Transaction<'_>, table: &Table, location: &Location) -> CatalogResult<()> {
        let unclaimed = Claim { prefix: location.prefix.clone(), root_of: None, auxiliary_of: Vec::new() };
        let mut claim = transaction.get(&unclaimed.key()).await?.unwrap_or(unclaimed);
        check_credential(transaction, location).await?;
        if *location != table.location {
            claim.auxiliary_of.push(table.name.clone());
        } else if let Some(owner) = claim.root_of.replace(table.name.clone()) {
            return Err(CatalogError::Refused(format!("{} is already registered as {owner}", location.prefix)));
        }
        if let Some(owner) = &claim.root_of
            && let Some(owner) = transaction.get(&keys::table(owner)).await?
        {
            check_no_clone(&owner, &claim)?;
        }
        transaction.put(&claim)
    }

    /// Gives a table another root. `checked` is the table as it was when the two logs were compared.
    pub async fn move_table(&self, checked: &Table, to: &Location, moved: &TableMove) -> CatalogResult<Table> {
        let name = &checked.name;
        let change = async |transaction: &mut Transaction<'_>| {
            let before = transaction.require(&keys::table(name), ObjectKind::Table, name).await?;
            if before.id != checked.id || before.location != checked.location {
                return Err(CatalogError::Refused(format!("another change to {name} came in between; try again")));
            }
            let old_root = Claim::on(&before.location.prefix);
            if let Some(clone) = transaction.get(&old_root).await?.and_then(|mut claim| claim.auxiliary_of.pop()) {
                return Err(CatalogError::Refused(format!(
                    "{clone} reads files under the old location; drop it first"
                )));
            }
            transaction.delete(old_root);
            let table = Table { location: to.clone(), moved: Some(Box::new(moved.clone())), ..before };
            check_own_locations(&table)?;
            transaction.put(&table)?;
            self.check_apart(transaction, &[&to.prefix]).await?;
            self.claim(transaction, &table, to).await.map(|()| table)
        };
        let table = self.change(change).await?;
        // No request goes by the root that a shared table repeats.
        clean_up(async {
            for shared in self.shared_tables_of(table.id).await? {
                let update = async |transaction: &mut Transaction<'_>| match transaction.get(&shared.key()).await? {
                    Some(own) if own.id == shared.id => {
                        transaction.put(&SharedTable { root: Some(to.prefix.clone()), ..own })
                    }
                    _ => Ok(()),
                };
                self.store.transact(update).await?;
            }
            Ok(())
        })
        .await?;
        Ok(table)
    }

    pub async fn comment_table(&self, name: &TableName, comment: Option<&str>) -> CatalogResult<()> {
        self.change(async |transaction| {
            let table = transaction.require(&keys::table(name), ObjectKind::Table, name).await?;
            transaction.put(&Table { comment: comment.map(str::to_owned), ..table })
        })
        .await
    }

    /// Refuses prefixes that nest with each other, or with a registered location.
    async fn check_apart(&self, transaction: &mut Transaction<'_>, prefixes: &[&Prefix]) -> CatalogResult<()> {
        for prefix in prefixes {
            guard_bucket(transaction, prefix).await?;
            if let Some(inner) = prefixes.iter().find(|other| *other != prefix && prefix.contains(other)) {
                return Err(CatalogError::Refused(format!("{prefix} covers {inner}; locations may not nest")));
            }
        }
        try_join_all(Vec::from_iter(prefixes.iter().map(|prefix| self.check_not_nested(prefix)))).await.map(drop)
    }

    async fn check_not_nested(&self, prefix: &Prefix) -> CatalogResult<()> {
        let above: Vec<_> = prefix.ancestors().map(|ancestor| Claim::on(&ancestor)).collect();
        let claims = Claim::in_bucket_of(prefix);
        let mut near = self.store.page(&claims, &Claim::sort_key(prefix), &PageRequest::first(2)).await?.items;
        near.extend(self.store.get_each(above).await?.into_iter().flatten());
        if let Some(other) = near.iter().find(|claim| claim.prefix != *prefix) {
            let owners = other.root_of.iter().chain(&other.auxiliary_of).map(ToString::to_string);
            return Err(CatalogError::Refused(format!(
                "{prefix} and {}, a location of {}, lie one inside the other; locations may not nest",
                other.prefix,
                owners.collect::<Vec<_>>().join(" and ")
            )));
        }
        Ok(())
    }

    /// Forgets a table and takes it out of its shares. Its data is not touched. It returns the table as it was.
    pub async fn drop_table(&self, name: &TableName) -> CatalogResult<Table> {
        let table = self.change(async |transaction| self.remove_registration(transaction, name).await).await?;
        // Only a table in very many shares has any uses left, and they already lead nowhere.
        clean_up(async { self.sweep_uses(&self.store.all(&TableUse::of_table(table.id), "").await?).await }).await?;
        Ok(table)
    }

    async fn remove_registration(&self, transaction: &mut Transaction<'_>, name: &TableName) -> CatalogResult<Table> {
        let table = transaction.require(&keys::table(name), ObjectKind::Table, name).await?;
        let uses =
            self.store.page(&TableUse::of_table(table.id), "", &PageRequest::first(TABLES_PER_TRANSACTION)).await?;
        self.unshare(transaction, &uses.items).await?;
        for location in table.locations() {
            let Some(mut claim) = transaction.get(&Claim::on(&location.prefix)).await? else { continue };
            claim.root_of.take_if(|owner| owner == name);
            claim.auxiliary_of.retain(|owner| owner != name);
            if claim.root_of.is_none() && claim.auxiliary_of.is_empty() {
                transaction.delete(claim.key());
            } else {
                transaction.put(&claim)?;
            }
        }
        if !table.policy.is_empty() {
            let location = table.location.prefix.clone();
            transaction.put(&DroppedTable { id: table.id, name: table.name.clone(), location })?;
        }
        forget_promises(transaction, name, table.id);
        transaction.delete(table.key());
        Ok(table)
    }
}

/// Makes the transaction collide with any other that registers a location or a credential in the prefix's bucket.
pub(super) async fn guard_bucket(transaction: &mut Transaction<'_>, prefix: &Prefix) -> CatalogResult<()> {
    let guard = BucketGuard { bucket: prefix.qualified_bucket() };
    transaction.get(&guard.key()).await?;
    transaction.put(&guard)
}

/// Refuses a location whose storage credential was dropped or replaced after the location was opened.
async fn check_credential(transaction: &mut Transaction<'_>, location: &Location) -> CatalogResult<()> {
    let Some((store, name)) = location.store.as_ref().and_then(|store| Some((store, store.credential.as_ref()?)))
    else {
        return Ok(());
    };
    let stored = transaction.get(&keys::storage_credential(name)).await?;
    let is_same = stored.is_some_and(|own| own.settings == store.settings && own.prefix.contains(&location.prefix));
    is_same.then_some(()).ok_or_else(|| CatalogError::Missing(ObjectKind::StorageCredential, name.to_string()))
}

fn check_own_locations(table: &Table) -> CatalogResult<()> {
    if table.auxiliary_locations.len() > MOST_AUXILIARY_LOCATIONS {
        return Err(CatalogError::Refused(format!(
            "a table can have at most {MOST_AUXILIARY_LOCATIONS} auxiliary locations"
        )));
    }
    for (index, outer) in table.locations().enumerate() {
        let mut others = table.locations().enumerate().filter(|(other, _)| *other != index);
        if let Some((_, inner)) = others.find(|(_, inner)| outer.prefix.contains(&inner.prefix)) {
            return Err(CatalogError::Refused(format!("{} already covers {}", outer.prefix, inner.prefix)));
        }
    }
    Ok(())
}
