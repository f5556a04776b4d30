//! A registered table, opened for reading.

use headgate_model::records::Table;
use headgate_storage::Storage;
use headgate_table::Roots;
use uuid::Uuid;

use crate::log::DeltaLog;

/// A registered table's log, and the locations in which its files may lie.
pub struct SourceTable {
    /// The registration's id, under which snapshots are cached.
    pub id: Uuid,
    pub log: DeltaLog,
    pub roots: Roots,
}

impl SourceTable {
    /// Opens a registered table. A request gets its source tables from its resolved table, which only an access check
    /// gives. The operator's checks and the warming of the cache open their own, and sign nothing.
    pub fn new(storage: &Storage, table: &Table) -> Self {
        Self { id: table.id, log: DeltaLog::new(storage, &table.location), roots: Roots::new(table.locations()) }
    }
}
