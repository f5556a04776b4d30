//! The state of planning one view, and the planning of a query's outermost clauses.

use std::rc::Rc;

use headgate_expression::{Analyzed, Expression, TextRules, Type, unsupported};
use headgate_model::TableName;
use headgate_sql::excerpt;
use sqlparser::ast::{Cte, Query, SetExpr};

use super::names::{Column, Relation};
use super::plan::{Id, reference};

/// A common table expression is planned again for each use, and a subquery repeats its outer query, so a short query
/// can stand for a great many operators.
const MOST_OPERATORS: usize = 2000;

/// A source's name, and the columns that its policy shows.
pub struct SourceColumns {
    pub name: TableName,
    pub columns: Vec<(String, Type, TextRules)>,
}

/// The columns of the query around a subquery, and those of them that the subquery uses, under ids of its own.
pub struct Outer<'a> {
    pub columns: &'a [Column],
    pub used: Vec<(Id, Expression)>,
    pub kind: SubqueryKind,
}

/// What the outer query asks of a subquery.
#[derive(Clone, Copy, PartialEq)]
pub enum SubqueryKind {
    Scalar,
    Exists,
    In,
}

/// Plans the query of one view.
pub struct Planner<'a> {
    pub(super) sources: &'a [SourceColumns],
    /// The common table expressions in scope, the innermost last.
    pub(super) common_tables: Vec<Rc<Cte>>,
    /// Why a constant in the query always fails, if one does.
    pub failing_constant: Option<String>,
    pub(super) subqueries_around: usize,
    last_id: Id,
    operators: usize,
}

impl<'a> Planner<'a> {
    pub fn new(sources: &'a [SourceColumns]) -> Self {
        Self {
            sources,
            common_tables: Vec::new(),
            failing_constant: None,
            subqueries_around: 0,
            last_id: 0,
            operators: 0,
        }
    }

    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn count_operators(&mut self, more: usize) -> Analyzed<()> {
        self.operators += more;
        match self.operators {
            ..=MOST_OPERATORS => Ok(()),
            _ => Err(format!(
                "it has more than {MOST_OPERATORS} steps once its subqueries and WITH tables are written out"
            )),
        }
    }

    /// Plans a query that cannot see the columns of another.
    pub fn query(&mut self, query: &Query) -> Analyzed<Relation> {
        self.query_within(query, None)
    }

    pub(super) fn query_within(&mut self, query: &Query, outer: Option<&mut Outer<'_>>) -> Analyzed<Relation> {
        if query.fetch.is_some()
            || !query.locks.is_empty()
            || query.for_clause.is_some()
            || !query.pipe_operators.is_empty()
        {
            return Err(unsupported("a query with FETCH, FOR or a pipe", "write LIMIT"));
        }
        let known = self.common_tables.len();
        if let Some(with) = &query.with {
            if with.recursive {
                return Err("a view cannot be recursive".to_owned());
            }
            self.common_tables.extend(with.cte_tables.iter().cloned().map(Rc::new));
        }
        let relation = match &*query.body {
            SetExpr::Select(select) => self.select(select, Some(query), outer),
            SetExpr::Query(inner) if query.order_by.is_none() && query.limit_clause.is_none() => {
                self.query_within(inner, outer)
            }
            body => self.body(body).and_then(|relation| self.sorted_and_limited(relation, query)),
        };
        self.common_tables.truncate(known);
        relation
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Analyzed<Relation> {
        match body {
            SetExpr::Select(select) => self.select(select, None, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let sides = [self.body(left)?, self.body(right)?];
                self.set_operation(*op, *set_quantifier, sides)
            }
            SetExpr::Values(values) => self.values(values),
            other => Err(format!("a view only reads, and cannot have {}", excerpt(other))),
        }
    }

    /// Computes each column that is not one of the plan's own yet.
    pub(super) fn materialized(&mut self, Relation { plan, mut columns }: Relation) -> Relation {
        let mut computed = Vec::new();
        for column in columns.iter_mut().filter(|column| column.value.as_input().is_none()) {
            let id = self.new_id();
            let own = reference(id, &column.value);
            computed.push((id, std::mem::replace(&mut column.value, own)));
        }
        Relation { plan: plan.extend(computed), columns }
    }
}
