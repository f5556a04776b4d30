//! Running one statement.

use anyhow::{Context, Result, bail};
use headgate_catalog::audit::{AuditRecord, Outcome};
use headgate_catalog::records::Table;
use headgate_catalog::{Catalog, CatalogError, Kind, Name, Prefix, TableName, TablePolicy};
use headgate_core::registration::Inspection;
use headgate_statements::{Change, Object, Statement};
use serde_json::{Value, json};

use super::declare::{Declarations, for_operator, set_rule};
use super::show;
use crate::commands::iceberg::stop_ended_exports;
use crate::deployment::Deployment;
use crate::output::{self, Rows};
use crate::{brief, select};

/// How a change was asked for.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Stated,
    IfNeeded,
    /// As one step of a plan, whose end was checked. On the way, a function may not fit a rule that a later step sets.
    Planned,
}

pub async fn execute(deployment: &Deployment, statement: &Statement) -> Result<Rows> {
    match statement {
        Statement::Change(change) => audited(deployment, change, Manner::Stated).await,
        Statement::ChangeIfNeeded(change) => audited(deployment, change, Manner::IfNeeded).await,
        Statement::Show(what) => show::show(deployment, what).await,
        Statement::Select(query) => select::run(deployment, query.clone()).await,
        Statement::NotNeeded(reason) => Ok(vec![json!({"result": "not needed", "reason": reason})]),
    }
}

pub async fn execute_planned(deployment: &Deployment, change: &Change) -> Result<Rows> {
    audited(deployment, change, Manner::Planned).await
}

/// A change commits together with its audit record. A refused one leaves a record too.
async fn audited(deployment: &Deployment, change: &Change, manner: Manner) -> Result<Rows> {
    let record = audit_record(deployment, change).await;
    let error = match apply(deployment, &deployment.catalog.audited_as(record.clone()), change, manner).await {
        Ok(rows) => {
            stop_ended_exports(deployment).await;
            return Ok(rows);
        }
        Err(error) => error,
    };
    let already = match (error.downcast_ref(), change) {
        (Some(CatalogError::Exists(kind, name)), _) => Some((*kind, name, "already exists")),
        (Some(CatalogError::Missing(kind, name)), Change::Drop(_)) => Some((*kind, name, "does not exist")),
        (Some(CatalogError::NotInShare(_, name)), _) => Some((Kind::Table, name, "is not in the share")),
        _ => None,
    };
    if let Some((kind, name, result)) = already.filter(|_| manner == Manner::IfNeeded) {
        return Ok(vec![json!({kind.to_string(): name, "result": result})]);
    }
    let failed = AuditRecord { outcome: Outcome::Failed, reason: Some(format!("{error:#}")), ..record };
    // The statement's own error says more than that of this write would.
    drop(deployment.catalog.audit(&failed).await);
    Err(error)
}

async fn audit_record(deployment: &Deployment, change: &Change) -> AuditRecord {
    let (action, share, table, recipient) = match change {
        Change::CreateTable { name, .. } => ("createTable", None, Some(name.last_two_parts()), None),
        Change::RegisterTable(table) => ("createTable", None, Some(table.name.last_two_parts()), None),
        Change::CreateShare { name, .. } => ("createShare", Some(name), None, None),
        Change::CommentShare { name: share, .. } | Change::AddSchema { share, .. } => {
            ("updateShare", Some(share), None, None)
        }
        Change::AddTable { share, name, .. }
        | Change::AddView { share, name, .. }
        | Change::RemoveTable { share, name } => ("updateShare", Some(share), Some(name.clone()), None),
        Change::CreateFunction { function, .. } => ("createFunction", None, Some(function.name.last_two_parts()), None),
        Change::CreateView { name, .. } => ("createView", None, Some(name.last_two_parts()), None),
        Change::SetRule { table, .. } | Change::DropRule { table, .. } => {
            ("updateTable", None, Some(table.last_two_parts()), None)
        }
        Change::Drop(Object::View(name)) => ("deleteView", None, Some(name.last_two_parts()), None),
        Change::Drop(Object::Function(name)) => ("deleteFunction", None, Some(name.last_two_parts()), None),
        Change::CreateRecipient { name, .. } => ("createRecipient", None, None, Some(name)),
        Change::AlterRecipient { name, .. } => ("updateRecipient", None, None, Some(name)),
        Change::RotateToken { recipient, .. } => ("rotateRecipientToken", None, None, Some(recipient)),
        Change::ImportToken { recipient, .. } => ("importRecipientToken", None, None, Some(recipient)),
        Change::Grant { share, recipient } => ("grantShare", Some(share), None, Some(recipient)),
        Change::Revoke { share, recipient } => ("revokeShare", Some(share), None, Some(recipient)),
        Change::Drop(Object::Table(name)) => ("deleteTable", None, Some(name.last_two_parts()), None),
        Change::Drop(Object::Share(name)) => ("deleteShare", Some(name), None, None),
        Change::Drop(Object::Recipient(name)) => ("deleteRecipient", None, None, Some(name)),
    };
    let (schema, table) = table.map(|name| (name.schema.to_string(), name.table.to_string())).unzip();
    let (share, statement) = (share.map(Name::to_string), Some(change.to_string()));
    AuditRecord { share, schema, table, statement, ..deployment.operator_record(action, recipient).await }
}

