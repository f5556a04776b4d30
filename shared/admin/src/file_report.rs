//! This module reports which files each kind of client gets of a shared table.
//!
//! A report spends at most 20 seconds and 2,000 footers, and says "up to" where it has only a bound.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use headgate_model::RecipientSettings;
use headgate_model::records::{Function, SharedTable, Table};
use headgate_sql::partition_condition;
use headgate_table::choice::{CopyLimit, SharingTerms};
use headgate_table::policy::{PolicySubject, ResolvedPolicy, body_of, share_expression};
use tokio::time::{Instant, timeout_at};

use crate::deployment::Deployment;
use crate::error::for_operator;
use crate::inspect::{ClientDecision, ClientKind, Decision, Effort, Question};

/// The longest that a command waits for reports which are not its main purpose.
const PATIENCE: Duration = Duration::from_secs(20);

/// A `FileReport` has the decision for each kind of client that can ask for a shared table.
pub struct FileReport {
    pub shared: SharedTable,
    /// The decisions, or the reason why the table could not be judged. A view has none.
    pub decisions: Result<Vec<ClientDecision>>,
}

impl FileReport {
    /// Whether every client is known to get the table's own files.
    pub fn is_all_own_files(&self) -> bool {
        self.decisions.as_ref().is_ok_and(|all| all.iter().all(|own| own.decision == Decision::OwnFiles))
    }
}

/// Gives a quick report on each of these shared tables, in order, for any recipient. It does not fail, and it waits no
/// longer for many tables than for one.
pub async fn report_files(deployment: &Deployment, shared_tables: &[SharedTable]) -> Vec<FileReport> {
    let deadline = Instant::now() + PATIENCE;
    let reports = shared_tables.iter().map(|shared| report_by(deadline, deployment, shared, None));
    deployment.in_parallel("Judging files", reports.collect()).collect().await
}

/// Gives a quick report for a recipient who has these settings.
pub(crate) async fn report_for_recipient(
    deployment: &Deployment,
    shared: &SharedTable,
    recipient: &RecipientSettings,
) -> FileReport {
    report_by(Instant::now() + PATIENCE, deployment, shared, Some(recipient)).await
}

async fn report_by(
    deadline: Instant,
    deployment: &Deployment,
    shared: &SharedTable,
    recipient: Option<&RecipientSettings>,
) -> FileReport {
    let decide = async {
        let table = deployment.catalog.require_table(&shared.table).await?;
        let clients = ClientKind::all(shared.options.iceberg);
        decide_for_share(deployment, &table, shared, recipient, &clients, Effort::Quick).await
    };
    let decisions = match shared.is_view() {
        true => Ok(Vec::new()),
        false => timeout_at(deadline, decide).await.unwrap_or_else(|_| Err(anyhow!("reading it takes too long"))),
    };
    FileReport { shared: shared.clone(), decisions }
}

/// Works out the terms on which a table is shared, as a request does, and gives the decisions under them. Without
/// a recipient, they hold for any that has no IP filter.
pub(crate) async fn decide_for_share(
    deployment: &Deployment,
    table: &Table,
    shared: &SharedTable,
    recipient: Option<&RecipientSettings>,
    clients: &[ClientKind],
    effort: Effort,
) -> Result<Vec<ClientDecision>> {
    let properties = recipient.map(|settings| &settings.properties);
    let networks = recipient.map(|settings| settings.ip_filter.for_storage()).unwrap_or_default();
    let called = table.policy.applied().map(|applied| &applied.function).collect();
    let functions = deployment.catalog.functions_named(called).await?;
    let is_for_anyone = properties.is_none() && depends_on_recipient(shared, &functions);
    let no_properties = BTreeMap::new();
    let subject = match is_for_anyone {
        true => PolicySubject::Anyone,
        false => PolicySubject::Recipient(properties.unwrap_or(&no_properties)),
    };
    let policy = ResolvedPolicy::resolve(&table.policy, &shared.restriction, &functions, subject);
    let terms = SharingTerms {
        policy: &Arc::new(policy.map_err(for_operator)?),
        has_whole_history: shared.options.shares_everything(),
        may_reach_location: shared.shares_location_of(table),
        can_sign_own_files: table.signs_urls_for(networks),
        copy_limit: CopyLimit::of(shared, Some(table), deployment.settings.copy_limit),
    };
    let question = Question { terms, is_for_anyone, clients, effort };
    deployment.inspector.decide_files(table, question).await.map_err(for_operator)
}

/// Whether a clause of the share or one of these functions asks for a recipient's properties or groups.
fn depends_on_recipient(shared: &SharedTable, functions: &[Function]) -> bool {
    let restriction = &shared.restriction;
    let of_share = restriction.condition.iter().chain(restriction.computed.iter().map(|column| &column.expression));
    let of_share = of_share.map(|text| share_expression(text)).chain([partition_condition(&restriction.partitions)]);
    let declared = functions.iter().map(body_of).chain(of_share);
    declared.flatten().any(|expression| {
        let mut bound = expression.clone();
        PolicySubject::Anyone.bind(&mut bound).is_ok() && bound != expression
    })
}
