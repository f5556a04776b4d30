//! Plans a `FROM` clause: its tables and joins.

use headgate_expression::operators::{Comparison, and, coalesce, compare, padded_column};
use headgate_expression::{Analyzed, Expression, Type, unsupported};
use headgate_model::TableName;
use headgate_sql::excerpt;
use headgate_table::same_name;
use sqlparser::ast::{Ident, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};

use super::names::{Column, Relation, find, parts_of};
use super::plan::{JoinKind, Plan, Scan};
use super::planner::{Outer, Planner};
use super::scope::SelectScope;

/// A kind of join as it was written.
#[derive(Clone, Copy)]
struct WrittenJoin<'a> {
    kind: JoinKind,
    is_right: bool,
    constraint: &'a JoinConstraint,
}

impl<'a> WrittenJoin<'a> {
    fn of(operator: &'a JoinOperator) -> Analyzed<Self> {
        let (kind, is_right, constraint) = match operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                (JoinKind::Inner, false, on)
            }
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, false, on),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Left, true, on),
            JoinOperator::FullOuter(on) => (JoinKind::Full, false, on),
            JoinOperator::Semi(on) | JoinOperator::LeftSemi(on) => (JoinKind::Semi, false, on),
            JoinOperator::Anti(on) | JoinOperator::LeftAnti(on) => (JoinKind::Anti, false, on),
            _ => {
                return Err(unsupported(
                    "this kind of join",
                    "write it as an inner, outer, LEFT SEMI or LEFT ANTI join",
                ));
            }
        };
        Ok(Self { kind, is_right, constraint })
    }

    fn keeps_unmatched_right_rows(self) -> bool {
        self.is_right || self.kind == JoinKind::Full
    }
}

