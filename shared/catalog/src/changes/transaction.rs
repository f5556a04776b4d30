//! What all changes have in common: one transaction with its audit record, and the clean-up after a drop.

use headgate_model::records::Share;
use headgate_model::{AuditRecord, Name};

use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult, ObjectKind};
use crate::keys;
use crate::store::{Key, Record, Transaction};

/// How many shared tables one transaction adds or removes. Each takes up to three of the 100 actions that a transaction
/// may have.
pub const TABLES_PER_TRANSACTION: usize = 25;

impl Catalog {
    /// Runs the transaction in which a statement takes effect, and adds the audit record to it.
    pub(crate) async fn change<T>(
        &self,
        change: impl AsyncFn(&mut Transaction<'_>) -> CatalogResult<T>,
    ) -> CatalogResult<T> {
        self.store
            .transact(async |transaction| {
                let outcome = change(transaction).await?;
                self.add_audit_record(transaction).map(|()| outcome)
            })
            .await
    }

    /// Runs a transaction in which several statements take effect, and adds their audit records to it.
    pub(super) async fn changes<T>(
        &self,
        records: &[AuditRecord],
        change: impl AsyncFn(&mut Transaction<'_>) -> CatalogResult<T>,
    ) -> CatalogResult<T> {
        let audited = async |transaction: &mut Transaction<'_>| {
            let outcome = change(transaction).await?;
            records.iter().try_for_each(|record| transaction.put(&record.clone().stamped())).map(|()| outcome)
        };
        self.store.transact(audited).await
    }

    pub(super) fn add_audit_record(&self, transaction: &mut Transaction<'_>) -> CatalogResult<()> {
        match &self.audited_as {
            Some(record) if transaction.writes() => transaction.put(&record.clone().stamped()),
            _ => Ok(()),
        }
    }
}

/// Runs the sweep after a drop, and only logs a failure. The drop has taken effect, so the statement has not failed.
pub async fn clean_up(sweep: impl Future<Output = CatalogResult<()>>) -> CatalogResult<()> {
    if let Err(error) = sweep.await {
        tracing::warn!(%error, "items of a dropped object were left behind");
    }
    Ok(())
}

impl Transaction<'_> {
    pub(crate) async fn require<R: Record>(
        &mut self,
        key: &Key<R>,
        kind: ObjectKind,
        name: &impl ToString,
    ) -> CatalogResult<R> {
        self.get(key).await?.ok_or_else(|| CatalogError::missing(kind, name))
    }

    /// Reads a share that is to be changed. One whose tables and grants are being moved to a new name is refused.
    pub(super) async fn require_share(&mut self, name: &Name) -> CatalogResult<Share> {
        let share = self.require(&keys::share(name), ObjectKind::Share, name).await?;
        match &share.renamed_from {
            Some(old) => Err(CatalogError::Refused(format!(
                "share {name} is not wholly renamed yet; first run ALTER SHARE {old} RENAME TO {name} again"
            ))),
            None => Ok(share),
        }
    }

    pub(super) async fn create<R: Record>(
        &mut self,
        record: &R,
        kind: ObjectKind,
        name: &impl ToString,
    ) -> CatalogResult<()> {
        match self.get(&record.key()).await? {
            Some(_) => Err(CatalogError::Exists(kind, name.to_string())),
            None => self.put(record),
        }
    }
}
