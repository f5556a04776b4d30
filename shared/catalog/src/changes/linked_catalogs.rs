//! Linking a catalog to a metastore, and ending the link.

use chrono::Utc;
use headgate_model::records::LinkedCatalog;
use headgate_model::{Metastore, Name};

use crate::catalog::Catalog;
use crate::error::{CatalogResult, ObjectKind};
use crate::keys;
use crate::store::Record;

impl Catalog {
    pub async fn link_catalog(&self, name: &Name, metastore: &Metastore) -> CatalogResult<()> {
        let linked = LinkedCatalog { name: name.clone(), metastore: metastore.clone(), created_at: Utc::now() };
        self.change(async |transaction| transaction.create(&linked, ObjectKind::Catalog, name).await).await
    }

    /// Ends a link. The tables that were registered through it stay.
    pub async fn unlink_catalog(&self, name: &Name) -> CatalogResult<()> {
        self.change(async |transaction| {
            let linked = transaction.require(&keys::linked_catalog(name), ObjectKind::Catalog, name).await?;
            transaction.delete(linked.key());
            Ok(())
        })
        .await
    }
}
