//! Evaluates an expression for a batch of rows.

use std::hash::Hash;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType as Arrow, Int32Type, Int64Type};
use foldhash::HashMap;
use headgate_expression::{Expression, Value};
use headgate_model::{ApiError, Result};

use crate::errors::{failed, failed_on_row};
use crate::values::{array_of, values_of};

const MOST_DISTINCT: usize = 512;

/// An expression whose inputs are numbered from 0, with the position or id that each had before.
#[derive(Debug)]
pub struct Evaluator {
    pub expression: Expression,
    pub inputs: Vec<usize>,
}

impl Evaluator {
    pub fn new(expression: &Expression) -> Self {
        let (expression, inputs) = expression.compacted();
        Self { expression, inputs }
    }

    /// Evaluates the expression on the columns at the positions of [`Self::inputs`].
    pub fn on_columns(&self, columns: &[ArrayRef], rows: usize, to: &Arrow) -> Result<ArrayRef> {
        let inputs: Option<Vec<_>> = self.inputs.iter().map(|position| columns.get(*position).cloned()).collect();
        self.on_inputs(&inputs.ok_or_else(|| ApiError::internal("a column was not read"))?, rows, to)
    }

    /// Evaluates the expression on one array for each of its inputs.
    pub fn on_inputs(&self, inputs: &[ArrayRef], rows: usize, to: &Arrow) -> Result<ArrayRef> {
        // A filter mostly reads one column with few values, such as a region, so each of those is evaluated once.
        if let ([input], Arrow::Boolean) = (inputs, to)
            && let Some((distinct, places)) = few_distinct(input)
        {
            let distinct = take(input, &distinct, None).map_err(failed)?;
            let results = self.on_each_row(std::slice::from_ref(&distinct), distinct.len(), to)?;
            return take(&results, &places, None).map_err(failed);
        }
        self.on_each_row(inputs, rows, to)
    }

    fn on_each_row(&self, inputs: &[ArrayRef], rows: usize, to: &Arrow) -> Result<ArrayRef> {
        let columns = inputs.iter().map(|input| values_of(input).map(Vec::into_iter).map_err(failed));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let mut row = Vec::<Value>::new();
        let mut results = Vec::with_capacity(rows);
        for _ in 0..rows {
            row.clear();
            row.extend(columns.iter_mut().filter_map(Iterator::next));
            results.push(self.expression.evaluate(&row).map_err(failed_on_row)?);
        }
        array_of(&Vec::from_iter(&results), to).map_err(failed)
    }
}

/// The first row of each distinct value, and each row's place among those. It is `None` for a column of many values.
fn few_distinct(column: &dyn Array) -> Option<(UInt32Array, UInt32Array)> {
    fn of<T: Hash + Eq>(values: impl Iterator<Item = T>) -> Option<(UInt32Array, UInt32Array)> {
        let (mut seen, mut first_rows, mut places) = (HashMap::default(), Vec::new(), Vec::new());
        for (row, value) in (0..).zip(values) {
            places.push(*seen.entry(value).or_insert_with(|| {
                first_rows.push(row);
                first_rows.len() as u32 - 1
            }));
            if first_rows.len() > MOST_DISTINCT {
                return None;
            }
        }
        Some((first_rows.into(), places.into()))
    }
    match column.data_type() {
        Arrow::Utf8 => of(column.as_string::<i32>().iter()),
        Arrow::Int32 => of(column.as_primitive::<Int32Type>().iter()),
        Arrow::Int64 => of(column.as_primitive::<Int64Type>().iter()),
        _ => None,
    }
}

#[test]
fn a_column_is_evaluated_by_its_distinct_values_only_where_they_are_few() {
    use datafusion::arrow::array::{Int64Array, StringArray};
    let (first_rows, places) =
        few_distinct(&StringArray::from(vec![Some("a"), None, Some("a"), Some(""), None])).unwrap();
    assert_eq!((&first_rows.values()[..], &places.values()[..]), (&[0, 1, 3][..], &[0, 1, 0, 2, 1][..]));
    let counting = |values: usize| Int64Array::from_iter_values(0..values as i64);
    assert!(few_distinct(&counting(MOST_DISTINCT)).is_some() && few_distinct(&counting(MOST_DISTINCT + 1)).is_none());
}
