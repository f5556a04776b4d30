//! Changes to shares, and to the tables and views in them.

use chrono::Utc;
use headgate_model::records::{Relation, Share, SharedTable, Table};
use headgate_model::{AuditRecord, Name, OptionChange, Restriction, SharedName, SharingOptions, TableName};
use uuid::Uuid;

use super::transaction::{TABLES_PER_TRANSACTION, clean_up};
use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult, ObjectKind};
use crate::index_items::{SharedSchema, TableUse};
use crate::keys;
use crate::store::{PageRequest, Record, Transaction};

/// What one `ADD TABLE` adds to a share.
pub struct TableShare {
    pub share: Name,
    pub table: TableName,
    pub name: SharedName,
    pub change: OptionChange,
    pub restriction: Restriction,
}

impl Catalog {
    pub async fn create_share(&self, name: &Name, comment: Option<&str>) -> CatalogResult<()> {
        let comment = comment.map(str::to_owned);
        let share = Share {
            id: Uuid::new_v4(),
            name: name.clone(),
            comment,
            created_at: Utc::now(),
            staging: None,
            schema_comments: Default::default(),
            renamed_from: None,
        };
        self.change(async |transaction| transaction.create(&share, ObjectKind::Share, name).await).await
    }

    pub async fn comment_share(&self, name: &Name, comment: Option<&str>) -> CatalogResult<()> {
        self.change(async |transaction| {
            let share = transaction.require(&keys::share(name), ObjectKind::Share, name).await?;
            transaction.put(&Share { comment: comment.map(str::to_owned), ..share })
        })
        .await
    }

    pub async fn comment_schema(
        &self,
        share: &Name,
        catalog: &Name,
        schema: &Name,
        comment: Option<&str>,
    ) -> CatalogResult<()> {
        self.change(async |transaction| {
            let share = transaction.require_share(share).await?;
            transaction.put(&with_schema_comment(share, catalog, schema, comment))
        })
        .await
    }

    pub async fn drop_share(&self, name: &Name) -> CatalogResult<()> {
        let share = self
            .change(async |transaction| {
                let share = transaction.require(&keys::share(name), ObjectKind::Share, name).await?;
                transaction.delete(share.key());
                Ok(share)
            })
            .await?;
        clean_up(async {
            self.sweep_grants(&self.indexed_grants_on(&share).await?).await?;
            self.store.delete_each(self.future_tables_of(&share).await?.iter().map(Record::key).collect()).await?;
            let tables = self.store.all(&keys::tables_in_share(name), "").await?;
            let uses = tables.iter().filter(|shared| shared.share_id == share.id).map(TableUse::of);
            self.sweep_uses(&Vec::from_iter(uses)).await
        })
        .await
    }

    /// Adds a table to a share. If it is there under that name, changes only what is given.
    pub async fn share_table(&self, added: &TableShare) -> CatalogResult<SharedTable> {
        self.change(async |transaction| self.add_to_share(transaction, added).await).await
    }

