//! Plans `GROUP BY`, also with `ROLLUP`, `CUBE` and `GROUPING SETS`.

use std::collections::BTreeSet;

use headgate_expression::operators::{and, case, subscript};
use headgate_expression::{Analyzed, Expression, Type, Value, unsupported};
use sqlparser::ast::{Expr, GroupByExpr, GroupByWithModifier};

use super::names::Column;
use super::plan::{Id, JoinKind, Plan, reference};
use super::planner::SubqueryKind;
use super::scope::SelectScope;
use super::subqueries::same_value;

const MOST_SETS: usize = 256;

/// The keys of a `GROUP BY`.
#[derive(Default)]
pub struct Grouping {
    pub keys: Vec<Expression>,
    /// For each grouping set, the positions of its keys. A plain `GROUP BY` has none.
    sets: Option<Vec<BTreeSet<usize>>>,
}

/// Restates an expression over single rows as one over groups, as far as it is made of their keys.
pub fn in_terms_of(keys: &[(Id, Expression)], expression: &Expression) -> Expression {
    expression.replacing(&mut |part| {
        keys.iter().find(|(_, key)| key == part && part.constant().is_none()).map(|(id, _)| reference(*id, part))
    })
}

impl SelectScope<'_, '_, '_> {
    pub fn grouping(&mut self, clause: &GroupByExpr, outputs: &[Column]) -> Analyzed<Grouping> {
        let (items, modifiers) = match clause {
            GroupByExpr::Expressions(items, modifiers) => (items, modifiers),
            GroupByExpr::All(_) => {
                let values = outputs.iter().map(|output| output.value.clone());
                let keys = values.filter(|own| !self.has_aggregate(own) && !self.has_window(own));
                return Ok(Grouping { keys: keys.collect(), sets: None });
            }
        };
        let singly = || Vec::from_iter(items.iter().map(|item| vec![item.clone()]));
        let items = match &modifiers[..] {
            [] => items.clone(),
            [GroupByWithModifier::Rollup] => vec![Expr::Rollup(singly())],
            [GroupByWithModifier::Cube] => vec![Expr::Cube(singly())],
            [GroupByWithModifier::GroupingSets(sets)] => vec![sets.clone()],
            _ => return Err("Spark has no such GROUP BY".to_owned()),
        };
        let mut grouping = Grouping::default();
        let mut sets = vec![BTreeSet::new()];
        for item in &items {
            let mut alternatives = Vec::new();
            for written in alternatives_of(item)? {
                let positions = written.into_iter().map(|own| self.key(own, outputs, &mut grouping.keys));
                alternatives.push(positions.collect::<Analyzed<BTreeSet<_>>>()?);
            }
            sets = sets.iter().flat_map(|set| alternatives.iter().map(move |more| set | more)).collect();
            check_count(sets.len())?;
        }
        let has_sets = items.iter().any(|item| matches!(item, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_)));
        Ok(Grouping { sets: has_sets.then_some(sets), ..grouping })
    }

    /// Analyzes a key, and returns its position among the distinct ones.
    fn key(&mut self, written: &Expr, outputs: &[Column], keys: &mut Vec<Expression>) -> Analyzed<usize> {
        let key = self.by_position_or_value(written, outputs)?;
        self.require_single_row(&key, "GROUP BY")?;
        Ok(keys.iter().position(|own| *own == key).unwrap_or_else(|| {
            keys.push(key);
            keys.len() - 1
        }))
    }

    /// Groups the rows of `plan`. Also returns the id that each key has in the result.
    pub fn grouped(&mut self, plan: Plan, grouping: &Grouping) -> Analyzed<(Plan, Vec<(Id, Expression)>)> {
        let states = self.states.clone();
        let users = grouping.keys.iter().chain(states.iter().map(|(.., state)| state));
        let mut plan = self.with_subqueries(plan, users, &Clone::clone)?;
        let by_id = Vec::from_iter(grouping.keys.iter().map(|key| (self.planner.new_id(), key.clone())));
        let mut keys =
            by_id.iter().map(|(id, key)| Ok((*id, key.clone().as_key("GROUP BY")?))).collect::<Analyzed<Vec<_>>>()?;
        let mut groupings = Vec::new();
        if let Some(sets) = &grouping.sets {
            // Each row is repeated for each set, with nulls for the keys that the set lacks.
            let set_id = self.planner.new_id();
            let numbered =
                (0..sets.len()).map(|set| Plan::OneRow.extend(vec![(set_id, Expression::literal(set, Type::Int))]));
            plan = Plan::Product(vec![plan, Plan::Union(numbered.collect(), vec![set_id])]);
            let set = Expression::input(set_id, Type::Int);
            let by_set = |values: Value, of: Type| subscript(Expression::literal(values, Type::array(of)), set.clone());
            for (position, (_, key)) in keys.iter_mut().enumerate() {
                let is_key = by_set(sets.iter().map(|own| own.contains(&position)).collect(), Type::Boolean)?;
                *key = case(vec![(is_key, key.clone())], None)?;
            }
            for (id, key) in &self.groupings {
                let position =
                    grouping.keys.iter().position(|own| own == key).ok_or("grouping takes a key of GROUP BY")?;
                groupings.push((
                    *id,
                    by_set(sets.iter().map(|own| i64::from(!own.contains(&position))).collect(), Type::Byte)?,
                ));
            }
            keys.push((set_id, set));
        } else if !self.groupings.is_empty() {
            return Err("grouping needs ROLLUP, CUBE or GROUPING SETS".to_owned());
        }

        let outer_values = self.outer_values();
        // Under IN or EXISTS, Spark 3.5 forgets the row that a total has for no rows.
        let is_scalar = self.outer.as_ref().is_some_and(|outer| outer.kind == SubqueryKind::Scalar);
        if !outer_values.is_empty() && (grouping.sets.is_some() || (keys.is_empty() && !is_scalar)) {
            return Err(unsupported(
                "this total in a subquery on an outer column",
                "compare a scalar subquery, or write a join",
            ));
        }
        if !keys.is_empty() || outer_values.is_empty() {
            keys.extend(outer_values);
            return Ok((plan.aggregate(keys, states).extend(groupings), by_id));
        }
        // A total has a row also for the outer values that find no rows.
        let mut conditions = Vec::new();
        for (_, value) in outer_values {
            let id = self.planner.new_id();
            conditions.push(same_value(value.clone(), id)?);
            keys.push((id, value));
        }
        Ok((Plan::OuterValues.join(JoinKind::Left, plan.aggregate(keys, states), Some(and(conditions)?)), by_id))
    }
}

/// Lists the sets of keys that one item of a `GROUP BY` stands for.
fn alternatives_of(item: &Expr) -> Analyzed<Vec<Vec<&Expr>>> {
    Ok(match item {
        Expr::GroupingSets(sets) => sets.iter().map(|set| set.iter().collect()).collect(),
        Expr::Rollup(groups) => {
            (0..=groups.len()).rev().map(|count| groups.iter().take(count).flatten().collect()).collect()
        }
        Expr::Cube(groups) => {
            let count = 2_usize.saturating_pow(groups.len() as u32);
            check_count(count)?;
            let chosen = |bits: usize| groups.iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 0);
            (0..count).map(|bits| chosen(bits).flat_map(|(_, group)| group).collect()).collect()
        }
        key => vec![vec![key]],
    })
}

fn check_count(sets: usize) -> Analyzed<()> {
    if sets > MOST_SETS { Err(format!("it has more than {MOST_SETS} grouping sets")) } else { Ok(()) }
}
