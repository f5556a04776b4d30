//! A reducer as an aggregate function of DataFusion's. Its argument, its state and its result have one type.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::datatypes::DataType as Arrow;
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature};
use headgate_expression::Value;
use headgate_expression::aggregates::Reducer;

use super::scalar::{ANY_ARGUMENTS, carried};
use crate::errors::failed_on_row;
use crate::values::{array_of, values_of};

pub fn aggregate_function(reducer: Reducer) -> Arc<AggregateUDF> {
    Arc::new(Merge(reducer).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Merge(Reducer);

impl Merge {
    fn groups(&self, arguments: &AccumulatorArgs<'_>) -> Groups {
        Groups { reducer: self.0, data_type: arguments.return_type().clone(), states: Vec::new(), bytes: 0 }
    }
}

impl AggregateUDFImpl for Merge {
    fn name(&self) -> &str {
        "merge"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn coerce_types(&self, given: &[Arrow]) -> Result<Vec<Arrow>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, given: &[Arrow]) -> Result<Arrow> {
        only(given).cloned()
    }

    fn accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup { group: self.groups(&arguments), frame: None }))
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup { group: self.groups(&arguments), frame: Some(VecDeque::new()) }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.groups(&arguments)))
    }
}

fn only<T>(arguments: &[T]) -> Result<&T> {
    arguments.first().ok_or_else(|| internal_datafusion_err!("a reducer has no argument"))
}

/// The state of each group.
#[derive(Debug)]
struct Groups {
    reducer: Reducer,
    data_type: Arrow,
    states: Vec<Value>,
    /// An estimate of the memory that the states take.
    bytes: usize,
}

impl Groups {
    fn merge(&mut self, rows: impl Iterator<Item = (usize, Value)>, groups: usize) -> Result<()> {
        self.states.resize(groups, Value::Null);
        for (group, next) in rows {
            let state = self.states.get_mut(group).ok_or_else(|| internal_datafusion_err!("a group is unknown"))?;
            let before = state.size();
            self.reducer.merge(state, next).map_err(|failure| carried(failed_on_row(failure)))?;
            self.bytes = (self.bytes + state.size()).saturating_sub(before);
        }
        Ok(())
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        _: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.merge_batch(values, groups, count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.merge(groups.iter().copied().zip(values_of(only(states)?)?), count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let states = emit_to.take_needed(&mut self.states);
        self.bytes = self.bytes.saturating_sub(states.iter().map(Value::size).sum());
        Ok(array_of(&Vec::from_iter(&states), &self.data_type)?)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], _: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(values.to_vec())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<Value>() + self.bytes
    }
}

/// The state of a total, or of a window's frame.
#[derive(Debug)]
struct OneGroup {
    group: Groups,
    /// The rows of a frame whose start moves. They are merged anew each time, as in Spark, so that no NaN and no
    /// rounding error stays behind from a row that has left.
    frame: Option<VecDeque<Value>>,
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = values_of(only(values)?)?;
        match &mut self.frame {
            Some(frame) => frame.extend(values),
            None => self.group.merge(values.into_iter().map(|value| (0, value)), 1)?,
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let count = only(values)?.len();
        self.frame.iter_mut().for_each(|frame| drop(frame.drain(..count.min(frame.len()))));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.frame.is_some()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if let Some(frame) = &self.frame {
            self.group.states.clear();
            self.group.merge(frame.iter().map(|value| (0, value.clone())), 1)?;
        }
        let state = self.group.states.first().unwrap_or(&Value::Null);
        ScalarValue::try_from_array(&array_of(&[state], &self.group.data_type)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        self.group.size()
    }
}