    /// Does the same for several tables in one transaction, with these audit records.
    pub async fn share_tables(&self, added: &[TableShare], records: &[AuditRecord]) -> CatalogResult<Vec<SharedTable>> {
        let change = async |transaction: &mut Transaction<'_>| {
            let read =
                |own: &TableShare| [keys::table(&own.table).address, keys::shared_table(&own.share, &own.name).address];
            transaction.prefetch(added.iter().flat_map(read).collect()).await?;
            let mut shared = Vec::new();
            for own in added {
                shared.push(self.add_to_share(transaction, own).await?);
            }
            Ok(shared)
        };
        self.changes(records, change).await
    }

    async fn add_to_share(&self, transaction: &mut Transaction<'_>, added: &TableShare) -> CatalogResult<SharedTable> {
        let TableShare { share, table, name, change, restriction } = added;
        let share = self.share_without_batch(transaction, share).await?;
        let table = transaction.require(&keys::table(table), ObjectKind::Table, table).await?;
        let mut shared = find_or_add(transaction, &share, &Relation::Table(table.clone()), name).await?;
        shared.options = shared.options.changed(change)?;
        shared.restriction = shared.restriction.with(restriction);
        // A restriction may come after directory access, which it then shuts off.
        if change.directory_access.is_some() {
            check_directory_access(&shared.options, &table, &shared.restriction)?;
        }
        set_excepted(transaction, &shared, false).await?;
        put_labelled(transaction, shared, change)
    }

    /// Refuses a table that the share already has, restricted, under an alias. Adding it again without the alias would
    /// share all of it beside the restricted entry.
    pub async fn check_not_restricted_elsewhere(&self, share: &Name, table: &Table) -> CatalogResult<()> {
        let mut shared_tables = self.shared_tables_of(table.id).await?;
        shared_tables.retain(|shared| shared.share == *share);
        let Some(alias) = restricted_alias(&shared_tables, table) else { return Ok(()) };
        let own = table.name.last_two_parts();
        Err(CatalogError::Refused(format!(
            "share {share} has {} restricted, under the name {alias}. Say AS {alias} to change that, or AS {own} to \
             share all of it too",
            table.name
        )))
    }

    pub async fn share_view(
        &self,
        share: &Name,
        view: &TableName,
        name: &SharedName,
        change: &OptionChange,
    ) -> CatalogResult<SharedTable> {
        self.change(async |transaction| {
            let share = self.share_without_batch(transaction, share).await?;
            let view = transaction.require(&keys::view(view), ObjectKind::View, view).await?;
            let mut shared = find_or_add(transaction, &share, &Relation::View(view), name).await?;
            shared.options = shared.options.changed(change)?;
            if shared.options.history_from.is_some() {
                return Err(CatalogError::Refused(
                    "a view has no history, change data feed or directory access".into(),
                ));
            }
            if shared.options.delay_seconds.is_some() {
                return Err(CatalogError::Refused("a view takes no DELAY".into()));
            }
            put_labelled(transaction, shared, change)
        })
        .await
    }

    pub async fn remove_table(&self, share: &Name, name: &SharedName) -> CatalogResult<()> {
        self.change(async |transaction| {
            // Taking access away does not wait for a batch that is being staged.
            let share = transaction.require_share(share).await?;
            let shared = find_shared_table(transaction, &share, name).await?;
            let shared = shared.ok_or_else(|| CatalogError::NotInShare(share.name, name.to_string()))?;
            set_excepted(transaction, &shared, true).await?;
            self.unshare(transaction, &[TableUse::of(&shared)]).await
        })
        .await
    }

    /// Removes shared tables. With a `schema`, its comment goes too, and its future tables do not join.
    ///
    /// The first transaction has the audit record. If more are needed and one fails, the rest is still shared.
    pub async fn remove_tables(
        &self,
        share: &Name,
        tables: &[SharedTable],
        schema: Option<(&Name, &Name)>,
    ) -> CatalogResult<()> {
        let uses = Vec::from_iter(tables.iter().map(TableUse::of));
        let (first, rest) = uses.split_at(uses.len().min(TABLES_PER_TRANSACTION));
        self.change(async |transaction| {
            let share = transaction.require_share(share).await?;
            if let Some((catalog, schema)) = schema {
                transaction.delete(keys::future_tables_in(share.id, catalog, schema));
                transaction.put(&with_schema_comment(share, catalog, schema, None))?;
            } else if let Some(shared) = tables.first() {
                set_excepted(transaction, shared, true).await?;
            }
            self.unshare(transaction, first).await
        })
        .await?;
        self.sweep_uses(rest).await
    }

    /// Removes the shared tables that a drop left behind, in as many transactions as it takes.
    pub(super) async fn sweep_uses(&self, uses: &[TableUse]) -> CatalogResult<()> {
        for chunk in uses.chunks(TABLES_PER_TRANSACTION) {
            self.store.transact(async |transaction| self.unshare(transaction, chunk).await).await?;
        }
        Ok(())
    }

    /// Removes these shared tables, and each schema that they leave empty.
    pub(super) async fn unshare(&self, transaction: &mut Transaction<'_>, uses: &[TableUse]) -> CatalogResult<()> {
        for usage in uses {
            transaction.delete(usage.key());
            let key = keys::shared_table(&usage.share, &usage.name);
            let stored = transaction.get(&key).await?;
            if stored.is_some_and(|shared| shared.share_id == usage.share_id && shared.table_id == usage.table_id) {
                transaction.delete(key);
            }
        }
        for usage in uses {
            // The schema is read before the query and always written, so that racing changes to it collide.
            let Some(schema) = transaction.get(&SharedSchema::named(usage.share_id, &usage.name.schema)).await? else {
                continue;
            };
            let tables = keys::tables_in_share(&usage.share);
            let prefix = format!("{}.", schema.name.folded());
            let rest = self.store.page(&tables, &prefix, &PageRequest::first(uses.len() + 1)).await?;
            let stays = |shared: &SharedTable| {
                !uses.iter().any(|gone| gone.share_id == shared.share_id && gone.name == shared.name)
            };
            if rest.items.iter().any(stays) {
                transaction.put(&schema)?;
            } else {
                transaction.delete(schema.key());
            }
        }
        Ok(())
    }
}

/// Returns the alias under which a share has the table restricted. Returns `None` if the share does not restrict the
/// table, or already has it under its default name.
pub(super) fn restricted_alias<'a>(in_share: &'a [SharedTable], table: &Table) -> Option<&'a SharedName> {
    let shared_tables = || in_share.iter().filter(|shared| shared.table_id == table.id);
    let restricted = shared_tables().find(|shared| shared.is_limited())?;
    shared_tables().all(|shared| shared.name != table.name.last_two_parts()).then_some(&restricted.name)
}

