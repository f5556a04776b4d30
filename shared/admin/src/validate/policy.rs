//! This module edits a table's row filter and masks, and looks for mistakes in them.

use std::sync::Arc;

use headgate_model::records::{Function, Table};
use headgate_model::{AppliedFunction, Restriction, Result, TablePolicy};
use headgate_table::TableConfiguration;

use headgate_table::policy::{PolicySubject, ResolvedPolicy};

use crate::deployment::Deployment;
use crate::error::for_operator;

/// Replaces or removes the mask on `masked_column`, or the row filter if no column is given.
pub fn set_rule(policy: &mut TablePolicy, masked_column: Option<&str>, rule: Option<AppliedFunction>) {
    let Some(column) = masked_column else { return policy.row_filter = rule };
    policy.masks.retain(|mask| !mask.masks(column));
    policy.masks.extend(rule);
}

/// Builds a policy that has only this row filter or mask.
pub fn single_rule_policy(masked_column: Option<&str>, rule: &AppliedFunction) -> TablePolicy {
    let mut policy = TablePolicy::default();
    set_rule(&mut policy, masked_column, Some(rule.clone()));
    policy
}

/// Returns the mistake, if any, that `check` finds in a policy, given the table's columns. A policy that does not resolve, or whose
/// table does not open, gives `None`, because other checks refuse it for that reason.
pub async fn find_mistake(
    deployment: &Deployment,
    table: &Table,
    policy: &TablePolicy,
    restriction: &Restriction,
    functions: &[Function],
    check: fn(ResolvedPolicy, &Arc<TableConfiguration>) -> Result<()>,
) -> Option<String> {
    let resolved = ResolvedPolicy::resolve(policy, restriction, functions, PolicySubject::Anyone).ok()?;
    let config = deployment.inspector.configuration(table).await.ok()?;
    check(resolved, &config).err().map(|error| for_operator(error).to_string())
}
