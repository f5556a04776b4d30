//! Evaluates an expression for a batch of rows.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType as Arrow;
use headgate_expression::{Expression, Value};
use headgate_model::{ApiError, Result};

use crate::errors::{failed, failed_on_row};
use crate::values::{array_of, values_of};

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
