//! This module checks a live deployment from outside, as a short-lived recipient that it creates for the purpose.
//!
//! The run creates a recipient, `headgate-doctor-<id>`, whose token lasts an hour and is never printed. It is granted
//! one share at a time, with the properties of one of that share's recipients, and dropped at the end. A later run
//! drops the recipient of an interrupted one. Its requests are audited, and its changes too, as `runDoctor`.
//!
//! The account should have 50 of Lambda's concurrent executions unreserved, and must have `JobWorkers` and two more. A
//! session token should have at most 2,200 characters. An async query must end within a minute, and the clocks of the
//! gateway and the store must be within two minutes of the operator's.

mod account;
mod client;
mod contracts;
mod credentials;
mod exports;
mod files;
mod fixes;
mod gateway;
mod metastores;
mod policies;
mod recipient_name;
mod report;
mod tables;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use futures::TryStreamExt;
use headgate_catalog::Catalog;
use headgate_model::records::{Share, SharedTable};
use headgate_model::{GrantEnd, Name, RecipientSettings, Setting};
use uuid::Uuid;

use self::client::RecipientClient;
use self::recipient_name::PREFIX;
use self::report::Report;
use self::tables::{OneTimeChecks, Opened, TableChecks};
use crate::deployment::Deployment;

pub(crate) use recipient_name::is_doctor_recipient;
pub use report::{Check, CheckCounts, CheckStatus, Problem};

const COMMENT: &str = "Made by headgate doctor, which drops it when it ends";
const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(1);

/// Checks the deployment and the named shares, or every share if none is named. `on_check` receives each result as
/// soon as it is known.
pub async fn run_checks(
    deployment: &Deployment,
    share_names: &[Name],
    mut on_check: impl FnMut(Check) -> Result<()> + Send,
) -> Result<CheckCounts> {
    let mut shares = if share_names.is_empty() { deployment.catalog.shares().await? } else { Vec::new() };
    for name in share_names {
        shares.push(deployment.catalog.require_share(name).await?);
    }
    drop_leftovers(deployment).await?;

    let name = Name::new(&format!("{PREFIX}{:08x}", Uuid::new_v4().as_fields().0))?;
    let settings = [Setting::Comment(Some(COMMENT.to_owned())), Setting::TokenLifetime(Some(TOKEN_LIFETIME))];
    let catalog = audited(deployment, &name).await;
    catalog.create_recipient(&name, &settings, &deployment.settings.endpoint).await?;
    let mut report = Report::new(&mut on_check);
    let examined = examine(deployment, &name, &shares, &mut report).await;
    let examined = examined.and(policies::check(deployment, &shares, share_names.is_empty(), &mut report).await);
    let examined = examined.and(contracts::check(deployment, &shares, &mut report).await);
    let examined = examined.and(exports::check(deployment, &shares, share_names.is_empty(), &mut report).await);
    let examined = examined.and(metastores::check(deployment, &shares, &mut report).await);
    let dropped = catalog.drop_recipient(&name).await;
    examined?;
    dropped?;
    Ok(report.counts)
}

async fn examine(deployment: &Deployment, name: &Name, shares: &[Share], report: &mut Report<'_>) -> Result<()> {
    let catalog = audited(deployment, name).await;
    let client = RecipientClient::new(deployment, catalog.redeem_activation(name, None, None).await?.token)?;
    // This comes first, since a throttled API ends the run.
    let at_once = account::check(deployment, report).await?;
    if !gateway::check(&client, report).await? {
        return Ok(());
    }
    let (tables, mut once) = (TableChecks { client: &client }, OneTimeChecks::default());
    let mut borrowed_keys = Vec::new();
    for share in shares {
        // A real recipient's properties are borrowed, so that policies resolve and its existing copies are used.
        let grantee =
            match catalog.grants_on(share).await?.iter().find(|grant| !is_doctor_recipient(grant.recipient.as_str())) {
                Some(grant) => catalog.recipient(&grant.recipient).await?,
                None => None,
            };
        let settings = grantee.map(|grantee| grantee.settings).unwrap_or_default();
        let properties = &settings.properties;
        let unset = std::mem::replace(&mut borrowed_keys, properties.keys().cloned().collect());
        if !(unset.is_empty() && properties.is_empty()) {
            catalog
                .alter_recipient(name, &[Setting::UnsetProperties(unset), Setting::Properties(properties.clone())])
                .await?;
        }
        catalog.grant(&share.name, name, GrantEnd::Unstated).await?;
        let shared_tables = catalog.shared_tables_in(share).await?;
        let work = shared_tables.iter().map(|shared| examine_table(tables, shared, &settings));
        let mut examined = deployment.at_most(at_once, "Checking tables", work.collect());
        let mut opened_tables = Vec::new();
        while let Some((shared, checks, opened)) = examined.try_next().await? {
            checks.into_iter().try_for_each(|check| report.deliver(&check.name, check.status))?;
            opened_tables.extend(opened.map(|opened| (shared, opened)));
        }
        // These checks can take a minute, in which the tables in flight would stand still and run out of time.
        for (shared, opened) in opened_tables {
            once.check(tables, shared, opened, report).await?;
        }
        catalog.revoke(&share.name, name).await?;
    }
    once.finish(report)
}

/// Makes the checks of one table, and keeps them so that they can be reported together.
async fn examine_table<'a>(
    tables: TableChecks<'_>,
    shared: &'a SharedTable,
    recipient: &RecipientSettings,
) -> Result<(&'a SharedTable, Vec<Check>, Option<Opened>)> {
    let mut checks = Vec::new();
    let mut keep = |check| {
        checks.push(check);
        Ok(())
    };
    let report = &mut Report::new(&mut keep);
    let opened = tables.check(shared, report).await?;
    files::check(tables.client.deployment, shared, recipient, opened.is_some(), report).await?;
    Ok((shared, checks, opened))
}

/// Drops the recipients that interrupted runs left behind, once their tokens have expired.
async fn drop_leftovers(deployment: &Deployment) -> Result<()> {
    for recipient in deployment.catalog.recipients().await? {
        if is_doctor_recipient(recipient.name.as_str())
            && recipient.settings.comment.as_deref() == Some(COMMENT)
            && recipient.created_at + TOKEN_LIFETIME < Utc::now()
        {
            audited(deployment, &recipient.name).await.drop_recipient(&recipient.name).await?;
        }
    }
    Ok(())
}

async fn audited(deployment: &Deployment, recipient: &Name) -> Catalog {
    deployment.catalog.audited_as(deployment.operator_record("runDoctor", Some(recipient)).await)
}
