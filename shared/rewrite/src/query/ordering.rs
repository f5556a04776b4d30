//! Plans `ORDER BY`, `LIMIT` and `OFFSET`.

use headgate_expression::{Analyzed, Expression, unsupported};
use sqlparser::ast::{Expr, LimitClause, OrderByExpr, OrderByKind, OrderByOptions, Query, Value};

use super::names::{Column, Relation};
use super::plan::{Plan, SortKey};
use super::planner::{Planner, SubqueryKind};
use super::scope::{Preference, SelectScope};

impl SortKey {
    pub fn new(value: Expression, options: OrderByOptions) -> Analyzed<Self> {
        let is_ascending = options.asc.unwrap_or(true);
        Ok(Self {
            value: value.as_key("ORDER BY")?,
            is_ascending,
            nulls_first: options.nulls_first.unwrap_or(is_ascending),
        })
    }
}

impl SelectScope<'_, '_, '_> {
    /// Analyzes an item of `GROUP BY` or `ORDER BY`, where a whole number counts the columns of the result.
    pub fn by_position_or_value(&mut self, written: &Expr, outputs: &[Column]) -> Analyzed<Expression> {
        match written {
            Expr::Value(own)
                if let Value::Number(digits, false) = &own.value
                    && let Ok(position) = digits.parse::<usize>() =>
            {
                let output = position.checked_sub(1).and_then(|index| outputs.get(index));
                output.map(|own| own.value.clone()).ok_or_else(|| format!("the result has no column {position}"))
            }
            _ => self.analyze(written),
        }
    }

    pub fn sort_keys(&mut self, query: &Query, outputs: &[Column]) -> Analyzed<Vec<SortKey>> {
        let Some(OrderByKind::Expressions(items)) = query.order_by.as_ref().map(|own| &own.kind) else {
            return Ok(Vec::new());
        };
        self.aliases = outputs.to_vec();
        self.preference = Preference::Alias;
        match &items[..] {
            [OrderByExpr { expr: Expr::Identifier(name), options, .. }]
                if name.value.eq_ignore_ascii_case("all")
                    && !self.columns.iter().chain(outputs).any(|own| own.is_named("all")) =>
            {
                outputs.iter().map(|output| SortKey::new(output.value.clone(), *options)).collect()
            }
            _ => items
                .iter()
                .map(|item| SortKey::new(self.by_position_or_value(&item.expr, outputs)?, item.options))
                .collect(),
        }
    }

    pub fn sorted_and_limited(&mut self, mut plan: Plan, keys: Vec<SortKey>, query: &Query) -> Analyzed<Plan> {
        let (skip, take) = match &query.limit_clause {
            None => (0, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => (
                offset.as_ref().map_or(Ok(0), |own| self.count(&own.value, "OFFSET"))?,
                limit.as_ref().map(|own| self.count(own, "LIMIT")).transpose()?,
            ),
            Some(_) => return Err("Spark has no such LIMIT".to_owned()),
        };
        if let Some(outer) = self.outer.as_ref().filter(|outer| !outer.used.is_empty()) {
            return match (skip, take) {
                (0, None) => Ok(plan),
                (0, Some(1..)) if outer.kind == SubqueryKind::Exists => Ok(plan),
                _ => Err(unsupported(
                    "a LIMIT in a subquery on an outer column",
                    "write it with min_by, max_by or a join",
                )),
            };
        }
        if !keys.is_empty() {
            plan = Plan::Sort(Box::new(plan), keys);
        }
        Ok(if (skip, take) == (0, None) { plan } else { Plan::Limit { input: Box::new(plan), skip, take } })
    }
}

impl Planner<'_> {
    /// Applies the last clauses of a query whose body is no plain `SELECT`.
    pub(super) fn sorted_and_limited(
        &mut self,
        Relation { plan, columns }: Relation,
        query: &Query,
    ) -> Analyzed<Relation> {
        let mut scope = SelectScope::new(self, &columns, None);
        let keys = scope.sort_keys(query, &columns)?;
        keys.iter().try_for_each(|key| scope.require_single_row(&key.value, "this ORDER BY"))?;
        let plan = scope.with_subqueries(plan, keys.iter().map(|key| &key.value), &Clone::clone)?;
        Ok(Relation { plan: scope.sorted_and_limited(plan, keys, query)?, columns })
    }
}