/// Gives a shared table the id and the comment that a statement states, and stores it.
fn put_labelled(
    transaction: &mut Transaction<'_>,
    shared: SharedTable,
    change: &OptionChange,
) -> CatalogResult<SharedTable> {
    let public_id = change.public_id.clone().or(shared.public_id);
    let shared = SharedTable { public_id, comment: change.comment.clone().unwrap_or(shared.comment), ..shared };
    transaction.put(&shared).map(|()| shared)
}

pub(super) fn with_schema_comment(mut share: Share, catalog: &Name, schema: &Name, comment: Option<&str>) -> Share {
    let key = format!("{}.{}", catalog.folded(), schema.folded());
    share.schema_comments.remove(&key);
    share.schema_comments.extend(comment.map(|comment| (key, comment.to_owned())));
    share
}

/// Keeps a table from joining its share as a future table, or lets it again.
async fn set_excepted(transaction: &mut Transaction<'_>, shared: &SharedTable, is_excepted: bool) -> CatalogResult<()> {
    let TableName { catalog, schema, table } = &shared.table;
    let terms = transaction.get(&keys::future_tables_in(shared.share_id, catalog, schema)).await?;
    let Some(mut terms) = terms.filter(|terms| terms.except.contains(table) != is_excepted) else { return Ok(()) };
    terms.except.retain(|own| own != table);
    terms.except.extend(is_excepted.then(|| table.clone()));
    transaction.put(&terms)
}

pub(super) async fn find_shared_table(
    transaction: &mut Transaction<'_>,
    share: &Share,
    name: &SharedName,
) -> CatalogResult<Option<SharedTable>> {
    Ok(transaction.get(&keys::shared_table(&share.name, name)).await?.filter(|shared| share.holds(shared)))
}

pub(super) async fn find_or_add(
    transaction: &mut Transaction<'_>,
    share: &Share,
    relation: &Relation,
    name: &SharedName,
) -> CatalogResult<SharedTable> {
    match find_shared_table(transaction, share, name).await? {
        Some(shared) if shared.table_id == relation.id() => Ok(shared),
        Some(other) => Err(name_taken(&other)),
        None => {
            let schema = ensure_schema(transaction, share, &name.schema).await?;
            new_shared_table(transaction, share, relation, SharedName { schema, table: name.table.clone() })
        }
    }
}

pub(super) fn check_directory_access(
    options: &SharingOptions,
    table: &Table,
    restriction: &Restriction,
) -> CatalogResult<()> {
    if options.directory_access && table.holds_on_failure {
        return Err(CatalogError::Refused(format!(
            "directory access reaches each version of {} as it is committed, so it cannot go with HOLD ON FAILURE",
            table.name
        )));
    }
    if options.directory_access && !(table.policy.is_empty() && restriction.is_empty()) {
        return Err(CatalogError::Refused(format!(
            "directory access reaches every row and column of {}, so it cannot go with a partition or column list, WHERE, \
             a row filter or a mask",
            table.name
        )));
    }
    Ok(())
}

pub(super) fn name_taken(by: &SharedTable) -> CatalogError {
    CatalogError::Refused(format!(
        "share {} already has {} under the name {}; remove it, or choose another name (AS, or --as)",
        by.share, by.table, by.name
    ))
}

/// Adds the schema to the share if it is new, and returns its name as the share spells it.
pub(super) async fn ensure_schema(
    transaction: &mut Transaction<'_>,
    share: &Share,
    name: &Name,
) -> CatalogResult<Name> {
    let stored = transaction.get(&SharedSchema::named(share.id, name)).await?;
    let schema = stored.unwrap_or(SharedSchema { share_id: share.id, name: name.clone() });
    transaction.put(&schema)?;
    Ok(schema.name)
}

/// Makes the record of a new shared table, and writes its index item. The caller sets the options and stores the
/// record.
pub(super) fn new_shared_table(
    transaction: &mut Transaction<'_>,
    share: &Share,
    relation: &Relation,
    name: SharedName,
) -> CatalogResult<SharedTable> {
    // Rewriting the table or view gives it a new revision, which makes a racing DROP look at its uses again.
    match relation {
        Relation::Table(table) => transaction.put(table)?,
        Relation::View(view) => transaction.put(view)?,
    }
    let mut prefixes =
        relation.as_table().into_iter().flat_map(Table::locations).map(|location| location.prefix.clone());
    let shared = SharedTable {
        id: Uuid::new_v4(),
        public_id: None,
        share: share.name.clone(),
        share_id: share.id,
        name,
        table: relation.name().clone(),
        table_id: relation.id(),
        root: prefixes.next(),
        auxiliary: prefixes.collect(),
        restriction: Restriction::default(),
        comment: None,
        options: SharingOptions::default(),
        added_at: Utc::now(),
        batch: share.staging.as_ref().map(|staging| staging.batch),
    };
    transaction.put(&TableUse::of(&shared))?;
    Ok(shared)
}
