//! Rolling fresh audit records into the Delta table, and ending the retention of old ones.

use aws_config::SdkConfig;
use chrono::{TimeDelta, Utc};
use headgate_api::ApiState;
use headgate_audit::{AuditTrail, RECORDS_PER_COMMIT};
use headgate_catalog::Catalog;
use headgate_model::{ApiError, Memory, RequiredSetting, Result, StorageSettings};

/// The scheduled job that keeps the audit trail.
pub struct AuditRollup {
    catalog: Catalog,
    aws: SdkConfig,
    storage: StorageSettings,
    bucket: RequiredSetting,
    retention_days: RequiredSetting,
}

impl AuditRollup {
    pub fn new(api: &ApiState) -> Self {
        Self {
            catalog: api.catalog.clone(),
            aws: api.aws.clone(),
            storage: api.settings.storage.clone(),
            bucket: api.settings.audit_bucket.clone(),
            retention_days: api.settings.audit_retention_days.clone(),
        }
    }

    /// Rolls the records that are older than `age`.
    pub async fn run(&self, age: TimeDelta) -> Result<()> {
        let trail = AuditTrail::new(self.catalog.clone(), &self.aws, &self.storage, self.bucket.get()?)
            .map_err(ApiError::internal)?;
        trail
            .roll(Utc::now() - age, Memory::of_process().working_set(RECORDS_PER_COMMIT))
            .await
            .map_err(ApiError::internal)?;
        let days: u16 = self.retention_days.get()?.parse().map_err(ApiError::internal)?;
        if days == 0 {
            return Ok(());
        }
        trail.expire((Utc::now() - TimeDelta::days(days.into())).date_naive()).await.map_err(ApiError::internal)
    }
}
