//! This module makes the catalog match a configuration file: it reads the file, plans, validates and executes.
//!
//! The file is checked, every new table opened, and new SQL checked against the schemas before anything changes.
//! Removals run first and widening changes last, except that imported tokens come before the other additions. A new
//! table is registered together with its filter and masks. Each change is atomic and audited, but the plan as a whole
//! is not atomic: after a failure, apply the file again.
//!
//! A change widens access if it is a grant, a later end of a grant, an imported token, a looser IP filter or a longer
//! token lifetime, or if it gives a share that someone has a new table, more history, the change feed, directory access
//! or Iceberg. So does whatever may show more: a shorter delay, a changed or lifted function, view, filter, mask, hold or
//! clause, a dropped promise, and changed properties where any filter, mask, clause or view exists.

mod checks;
mod joins;
mod moves;
mod reference_server;
#[cfg(test)]
mod tests;
mod undeclared;

use anyhow::{Result, bail};
use headgate_sql::{CatalogObject, Change};

use self::checks::{check_callers, check_tables};
use self::joins::Joins;
use self::moves::plan_moves;
use self::undeclared::declare_metastore_tables;
use crate::abbreviate;
use crate::abbreviate::outline;
use crate::config::{Configuration, Document, read_catalog};
use crate::deployment::Deployment;
use crate::execute::{ChangeOutcome, batch_at_start, execute_batch, execute_planned};
use crate::iceberg_export::stop_ended_exports;
use crate::plan::Plan;
use crate::refusals::warn_of_refusals;

pub use reference_server::read;

/// A `ConfigurationFile` is the text of Headgate's or the reference server's YAML file, with its syntax checked.
pub struct ConfigurationFile {
    text: String,
    document: Document,
}

impl ConfigurationFile {
    /// Checks the YAML syntax, which needs no deployment. The lines of `text` must end in line feeds alone.
    pub fn parse(mut text: String) -> Result<Self> {
        // Only its line break tells a block's last comment from a folded one, and an editor may leave that out.
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let document = Document::check(&text).map_err(|error| abbreviate::error(&error))?;
        Ok(Self { text, document })
    }

    /// Plans the changes and validates them, without making any. With `prune`, the plan also removes what the file
    /// does not have.
    pub async fn plan(&self, deployment: &Deployment, prune: bool) -> Result<Plan> {
        self.validated_plan(deployment, prune).await.map_err(|error| abbreviate::error(&error))
    }

    async fn validated_plan(&self, deployment: &Deployment, prune: bool) -> Result<Plan> {
        let text = &self.text;
        let is_server_file = reference_server::is_server_file(text)?;
        let mut current = read_catalog(&deployment.catalog).await?;
        let (mut wanted, imports) = match is_server_file {
            true => reference_server::read(deployment, text, &current).await?,
            false => (self.configuration()?, Vec::new()),
        };
        let mut joins = Joins::default();
        joins.add_to_file(&current, &mut wanted, prune)?;
        declare_metastore_tables(deployment, &current, &mut wanted, prune).await?;
        let moves = plan_moves(deployment, &mut current, &wanted).await?;
        let mut plan = self.compare(&current, &wanted, prune)?;
        if !moves.is_empty()
            && plan.removals.iter().any(|own| matches!(own, Change::Drop(CatalogObject::StorageCredential(_))))
        {
            bail!("it moves a table and removes a storage credential; apply it without --prune first");
        }
        plan.steps.splice(..0, moves);
        joins.add_to_plan(&current, &wanted, &mut plan)?;
        joins
            .leave_out_unguarded(deployment, &Vec::from_iter(wanted.tables().iter().chain(current.tables())), &mut plan)
            .await?;
        if !imports.is_empty() {
            // Importing a token creates its recipient.
            plan.steps.retain(|step| !matches!(step.change, Change::CreateRecipient { .. }));
            plan.steps.splice(..0, imports);
        }
        check_tables(deployment, &mut plan.steps, &joins).await?;
        check_callers(deployment, &plan).await?;
        Ok(plan)
    }

    /// Reads the text as a file in Headgate's own format.
    fn configuration(&self) -> Result<Configuration> {
        Ok(serde_norway::from_str::<Option<_>>(&self.text)?.unwrap_or_default())
    }

    /// Plans the changes, with those checks of the file that need neither the catalog nor storage.
    fn compare(&self, current: &Configuration, wanted: &Configuration, prune: bool) -> Result<Plan> {
        if wanted.tables.is_none()
            && wanted.shares.is_none()
            && wanted.recipients.is_none()
            && wanted.functions.is_none()
            && wanted.views.is_none()
            && wanted.catalogs.is_none()
            && wanted.storage_credentials.is_none()
        {
            bail!(
                "it has none of the sections tables, shares and recipients, nor storageCredentials, catalogs, functions or views"
            );
        }
        wanted.sql_texts().try_for_each(|sql| self.document.check_comments_in(&sql))?;
        Plan::new(current, wanted, prune)
    }
}

/// Executes a plan in order, and passes each outcome to `on_change`. It stops at the first failure.
pub async fn apply(
    deployment: &Deployment,
    plan: &Plan,
    mut on_change: impl FnMut(ChangeOutcome) -> Result<()>,
) -> Result<()> {
    let changes = Vec::from_iter(plan.changes());
    let count = changes.len();
    if count == 0 {
        // An earlier run may have made every change, and left the statements of an export that it ended.
        stop_ended_exports(deployment).await;
    }
    let mut done = 0;
    while let Some(left @ [next, ..]) = changes.get(done..) {
        deployment.show_progress("Applying changes", done, count);
        let batch = if deployment.tables_at_once > 1 { batch_at_start(left) } else { &[] };
        let together = if batch.is_empty() { None } else { execute_batch(deployment, batch).await.ok() };
        if let Some(outcomes) = together {
            done += batch.len();
            outcomes.into_iter().try_for_each(&mut on_change)?;
            continue;
        }
        for change in if batch.is_empty() { std::slice::from_ref(next) } else { batch } {
            let outcome = execute_planned(deployment, change).await.map_err(|error| {
                abbreviate::error(&error).context(format!(
                    "stopped after {done} of {count} changes; apply the file again to go on. This one failed: {}",
                    outline(change)
                ))
            })?;
            done += 1;
            on_change(outcome)?;
        }
    }
    deployment.show_progress("Applying changes", count, count);
    warn_of_refusals(deployment, plan.changes()).await;
    Ok(())
}
