//! Checks a live deployment from outside, with a short-lived recipient of its own.

mod account;
mod credentials;
mod fixes;
mod gateway;
mod partner;
mod policies;
mod report;
mod tables;

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use headgate_catalog::records::Share;
use headgate_catalog::{Catalog, Name, Setting};
use uuid::Uuid;

use self::partner::Partner;
use self::report::Report;
use self::tables::Tables;
use crate::deployment::{Deployment, Target};

const PREFIX: &str = "headgate-doctor-";
const COMMENT: &str = "Made by headgate doctor, which drops it when it ends";
const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(1);

/// Check the deployment as a partner would: each table, a download, credentials, streaming, gzip, the worker, the
/// clocks and the account's limits
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  headgate doctor\n  headgate doctor partners --json")]
pub struct Arguments {
    /// [default: every share]
    #[arg(value_name = "SHARE", value_parser = Name::new)]
    shares: Vec<Name>,
    /// Print a JSON object for each check, one to a line
    #[arg(long)]
    json: bool,
}

pub async fn run(target: &Target, arguments: Arguments) -> Result<()> {
    let deployment = target.connect().await?;
    let mut shares = if arguments.shares.is_empty() { deployment.catalog.shares().await? } else { Vec::new() };
    for name in &arguments.shares {
        shares.push(deployment.catalog.require_share(name).await?);
    }
    drop_leftovers(&deployment).await?;

    let name = Name::new(&format!("{PREFIX}{:08x}", Uuid::new_v4().as_fields().0))?;
    let settings = [Setting::Comment(Some(COMMENT.to_owned())), Setting::TokenLifetime(Some(TOKEN_LIFETIME))];
    let catalog = audited(&deployment, &name).await;
    catalog.create_recipient(&name, &settings, &deployment.endpoint).await?;
    let mut report = Report::new(arguments.json);
    let examined = examine(&deployment, &name, &shares, &mut report).await;
    let examined = examined.and(policies::check(&deployment, &shares, arguments.shares.is_empty(), &mut report).await);
    let dropped = catalog.drop_recipient(&name).await;
    examined?;
    dropped?;
    match report.failures() {
        0 => Ok(()),
        failures => bail!("{failures} of {} checks failed", report.checks()),
    }
}

async fn examine(deployment: &Deployment, name: &Name, shares: &[Share], report: &mut Report) -> Result<()> {
    let catalog = audited(deployment, name).await;
    let partner = Partner::new(deployment, catalog.redeem_activation(name, None, None).await?.token)?;
    // This comes first, since a throttled API ends the run.
    account::check(deployment, report).await?;
    if !gateway::check(&partner, report).await? {
        return Ok(());
    }
    let (mut tables, mut borrowed) = (Tables::new(&partner), Vec::new());
    for share in shares {
        // A real partner's properties, so that policies resolve and its copies are used, not made anew.
        let grantee = match catalog.grants_on(share).await?.iter().find(|grant| !is_doctors(&grant.recipient)) {
            Some(grant) => catalog.recipient(&grant.recipient).await?,
            None => None,
        };
        let properties = grantee.map(|grantee| grantee.settings.properties).unwrap_or_default();
        let unset = std::mem::replace(&mut borrowed, properties.keys().cloned().collect());
        if !(unset.is_empty() && properties.is_empty()) {
            catalog.alter_recipient(name, &[Setting::UnsetProperties(unset), Setting::Properties(properties)]).await?;
        }
        catalog.grant(&share.name, name).await?;
        for shared in catalog.all_in_share(share).await? {
            tables.check(&shared, report).await?;
        }
        catalog.revoke(&share.name, name).await?;
    }
    tables.finish(report)
}

fn is_doctors(name: &Name) -> bool {
    name.as_str().starts_with(PREFIX)
}

/// Those of runs that were interrupted. Their tokens have expired.
async fn drop_leftovers(deployment: &Deployment) -> Result<()> {
    for recipient in deployment.catalog.recipients().await? {
        if is_doctors(&recipient.name)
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