impl Planner<'_> {
    /// In a subquery, each row of the result is also combined with each set of the outer values.
    pub(super) fn from(&mut self, tables: &[TableWithJoins], mut outer: Option<&mut Outer<'_>>) -> Analyzed<Relation> {
        let joins =
            tables.iter().take(1).flat_map(|first| &first.joins).map(|join| WrittenJoin::of(&join.join_operator));
        let joins = joins.collect::<Analyzed<Vec<_>>>()?;
        // The first table's joins may use outer columns, unless one would give them as nulls.
        let joins_see_outer = !joins.is_empty() && !joins.iter().any(|join| join.keeps_unmatched_right_rows());
        let mut plans = Vec::from_iter((outer.is_some() && !joins_see_outer).then_some(Plan::OuterValues));
        let mut columns = Vec::new();
        for table in tables {
            let relation = self.joined(table, outer.take().filter(|_| joins_see_outer))?;
            plans.push(relation.plan);
            columns.extend(relation.columns);
        }
        Ok(Relation { plan: Plan::Product(plans), columns })
    }

    fn joined(&mut self, table: &TableWithJoins, mut outer: Option<&mut Outer<'_>>) -> Analyzed<Relation> {
        let mut left = self.table(&table.relation)?;
        if outer.is_some() {
            left.plan = Plan::Product(vec![left.plan, Plan::OuterValues]);
        }
        for join in &table.joins {
            let right = self.table(&join.relation)?;
            left = self.join(left, right, WrittenJoin::of(&join.join_operator)?, outer.as_deref_mut())?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        left: Relation,
        right: Relation,
        join: WrittenJoin<'_>,
        outer: Option<&mut Outer<'_>>,
    ) -> Analyzed<Relation> {
        let left_count = left.columns.len();
        let mut columns = [left.columns, right.columns].concat();
        let (mut keys, mut condition) = (Vec::new(), None);
        match join.constraint {
            JoinConstraint::None => {}
            JoinConstraint::On(written) => {
                let mut scope = SelectScope::new(self, &columns, outer);
                if join.kind == JoinKind::Inner {
                    let plan = scope.filtered(Plan::Product(vec![left.plan, right.plan]), written, "ON")?;
                    return Ok(Relation { plan, columns });
                }
                let own = scope.condition(written)?;
                scope.require_single_row(&own, "ON")?;
                if !scope.subqueries.is_empty() {
                    return Err(unsupported(
                        "a subquery in the ON of an outer join",
                        "write it inside the joined table",
                    ));
                }
                condition = Some(own);
            }
            JoinConstraint::Using(_) | JoinConstraint::Natural => {
                let equalities;
                (keys, equalities) = shared_columns(&mut columns, left_count, join)?.into_iter().unzip();
                condition = Some(and(equalities)?);
            }
        }
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            columns.truncate(left_count);
        }
        let plan = match (join.kind, condition) {
            (JoinKind::Inner, condition) => {
                condition.into_iter().fold(Plan::Product(vec![left.plan, right.plan]), Plan::filter)
            }
            (kind, condition) if join.is_right => right.plan.join(kind, left.plan, condition),
            (kind, condition) => left.plan.join(kind, right.plan, condition),
        };
        Ok(Relation { plan, columns: [keys, columns].concat() })
    }

    fn table(&mut self, table: &TableFactor) -> Analyzed<Relation> {
        match table {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                Err("TABLESAMPLE is not deterministic; write WHERE pmod(xxhash64(id), 100) < 10 for a tenth".to_owned())
            }
            TableFactor::Derived { lateral: true, .. } => Err(unsupported("LATERAL", "write it as a join")),
            TableFactor::Derived { subquery, alias, .. } => self.query(subquery)?.with_alias(alias.as_ref()),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.joined(table_with_joins, None)?.with_alias(alias.as_ref())
            }
            TableFactor::Table { name, alias, args: None, version: None, partitions, .. } if partitions.is_empty() => {
                self.named_table(&parts_of(name))?.with_alias(alias.as_ref())
            }
            TableFactor::Pivot { .. } => {
                Err(unsupported("PIVOT", "write sum(x) FILTER (WHERE k = 'a') for each column"))
            }
            TableFactor::Unpivot { .. } => {
                Err(unsupported("UNPIVOT", "write a SELECT for each column, with UNION ALL"))
            }
            other => Err(format!("a view reads registered tables at their latest versions, not {}", excerpt(other))),
        }
    }

    fn named_table(&mut self, name: &[Ident]) -> Analyzed<Relation> {
        self.count_operators(1)?;
        let is_name = |parts: &[&str]| {
            parts.len() == name.len() && parts.iter().zip(name).all(|(own, given)| same_name(own, &given.value))
        };
        if let Some(position) = self.common_tables.iter().rposition(|own| is_name(&[&own.alias.name.value])) {
            // A common table expression sees only those before it.
            let later = self.common_tables.split_off(position);
            let relation = later.first().map(|own| self.query(&own.query)?.with_alias(Some(&own.alias)));
            self.common_tables.extend(later);
            return relation.unwrap_or_else(|| Err("a WITH table is missing".to_owned()));
        }
        let parts = |own: &TableName| [&own.catalog, &own.schema, &own.table].map(|part| part.as_str().to_owned());
        let found =
            self.sources.iter().enumerate().find(|(_, own)| is_name(&parts(&own.name).each_ref().map(String::as_str)));
        let written = Vec::from_iter(name.iter().map(|part| part.value.as_str())).join(".");
        let (source, table) =
            found.ok_or_else(|| format!("there is no table {}; name one as catalog.schema.table", excerpt(written)))?;
        let mut scan = Scan { source, columns: Vec::new(), conditions: Vec::new() };
        let mut columns = Vec::new();
        for (name, data_type, text_rules) in &table.columns {
            let id = self.new_id();
            scan.columns.push((id, name.clone()));
            let value = match data_type {
                Type::Null => Expression::null(Type::Null),
                _ => padded_column(Expression::input(id, data_type.clone()), text_rules.clone()),
            };
            columns.push(Column { qualifier: parts(&table.name).into(), ..Column::new(Some(name), value) });
        }
        Ok(Relation { plan: Plan::Scan(scan), columns })
    }
}

/// Hides the columns that a join with `USING` or `NATURAL` compares. Returns the one column that stands for each pair,
/// and the test that the pair is equal.
fn shared_columns(
    columns: &mut [Column],
    left_count: usize,
    join: WrittenJoin<'_>,
) -> Analyzed<Vec<(Column, Expression)>> {
    let (left, right) = columns.split_at_mut(left_count);
    let names: Vec<Ident> = match join.constraint {
        JoinConstraint::Using(names) => names.iter().flat_map(parts_of).collect(),
        _ => {
            let names = left.iter().filter(|own| !own.is_hidden).filter_map(|own| own.name.as_ref());
            names.filter(|name| right.iter().any(|own| !own.is_hidden && own.is_named(name))).map(Ident::new).collect()
        }
    };
    let mut shared = Vec::new();
    for name in &names {
        let [one, other] = [&mut *left, &mut *right].map(|side| {
            let found = find(side, std::slice::from_ref(name))?.map(|(own, _)| own.clone());
            side.iter_mut().filter(|own| own.is_named(&name.value)).for_each(|own| own.is_hidden = true);
            found.ok_or_else(|| format!("the column {} is not on both sides of its join", excerpt(name)))
        });
        let (one, other) = (one?, other?);
        let equality = compare(Comparison::Equal, one.value.clone(), other.value.clone())?;
        let value = match join.kind {
            JoinKind::Full => coalesce(vec![one.value, other.value])?,
            _ if join.is_right => other.value,
            _ => one.value,
        };
        shared.push((Column::new(one.name.as_deref(), value), equality));
    }
    Ok(shared)
}
