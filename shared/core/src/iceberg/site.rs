//! Where a shared table's Iceberg files lie, and so what its credentials reach.

use headgate_api::{ApiError, ErrorKind, Result, TableAccess};
use headgate_catalog::records::Table;
use headgate_catalog::{Location, Prefix};

use crate::digest::Digest;

const IN_WORK_BUCKET: &str = "iceberg";

/// The prefixes under which a deployment keeps Iceberg files.
pub struct Homes {
    pub work_bucket: String,
    pub region: String,
    /// Each for the tables of its bucket, in place of the work bucket.
    pub prefixes: Vec<Prefix>,
}

/// Holds only what every holder of its credentials may see.
pub struct Site {
    pub(crate) folder: Digest,
    pub(crate) home: Location,
    /// The folder in the home.
    pub location: Location,
    /// The table's root, if the recipient may have every file in it.
    pub source: Option<Location>,
    /// Stands for the table and the resolved policy.
    pub(crate) identity: Digest,
}

impl Homes {
    /// `prefixes` are `bucket/folder`, separated by commas.
    pub fn new(work_bucket: String, region: &str, prefixes: Option<String>) -> Result<Self> {
        let parse = |text: &str| {
            let prefix =
                Prefix::parse(&format!("s3://{}", text.trim())).ok().filter(|prefix| !prefix.path().is_empty());
            prefix.ok_or_else(|| {
                ApiError::misconfigured(format!("the Iceberg prefix {text:?} is not of the form bucket/folder"))
            })
        };
        let prefixes = prefixes.iter().flat_map(|list| list.split(',')).map(parse).collect::<Result<_>>()?;
        Ok(Self { work_bucket, region: region.to_owned(), prefixes })
    }

    /// A view has no table, and its home is the work bucket.
    pub fn of(&self, root: Option<&Location>) -> Result<Location> {
        let beside = |root: &Location| {
            let prefix = self.prefixes.iter().find(|prefix| prefix.bucket() == root.prefix.bucket())?;
            Some(Location { prefix: prefix.clone(), region: root.region.clone() })
        };
        root.and_then(beside)
            .map_or_else(|| located(format!("s3://{}/{IN_WORK_BUCKET}", self.work_bucket), &self.region), Ok)
    }
}

fn located(prefix: String, region: &str) -> Result<Location> {
    Ok(Location { prefix: Prefix::parse(&prefix).map_err(ApiError::internal)?, region: region.to_owned() })
}

impl Site {
    pub(crate) fn new(homes: &Homes, access: &TableAccess, policy: Digest) -> Result<Self> {
        let (shared, table) = (access.shared(), access.relation().as_table());
        if let Some(obstacle) = shared.iceberg_obstacle(table) {
            return Err(ApiError::new(
                ErrorKind::NotShared,
                format!("The table cannot be read as Iceberg: {obstacle}."),
            ));
        }
        let is_whole = |table: &&Table| shared.shares_everything_of(table) && table.auxiliary_locations.is_empty();
        let source = table.filter(is_whole).map(|table| table.location.clone());
        let (identity, home) =
            (Digest::of(&(access.relation().id(), policy))?, homes.of(table.map(|table| &table.location))?);
        // Whether a table is refused or copied is part of what a conversion stands for.
        let from_source = source.is_some().then_some(shared.options.compatible_copies);
        let folder = Digest::of(&(identity, shared.options.history_from, from_source, &home.prefix))?;
        let location = located(format!("{}/{folder}", home.prefix), &home.region)?;
        Ok(Self { folder, home, location, source, identity })
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        std::iter::once(&self.location).chain(&self.source)
    }
}
