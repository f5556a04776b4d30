//! This module finds the recipients whose requests for a shared table fail, such as for want of a property.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::TryStreamExt;
use headgate_catalog::Catalog;
use headgate_model::records::{Function, Recipient, SharedTable, Table, View};
use headgate_model::{Name, Setting, TableName};
use headgate_rewrite::check_policy;
use headgate_snapshot::SourceTable;
use headgate_sql::{CatalogObject, Change};
use headgate_table::TableConfiguration;
use headgate_table::policy::{PolicySubject, ResolvedPolicy, ResolvedView};

use crate::deployment::Deployment;
use crate::doctor::is_doctor_recipient;
use crate::error::for_operator;
use crate::notice::{OperatorNotice, Refusal};

/// Names the recipients whose requests fail after these changes. They have taken effect, so this does not fail.
pub(crate) async fn warn_of_refusals<'a>(deployment: &Deployment, changes: impl IntoIterator<Item = &'a Change>) {
    let find = async {
        let mut affected = BTreeMap::<_, (SharedTable, Option<Vec<Name>>)>::new();
        let lookups = changes.into_iter().map(|change| affected_by(&deployment.catalog, change));
        let found: Vec<_> = deployment.in_parallel("Finding shares", lookups.collect()).try_collect().await?;
        for (tables, recipient) in found {
            for shared in tables {
                let (_, recipients) =
                    affected.entry((shared.share.folded(), shared.name.folded())).or_insert((shared, Some(Vec::new())));
                match (recipients, recipient) {
                    (Some(some), Some(recipient)) => some.push(recipient.clone()),
                    (recipients, _) => *recipients = None,
                }
            }
        }
        refusals_among(deployment, affected.into_values().collect()).await
    };
    match find.await {
        Ok(refusals) => {
            refusals.into_iter().for_each(|own| deployment.notify(OperatorNotice::RecipientsRefused(Box::new(own))))
        }
        Err(error) => deployment.notify(OperatorNotice::RecipientsNotJudged(error)),
    }
}

/// The shared tables whose policies a change may make fail, and the recipient if it concerns only one.
async fn affected_by<'a>(catalog: &Catalog, change: &'a Change) -> Result<(Vec<SharedTable>, Option<&'a Name>)> {
    let in_share = async |name: &Name| catalog.shared_tables_in(&catalog.require_share(name).await?).await;
    let sets_properties = |setting: &Setting| matches!(setting, Setting::Properties(_) | Setting::UnsetProperties(_));
    Ok(match change {
        Change::AddTable { share, table: name, .. }
        | Change::AlterShared { share, table: name, .. }
        | Change::AddView { share, view: name, .. } => {
            let mut tables = shared_as(catalog, name).await?;
            tables.retain(|shared| shared.share == *share);
            (tables, None)
        }
        Change::AddSchema(added) => {
            let mut tables = in_share(&added.share).await?;
            tables.retain(|shared| shared.table.catalog == added.catalog && shared.table.schema == added.schema);
            (tables, None)
        }
        Change::CreateView { name, replace: true, .. } => (shared_as(catalog, name).await?, None),
        Change::SetRule { table, .. } | Change::Drop(CatalogObject::Table(table)) => {
            (shared_with_views(catalog, std::slice::from_ref(table)).await?, None)
        }
        Change::CreateFunction { function: Function { name, .. }, .. }
        | Change::Drop(CatalogObject::Function(name)) => {
            let mut callers = catalog.tables().await?;
            callers.retain(|table| table.policy.applied().any(|applied| applied.function == *name));
            (shared_with_views(catalog, &Vec::from_iter(callers.into_iter().map(|table| table.name))).await?, None)
        }
        Change::Grant { share, recipient, .. } => (in_share(share).await?, Some(recipient)),
        Change::AlterRecipient { name, settings } if settings.iter().any(sets_properties) => {
            let mut tables = Vec::new();
            for grant in catalog.grants_to(&catalog.require_recipient(name).await?).await? {
                tables.extend(in_share(&grant.share).await?);
            }
            (tables, Some(name))
        }
        _ => (Vec::new(), None),
    })
}

/// Lists the entries that shares have for a table or a view.
async fn shared_as(catalog: &Catalog, name: &TableName) -> Result<Vec<SharedTable>> {
    let id = match catalog.table(name).await? {
        Some(table) => Some(table.id),
        None => catalog.view(name).await?.map(|view| view.id),
    };
    Ok(match id {
        Some(id) => catalog.shared_tables_of(id).await?,
        None => Vec::new(),
    })
}

