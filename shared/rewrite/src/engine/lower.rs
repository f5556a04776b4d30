//! Translates a plan into DataFusion's operators. Only the columns that the result depends on are read or computed.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::{JoinConstraint, JoinType, NullEquality, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{self, Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, SortExpr, Union, ident, lit};
use headgate_expression::aggregates::Reducer;
use headgate_expression::operators::without_dead_branches;
use headgate_expression::{Expression, Type};

use super::reducer::aggregate_function;
use super::scalar::{Evaluate, engine_type};
use super::source::source_rows;
use super::window::window_call;
use crate::evaluate::Evaluator;
use crate::input::StagedSource;
use crate::query::WindowFunction::{DenseRank, Rank, RowNumber, Tile};
use crate::query::{Bound, Frame, Id, Join, JoinKind, Plan, Scan, SortKey, Window};
use crate::values::array_of;

/// A sort that keeps only its first rows holds them in memory. Past this many, all rows are sorted, on disk if need be.
const MOST_ROWS_HELD: usize = 100_000;

type Ids = BTreeSet<Id>;

pub fn column_name(id: Id) -> String {
    format!("c{id}")
}

/// The state of translating one plan.
pub struct Lowering<'a> {
    sources: &'a [Arc<StagedSource>],
    /// The scans so far, each with only the columns that it reads.
    pub scans: Vec<Scan>,
    temporaries: usize,
}

fn inputs_of<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> Ids {
    expressions.into_iter().flat_map(|own| without_dead_branches(own).inputs()).collect()
}

fn lowered(expression: &Expression) -> Result<Expr> {
    let expression = without_dead_branches(expression);
    if let Some(value) = expression.constant() {
        return Ok(lit(ScalarValue::try_from_array(&array_of(&[value], &engine_type(&expression.data_type))?, 0)?));
    }
    if let Some(id) = expression.as_input() {
        return Ok(ident(column_name(id)));
    }
    let evaluator = Evaluator::new(&expression);
    // DataFusion refuses a call without arguments.
    let inputs = evaluator.inputs.iter().map(|id| ident(column_name(*id)));
    let arguments = if evaluator.inputs.is_empty() { vec![lit(true)] } else { inputs.collect() };
    Ok(ScalarUDF::from(Evaluate(evaluator)).call(arguments))
}

impl<'a> Lowering<'a> {
    pub fn new(sources: &'a [Arc<StagedSource>]) -> Self {
        Self { sources, scans: Vec::new(), temporaries: 0 }
    }

