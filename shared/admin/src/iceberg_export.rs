//! This module starts and stops Iceberg exports, which serve engines that take the path of a `metadata.json`.

use anyhow::{Context, Result};
use chrono::Utc;
use headgate_api::TableAccess;
use headgate_catalog::{Catalog, Progress, ResourcePath};
use headgate_core::{Audience, OWN_LOCATION, delete_pointer, exported_table};
use headgate_model::records::Export;
use headgate_model::{ApiError, AuditRecord, Name};
use headgate_storage::Storage;
use uuid::Uuid;

use crate::access::authorize;
use crate::deployment::Deployment;
use crate::error::for_operator;
use crate::notice::OperatorNotice;
use crate::warm::prepare;

/// An `ExportedTable` says where an Iceberg engine finds a table that was exported for a recipient.
pub struct ExportedTable {
    pub export: Export,
    /// The path of the current `metadata.json`.
    pub metadata_location: String,
    /// A fixed path at which the latest `metadata.json` is repeated.
    pub pointer: String,
}

/// Exports a shared table for a recipient. `principal` is the IAM role that the engine reads with, and `on_progress`
/// follows the worker while it writes the Iceberg files.
pub async fn export_table(
    deployment: &Deployment,
    recipient: &Name,
    table: &ResourcePath,
    principal: Option<String>,
    mut on_progress: impl FnMut(&TableAccess, Progress),
) -> Result<ExportedTable> {
    let access = authorize(deployment, recipient, table).await?;
    let iceberg = deployment
        .resolver
        .resolve_for_iceberg(access.clone(), Audience::of_export(access.options()))
        .await
        .map_err(for_operator)?;
    deployment.resolver.check_for_slips(&iceberg.resolved).await.map_err(for_operator)?;
    stop_ended_exports(deployment).await;
    // The table is prepared before the export is recorded, so that a table which is refused leaves no export.
    prepare(deployment, &access, |progress| on_progress(&access, progress))
        .await
        .with_context(|| format!("{recipient} would be refused"))?;
    let export = Export {
        id: Uuid::new_v4(),
        recipient: access.recipient().name.clone(),
        recipient_id: access.recipient().id,
        share: access.shared().share.clone(),
        name: access.shared().name.clone(),
        folder: iceberg.location.folder,
        source: iceberg.location.source.map(|source| source.prefix),
        principal,
        created_at: Utc::now(),
    };
    let export = audited(deployment, "createIcebergExport", &export).await.record_export(&export).await?;
    // Now that the export is recorded, the worker also writes its pointer.
    prepare(deployment, &access, |progress| on_progress(&access, progress)).await?;
    let metadata_location = pointed_at(&deployment.resolver.storage, &export).await?;
    let pointer = export.folder.prefix.uri_of(&export.pointer_key());
    Ok(ExportedTable { export, metadata_location, pointer })
}

/// Stops the exports that a revoke or a policy change has ended. It runs after a change has taken effect, so its own
/// failure is only a notice.
pub(crate) async fn stop_ended_exports(deployment: &Deployment) {
    let review = async {
        for export in deployment.catalog.exports().await? {
            if exported_table(&deployment.resolver, &export).await?.is_none() {
                delete_pointer(&deployment.resolver.storage, &export).await?;
                deployment.notify(OperatorNotice::IcebergExportStopped(Box::new(export.clone())));
                audited(deployment, "deleteIcebergExport", &export).await.delete_export(&export).await?;
            }
        }
        anyhow::Ok(())
    };
    if let Err(error) = review.await {
        deployment.notify(OperatorNotice::IcebergExportsNotReviewed(error));
    }
}

async fn audited(deployment: &Deployment, action: &str, export: &Export) -> Catalog {
    deployment.catalog.audited_as(AuditRecord {
        share: Some(export.share.to_string()),
        schema: Some(export.name.schema.to_string()),
        table: Some(export.name.table.to_string()),
        ..deployment.operator_record(action, Some(&export.recipient)).await
    })
}

/// Reads the path of the `metadata.json` that an export's pointer now repeats.
async fn pointed_at(storage: &Storage, export: &Export) -> Result<String> {
    let pointer = storage.bucket(&export.folder).get(&export.pointer_key(), None).await?;
    let metadata = pointer.and_then(|pointer| serde_json::from_slice::<serde_json::Value>(&pointer.bytes).ok());
    let path = metadata.and_then(|metadata| Some(metadata.get("properties")?.get(OWN_LOCATION)?.as_str()?.to_owned()));
    Ok(path.ok_or_else(|| ApiError::unavailable("the worker wrote no pointer"))?)
}