async fn apply(deployment: &Deployment, catalog: &Catalog, change: &Change, manner: Manner) -> Result<Rows> {
    let (endpoint, declarations) = (&deployment.endpoint, Declarations::new(deployment));
    let row = match change {
        Change::CreateTable { name, location, auxiliary } => {
            if catalog.table(name).await?.is_some() {
                bail!(CatalogError::Exists(Kind::Table, name.to_string()));
            }
            let Inspection { table, version, files, bytes, .. } =
                inspect_table(deployment, name, location, auxiliary).await?;
            catalog.register_table(&table).await?;
            let (table, location) = (name.to_string(), location.to_string());
            json!({"table": table, "location": location, "version": version, "files": files, "bytes": bytes, "result": "created"})
        }
        Change::RegisterTable(table) => {
            catalog.register_table(table).await?;
            json!({"table": table.name.to_string(), "result": "created"})
        }
        Change::CreateShare { name, comment } => {
            catalog.create_share(name, comment.as_deref()).await?;
            json!({"share": name, "result": "created"})
        }
        Change::CommentShare { name, comment } => {
            catalog.comment_share(name, comment.as_deref()).await?;
            json!({"share": name, "result": "altered"})
        }
        Change::AddTable { share, table, name, is_named, options, limits } => {
            if catalog.view(table).await?.is_some() {
                bail!("{table} is a view: add it with ADD VIEW");
            }
            let registered = catalog.require_table(table).await?;
            check_start_version(deployment, &registered, options.history_from.flatten()).await?;
            let restriction = declarations.restriction(table, limits).await?;
            if !is_named && restriction.is_empty() {
                catalog.check_not_restricted_elsewhere(share, &registered).await?;
            }
            show::shared_table_row(&catalog.share_table(share, table, name, options, &restriction).await?)
        }
        Change::AddView { share, view, name, options } => {
            show::shared_table_row(&catalog.share_view(share, view, name, options).await?)
        }
        Change::CreateFunction { function, replace } => {
            headgate_rewrite::check_function(function).map_err(for_operator)?;
            // Without OR REPLACE, a function that exists is not changed.
            if manner != Manner::Planned
                && (*replace || catalog.functions_named(vec![&function.name]).await?.is_empty())
            {
                declarations.check_callers(function, |_, _| true).await?;
            }
            catalog.create_function(function, *replace).await?;
            warn_of_misfits(&declarations, &function.name).await;
            json!({"function": function.name.to_string(), "result": "created"})
        }
        Change::Drop(Object::Function(name)) => {
            catalog.drop_function(name).await?;
            warn_of_misfits(&declarations, name).await;
            json!({"function": name.to_string(), "result": "dropped"})
        }
        Change::CreateView { name, query, replace } => {
            let view = declarations.view(name, query).await?;
            catalog.create_view(&view, *replace).await?;
            json!({"view": name.to_string(), "columns": view.columns, "result": "created"})
        }
        Change::Drop(Object::View(name)) => {
            catalog.drop_view(name).await?;
            json!({"view": name.to_string(), "result": "dropped"})
        }
        Change::SetRule { table, rule } => {
            let applied = declarations.rule(table, rule).await?;
            let set = |policy: &mut TablePolicy| {
                set_rule(policy, rule.masks.as_deref(), Some(applied.clone()));
                Ok(())
            };
            show::policy_row(&catalog.change_policy(table, set).await?)
        }
        Change::DropRule { table, masks } => {
            let lift = |policy: &mut TablePolicy| {
                let before = policy.clone();
                set_rule(policy, masks.as_deref(), None);
                let rule = masks.as_ref().map_or("row filter".to_owned(), |column| format!("mask on {column}"));
                (*policy != before).then_some(()).ok_or_else(|| CatalogError::Refused(format!("{table} has no {rule}")))
            };
            show::policy_row(&catalog.change_policy(table, lift).await?)
        }
        Change::AddSchema { share, catalog: parent, schema, options } => {
            if options.history_from.flatten().is_some_and(|from| from > 0) {
                bail!("FROM VERSION names a version of one table: use it with ADD TABLE");
            }
            return Ok(catalog
                .share_schema(share, parent, schema, options)
                .await?
                .iter()
                .map(show::shared_table_row)
                .collect());
        }
        Change::RemoveTable { share, name } => {
            catalog.remove_table(share, name).await?;
            json!({"share": share, "name": name.to_string(), "result": "removed"})
        }
        Change::CreateRecipient { name, settings } => {
            // First, so that a key that cannot be read stops the statement before it has an effect.
            let sealer = deployment.sealer().await?;
            let (recipient, activation) = catalog.create_recipient(name, settings, endpoint).await?;
            with(
                json!({"recipient": name, "result": "created"}),
                show::activation_columns(sealer, &recipient, Some(&activation))?,
            )
        }
        Change::AlterRecipient { name, settings } => {
            show::recipient_row(&catalog.alter_recipient(name, settings).await?)
        }
        Change::RotateToken { recipient: name, overlap } => {
            let sealer = deployment.sealer().await?;
            let (recipient, activation) = catalog.rotate_token(name, *overlap, endpoint).await?;
            with(
                json!({"recipient": name, "result": "rotated"}),
                show::activation_columns(sealer, &recipient, Some(&activation))?,
            )
        }
        Change::ImportToken { recipient, hash, expires_at } => {
            catalog.import_token(recipient, hash, *expires_at).await?;
            json!({"recipient": recipient, "result": "imported"})
        }
        Change::Grant { share, recipient } => {
            let result = if catalog.grant(share, recipient).await? { "granted" } else { "already granted" };
            json!({"share": share, "recipient": recipient, "result": result})
        }
        Change::Revoke { share, recipient } => {
            let result = if catalog.revoke(share, recipient).await? { "revoked" } else { "was not granted" };
            json!({"share": share, "recipient": recipient, "result": result})
        }
        Change::Drop(Object::Table(name)) => {
            catalog.drop_table(name).await?;
            json!({"table": name.to_string(), "result": "dropped"})
        }
        Change::Drop(Object::Share(name)) => {
            catalog.drop_share(name).await?;
            json!({"share": name, "result": "dropped"})
        }
        Change::Drop(Object::Recipient(name)) => {
            catalog.drop_recipient(name).await?;
            json!({"recipient": name, "result": "dropped"})
        }
    };
    Ok(vec![row])
}

