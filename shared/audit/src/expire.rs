//! Deleting the audit records whose retention has ended, a whole day at a time.

use chrono::NaiveDate;
use deltalake::kernel::Action;
use deltalake::kernel::transaction::{CommitBuilder, CommitProperties};
use deltalake::protocol::DeltaOperation;
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::columns;
use crate::error::Result;
use crate::trail::AuditTrail;

impl AuditTrail {
    /// Removes the days before `first_kept` from the table, and then their files. It can be stopped anywhere and run again.
    pub async fn expire(&self, first_kept: NaiveDate) -> Result<()> {
        let Some(table) = self.open().await? else { return Ok(()) };
        let is_old = |day: &str| day.parse::<NaiveDate>().is_ok_and(|day| day < first_kept);
        let old =
            table.snapshot()?.log_data().into_iter().filter(|file| {
                file.partition_values_map().remove(columns::DAY).flatten().is_some_and(|day| is_old(&day))
            });
        let removes = Vec::from_iter(old.map(|file| Action::Remove(file.remove_action(true))));
        if !removes.is_empty() {
            let commit = CommitBuilder::from(CommitProperties::default().with_cleanup_expired_logs(Some(false)));
            let delete = DeltaOperation::Delete { predicate: Some(format!("{} < '{first_kept}'", columns::DAY)) };
            commit.with_actions(removes).build(Some(table.snapshot()?), table.log_store(), delete).await?;
        }
        let store = table.object_store();
        let folder_prefix = format!("{}=", columns::DAY);
        for folder in store.list_with_delimiter(None).await?.common_prefixes {
            if folder.as_ref().strip_prefix(&folder_prefix).is_some_and(is_old) {
                for file in store.list(Some(&folder)).try_collect::<Vec<_>>().await? {
                    store.delete(&file.location).await?;
                }
            }
        }
        Ok(())
    }
}
