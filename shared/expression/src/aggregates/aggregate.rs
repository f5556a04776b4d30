//! An analyzed call of an aggregate function.

use super::reducer::{Reducer, without_repeats};
use crate::call::Call;
use crate::error::{Analyzed, Outcome};
use crate::expression::Expression;
use crate::operators::{case, coalesce};
use crate::types::Type;
use crate::value::Value;

/// An aggregate, as its three steps.
pub struct Aggregate {
    /// Makes the state of one row, or a null for a row that does not count.
    pub state: Expression,
    pub reducer: Reducer,
    /// Makes the result. Its one input is the merged state, which is null for a group without rows that count.
    pub result: Expression,
}

impl Aggregate {
    /// Builds an aggregate whose result is the merged state itself.
    pub(super) fn new(state: Expression, reducer: Reducer) -> Self {
        let result = Expression::input(0, state.data_type.clone()).with_text_rules(state.text_rules.clone());
        Self { state, reducer, result: result.computed() }
    }

    /// Applies a function to the result, unless that is null.
    pub(super) fn then<T: Into<Value>>(
        self,
        name: &'static str,
        data_type: Type,
        finish: impl Fn(&Value) -> Outcome<T> + Send + Sync + 'static,
    ) -> Analyzed<Self> {
        Ok(Self { result: Call::new(name, [self.result]).tries(data_type, move |own| finish(own.get(0)))?, ..self })
    }

    /// Gives a result also for a group without rows.
    pub(super) fn or(self, empty: Value) -> Analyzed<Self> {
        let empty = Expression::literal(empty, self.result.data_type.clone());
        Ok(Self { result: coalesce(vec![self.result, empty])?, ..self })
    }

    /// Counts only the rows that meet a condition.
    pub fn filtered(self, condition: Expression) -> Analyzed<Self> {
        Ok(Self { state: case(vec![(condition, self.state)], None)?, ..self })
    }

    /// Counts each distinct list of arguments once. `self` must have been analyzed over inputs that stand for them.
    pub(super) fn over_distinct(self, arguments: Vec<Expression>) -> Analyzed<Self> {
        let keys = arguments.into_iter().map(|own| own.as_key("DISTINCT")).collect::<Analyzed<Vec<_>>>()?;
        let call = Call::new("DISTINCT", keys);
        let rows = Type::array(Type::tuple(call.types()));
        let state = call.sees_nulls(rows, |own| Ok(vec![Value::from_iter(own.iter().cloned())]))?;
        let united = Self::new(state, Reducer::Unite);
        // The steps stand among the arguments only to tell this aggregate from another of the same rows.
        let name = Expression::literal(format!("{:?}", (&self.state, self.reducer, &self.result)), Type::String);
        let result =
            Call::new("DISTINCT", [united.result, name]).sees_nulls(self.result.data_type.clone(), move |own| {
                let mut merged = Value::Null;
                for row in without_repeats(own.list(0).to_vec()) {
                    self.reducer.merge(&mut merged, self.state.evaluate(row.list())?)?;
                }
                self.result.evaluate(&[merged])
            })?;
        Ok(Self { result, ..united })
    }
}
