//! The scope of one `SELECT`: what its names stand for, and the aggregates, windows and subqueries that its
//! expressions have asked for so far. Each of those is given an id, and is computed by an operator below.

use std::collections::BTreeSet;

use headgate_expression::aggregates::Reducer;
use headgate_expression::operators::without_dead_branches;
use headgate_expression::{Analyzed, Expression, Scope, analyze, unsupported};
use headgate_sql::{excerpt, nearest};
use sqlparser::ast::{Expr, Ident, NamedWindowDefinition, ObjectName};

use super::names::{Column, find};
use super::plan::{Id, Plan, Window, reference};
use super::planner::{Outer, Planner};

/// What a name means that is both a column and an alias of the `SELECT` list.
#[derive(Clone, PartialEq)]
pub enum Preference {
    Column,
    /// In `HAVING`, it means the column if that is one of these keys of the groups.
    Key(Vec<Expression>),
    Alias,
}

/// A subquery that has been planned, and is yet to be joined to the rows that ask for it.
pub struct Subquery {
    /// The outer values that it uses, under its own ids.
    pub outer_values: Vec<(Id, Expression)>,
    /// Each plan has at most one row for an outer row, which meets the condition.
    pub joins: Vec<(Plan, Expression)>,
}

/// The state of analyzing the expressions of one `SELECT`.
pub struct SelectScope<'s, 'p, 'o> {
    pub planner: &'s mut Planner<'p>,
    pub columns: &'s [Column],
    pub outer: Option<&'s mut Outer<'o>>,
    pub aliases: Vec<Column>,
    pub preference: Preference,
    pub named_windows: &'s [NamedWindowDefinition],
    /// The `IN` subqueries that are conditions of a clause, each with whether an odd number of `NOT`s is above it.
    pub conditions_with_in: Vec<(*const Expr, bool)>,
    pub states: Vec<(Id, Reducer, Expression)>,
    /// The arguments of the calls of `grouping`.
    pub groupings: Vec<(Id, Expression)>,
    pub windows: Vec<Window>,
    pub subqueries: Vec<Subquery>,
}

impl<'s, 'p, 'o> SelectScope<'s, 'p, 'o> {
    pub fn new(planner: &'s mut Planner<'p>, columns: &'s [Column], outer: Option<&'s mut Outer<'o>>) -> Self {
        Self {
            planner,
            columns,
            outer,
            aliases: Vec::new(),
            preference: Preference::Column,
            named_windows: &[],
            conditions_with_in: Vec::new(),
            states: Vec::new(),
            groupings: Vec::new(),
            windows: Vec::new(),
            subqueries: Vec::new(),
        }
    }

    pub fn analyze(&mut self, written: &Expr) -> Analyzed<Expression> {
        let expression = analyze(written, self)?;
        if self.planner.failing_constant.is_none() {
            self.planner.failing_constant = without_dead_branches(&expression).check_constants().err();
        }
        Ok(expression)
    }

    /// Refuses an expression that needs an aggregate or a window, in a clause that comes before them.
    pub fn require_single_row(&self, expression: &Expression, clause: &str) -> Analyzed<()> {
        match self.has_aggregate(expression) || self.has_window(expression) {
            true => Err(format!("{clause} cannot have an aggregate or a window function")),
            false => Ok(()),
        }
    }

    pub fn has_aggregate(&self, expression: &Expression) -> bool {
        let inputs = expression.inputs();
        self.states
            .iter()
            .map(|(id, ..)| id)
            .chain(self.groupings.iter().map(|(id, _)| id))
            .any(|id| inputs.contains(id))
    }

    pub fn has_window(&self, expression: &Expression) -> bool {
        let inputs = expression.inputs();
        self.windows.iter().any(|window| inputs.contains(&window.id))
    }

    /// The outer values that this `SELECT` uses. Each group, partition and distinct row belongs to one set of them.
    pub fn outer_values(&self) -> Vec<(Id, Expression)> {
        self.outer.iter().flat_map(|outer| &outer.used).map(|(id, value)| (*id, reference(*id, value))).collect()
    }

    pub fn outer_ids(&self) -> BTreeSet<Id> {
        self.outer_values().into_iter().map(|(id, _)| id).collect()
    }

    fn outer_column(&mut self, path: &[Ident]) -> Analyzed<Option<(Expression, usize)>> {
        let Some(outer) = &mut self.outer else { return Ok(None) };
        let Some((Column { value, .. }, taken)) = find(outer.columns, path)? else { return Ok(None) };
        if !value.data_type.is_orderable() {
            return Err(format!("a subquery cannot use an outer column of type {}", value.data_type));
        }
        let known = outer.used.iter().find(|(_, own)| own == value).map(|(id, _)| *id);
        let id = known.unwrap_or_else(|| self.planner.new_id());
        outer.used.extend(known.is_none().then(|| (id, value.clone())));
        Ok(Some((reference(id, value), taken)))
    }
}

impl Scope for SelectScope<'_, '_, '_> {
    fn column(&mut self, path: &[Ident]) -> Analyzed<(Expression, usize)> {
        let (column, alias) = (find(self.columns, path), find(&self.aliases, path));
        let prefers_column = match (&self.preference, &column) {
            (Preference::Key(keys), Ok(Some((own, _)))) => keys.contains(&own.value),
            (preference, _) => *preference == Preference::Column,
        };
        let (first, second) = if prefers_column { (column, alias) } else { (alias, column) };
        if let Some((found, taken)) = first?.map_or(second, |found| Ok(Some(found)))? {
            return Ok((found.value.clone(), taken));
        }
        self.outer_column(path)?.ok_or_else(|| {
            let written = excerpt(ObjectName::from(path.to_vec()));
            if self.planner.subqueries_around > usize::from(self.outer.is_some()) {
                let form = format!("there is no column {written} here, and an outer column in this place");
                return unsupported(form, "move the condition to the subquery's own WHERE, or write it as a join");
            }
            let names = Vec::from_iter(self.columns.iter().filter_map(|column| column.name.clone()));
            let similar = path.last().and_then(|name| nearest(&name.value, &names));
            let hint = similar.map(|name| format!(". Did you mean {name}?")).unwrap_or_default();
            format!("there is no column {written}{hint}")
        })
    }

    fn own_form(&mut self, written: &Expr) -> Analyzed<Option<Expression>> {
        match written {
            Expr::Function(function) => self.call(function),
            Expr::Subquery(query) => self.scalar_subquery(query).map(Some),
            Expr::Exists { subquery, negated } => self.exists(subquery, *negated).map(Some),
            Expr::InSubquery { expr, subquery, negated } => {
                self.in_subquery(written, expr, subquery, *negated).map(Some)
            }
            _ => Ok(None),
        }
    }
}