/// The statement has taken effect, so a failure to look is not its failure.
async fn warn_of_misfits(declarations: &Declarations<'_>, function: &TableName) {
    for (table, reason) in declarations.misfits(function).await.unwrap_or_default() {
        let reason = brief::error(&reason);
        output::tell(&format!("warning: requests for {table} may be refused until its policy is mended: {reason}"));
    }
}

/// The columns of both rows.
pub(super) fn with(mut row: Value, more: Value) -> Value {
    if let (Value::Object(row), Value::Object(more)) = (&mut row, more) {
        row.extend(more);
    }
    row
}

pub async fn inspect_table(
    deployment: &Deployment,
    name: &TableName,
    location: &Prefix,
    auxiliary: &[Prefix],
) -> Result<Inspection> {
    for bucket in std::iter::once(location).chain(auxiliary).map(Prefix::bucket) {
        if bucket == deployment.homes.work_bucket {
            bail!("{bucket} is Headgate's work bucket, which cannot hold a shared table");
        }
        if deployment.data_buckets.as_ref().is_some_and(|allowed| !allowed.iter().any(|allowed| allowed == bucket)) {
            bail!(
                "the functions may not read the bucket {bucket}: add it to the stack's DataBuckets parameter and deploy again"
            );
        }
    }
    let inspection = deployment.inspector.inspect(name.clone(), location.clone(), auxiliary.to_vec()).await;
    let inspection = inspection.with_context(|| format!("cannot register {location}"))?;
    for own in inspection.table.locations() {
        let home = deployment.homes.of(Some(own))?.prefix;
        if own.prefix == home || own.prefix.nests_with(&home) {
            bail!("{} overlaps {home}, where Headgate writes Iceberg files (the stack's IcebergPrefixes)", own.prefix);
        }
    }
    if let Some(path) = &inspection.file_outside {
        output::tell(&format!(
            "warning: queries of {name} will be refused, because its log names a file outside its locations, such as {path:?}.\n\
             Register a shallow clone with AUXILIARY LOCATIONS ('s3://<the source table>')."
        ));
    }
    Ok(inspection)
}

pub async fn check_start_version(deployment: &Deployment, table: &Table, start: Option<u64>) -> Result<()> {
    let Some(start @ 1..) = start else { return Ok(()) };
    let latest = deployment.inspector.latest_version(table).await?;
    if start > latest {
        bail!("{} has no version {start}: its latest version is {latest}", table.name);
    }
    Ok(())
}