/// Lists the entries that shares have for these tables, and for the views that read them.
pub(crate) async fn shared_with_views(catalog: &Catalog, tables: &[TableName]) -> Result<Vec<SharedTable>> {
    let views = if tables.is_empty() { Vec::new() } else { catalog.views().await? };
    let readers = views.iter().filter(|view| view.sources.iter().any(|source| tables.contains(source)));
    let mut shared = Vec::new();
    for name in tables.iter().chain(readers.map(|view| &view.name)) {
        shared.extend(shared_as(catalog, name).await?);
    }
    Ok(shared)
}

/// Judges each shared table for every recipient that has its share.
pub(crate) async fn find_refusals(deployment: &Deployment, tables: Vec<SharedTable>) -> Result<Vec<Refusal>> {
    refusals_among(deployment, tables.into_iter().map(|shared| (shared, None)).collect()).await
}

/// Judges each shared table for the recipients beside it, or for all that have its share.
async fn refusals_among(
    deployment: &Deployment,
    tables: Vec<(SharedTable, Option<Vec<Name>>)>,
) -> Result<Vec<Refusal>> {
    let catalog = &deployment.catalog;
    let mut grantees = HashMap::new();
    for (shared, _) in &tables {
        if let Entry::Vacant(slot) = grantees.entry(shared.share_id) {
            let mut grants = catalog.grants_on(&catalog.require_share(&shared.share).await?).await?;
            grants.retain(|grant| grant.is_live() && !is_doctor_recipient(grant.recipient.as_str()));
            slot.insert(Vec::from_iter(grants.into_iter().map(|grant| grant.recipient_id)));
        }
    }
    if grantees.values().all(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let (recipients, functions) = futures::try_join!(catalog.recipients(), catalog.functions())?;
    let judge = async |(shared, only): (SharedTable, Option<Vec<Name>>)| {
        let is_judged = |recipient: &&Recipient| {
            grantees.get(&shared.share_id).is_some_and(|ids| ids.contains(&recipient.id))
                && only.as_ref().is_none_or(|names| names.contains(&recipient.name))
        };
        let judged = Vec::from_iter(recipients.iter().filter(is_judged));
        let policy = if judged.is_empty() { None } else { SharedPolicy::read(deployment, &shared).await? };
        anyhow::Ok(policy.map(|policy| policy.refusals(&shared, &functions, &judged)).unwrap_or_default())
    };
    deployment.in_parallel("Judging policies", tables.into_iter().map(judge).collect()).try_concat().await
}

/// What decides the rows of a shared table.
enum SharedPolicy {
    /// A restricted table, with the columns of its partners' version if that can be read.
    Table(Box<Table>, Option<Arc<TableConfiguration>>),
    View(Box<View>, Vec<Table>),
}

impl SharedPolicy {
    /// Returns `None` for a table that is shared whole.
    async fn read(deployment: &Deployment, shared: &SharedTable) -> Result<Option<Self>> {
        let catalog = &deployment.catalog;
        if shared.is_view() {
            let Some(view) = catalog.view(&shared.table).await? else { return Ok(None) };
            let sources = catalog.tables_named(&view.sources).await?.into_iter().flatten().collect();
            return Ok(Some(Self::View(Box::new(view), sources)));
        }
        let is_restricted = |table: &Table| !(table.policy.is_empty() && shared.restriction.is_empty());
        let Some(table) = catalog.table(&shared.table).await?.filter(is_restricted) else { return Ok(None) };
        let source = SourceTable::new(&deployment.resolver.storage, &table)
            .behind(shared.options.delay(), catalog.release_of(&table).await?);
        let config =
            async { source.log.configuration(source.latest(None).await?.version).await }.await.ok().map(Arc::new);
        Ok(Some(Self::Table(Box::new(table), config)))
    }

    fn refusals(&self, shared: &SharedTable, functions: &[Function], recipients: &[&Recipient]) -> Vec<Refusal> {
        let failure = |subject| {
            let resolved = match self {
                Self::View(view, sources) => ResolvedView::resolve(view, sources, functions, subject).map(drop),
                Self::Table(table, config) => {
                    ResolvedPolicy::resolve(&table.policy, &shared.restriction, functions, subject)
                        .and_then(|policy| config.as_ref().map_or(Ok(()), |config| check_policy(policy, config)))
                }
            };
            resolved.err().map(|error| for_operator(error).to_string())
        };
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for recipient in recipients {
            if let Some(reason) = failure(PolicySubject::Recipient(&recipient.settings.properties)) {
                by_reason.entry(reason).or_default().push(recipient.name.clone());
            }
        }
        let is_for_anyone = !by_reason.is_empty() && failure(PolicySubject::Anyone).is_some();
        by_reason
            .into_iter()
            .map(|(reason, recipients)| Refusal { shared: shared.clone(), recipients, reason, is_for_anyone })
            .collect()
    }
}
