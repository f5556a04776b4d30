//! Granting a share to a recipient, and revoking it.

use chrono::Utc;
use headgate_model::Name;
use headgate_model::records::Grant;

use crate::catalog::Catalog;
use crate::error::{CatalogResult, ObjectKind};
use crate::index_items::Grantee;
use crate::keys;
use crate::store::{Record, Transaction};

/// How many grants one transaction removes. Each takes two of the 100 actions that a transaction may have.
const GRANTS_PER_TRANSACTION: usize = 50;

impl Catalog {
    /// Grants a share to a recipient, and returns whether the grant is new.
    pub async fn grant(&self, share: &Name, recipient: &Name) -> CatalogResult<bool> {
        self.change(async |transaction| {
            let grant = grant_between(transaction, share, recipient).await?;
            if is_in_force(transaction, &grant).await? {
                return Ok(false);
            }
            transaction.put(&grant)?;
            transaction.put(&Grantee(grant))?;
            Ok(true)
        })
        .await
    }

    /// Revokes a grant, and returns whether there was one.
    pub async fn revoke(&self, share: &Name, recipient: &Name) -> CatalogResult<bool> {
        self.change(async |transaction| {
            let grant = grant_between(transaction, share, recipient).await?;
            let in_force = is_in_force(transaction, &grant).await?;
            if in_force {
                remove(transaction, &grant).await?;
            }
            Ok(in_force)
        })
        .await
    }

    /// Deletes the grants that a dropped share or recipient left behind.
    pub(super) async fn sweep_grants(&self, grants: &[Grant]) -> CatalogResult<()> {
        for chunk in grants.chunks(GRANTS_PER_TRANSACTION) {
            self.store
                .transact(async |transaction| {
                    for grant in chunk {
                        remove(transaction, grant).await?;
                    }
                    Ok(())
                })
                .await?;
        }
        Ok(())
    }
}

async fn grant_between(transaction: &mut Transaction<'_>, share: &Name, recipient: &Name) -> CatalogResult<Grant> {
    let share = transaction.require(&keys::share(share), ObjectKind::Share, share).await?;
    let recipient = transaction.require(&keys::recipient(recipient), ObjectKind::Recipient, recipient).await?;
    Ok(Grant {
        recipient: recipient.name,
        recipient_id: recipient.id,
        share: share.name,
        share_id: share.id,
        granted_at: Utc::now(),
    })
}

/// Whether this grant is stored. The share's id is compared, because the same key may hold a grant on an earlier or
/// later share of that name.
async fn is_in_force(transaction: &mut Transaction<'_>, grant: &Grant) -> CatalogResult<bool> {
    Ok(transaction.get(&grant.key()).await?.is_some_and(|stored| stored.share_id == grant.share_id))
}

async fn remove(transaction: &mut Transaction<'_>, grant: &Grant) -> CatalogResult<()> {
    if is_in_force(transaction, grant).await? {
        transaction.delete(grant.key());
    }
    transaction.delete(Grantee(grant.clone()).key());
    Ok(())
}
