//! Analyzes the expressions of a policy against its table's columns.

use std::collections::BTreeMap;

use headgate_expression::Expression;
use headgate_expression::operators::{and, condition, conjuncts};
use headgate_model::{ApiError, Result};
use headgate_table::policy::{PolicyPlan, refusal};

use crate::row_scope::RowScope;
use crate::types::spark_type;

/// A policy's expressions. Their inputs are positions among the table's columns.
pub struct CompiledPolicy {
    /// The conditions that partition values decide.
    pub by_partition: Option<Expression>,
    pub by_row: Option<Expression>,
    /// Each mask, cast to the type of its column, by that column's name in lower case.
    pub masks: BTreeMap<String, Expression>,
}

impl CompiledPolicy {
    pub fn new(plan: &PolicyPlan) -> Result<Self> {
        let fields = &plan.source.schema.fields;
        let mut conditions = Vec::new();
        for written in &plan.policy.unfolded_conditions {
            conditions.extend(conjuncts(&condition(RowScope(fields).analyze(written)?).map_err(refusal)?));
        }
        let is_partition =
            |position: usize| fields.get(position).is_some_and(|own| plan.source.is_partition_column(&own.name));
        let (by_partition, by_row): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|own| own.inputs().into_iter().all(is_partition));
        // Such a plan offers files unread, so it must not have a condition on their rows.
        if plan.only_selects && !by_row.is_empty() {
            return Err(ApiError::internal("a policy that only selects files has a condition on rows"));
        }
        let all = |own: Vec<Expression>| {
            if own.len() > 1 { and(own).map(Some).map_err(refusal) } else { Ok(own.into_iter().next()) }
        };
        let mut masks = BTreeMap::new();
        for (name, written) in &plan.policy.unfolded_masks {
            let field = plan.source.field(name).ok_or_else(|| ApiError::internal("a masked column is missing"))?;
            let mask = RowScope(fields).analyze(written)?;
            masks.insert(name.clone(), spark_type(&field.data_type).and_then(|own| mask.cast(&own)).map_err(refusal)?);
        }
        Ok(Self { by_partition: all(by_partition)?, by_row: all(by_row)?, masks })
    }

    /// Refuses a policy with a part that fails whatever the row is.
    pub fn check_constants(&self) -> Result<()> {
        let mut expressions = self.by_partition.iter().chain(&self.by_row).chain(self.masks.values());
        expressions.try_for_each(Expression::check_constants).map_err(refusal)
    }
}