    /// Gives those of the wanted columns that the plan has, in the order of their ids.
    pub fn lower(&mut self, plan: &Plan, wanted: &Ids) -> Result<LogicalPlanBuilder> {
        let wanted = wanted & &plan.ids();
        let rows = match plan {
            Plan::OneRow => LogicalPlanBuilder::empty(true),
            Plan::OuterValues | Plan::Product(_) => return internal_err!("a plan is not finished"),
            Plan::Scan(scan) => {
                let columns = Vec::from_iter(scan.columns.iter().filter(|(id, _)| wanted.contains(id)).cloned());
                let Some(source) = self.sources.get(scan.source) else { return internal_err!("a source is missing") };
                self.scans.push(Scan { columns: columns.clone(), ..scan.clone() });
                source_rows(source, &Vec::from_iter(columns.into_iter().map(|(id, name)| (name, column_name(id)))))?
            }
            Plan::Extend(input, columns) => {
                let columns = Vec::from_iter(columns.iter().filter(|(id, _)| wanted.contains(id)));
                let rows = self.lower(input, &(&wanted | &inputs_of(columns.iter().map(|(_, value)| value))))?;
                let computed = columns.iter().map(|(id, value)| Ok(lowered(value)?.alias(column_name(*id))));
                extended(rows, computed.collect::<Result<_>>()?)?
            }
            Plan::Filter(input, condition) => {
                self.lower(input, &(&wanted | &inputs_of([condition])))?.filter(lowered(condition)?)?
            }
            Plan::Join(join) => self.join(join, &wanted)?,
            Plan::Aggregate { input, keys, states } => {
                self.aggregate(input, keys, &Vec::from_iter(states.iter().filter(|(id, ..)| wanted.contains(id))))?
            }
            Plan::Window(input, window) if wanted.contains(&window.id) => self.window(input, window, &wanted)?,
            Plan::Window(input, _) => self.lower(input, &wanted)?,
            Plan::Union(branches, _) => {
                let branches = branches.iter().map(|own| self.lower(own, &wanted)?.build().map(Arc::new));
                match &branches.collect::<Result<Vec<_>>>()?[..] {
                    [only] => LogicalPlanBuilder::new_from_arc(Arc::clone(only)),
                    all => LogicalPlan::Union(Union::try_new_with_loose_types(all.to_vec())?).into(),
                }
            }
            Plan::Sort(input, keys) => {
                let values = Vec::from_iter(keys.iter().map(|key| &key.value));
                let (rows, columns) = self.with_values(input, &wanted, &values)?;
                rows.sort(sorting(keys, columns))?
            }
            Plan::Limit { input, skip, take } => self.limit(Plan::clone(input), *skip, *take, &wanted)?,
        };
        // Not all of DataFusion's operators take rows without columns.
        let names = Vec::from_iter(wanted.into_iter().map(column_name));
        match names.is_empty() {
            true => rows.project([lit(true).alias(self.temporary())]),
            false if rows.schema().fields().iter().map(|field| field.name()).eq(&names) => Ok(rows),
            false => rows.project(names.into_iter().map(ident)),
        }
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("t{}", self.temporaries)
    }

    /// Lowers a plan with a further column for each value.
    fn with_values(
        &mut self,
        plan: &Plan,
        wanted: &Ids,
        values: &[&Expression],
    ) -> Result<(LogicalPlanBuilder, Vec<Expr>)> {
        let rows = self.lower(plan, &(wanted | &inputs_of(values.iter().copied())))?;
        let names = Vec::from_iter(values.iter().map(|_| self.temporary()));
        let computed = values.iter().zip(&names).map(|(value, name)| Ok(lowered(value)?.alias(name)));
        Ok((extended(rows, computed.collect::<Result<_>>()?)?, names.into_iter().map(ident).collect()))
    }

    /// DataFusion drops a sort below a limit if nothing above the limit needs the order, so the sort itself counts rows.
    fn limit(&mut self, mut input: Plan, skip: usize, take: Option<usize>, wanted: &Ids) -> Result<LogicalPlanBuilder> {
        let keys = input.take_sort();
        if keys.is_empty() || take == Some(0) {
            return self.lower(&input, wanted)?.limit(skip, take);
        }
        let (rows, columns) = self.with_values(&input, wanted, &Vec::from_iter(keys.iter().map(|key| &key.value)))?;
        let order = sorting(&keys, columns);
        if let Some(take) = take.filter(|take| skip + take <= MOST_ROWS_HELD) {
            return rows.sort_with_limit(order, Some(skip + take))?.limit(skip, Some(take));
        }
        let name = self.temporary();
        let frame = Frame { is_range: false, start: Bound::Unbounded, end: Bound::Current };
        let numbered = rows.window([window_call(RowNumber, None, Vec::new(), order, &frame)?.alias(&name)])?;
        let last = take.map_or(u64::MAX, |take| (skip + take) as u64);
        numbered.filter(ident(&name).gt(lit(skip as u64)).and(ident(&name).lt_eq(lit(last))))
    }

