//! Snapshots in DynamoDB. Any failure here is logged and counts as a miss.

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;
use chrono::{TimeDelta, Utc};
use headgate_catalog::describe_sdk_error;
use headgate_model::{ApiError, Result};
use uuid::Uuid;

use super::segment_store::LAYOUT;
use super::snapshot::Snapshot;

/// How long a snapshot item lives, which is no longer than the work bucket keeps its segments.
const KEPT_FOR: TimeDelta = TimeDelta::days(7);
const LARGEST_ITEM: usize = 390_000;

/// The key under which a snapshot is cached. There are two kinds, so that time travel does not evict the latest
/// snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Latest,
    Pinned,
}

impl Slot {
    pub fn of(version: Option<u64>) -> Self {
        if version.is_some() { Self::Pinned } else { Self::Latest }
    }
}

/// The cache table, which holds each snapshot but for the larger parts of its file list.
pub struct SnapshotItems {
    pub client: Client,
    pub table_name: String,
}

impl SnapshotItems {
    /// Reads the newest snapshot in the slot whose version is not after `through`.
    pub async fn load(&self, table: Uuid, slot: Slot, through: Option<u64>) -> Option<Arc<Snapshot>> {
        let loaded = self.try_load(table, slot, through.unwrap_or(u64::MAX)).await;
        loaded.inspect_err(|error| tracing::warn!(%error, "a cached snapshot was not read")).ok()?.map(Arc::new)
    }

    pub async fn save(&self, table: Uuid, slot: Slot, snapshot: &Snapshot) {
        if let Err(error) = self.try_save(table, slot, snapshot).await {
            tracing::warn!(%error, "a snapshot was not cached");
        }
    }

    /// Deletes every item of a table, in whichever layout, and returns how many there were.
    pub async fn delete_all(&self, table: Uuid) -> Result<u64> {
        let scan =
            self.client.scan().table_name(&self.table_name).consistent_read(true).projection_expression("pk, sk");
        let scan = scan
            .filter_expression("begins_with(pk, :kind) AND contains(pk, :table)")
            .expression_attribute_values(":kind", AttributeValue::S("snapshot#".to_owned()))
            .expression_attribute_values(":table", AttributeValue::S(table.to_string()));
        let keys = scan.into_paginator().items().send().try_collect().await;
        let keys = keys.map_err(|error| ApiError::unavailable(describe_sdk_error(&error)))?;
        for key in &keys {
            let request = self.client.delete_item().table_name(&self.table_name).set_key(Some(key.clone()));
            request.send().await.map_err(|error| ApiError::unavailable(describe_sdk_error(&error)))?;
        }
        Ok(keys.len() as u64)
    }

    async fn try_load(&self, table: Uuid, slot: Slot, through: u64) -> Result<Option<Snapshot>> {
        let reply = self
            .client
            .query()
            .table_name(&self.table_name)
            .key_condition_expression("pk = :pk AND sk BETWEEN :first AND :last")
            .expression_attribute_values(":pk", partition_key(table))
            .expression_attribute_values(":first", sort_key(slot, 0))
            .expression_attribute_values(":last", sort_key(slot, through))
            .scan_index_forward(false)
            .consistent_read(true)
            .limit(1)
            .send()
            .await
            .map_err(|error| ApiError::unavailable(describe_sdk_error(&error)))?;
        let Some(item) = reply.items().first() else { return Ok(None) };
        let packed = item.get("snapshot").and_then(|value| value.as_b().ok());
        let snapshot = Snapshot::unpack(table, packed.map_or(&[], AsRef::as_ref))?;
        Ok((snapshot.version() <= through).then_some(snapshot))
    }

    /// Writes the item with no condition. If an older snapshot wins a race, it is only moved forward again.
    async fn try_save(&self, table: Uuid, slot: Slot, snapshot: &Snapshot) -> Result<()> {
        let packed = snapshot.pack(table)?;
        if packed.len() > LARGEST_ITEM {
            return Err(ApiError::internal("it is too large for an item"));
        }
        let item = HashMap::from([
            ("pk".to_owned(), partition_key(table)),
            ("sk".to_owned(), sort_key(slot, snapshot.version())),
            ("version".to_owned(), AttributeValue::N(snapshot.version().to_string())),
            ("snapshot".to_owned(), AttributeValue::B(packed.to_vec().into())),
            ("expires_at".to_owned(), AttributeValue::N((Utc::now() + KEPT_FOR).timestamp().to_string())),
        ]);
        let request = self.client.put_item().table_name(&self.table_name).set_item(Some(item));
        request.send().await.map(drop).map_err(|error| ApiError::unavailable(describe_sdk_error(&error)))
    }
}

fn partition_key(table: Uuid) -> AttributeValue {
    AttributeValue::S(format!("snapshot#{LAYOUT}#{table}"))
}

fn sort_key(slot: Slot, version: u64) -> AttributeValue {
    AttributeValue::S(match slot {
        Slot::Latest => "latest".to_owned(),
        Slot::Pinned => format!("version#{version:020}"),
    })
}
