//! This module finds the statements of Iceberg exports that have ended, by which a role still reads.

use anyhow::{Error, Result};
use headgate_core::exported_table;
use headgate_model::records::{Export, Share};
use serde_json::Value;

use super::report::{Problem, Report};
use crate::bucket_policy::{
    PolicyEdit, bucket_named, bucket_policies, folder_export_id, read_policy, resource_path, sid_of,
};
use crate::deployment::Deployment;

const RETRY: &str = "Run the statement that ended it again, as an identity that may read and write the bucket's policy. \
    If only the bucket's owner may, have them remove the statements, and run headgate iceberg forget.";
const BY_HAND: &str =
    "Remove every statement whose Sid ends in the same id, here and in the policy of the table's bucket.";

/// Checks the exports of `shares`. With `is_everything`, it checks all, and looks for statements that have no record.
pub async fn check(
    deployment: &Deployment,
    shares: &[Share],
    is_everything: bool,
    report: &mut Report<'_>,
) -> Result<()> {
    let exports = deployment.catalog.exports().await?;
    for export in &exports {
        if !is_everything && shares.iter().all(|share| share.name != export.share) {
            continue;
        }
        let name = format!("export {}.{} for {}", export.share, export.name, export.recipient);
        match exported_table(&deployment.resolver, export).await {
            Ok(Some(_)) => {}
            Ok(None) => report.add(&name, check_ended(deployment, export).await)?,
            Err(error) => report.warn(&name, Problem::new(error.to_string(), "See the checks of its table."))?,
        }
    }
    if is_everything {
        check_unrecorded(deployment, &exports, report).await?;
    }
    Ok(())
}

async fn check_ended(deployment: &Deployment, export: &Export) -> Result<String, Problem> {
    let exports = std::slice::from_ref(export);
    let mut left = Vec::new();
    for name in bucket_policies(export).into_keys() {
        let unknown = |error: Error| {
            Problem::new(format!("it has ended, and the policy of the bucket {name} was not read: {error:#}"), RETRY)
        };
        let bucket = bucket_named(&deployment.resolver.storage, name, exports).await.map_err(unknown)?;
        let policy = read_policy(&bucket).await.map_err(unknown)?;
        let edit = PolicyEdit::removing(name, exports, &[]);
        left.extend(sids_in(name, policy.statements.iter().filter(|statement| edit.removes(statement))));
    }
    match left.is_empty() {
        true => Ok("it has ended, and its statements are gone".to_owned()),
        false => Err(Problem::new(format!("it has ended, but {}", left.join(", and ")), RETRY)),
    }
}

/// Reports the statements that open one of this deployment's Iceberg folders for an export that has no record.
async fn check_unrecorded(deployment: &Deployment, exports: &[Export], report: &mut Report<'_>) -> Result<()> {
    let (storage, outputs) = (&deployment.resolver.storage, &deployment.resolver.outputs);
    for root in outputs.iceberg_prefixes.iter().chain([&outputs.for_iceberg(None).prefix]) {
        let name = format!("exports in {root}");
        let policy = match read_policy(&bucket_named(storage, root.bucket(), exports).await?).await {
            Ok(policy) => policy,
            // An operator who exports nothing needs no permission for policies.
            Err(_) if exports.is_empty() => continue,
            Err(error) => {
                report.warn(&name, Problem::new(format!("{error:#}"), "Allow yourself s3:GetBucketPolicy there."))?;
                continue;
            }
        };
        let inside = format!("{}/{}", root.bucket(), root.path());
        let is_unrecorded = |statement: &&Value| {
            folder_export_id(statement).is_some_and(|id| exports.iter().all(|export| export.id != id))
                && resource_path(statement).is_some_and(|path| path.starts_with(&inside))
        };
        if let Some(left) = sids_in(root.bucket(), policy.statements.iter().filter(is_unrecorded)) {
            report.add(&name, Err(Problem::new(format!("an export has ended, but {left}"), BY_HAND)))?;
        }
    }
    Ok(())
}

fn sids_in<'a>(bucket: &str, statements: impl Iterator<Item = &'a Value>) -> Option<String> {
    let sids = Vec::from_iter(statements.filter_map(sid_of));
    (!sids.is_empty()).then(|| format!("the policy of the bucket {bucket} still has {}", sids.join(", ")))
}
