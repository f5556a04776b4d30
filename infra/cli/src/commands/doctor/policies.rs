//! Names the stored policies that have a slip. Requests under them are refused, and recipients are not told why.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use headgate_catalog::records::{Function, Share, Table, View};
use headgate_catalog::{Restriction, TablePolicy};
use headgate_core::policy::{BoundView, Reader, body_of, parse_policy, partition_condition};
use headgate_core::table::Header;
use headgate_statements::Rule;
use sqlparser::parser::Parser;

use super::report::{Problem, Report};
use crate::deployment::Deployment;
use crate::sql::{alone, for_operator, slip_in};

/// Looks at what `shares` depend on, or with `is_everything` also at what is in no share.
pub async fn check(deployment: &Deployment, shares: &[Share], is_everything: bool, report: &mut Report) -> Result<()> {
    let catalog = &deployment.catalog;
    let (tables, views, functions) = futures::try_join!(catalog.tables(), catalog.views(), catalog.functions())?;
    let mut name = |what: String, slip: Option<String>, remedy: &str| {
        let fix = format!("Requests under it are refused. Correct it, and {remedy}.");
        slip.map_or(Ok(()), |slip| report.add(&format!("policy {what}"), Err(Problem::new(slip, fix))).map(drop))
    };

    let mut used = BTreeSet::new();
    for share in shares {
        for shared in catalog.all_in_share(share).await? {
            used.insert(shared.table.folded());
            if let Some(table) = tables.iter().find(|table| table.id == shared.table_id) {
                let slip = slip_in_partitions(deployment, table, &shared.restriction).await;
                let remedy = "run ADD TABLE again with the new PARTITION clause";
                name(format!("{}.{} PARTITION", share.name, shared.name), slip, remedy)?;
            }
        }
    }
    for view in &views {
        if is_everything || used.contains(&view.name.folded()) {
            used.extend(view.sources.iter().map(|source| source.folded()));
            name(format!("view {}", view.name), slip_in_view(deployment, view, &tables).await, "replace the view")?;
        }
    }
    let mut called = BTreeSet::new();
    for table in tables.iter().filter(|table| is_everything || used.contains(&table.name.folded())) {
        for (rule, applied) in Rule::all_of(&table.policy).zip(table.policy.applied()) {
            called.insert(rule.function.folded());
            let policy = alone(rule.masks.as_deref(), applied);
            let slip = slip_in(deployment, table, &policy, &Restriction::default(), &functions).await;
            let place = rule.masks.as_ref().map_or("row filter".to_owned(), |column| format!("mask on {column}"));
            name(format!("{} {place}", table.name), slip, &format!("replace the function {}", rule.function))?;
        }
    }
    let is_wanted = |function: &&Function| is_everything || called.contains(&function.name.folded());
    for function in functions.iter().filter(is_wanted) {
        name(format!("function {}", function.name), body_of(function).err(), "replace the function")?;
    }
    Ok(())
}

async fn slip_in_partitions(deployment: &Deployment, table: &Table, restriction: &Restriction) -> Option<String> {
    if restriction.partitions.is_empty() {
        return None;
    }
    match partition_condition(&restriction.partitions) {
        Ok(_) => slip_in(deployment, table, &TablePolicy::default(), restriction, &[]).await,
        Err(slip) => Some(slip),
    }
}

/// A source that is gone or does not open is left to the check of the shared view.
async fn slip_in_view(deployment: &Deployment, view: &View, tables: &[Table]) -> Option<String> {
    if let Err(slip) = parse_policy(&view.query, Parser::parse_query) {
        return Some(slip);
    }
    let (mut sources, mut headers) = (Vec::new(), Vec::<Arc<Header>>::new());
    for source in &view.sources {
        let table = tables.iter().find(|table| table.name == *source)?;
        headers.push(deployment.inspector.header(table).await.ok()?);
        // A source's own policy is named by itself.
        sources.push(Table { policy: TablePolicy::default(), ..table.clone() });
    }
    let bound = BoundView::resolve(view, &sources, &[], Reader::Anyone).ok()?;
    bound.check_for_slips(&headers).err().map(|error| for_operator(error).to_string())
}
