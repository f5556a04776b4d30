//! Plans `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`.

use headgate_expression::operators::and;
use headgate_expression::{Analyzed, Expression, TextRules, Type, common_type, common_type_without_text};
use sqlparser::ast::{SetOperator, SetQuantifier, Values};

use super::names::{Column, Relation};
use super::plan::{Bound, Frame, Id, JoinKind, Plan, Window, WindowFunction, reference};
use super::planner::Planner;
use super::scope::SelectScope;
use super::subqueries::same_value;

impl Planner<'_> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        quantifier: SetQuantifier,
        [mut left, mut right]: [Relation; 2],
    ) -> Analyzed<Relation> {
        let keeps_repeats = match quantifier {
            SetQuantifier::All => true,
            SetQuantifier::None | SetQuantifier::Distinct => false,
            _ => return Err(format!("Spark has no {operator} {quantifier}")),
        };
        if left.columns.len() != right.columns.len() {
            return Err(format!(
                "the sides of {operator} have {} and {} columns",
                left.columns.len(),
                right.columns.len()
            ));
        }
        for (one, other) in left.columns.iter_mut().zip(&mut right.columns) {
            let common = common_type([&one.value.data_type, &other.value.data_type])
                .map_err(|cause| format!("in {operator}, {cause}"))?;
            (one.value, other.value) = (one.value.clone().cast(&common)?, other.value.clone().cast(&common)?);
            // The result has the padding of the first side, as in Spark, and the collation of either.
            if let Some(collation) = other.value.text_rules.any_collation() {
                let is_same = one.value.text_rules.any_collation().is_none_or(|own| own == collation);
                one.value.text_rules.collation = Some(if is_same { collation } else { "two collations" }.to_owned());
            }
        }
        let result = if operator == SetOperator::Union {
            self.union(vec![left, right])
        } else {
            self.compare_sides(operator, keeps_repeats, left, right)?
        };
        if keeps_repeats { Ok(result) } else { self.without_repeats(result, &operator.to_string()) }
    }

    /// Puts the rows of relations with the same types together, under the names of the first.
    fn union(&mut self, branches: Vec<Relation>) -> Relation {
        let mut columns = branches.first().map(|first| first.columns.clone()).unwrap_or_default();
        let ids = Vec::from_iter(columns.iter().map(|_| self.new_id()));
        columns.iter_mut().zip(&ids).for_each(|(column, id)| column.value = reference(*id, &column.value));
        let plans = branches.into_iter().map(|Relation { plan, columns }| {
            plan.extend(ids.iter().copied().zip(columns.into_iter().map(|own| own.value)).collect())
        });
        Relation { plan: Plan::Union(plans.collect(), ids.clone()), columns }
    }

    fn keys_of(&mut self, columns: &mut [Column], operation: &str) -> Analyzed<Vec<(Id, Expression)>> {
        let key = |column: &mut Column| {
            let id = self.new_id();
            let own = reference(id, &column.value);
            Ok((id, std::mem::replace(&mut column.value, own).as_key(operation)?))
        };
        columns.iter_mut().map(key).collect()
    }

    fn without_repeats(&mut self, Relation { plan, mut columns }: Relation, operation: &str) -> Analyzed<Relation> {
        Ok(Relation { plan: plan.aggregate(self.keys_of(&mut columns, operation)?, Vec::new()), columns })
    }

    /// Keeps the left rows that are, or are not, on the right. To count repeats, equal rows are numbered on each side.
    fn compare_sides(
        &mut self,
        operator: SetOperator,
        counts_repeats: bool,
        left: Relation,
        right: Relation,
    ) -> Analyzed<Relation> {
        let mut keyed = |Relation { plan, mut columns }: Relation| {
            let keys = self.keys_of(&mut columns, &operator.to_string())?;
            let mut values = Vec::from_iter(
                keys.iter().map(|(id, key)| (*id, reference(*id, key).with_text_rules(TextRules::default()))),
            );
            let mut plan = plan.extend(keys);
            if counts_repeats {
                let id = self.new_id();
                let partition = values.iter().map(|(_, value)| value.clone()).collect();
                let frame = Frame { is_range: false, start: Bound::Unbounded, end: Bound::Current };
                let window = Window {
                    id,
                    function: WindowFunction::RowNumber,
                    argument: None,
                    partition,
                    order: Vec::new(),
                    frame,
                };
                plan = Plan::Window(Box::new(plan), Box::new(window));
                values.push((id, Expression::input(id, Type::Int)));
            }
            Analyzed::Ok((Relation { plan, columns }, values))
        };
        let ((left, own), (right, others)) = (keyed(left)?, keyed(right)?);
        let equalities = own.into_iter().zip(others).map(|((_, value), (other, _))| same_value(value, other));
        let kind = if operator == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti };
        Ok(Relation {
            plan: left.plan.join(kind, right.plan, Some(and(equalities.collect::<Analyzed<_>>()?)?)),
            ..left
        })
    }

    pub(super) fn values(&mut self, values: &Values) -> Analyzed<Relation> {
        let mut scope = SelectScope::new(self, &[], None);
        let rows = values.rows.iter().map(|row| row.iter().map(|own| scope.analyze(own)).collect());
        let rows = rows.collect::<Analyzed<Vec<Vec<_>>>>()?;
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width || row.iter().any(|own| !own.inputs().is_empty())) {
            return Err("VALUES takes rows of constants, all of one length".to_owned());
        }
        let types = (0..width).map(|position| {
            common_type_without_text(rows.iter().filter_map(|row| Some(&row.get(position)?.data_type)))
        });
        let types = types.collect::<Analyzed<Vec<_>>>()?;
        let branch = |row: Vec<Expression>| {
            let columns = row
                .into_iter()
                .zip(&types)
                .zip(1..)
                .map(|((value, to), number)| Ok(Column::new(Some(&format!("col{number}")), value.cast(to)?)));
            Ok(Relation { plan: Plan::OneRow, columns: columns.collect::<Analyzed<_>>()? })
        };
        Ok(self.union(rows.into_iter().map(branch).collect::<Analyzed<_>>()?))
    }
}
