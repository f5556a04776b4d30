//! Moving fresh records into the Delta table, each exactly once.
//!
//! A record starts in DynamoDB, under one of 16 partition keys for its day. Every hour, the records that are over ten
//! minutes old are moved, into one new file for each day. A run commits before it deletes, and leaves out the ids that
//! the table already has, so the next run finishes one that failed. Of two runs that commit at once, one fails and
//! deletes nothing.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use deltalake::kernel::transaction::{CommitBuilder, CommitProperties};
use deltalake::kernel::{Action, Add, StructType};
use deltalake::protocol::{DeltaOperation, SaveMode};
use deltalake::writer::{DeltaWriter, RecordBatchWriter};
use deltalake::{DeltaTable, DeltaTableError};
use futures::TryStreamExt;
use headgate_model::{AuditRecord, TimeRange};

use crate::columns;
use crate::error::Result;
use crate::trail::{AuditTrail, ids};

/// The most records that one commit takes in a worker of the full size. They are in memory together.
pub const RECORDS_PER_COMMIT: usize = 100_000;

impl AuditTrail {
    /// Rolls the records up to `until`, and returns how many it added to the table. It can be
    /// stopped anywhere and run again, also beside another run.
    pub async fn roll(&self, until: DateTime<Utc>, records_per_commit: usize) -> Result<usize> {
        let mut added = 0;
        loop {
            let mut records =
                self.catalog.find_audit_records(TimeRange { from: None, to: Some(until) }, records_per_commit).await?;
            records.truncate(records_per_commit);
            if records.is_empty() {
                return Ok(added);
            }
            added += self.append_missing(&records).await?;
            self.catalog.delete_audit_records(&records).await?;
        }
    }

    /// Commits those of the records that the table does not have yet, and returns their number.
    async fn append_missing(&self, records: &[AuditRecord]) -> Result<usize> {
        let table = match self.open().await? {
            Some(table) => table,
            None => self.create().await?,
        };
        // A run may have died between its commit and its deletes.
        let times = || records.iter().map(|record| record.time);
        let mut missing: HashSet<_> = records.iter().map(|record| record.id.to_string()).collect();
        let mut rolled = self.read_rolled(&table, TimeRange { from: times().min(), to: times().max() })?;
        while let Some(batch) = rolled.try_next().await? {
            for id in ids(&batch)? {
                missing.remove(id);
            }
        }
        let mut records: Vec<_> = records.iter().filter(|record| missing.contains(&record.id.to_string())).collect();
        if records.is_empty() {
            return Ok(0);
        }
        records.sort_by_key(|record| record.time);

        let mut writer = RecordBatchWriter::for_table(&table)?;
        writer.write(columns::batch_of(records.iter().copied())?).await?;
        let files = writer.flush().await?.into_iter().map(|file| Action::Add(with_row_count_only(file))).collect();
        let partition_by = Some(vec![columns::DAY.to_owned()]);
        let append = DeltaOperation::Write { mode: SaveMode::Append, partition_by, predicate: None };
        // The commit is not retried on a later version, because the commit that came between may hold these same
        // records.
        let commit =
            CommitBuilder::from(CommitProperties::default().with_cleanup_expired_logs(Some(false))).with_max_retries(0);
        commit.with_actions(files).build(Some(table.snapshot()?), table.log_store(), append).await?;
        Ok(records.len())
    }

    async fn create(&self) -> std::result::Result<DeltaTable, DeltaTableError> {
        let schema: StructType = columns::schema().as_ref().try_into_kernel()?;
        let builder = DeltaTable::new(self.log.clone()).create().with_table_name("audit");
        builder.with_columns(schema.fields().cloned()).with_partition_columns([columns::DAY]).await
    }
}

/// Drops a file's column statistics. The Delta log outlives a record's retention, so it must hold none of the record's
/// values.
fn with_row_count_only(file: Add) -> Add {
    let rows = file.get_stats().ok().flatten().map(|stats| stats.num_records);
    Add { stats: rows.map(|rows| serde_json::json!({"numRecords": rows}).to_string()), ..file }
}
