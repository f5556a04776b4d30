//! Resolving a checked access, for a Delta Sharing client or for an Iceberg client.

use std::sync::Arc;

use headgate_api::{TableAccess, TokenBinding};
use headgate_catalog::Catalog;
use headgate_model::records::Table;
use headgate_model::{Digest, Location, Result};
use headgate_snapshot::ConfigurationCache;
use headgate_storage::Storage;
use headgate_table::Roots;

use super::content::Content;
use crate::outputs::{CopyIndex, IcebergLocation, OutputRoots};

/// The table or view that one recipient has under one shared name, and the place of its copies. Only a checked access
/// resolves to one.
pub struct ResolvedTable {
    access: TableAccess,
    content: Content,
    copies: CopyIndex,
    roots: Roots,
    iceberg_identity: Option<Digest>,
}

/// A table that was resolved for an Iceberg client. Its copies lie among its Iceberg files.
pub struct IcebergTable {
    pub resolved: Arc<ResolvedTable>,
    pub location: IcebergLocation,
}

impl ResolvedTable {
    pub fn access(&self) -> &TableAccess {
        &self.access
    }

    pub fn content(&self) -> &Content {
        &self.content
    }

    pub fn copies(&self) -> &CopyIndex {
        &self.copies
    }

    /// The locations in which the table's served files may lie.
    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    /// The hash from which the table's Iceberg ids are made. A table that was resolved for a Delta Sharing client has
    /// none.
    pub fn iceberg_identity(&self) -> Option<Digest> {
        self.iceberg_identity
    }

    /// The facts that tie a token to the recipient, the shared table, its options and the resolved policy.
    pub fn binding(&self) -> Result<TokenBinding> {
        self.access.binding()?.and(&self.copies.folder)
    }
}

/// The step of a request that turns a checked access into a resolved table.
#[derive(Clone)]
pub struct Resolver {
    pub catalog: Catalog,
    pub storage: Storage,
    pub outputs: OutputRoots,
    pub configurations: Arc<ConfigurationCache>,
}

impl Resolver {
    pub fn new(catalog: Catalog, storage: Storage, outputs: OutputRoots) -> Self {
        Self { catalog, storage, outputs, configurations: Arc::default() }
    }

    pub async fn resolve(&self, access: TableAccess) -> Result<Arc<ResolvedTable>> {
        let content = Content::resolve(&self.catalog, &self.storage, &access).await?;
        let folder = Digest::of(&(access.relation().id(), content.policy_digest()?))?;
        let copies = CopyIndex::new(&self.storage, &self.outputs, &self.outputs.for_copies(), folder);
        let may_have_copies = !matches!(content, Content::Whole(_)) || access.options().compatible_copies;
        let roots = roots_of(&access, may_have_copies.then_some(&copies.location));
        Ok(Arc::new(ResolvedTable { access, content, copies, roots, iceberg_identity: None }))
    }

    pub async fn resolve_for_iceberg(&self, access: TableAccess) -> Result<IcebergTable> {
        let content = Content::resolve(&self.catalog, &self.storage, &access).await?;
        let location = IcebergLocation::new(&self.outputs, &access, content.policy_digest()?)?;
        let copies = CopyIndex::new(&self.storage, &self.outputs, &location.root, location.name);
        let roots = roots_of(&access, Some(&location.folder));
        let resolved = ResolvedTable { access, content, copies, roots, iceberg_identity: Some(location.identity) };
        Ok(IcebergTable { resolved: Arc::new(resolved), location })
    }

    /// Refuses a table whose stored policy has a slip at its latest version.
    pub async fn check_for_slips(&self, table: &ResolvedTable) -> Result<()> {
        table.content.check_for_slips(&self.configurations, &[]).await
    }
}

fn roots_of(access: &TableAccess, copies: Option<&Location>) -> Roots {
    Roots::new(access.relation().as_table().into_iter().flat_map(Table::locations).chain(copies))
}