    fn aggregate(
        &mut self,
        input: &Plan,
        keys: &[(Id, Expression)],
        states: &[&(Id, Reducer, Expression)],
    ) -> Result<LogicalPlanBuilder> {
        if keys.is_empty() && states.is_empty() {
            return Ok(LogicalPlanBuilder::empty(true));
        }
        let values = Vec::from_iter(keys.iter().map(|(_, key)| key).chain(states.iter().map(|(.., state)| state)));
        let (rows, mut key_columns) = self.with_values(input, &Ids::new(), &values)?;
        let merges = key_columns.split_off(keys.len()).into_iter().zip(states);
        let merges = merges
            .map(|(state, (id, reducer, _))| aggregate_function(*reducer).call(vec![state]).alias(column_name(*id)));
        let named = key_columns.iter().zip(keys).map(|(key, (id, _))| key.clone().alias(column_name(*id)));
        extended(rows.aggregate(key_columns.clone(), merges)?, named.collect())
    }

    fn window(&mut self, input: &Plan, window: &Window, wanted: &Ids) -> Result<LogicalPlanBuilder> {
        let values = window.order.iter().map(|key| &key.value).chain(&window.partition).chain(&window.argument);
        let (rows, mut order) = self.with_values(input, wanted, &Vec::from_iter(values))?;
        let argument = order.pop_if(|_| window.argument.is_some());
        let partition = order.split_off(window.order.len());
        let call = window_call(window.function, argument, partition, sorting(&window.order, order), &window.frame)?;
        let name = self.temporary();
        let value = match window.function {
            // DataFusion numbers rows with unsigned longs, and Spark with ints.
            RowNumber | Rank | DenseRank | Tile(_) => logical_expr::cast(ident(&name), engine_type(&Type::Int)),
            _ => ident(&name),
        };
        extended(rows.window([call.alias(name)])?, vec![value.alias(column_name(window.id))])
    }

    fn join(&mut self, join: &Join, wanted: &Ids) -> Result<LogicalPlanBuilder> {
        let needed = wanted | &inputs_of(&join.condition);
        let mut side = |plan, index: usize| {
            let (rows, keys) =
                self.with_values(plan, &needed, &Vec::from_iter(join.keys.iter().filter_map(|pair| pair.get(index))))?;
            Result::<_>::Ok((Arc::new(rows.build()?), keys))
        };
        let (mut first, mut second) = (side(&join.left, 0)?, side(&join.right, 1)?);
        let mut kind = match join.kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        // DataFusion holds its first input in memory.
        if self.weight(&join.right) < self.weight(&join.left) {
            (first, second, kind) = (second, first, kind.swap());
        }
        let keys = first.1.into_iter().zip(second.1).collect();
        let condition =
            join.condition.as_ref().map(lowered).transpose()?.or((kind != JoinType::Inner).then(|| lit(true)));
        let nulls = if join.nulls_match { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
        let join =
            logical_expr::Join::try_new(first.0, second.0, keys, condition, kind, JoinConstraint::On, nulls, false)?;
        Ok(LogicalPlan::Join(join).into())
    }

    /// Guesses the size of a plan's rows from that of its sources.
    fn weight(&self, plan: &Plan) -> u64 {
        let inputs = plan.inputs().into_iter().map(|input| self.weight(input)).fold(0, u64::saturating_add);
        match plan {
            Plan::Scan(scan) => {
                self.sources.get(scan.source).into_iter().flat_map(|own| &own.inputs).map(|own| own.file.size).sum()
            }
            Plan::Aggregate { keys, .. } if keys.is_empty() => 0,
            Plan::Aggregate { .. } | Plan::Limit { .. } => inputs / 8,
            _ => inputs,
        }
    }
}

fn extended(rows: LogicalPlanBuilder, computed: Vec<Expr>) -> Result<LogicalPlanBuilder> {
    if computed.is_empty() {
        return Ok(rows);
    }
    let kept = rows.schema().columns().into_iter().map(Expr::Column);
    rows.project(kept.chain(computed))
}

fn sorting(keys: &[SortKey], columns: Vec<Expr>) -> Vec<SortExpr> {
    keys.iter().zip(columns).map(|(key, column)| column.sort(key.is_ascending, key.nulls_first)).collect()
}
