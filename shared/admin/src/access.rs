//! This module checks, on the operator's behalf, that a recipient may read a shared table.

use anyhow::{Context, Result};
use headgate_api::TableAccess;
use headgate_catalog::ResourcePath;
use headgate_model::{Name, SharedName, TableName};

use crate::config::TextForm;
use crate::deployment::Deployment;
use crate::error::for_operator;

/// Parses `share.schema.table`.
pub fn parse_shared_table(text: &str) -> Result<ResourcePath, String> {
    let TableName { catalog, schema, table } =
        TableName::from_text(text).map_err(|error| error.replace("catalog.", "share."))?;
    Ok(ResourcePath { share: Some(catalog), table: Some(SharedName { schema, table }) })
}

/// Makes the same access check as a recipient's request does, except that no token is needed.
pub(crate) async fn authorize(deployment: &Deployment, recipient: &Name, wanted: &ResourcePath) -> Result<TableAccess> {
    let recipient = deployment.catalog.require_recipient(recipient).await?;
    let access = TableAccess::for_job(&deployment.catalog, &recipient.name, recipient.id, wanted).await;
    access.map_err(for_operator).with_context(|| format!("{} cannot read it", recipient.name))
}
