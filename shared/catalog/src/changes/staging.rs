//! Adding more tables to a share than one transaction holds, all or none.
//!
//! The share names a batch, whose tables nobody sees. The last transaction clears that name, which
//! shows them all at once. Whoever finds the batch's lease lapsed sweeps its tables away.

use chrono::{TimeDelta, Utc};
use headgate_model::records::{Relation, Share, SharedTable, Staging, Table};
use headgate_model::{Name, OptionChange, Restriction, SharedName, SharingOptions};
use uuid::Uuid;

use super::shares::{add, check_directory_access, check_iceberg, name_taken, open_schema, present, restricted_alias};
use super::transaction::TABLES_PER_TRANSACTION;
use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult, ObjectKind};
use crate::index_items::{SharedSchema, TableUse};
use crate::keys;
use crate::lease::Lease;
use crate::store::Transaction;

const LEASE: TimeDelta = TimeDelta::seconds(15);

impl Catalog {
    /// Adds the tables that are now registered in a schema. Those already in the share stay as they are,
    /// and one that it restricts under another name is not added whole.
    pub async fn share_schema(
        &self,
        share: &Name,
        catalog: &Name,
        schema: &Name,
        change: &OptionChange,
    ) -> CatalogResult<Vec<SharedTable>> {
        let options = SharingOptions::default().changed(change)?;
        let mut tables = self.store.all(&keys::tables(), &format!("{}.{}.", catalog.folded(), schema.folded())).await?;
        if tables.is_empty() {
            return Err(CatalogError::Missing(ObjectKind::Schema, format!("{catalog}.{schema}")));
        }
        let in_share = self.all_in_share(&self.require_share(share).await?).await?;
        tables.retain(|table| restricted_alias(&in_share, table).is_none());
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let batch = Uuid::new_v4();
        self.store
            .transact(async |transaction| {
                let share = self.open_share(transaction, share).await?;
                transaction.put(&leased(share, batch))
            })
            .await?;

        let mut shared = Vec::new();
        for chunk in tables.chunks(TABLES_PER_TRANSACTION) {
            match self.store.transact(async |transaction| stage(transaction, share, batch, chunk, &options).await).await
            {
                Ok(staged) => shared.extend(staged),
                Err(error) => {
                    if let Err(cause) = self.abandon(share, batch).await {
                        tracing::warn!(%cause, "the staged tables stay hidden until the share's next change sweeps them");
                    }
                    return Err(error);
                }
            }
        }
        self.change(async |transaction| {
            let share = held(transaction, share, batch).await?;
            open_schema(transaction, &share, shared.first().map_or(schema, |first| &first.name.schema)).await?;
            transaction.put(&Share { staging: None, ..share })
        })
        .await?;
        Ok(shared)
    }

    /// The share, once no batch is being staged in it.
    pub(super) async fn open_share(&self, transaction: &mut Transaction<'_>, name: &Name) -> CatalogResult<Share> {
        let share = transaction.require(&keys::share(name), ObjectKind::Share, name).await?;
        let Some(staging) = &share.staging else { return Ok(share) };
        if lease_of(staging).has_lapsed() {
            self.abandon(name, staging.batch).await?;
        }
        Err(CatalogError::Contended)
    }

    async fn abandon(&self, name: &Name, batch: Uuid) -> CatalogResult<()> {
        // Each step reads the share, so that none commits after another sweeper has finished and
        // the same tables have been added anew.
        let step = async |staging: Option<Staging>, uses: &[TableUse]| {
            self.store
                .transact(async |transaction| match transaction.get(&keys::share(name)).await? {
                    Some(share) if share.staging.as_ref().is_some_and(|own| own.batch == batch) => {
                        self.unshare(transaction, uses).await?;
                        transaction.put(&Share { staging: staging.clone(), ..share })
                    }
                    _ => Ok(()),
                })
                .await
        };
        // Marked first, so that a writer that was only slow cannot show half a batch.
        let abandoned = Some(Staging { batch, until: Utc::now(), abandoned: true });
        step(abandoned.clone(), &[]).await?;
        let tables = self.store.all(&keys::tables_in_share(name), "").await?;
        let staged: Vec<_> = tables.iter().filter(|shared| shared.batch == Some(batch)).map(TableUse::of).collect();
        for uses in staged.chunks(TABLES_PER_TRANSACTION) {
            step(abandoned.clone(), uses).await?;
        }
        step(None, &[]).await
    }
}

/// A batch's id is the holder of the share's lease.
fn lease_of(staging: &Staging) -> Lease {
    Lease { holder: Some(staging.batch), until: staging.until }
}

fn leased(share: Share, batch: Uuid) -> Share {
    let until = Lease::new(Some(batch), LEASE).until;
    Share { staging: Some(Staging { batch, until, abandoned: false }), ..share }
}

async fn held(transaction: &mut Transaction<'_>, name: &Name, batch: Uuid) -> CatalogResult<Share> {
    let share = transaction.require(&keys::share(name), ObjectKind::Share, name).await?;
    if !share.staging.as_ref().is_some_and(|staging| lease_of(staging).is_open_to(batch) && !staging.abandoned) {
        return Err(CatalogError::Refused(format!(
            "another change to share {name} came in between; nothing was added"
        )));
    }
    Ok(share)
}

async fn stage(
    transaction: &mut Transaction<'_>,
    share: &Name,
    batch: Uuid,
    tables: &[Table],
    options: &SharingOptions,
) -> CatalogResult<Vec<SharedTable>> {
    let share = leased(held(transaction, share, batch).await?, batch);
    transaction.put(&share)?;
    let places = tables.iter().map(|table| keys::shared_table(&share.name, &table.name.last_two_parts()).address);
    transaction.prefetch(places.chain(tables.iter().map(|table| keys::table(&table.name).address)).collect()).await?;
    let mut staged = Vec::new();
    for listed in tables {
        let Some(table) = transaction.get(&keys::table(&listed.name)).await? else { continue };
        check_directory_access(options, &table, &Restriction::default())?;
        let name = table.name.last_two_parts();
        staged.push(match present(transaction, &share, &name).await? {
            Some(shared) if shared.table_id == table.id => shared,
            Some(other) => return Err(name_taken(&other)),
            None => {
                let spelled = transaction.get(&SharedSchema::named(share.id, &name.schema)).await?;
                let name = SharedName { schema: spelled.map_or(name.schema, |schema| schema.name), ..name };
                let shared = SharedTable {
                    options: options.clone(),
                    ..add(transaction, &share, &Relation::Table(table.clone()), name)?
                };
                check_iceberg(&shared, &table)?;
                transaction.put(&shared)?;
                shared
            }
        });
    }
    Ok(staged)
}
