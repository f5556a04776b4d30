//! This module plans the links between catalogs and their metastores.

use anyhow::{Result, bail};
use headgate_sql::{CatalogObject, Change};

use super::state::State;
use super::steps::Plan;

impl Plan {
    /// Creates each wanted catalog that is not stored, and lists the removal of the others. No table changes with either.
    pub(super) fn plan_catalogs(&mut self, stored: &State<'_>, wanted: &State<'_>, prune: bool) -> Result<()> {
        for (key, catalog) in stored.catalogs.iter().filter(|_| wanted.manages.catalogs) {
            match wanted.catalogs.get(key) {
                Some(kept) if kept.metastore == catalog.metastore => {}
                Some(_) if !prune => {
                    bail!("catalog {} uses another metastore; replacing it needs --prune", catalog.name)
                }
                _ => self.removals.push(Change::Drop(CatalogObject::Catalog(catalog.name.clone()))),
            }
        }
        for (key, catalog) in &wanted.catalogs {
            if stored.catalogs.get(key).is_none_or(|before| before.metastore != catalog.metastore) {
                self.push(
                    Change::CreateCatalog { name: catalog.name.clone(), metastore: catalog.metastore.clone() },
                    false,
                );
            }
        }
        Ok(())
    }
}
