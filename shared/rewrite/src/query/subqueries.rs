//! Turns each subquery into a join. A subquery that uses outer columns is computed once for all their distinct values,
//! and each outer row then finds its own result by those values.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use headgate_expression::aggregates::Reducer;
use headgate_expression::operators::{Comparison, and, case, compare, condition, is_null, not, or};
use headgate_expression::{Analyzed, Expression, TextRules, Type, common_type, unsupported};
use sqlparser::ast::{BinaryOperator, Expr, Query, UnaryOperator};

use super::names::Relation;
use super::plan::{Id, JoinKind, Plan, reference};
use super::planner::{Outer, SubqueryKind};
use super::scope::{SelectScope, Subquery};

/// Tests that a key of a subquery's result belongs to an outer value. It is the same text, whatever its collation.
pub fn same_value(outer: Expression, key: Id) -> Analyzed<Expression> {
    let key = Expression::input(key, outer.data_type.clone());
    compare(Comparison::NotDistinct, outer.with_text_rules(TextRules::default()), key)
}

impl SelectScope<'_, '_, '_> {
    /// Analyzes the condition of a clause, in which `IN` may have a subquery.
    pub fn condition(&mut self, written: &Expr) -> Analyzed<Expression> {
        let mut parts = vec![(written, false)];
        while let Some((part, is_negated)) = parts.pop() {
            match part {
                Expr::Nested(inner) => parts.push((inner, is_negated)),
                Expr::UnaryOp { op: UnaryOperator::Not, expr } => parts.push((expr, !is_negated)),
                Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
                    parts.extend([(&**left, is_negated), (right, is_negated)]);
                }
                Expr::InSubquery { .. } => self.conditions_with_in.push((part, is_negated)),
                _ => {}
            }
        }
        let own = self.analyze(written)?;
        if own.data_type == Type::Null {
            Err("a bare NULL is no condition; write false".to_owned())
        } else {
            condition(own)
        }
    }

    pub fn scalar_subquery(&mut self, query: &Query) -> Analyzed<Expression> {
        let (relation, mut subquery) = self.plan_subquery(query, SubqueryKind::Scalar)?;
        let state = only_column(&relation)?.wrapped();
        let value = self.look_up(&mut subquery, relation.plan, None, Reducer::Single, state)?;
        self.subqueries.push(subquery);
        Ok(value.unwrapped())
    }

    pub fn exists(&mut self, query: &Query, is_negated: bool) -> Analyzed<Expression> {
        let (relation, mut subquery) = self.plan_subquery(query, SubqueryKind::Exists)?;
        let found =
            self.look_up(&mut subquery, relation.plan, None, Reducer::BitOr, Expression::literal(1, Type::Int))?;
        self.subqueries.push(subquery);
        if is_negated { Ok(is_null(found)) } else { not(is_null(found)) }
    }

    pub fn in_subquery(
        &mut self,
        written: &Expr,
        value: &Expr,
        query: &Query,
        is_negated: bool,
    ) -> Analyzed<Expression> {
        // Elsewhere, Spark 3.5 gives false where SQL has a null.
        let position = self.conditions_with_in.iter().find(|(own, _)| std::ptr::eq(*own, written));
        let Some(&(_, is_under_not)) = position.filter(|_| !matches!(value, Expr::Tuple(_))) else {
            return Err(unsupported("this IN with a subquery", "write it with EXISTS or NOT EXISTS"));
        };
        let value = self.analyze(value)?;
        let (relation, mut subquery) = self.plan_subquery(query, SubqueryKind::In)?;
        let choice = only_column(&relation)?;
        let common = common_type([&value.data_type, &choice.data_type])?;
        let (value, choice) = (value.cast(&common)?.as_key("IN")?, choice.cast(&common)?.as_key("IN")?);
        let pair = Some([value.clone(), choice.clone()]);
        let found = self.look_up(
            &mut subquery,
            relation.plan.clone(),
            pair,
            Reducer::BitOr,
            Expression::literal(1, Type::Int),
        )?;
        let mut is_in = not(is_null(found))?;
        // Only under a negation does it matter whether the test is false or null.
        if is_negated != is_under_not {
            self.planner.count_operators(relation.plan.size())?;
            let greatest = Reducer::Extreme(Ordering::Greater);
            let has_null = self.look_up(&mut subquery, relation.plan, None, greatest, is_null(choice))?;
            let is_unknown = and(vec![not(is_null(has_null.clone()))?, or(vec![has_null, is_null(value)])?])?;
            let truth = |own: bool| Expression::literal(own, Type::Boolean);
            is_in =
                case(vec![(is_in, truth(true)), (is_unknown, Expression::null(Type::Boolean))], Some(truth(false)))?;
        }
        self.subqueries.push(subquery);
        if is_negated { not(is_in) } else { Ok(is_in) }
    }

    fn plan_subquery(&mut self, query: &Query, kind: SubqueryKind) -> Analyzed<(Relation, Subquery)> {
        let mut outer = Outer { columns: self.columns, used: Vec::new(), kind };
        self.planner.subqueries_around += 1;
        let relation = self.planner.query_within(query, Some(&mut outer))?;
        self.planner.subqueries_around -= 1;
        Ok((relation, Subquery { outer_values: outer.used, joins: Vec::new() }))
    }

    /// Merges a state over the subquery's rows that belong to an outer row, and gives the column of the result. With
    /// `equal`, only those rows count whose second value equals the outer row's first.
    fn look_up(
        &mut self,
        subquery: &mut Subquery,
        plan: Plan,
        equal: Option<[Expression; 2]>,
        reducer: Reducer,
        state: Expression,
    ) -> Analyzed<Expression> {
        let mut keys = Vec::new();
        let mut conditions = Vec::new();
        for (id, outer) in &subquery.outer_values {
            let key = self.planner.new_id();
            keys.push((key, reference(*id, outer).with_text_rules(TextRules::default()).as_key("a subquery")?));
            conditions.push(same_value(outer.clone(), key)?);
        }
        if let Some([outer, own]) = equal {
            let key = self.planner.new_id();
            conditions.push(compare(Comparison::Equal, outer, Expression::input(key, own.data_type.clone()))?);
            keys.push((key, own));
        }
        let id = self.planner.new_id();
        let column = reference(id, &state);
        subquery.joins.push((plan.aggregate(keys, vec![(id, reducer, state)]), and(conditions)?));
        Ok(column)
    }

    /// Joins to `plan` the subqueries that these expressions need, and those that their own operands need. `adapt`
    /// restates an expression in terms of the plan's columns.
    pub fn with_subqueries<'e>(
        &mut self,
        mut plan: Plan,
        users: impl IntoIterator<Item = &'e Expression>,
        adapt: &dyn Fn(&Expression) -> Expression,
    ) -> Analyzed<Plan> {
        let mut needed = BTreeSet::from_iter(users.into_iter().flat_map(Expression::inputs));
        needed = &needed - &plan.ids();
        let mut wanted = Vec::new();
        for subquery in self.subqueries.iter().rev() {
            if subquery.joins.iter().any(|(own, _)| !own.ids().is_disjoint(&needed)) {
                needed.extend(subquery.joins.iter().flat_map(|(_, condition)| condition.inputs()));
                wanted.push(subquery);
            }
        }
        let rows = plan.clone();
        for subquery in wanted.into_iter().rev() {
            let keys = Vec::from_iter(subquery.outer_values.iter().map(|(id, value)| (*id, adapt(value))));
            let values = if keys.is_empty() { Plan::OneRow } else { rows.clone().aggregate(keys, Vec::new()) };
            for (own, condition) in &subquery.joins {
                let mut own = own.clone();
                self.planner.count_operators(2 * values.size())?;
                own.replace_outer_values(&values);
                let condition = adapt(condition);
                if !(&condition.inputs() - &own.ids()).is_subset(&(&plan.ids() | &self.outer_ids())) {
                    return Err(unsupported("a subquery on a column that is not grouped", "write it as a join"));
                }
                plan = plan.join(JoinKind::Left, own, Some(condition));
            }
        }
        Ok(plan)
    }
}

fn only_column(relation: &Relation) -> Analyzed<Expression> {
    match &relation.columns[..] {
        [only] => Ok(only.value.clone()),
        _ => Err("this subquery must give one column".to_owned()),
    }
}
