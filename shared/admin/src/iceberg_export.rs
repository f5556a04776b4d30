//! This module starts and stops Iceberg exports, which serve engines that take the path of a `metadata.json`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use headgate_api::TableAccess;
use headgate_catalog::{Catalog, Progress, ResourcePath};
use headgate_core::{Audience, OWN_LOCATION, delete_pointer, exported_table};
use headgate_model::records::Export;
use headgate_model::{ApiError, AuditRecord, Name, Prefix};
use headgate_storage::Storage;
use uuid::Uuid;

use crate::access::authorize;
use crate::bucket_policy::{PolicyEdit, PolicyFailure, bucket_policies, check_principal, update_policy};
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
    /// The statements that could not be added. Without a principal, none is tried.
    pub failures: Vec<PolicyFailure>,
}

/// Exports a shared table for a recipient, and lets `principal` read it. That is the IAM role of the engine, by default
/// the one that was recorded. `on_progress` follows the worker while it writes the Iceberg files.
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
    let is_earlier = |export: &Export| export.recipient_id == access.recipient().id && is_of(export, table);
    let earlier = deployment.catalog.exports().await?.into_iter().find(is_earlier);
    let principal = principal.or(earlier.and_then(|earlier| earlier.principal));
    if let Some(principal) = &principal {
        check_principal(principal, deployment.settings.storage.store_endpoint.is_none())?;
    }
    let in_force = stop_ended_exports(deployment).await;
    // The table is prepared before the export is recorded, so that a table which is refused leaves no export.
    prepare(deployment, &access, &[], |progress| on_progress(&access, progress))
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
        until: access.holder().until,
        created_at: Utc::now(),
    };
    let export = audited(deployment, "createIcebergExport", &export).await.record_export(&export).await?;
    // Now that the export is recorded, the worker also writes its pointer.
    prepare(deployment, &access, &[], |progress| on_progress(&access, progress)).await?;
    let metadata_location = pointed_at(&deployment.resolver.storage, &export).await?;
    let pointer = export.folder.prefix.uri_of(&export.pointer_key());
    let failures = add_statements(deployment, &export, &in_force).await?;
    Ok(ExportedTable { export, metadata_location, pointer, failures })
}

async fn add_statements(deployment: &Deployment, export: &Export, in_force: &[Export]) -> Result<Vec<PolicyFailure>> {
    if export.principal.is_none() {
        return Ok(Vec::new());
    }
    let failures = write_statements(deployment, export, in_force).await;
    // A revoke in the meantime found no statements to remove, and deleted the record by which they are known.
    if deployment.catalog.exports().await?.iter().all(|recorded| recorded.id != export.id) {
        audited(deployment, "createIcebergExport", export).await.record_export(export).await?;
    }
    if exported_table(&deployment.resolver, export).await?.is_none() {
        stop_ended_exports(deployment).await;
        bail!("another change ended the export while it was being made");
    }
    Ok(failures)
}

/// Stops the exports that a revoke or a policy change has ended, and returns the others. It runs after a change has
/// taken effect, so it does not fail: the deployment keeps the statements that are left, and their export keeps its
/// record for the next try.
pub(crate) async fn stop_ended_exports(deployment: &Deployment) -> Vec<Export> {
    let not_reviewed = |error| deployment.notify(OperatorNotice::IcebergExportsNotReviewed(error));
    let Ok(mut exports) = deployment.catalog.exports().await.map_err(|error| not_reviewed(error.into())) else {
        return Vec::new();
    };
    // Each export is judged after its extension, which may have put back statements that a racing revoke removed.
    for export in exports.iter_mut().filter(|export| export.until.is_some()) {
        if let Err(error) = extend(deployment, export).await {
            deployment.notify(OperatorNotice::IcebergExportNotExtended(error));
        }
    }
    let (mut ended, mut in_force) = (Vec::new(), Vec::new());
    for export in exports {
        match exported_table(&deployment.resolver, &export).await {
            Ok(None) => ended.push(export),
            Ok(Some(_)) => in_force.push(export),
            Err(error) => {
                not_reviewed(error.into());
                in_force.push(export);
            }
        }
    }

    let storage = &deployment.resolver.storage;
    let mut failures = Vec::new();
    for bucket in BTreeSet::from_iter(ended.iter().flat_map(|export| bucket_policies(export).into_keys())) {
        let edit = PolicyEdit::removing(bucket, &ended, &in_force);
        failures.extend(update_policy(storage, bucket, &ended, edit).await.err());
    }
    for export in &ended {
        let is_left = failures.iter().any(|failure| bucket_policies(export).contains_key(&*failure.bucket));
        let stop = async {
            delete_pointer(storage, export).await?;
            if !is_left {
                audited(deployment, "deleteIcebergExport", export).await.delete_export(export).await?;
                deployment.notify(OperatorNotice::IcebergExportStopped(Box::new(export.clone())));
            }
            anyhow::Ok(())
        };
        stop.await.unwrap_or_else(not_reviewed);
    }
    deployment.set_unremoved_statements(failures);
    in_force
}

