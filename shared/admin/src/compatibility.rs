//! This module finds out which kinds of client can read a registered table.

use anyhow::{Context, Result};
use headgate_model::TableName;

use crate::deployment::Deployment;
use crate::inspect::Readability;

/// Returns a verdict for each kind of client. It reads the footer of every data file.
pub async fn check_compatibility(deployment: &Deployment, table: &TableName) -> Result<Vec<Readability>> {
    let registered = deployment.catalog.require_table(table).await?;
    deployment.inspector.readability(&registered).await.with_context(|| format!("no client can read {table}"))
}
