//! The stored items that hold SQL: functions and views.

use headgate_model::TableName;
use headgate_model::records::{Function, Table, View};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::catalog::Catalog;
use crate::error::{CatalogError, CatalogResult};
use crate::keys;
use crate::store::{Collection, DynamoTable, Key, Record};

/// A view's version for one recipient. Each has its own, so that it learns nothing of what the others see.
#[derive(Serialize, Deserialize)]
struct ViewVersion {
    view_id: Uuid,
    recipient_id: Uuid,
    version: u64,
    /// A hash of all that the view's rows depend on.
    state: String,
}

impl ViewVersion {
    fn of(view_id: Uuid, recipient_id: Uuid) -> Key<Self> {
        Collection::new(DynamoTable::Catalog, format!("version#{view_id}")).key(recipient_id.to_string())
    }
}

impl Record for ViewVersion {
    fn key(&self) -> Key<Self> {
        Self::of(self.view_id, self.recipient_id)
    }
}

impl Catalog {
    pub(crate) async fn forget_view_versions(&self, recipient_id: Uuid) -> CatalogResult<()> {
        let keys = self.views().await?.into_iter().map(|view| ViewVersion::of(view.id, recipient_id));
        self.store.delete_each(keys.collect()).await
    }

    /// Returns a view's version for a recipient, which rises whenever `observe` gives another state than last time.
    /// `observe` is called after the counter is read, so that a slow request cannot give an old state a new version.
    pub async fn view_version<T, E, F>(
        &self,
        view_id: Uuid,
        recipient_id: Uuid,
        observe: impl Fn() -> F,
    ) -> std::result::Result<(u64, T), E>
    where
        E: From<CatalogError>,
        F: Future<Output = std::result::Result<(String, T), E>>,
    {
        let mut attempts = self.store.attempts();
        loop {
            let mut transaction = attempts.next().await?;
            let stored = transaction.get(&ViewVersion::of(view_id, recipient_id)).await?;
            let (state, observed) = observe().await?;
            let version = match stored {
                Some(stored) if stored.state == state => return Ok((stored.version, observed)),
                stored => stored.map_or(0, |stored| stored.version + 1),
            };
            transaction.put(&ViewVersion { view_id, recipient_id, version, state })?;
            match transaction.commit().await {
                Err(CatalogError::Contended) => {}
                committed => return Ok(committed.map(|()| (version, observed))?),
            }
        }
    }

    /// Returns those of the named functions that exist.
    pub async fn functions_named(&self, names: Vec<&TableName>) -> CatalogResult<Vec<Function>> {
        let found = self.store.get_each(names.into_iter().map(keys::function).collect()).await?;
        Ok(found.into_iter().flatten().collect())
    }

    pub async fn tables_named(&self, names: &[TableName]) -> CatalogResult<Vec<Option<Table>>> {
        self.store.get_each(names.iter().map(keys::table).collect()).await
    }

    pub async fn functions(&self) -> CatalogResult<Vec<Function>> {
        self.store.all(&keys::functions(), "").await
    }

    pub async fn views(&self) -> CatalogResult<Vec<View>> {
        self.store.all(&keys::views(), "").await
    }

    pub async fn view(&self, name: &TableName) -> CatalogResult<Option<View>> {
        self.store.get(&keys::view(name)).await
    }
}