/// Gives an export's statements the later end that its grant now has, if it has one. The pointer stays where it is.
async fn extend(deployment: &Deployment, export: &mut Export) -> Result<()> {
    let Some(table) = exported_table(&deployment.resolver, export).await? else { return Ok(()) };
    let extended = Export { until: table.resolved.access().holder().until, ..export.clone() };
    if extended.until == export.until {
        return Ok(());
    }
    ensure!(export.principal.is_some(), "it has no principal");
    // The record comes first, so that no statement lasts longer than it says.
    *export = audited(deployment, "updateIcebergExport", &extended).await.record_export(&extended).await?;
    let others = deployment.catalog.exports().await?;
    write_statements(deployment, export, &others).await.pop().map_or(Ok(()), |failure| Err(failure.cause))
}

/// Lets the exports of a table that has moved from `old_root` read it where it is now.
pub(crate) async fn follow_move(deployment: &Deployment, old_root: &Prefix) {
    let follow = async {
        for export in
            deployment.catalog.exports().await?.into_iter().filter(|own| own.source.as_ref() == Some(old_root))
        {
            let Some(table) = exported_table(&deployment.resolver, &export).await? else { continue };
            let moved = Export { source: table.location.source.map(|source| source.prefix), ..export.clone() };
            let moved = audited(deployment, "updateIcebergExport", &moved).await.record_export(&moved).await?;
            let in_force = deployment.catalog.exports().await?;
            let mut failures = add_statements(deployment, &moved, &in_force).await?;
            let ended = std::slice::from_ref(&export);
            for bucket in bucket_policies(&export).into_keys().filter(|own| !bucket_policies(&moved).contains_key(own))
            {
                let edit = PolicyEdit::removing(bucket, ended, &in_force);
                failures.extend(update_policy(&deployment.resolver.storage, bucket, ended, edit).await.err());
            }
            failures
                .into_iter()
                .for_each(|failure| deployment.notify(OperatorNotice::IcebergExportNotUpdated(failure.cause)));
        }
        anyhow::Ok(())
    };
    follow.await.unwrap_or_else(|error| deployment.notify(OperatorNotice::IcebergExportNotUpdated(error)));
}

/// Gives the exports of a recipient that was renamed its new name, under which they are judged.
pub(crate) async fn follow_recipient(deployment: &Deployment, name: &Name) {
    let follow = async {
        let recipient = deployment.catalog.require_recipient(name).await?;
        for export in deployment.catalog.exports().await?.into_iter().filter(|own| own.recipient_id == recipient.id) {
            let renamed = Export { recipient: recipient.name.clone(), ..export };
            audited(deployment, "updateIcebergExport", &renamed).await.record_export(&renamed).await?;
        }
        anyhow::Ok(())
    };
    follow.await.unwrap_or_else(|error| deployment.notify(OperatorNotice::IcebergExportNotUpdated(error)));
}

/// Puts an export's statements into each of its buckets' policies, and returns those that could not be written.
async fn write_statements(deployment: &Deployment, export: &Export, others: &[Export]) -> Vec<PolicyFailure> {
    let mut failures = Vec::new();
    for bucket in bucket_policies(export).into_keys() {
        let edit = PolicyEdit::adding(bucket, export, others);
        failures.extend(
            update_policy(&deployment.resolver.storage, bucket, std::slice::from_ref(export), edit).await.err(),
        );
    }
    failures
}

/// Deletes the records of a recipient's ended exports of a table, and returns them. It is for a bucket whose policy the
/// operator cannot read, once its owner has removed the statements.
pub async fn forget_exports(deployment: &Deployment, recipient: &Name, table: &ResourcePath) -> Result<Vec<Export>> {
    let is_named = |export: &Export| export.recipient == *recipient && is_of(export, table);
    let mut named = deployment.catalog.exports().await?;
    named.retain(is_named);
    // Whatever can be removed is removed first.
    let in_force = stop_ended_exports(deployment).await;
    named.retain(|export| in_force.iter().all(|other| other.id != export.id));
    ensure!(!named.is_empty(), "{recipient} has no export of that table that has ended");
    for export in &named {
        // An empty list is also what a review gives that could not read the catalog.
        ensure!(exported_table(&deployment.resolver, export).await?.is_none(), "the export has not ended");
        audited(deployment, "deleteIcebergExport", export).await.delete_export(export).await?;
    }
    Ok(named)
}

fn is_of(export: &Export, table: &ResourcePath) -> bool {
    table.share.as_ref() == Some(&export.share) && table.table.as_ref() == Some(&export.name)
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
