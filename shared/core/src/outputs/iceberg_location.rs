//! Where a shared table's Iceberg files lie, and so what its credentials can read.

use headgate_api::TableAccess;
use headgate_model::records::Table;
use headgate_model::{ApiError, Digest, ErrorKind, Location, Result};

use super::roots::OutputRoots;

/// The folder of one shared table's Iceberg files. It holds only what every holder of its credentials may see.
pub struct IcebergLocation {
    pub root: Location,
    /// The folder's name in the root.
    pub name: Digest,
    pub folder: Location,
    /// The table's own location, if the recipient may have every file in it.
    pub source: Option<Location>,
    /// A hash of the table's id and the resolved policy, from which Iceberg's ids are made.
    pub identity: Digest,
}

impl IcebergLocation {
    /// Finds the folder for this access, or refuses a table that cannot be read as Iceberg. `policy` is the digest of
    /// the resolved policy.
    pub fn new(roots: &OutputRoots, access: &TableAccess, policy: Digest) -> Result<Self> {
        let shared = access.shared();
        let table = access.relation().as_table();
        if let Some(obstacle) = shared.iceberg_obstacle(table) {
            return Err(ApiError::new(
                ErrorKind::NotShared,
                format!("The table cannot be read as Iceberg: {obstacle}."),
            ));
        }
        let is_whole = |table: &&Table| shared.shares_everything_of(table) && table.auxiliary_locations.is_empty();
        let source = table.filter(is_whole).map(|table| table.location.clone());
        let identity = Digest::of(&(access.relation().id(), policy))?;
        let root = roots.for_iceberg(table.map(|table| &table.location));
        // Whether a table is refused or copied is part of what a conversion stands for.
        let from_source = source.is_some().then_some(shared.options.compatible_copies);
        let name = Digest::of(&(identity, shared.options.history_from, from_source, &root.prefix))?;
        Ok(Self { folder: root.join(name), root, name, source, identity })
    }

    /// The locations that the table's credentials can read.
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        std::iter::once(&self.folder).chain(&self.source)
    }
}
