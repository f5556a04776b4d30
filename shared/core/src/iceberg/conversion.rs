//! The newest conversion of a table to Iceberg, and how a request obtains it.

use bytes::Bytes;
use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_iceberg::{Stored, Table};
use headgate_model::{Digest, Result};
use headgate_table::{LogFile, Totals};
use serde::{Deserialize, Serialize};

use super::objects::METADATA;
use super::pyiceberg::Pitfalls;
use crate::outputs::{CopyIndex, Generation};
use crate::prepared::{JobRunner, WorkRequest, obtain};
use crate::resolve::{LatestVersions, ResolvedTable};

/// The name under which a generation holds its newest conversion.
pub const NEWEST_CONVERSION: &str = "iceberg-2";
/// The key of the Delta version in a snapshot's summary.
pub const DELTA_VERSION: &str = "delta-version";

/// The worker's record of one conversion. It is stored by the order of its fields.
#[derive(Serialize, Deserialize)]
pub struct Conversion {
    /// The name of the conversion's `metadata.json`.
    pub name: Digest,
    /// The checksum of that `metadata.json`.
    pub checksum: u64,
    /// The table's commit, or those of a view's sources.
    pub commits: Vec<LogFile>,
    pub table: Table,
    /// Each set of columns that the table's own files were found to have.
    pub layouts: Vec<Stored>,
    pub pitfalls: Pitfalls,
    /// A hash of the Delta metadata under which the table's own files would be misread.
    pub misread_under: Option<Digest>,
    pub totals: Totals,
}

impl Conversion {
    pub fn checksum_of(metadata: &[u8]) -> u64 {
        twox_hash::XxHash3_64::oneshot(metadata)
    }

    /// Reads the conversion's `metadata.json`. Returns `None` if that is gone or damaged.
    pub async fn metadata(&self, index: &CopyIndex) -> Result<Option<Bytes>> {
        Ok(index.get_object(self.name, METADATA).await?.filter(|stored| Self::checksum_of(stored) == self.checksum))
    }

    /// The Delta version that the conversion stands for. A view has none here.
    pub fn version(&self) -> Option<u64> {
        self.table.snapshots.last()?.summary.get(DELTA_VERSION)?.parse().ok()
    }

    /// Whether the conversion has every commit in `seen`. A later version counts only if the log has it, since it may
    /// be of a table that was replaced.
    async fn covers(&self, table: &ResolvedTable, seen: &[LogFile]) -> Result<bool> {
        for ((source, converted), seen) in table.content().sources().iter().zip(&self.commits).zip(seen) {
            let version = converted.version;
            if converted != seen
                && (version <= seen.version || !source.log.versions(version, Some(version)).await?.contains(converted))
            {
                return Ok(false);
            }
        }
        Ok(self.commits.len() == seen.len())
    }
}

/// Obtains a conversion that has every commit that was there when this was called, and its `metadata.json`.
pub async fn obtain_conversion(
    latest: &LatestVersions,
    runner: &dyn JobRunner,
    table: &ResolvedTable,
    wait: &Wait,
) -> Result<(Conversion, Bytes)> {
    let read_newest = async {
        match table.copies().open_to_read().await? {
            Some(generation) => generation.read(NEWEST_CONVERSION).await,
            None => Ok(None),
        }
    };
    let (seen, newest) = futures::try_join!(latest.of_sources(table), read_newest)?;
    let seen = &seen[..];
    let first_look = if_current(table, seen, newest).await?;
    let look_again = |generation: Generation| {
        async move { if_current(table, seen, generation.read(NEWEST_CONVERSION).await?).await }.boxed()
    };
    obtain(runner, table, wait, first_look, || WorkRequest::convert(table, Some(seen)), look_again).await
}

async fn if_current(
    table: &ResolvedTable,
    seen: &[LogFile],
    newest: Option<Conversion>,
) -> Result<Option<(Conversion, Bytes)>> {
    match newest {
        Some(conversion) if conversion.covers(table, seen).await? => {
            Ok(conversion.metadata(table.copies()).await?.map(|metadata| (conversion, metadata)))
        }
        _ => Ok(None),
    }
}
