//! This module finds mistakes in stored policies. Requests under such a policy are refused without a reason.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use headgate_model::records::{Function, Share, Table, View};
use headgate_model::{Restriction, RestrictionClauses, TablePolicy};
use headgate_rewrite::{check_function, check_policy, view_fields};
use headgate_sql::{Rule, parse_policy, partition_condition};
use headgate_table::policy::{PolicySubject, ResolvedView, body_of};
use sqlparser::parser::Parser;

use super::report::{Problem, Report};
use crate::deployment::Deployment;
use crate::error::for_operator;
use crate::validate::{find_mistake, single_rule_policy};

/// Checks the policies that `shares` depend on. With `is_everything`, it also checks those that no share uses.
pub async fn check(
    deployment: &Deployment,
    shares: &[Share],
    is_everything: bool,
    report: &mut Report<'_>,
) -> Result<()> {
    let catalog = &deployment.catalog;
    let (tables, views, functions) = futures::try_join!(catalog.tables(), catalog.views(), catalog.functions())?;
    let mut report_mistake = |what: String, mistake: Option<String>, remedy: &str| {
        let fix = format!("Requests under it are refused. Correct it, and {remedy}.");
        mistake.map_or(Ok(()), |mistake| report.add(&format!("policy {what}"), Err(Problem::new(mistake, fix))))
    };

    let mut used = BTreeSet::new();
    for share in shares {
        let shared_tables = catalog.shared_tables_in(share).await?;
        used.extend(shared_tables.iter().map(|shared| shared.table.folded()));
        let work = shared_tables.iter().filter_map(|shared| {
            let table = tables.iter().find(|table| table.id == shared.table_id)?;
            Some(mistake_in_restriction(deployment, table, &shared.restriction).map(move |mistake| (shared, mistake)))
        });
        for (shared, mistake) in deployment.in_parallel("Checking clauses", work.collect()).collect::<Vec<_>>().await {
            let has_only_partitions = shared.restriction.condition.is_none() && shared.restriction.computed.is_empty();
            let (label, clause) =
                if has_only_partitions { ("PARTITION", "PARTITION clause") } else { ("clauses", "clauses") };
            let remedy = format!("run ADD TABLE again with the new {clause}");
            report_mistake(format!("{}.{} {label}", share.name, shared.name), mistake, &remedy)?;
        }
    }
    for view in &views {
        if is_everything || used.contains(&view.name.folded()) {
            used.extend(view.sources.iter().map(|source| source.folded()));
            report_mistake(
                format!("view {}", view.name),
                mistake_in_view(deployment, view, &tables).await,
                "replace the view",
            )?;
        }
    }
    let mut called = BTreeSet::new();
    let (mut work, functions) = (Vec::new(), &functions);
    for table in tables.iter().filter(|table| is_everything || used.contains(&table.name.folded())) {
        for (rule, applied) in Rule::all_of(&table.policy).zip(table.policy.applied()) {
            called.insert(rule.function.folded());
            work.push(async move {
                let policy = single_rule_policy(rule.masks.as_deref(), applied);
                (
                    table,
                    rule,
                    find_mistake(deployment, table, &policy, &Restriction::default(), functions, check_policy).await,
                )
            });
        }
    }
    for (table, rule, mistake) in deployment.in_parallel("Checking policies", work).collect::<Vec<_>>().await {
        let label = rule.masks.as_ref().map_or("row filter".to_owned(), |column| format!("mask on {column}"));
        report_mistake(format!("{} {label}", table.name), mistake, &format!("replace the function {}", rule.function))?;
    }
    let is_wanted = |function: &&Function| is_everything || called.contains(&function.name.folded());
    for function in functions.iter().filter(is_wanted) {
        report_mistake(format!("function {}", function.name), mistake_in_function(function), "replace the function")?;
    }
    Ok(())
}

fn mistake_in_function(function: &Function) -> Option<String> {
    body_of(function).err().or_else(|| Some(for_operator(check_function(function).err()?).to_string()))
}

async fn mistake_in_restriction(deployment: &Deployment, table: &Table, restriction: &Restriction) -> Option<String> {
    if RestrictionClauses::of(restriction).sql_texts().count() == 0 {
        return None;
    }
    match partition_condition(&restriction.partitions) {
        Ok(_) => find_mistake(deployment, table, &TablePolicy::default(), restriction, &[], check_policy).await,
        Err(mistake) => Some(mistake),
    }
}

/// Returns the mistake in a view, if any. A source that is gone or does not open is left to the check of the shared
/// view.
async fn mistake_in_view(deployment: &Deployment, view: &View, tables: &[Table]) -> Option<String> {
    if let Err(mistake) = parse_policy(&view.query, Parser::parse_query) {
        return Some(mistake);
    }
    let mut sources = Vec::new();
    let mut configs = Vec::new();
    for source in &view.sources {
        let table = tables.iter().find(|table| table.name == *source)?;
        configs.push(deployment.inspector.configuration(table).await.ok()?);
        // A source's own policy is checked separately.
        sources.push(Table { policy: TablePolicy::default(), ..table.clone() });
    }
    let resolved = ResolvedView::resolve(view, &sources, &[], PolicySubject::Anyone).ok()?;
    view_fields(&resolved, &configs).await.err().map(|error| for_operator(error).to_string())
}
