//! A window as a call of one of DataFusion's window functions.

use datafusion::arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::expr::{self, NullTreatment};
use datafusion::logical_expr::{
    Expr, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, lit,
};
use headgate_expression::{Type, Value};

use super::reducer::aggregate_function;
use super::scalar::engine_type;
use crate::query::{Bound, Frame, WindowFunction};
use crate::values::array_of;

pub fn window_call(
    function: WindowFunction,
    argument: Option<Expr>,
    partition: Vec<Expr>,
    order: Vec<SortExpr>,
    frame: &Frame,
) -> Result<Expr> {
    let (definition, number): (WindowFunctionDefinition, _) = match function {
        WindowFunction::RowNumber => (row_number::row_number_udwf().into(), None),
        WindowFunction::Rank => (rank::rank_udwf().into(), None),
        WindowFunction::DenseRank => (rank::dense_rank_udwf().into(), None),
        WindowFunction::PercentRank => (rank::percent_rank_udwf().into(), None),
        WindowFunction::CumulativeDistribution => (cume_dist::cume_dist_udwf().into(), None),
        WindowFunction::Tile(tiles) => (ntile::ntile_udwf().into(), Some(tiles)),
        WindowFunction::Lag(rows @ 0..) => (lead_lag::lag_udwf().into(), Some(rows)),
        WindowFunction::Lag(rows) => (lead_lag::lead_udwf().into(), Some(-rows)),
        WindowFunction::Nth(1) => (nth_value::first_value_udwf().into(), None),
        WindowFunction::Nth(row) => (nth_value::nth_value_udwf().into(), Some(row)),
        WindowFunction::Last => (nth_value::last_value_udwf().into(), None),
        WindowFunction::Merge(reducer) => (aggregate_function(reducer).into(), None),
    };
    let picks = matches!(function, WindowFunction::Lag(..=-1 | 1..) | WindowFunction::Nth(_) | WindowFunction::Last);
    let mut call = expr::WindowFunction::new(definition, argument.into_iter().chain(number.map(lit)).collect());
    call.params.partition_by = partition;
    call.params.order_by = order;
    call.params.null_treatment = picks.then_some(NullTreatment::IgnoreNulls);
    let units = if frame.is_range { WindowFrameUnits::Range } else { WindowFrameUnits::Rows };
    let start = bound(&frame.start, frame.is_range, WindowFrameBound::Preceding)?;
    let end = bound(&frame.end, frame.is_range, WindowFrameBound::Following)?;
    call.params.window_frame = WindowFrame::new_bounds(units, start, end);
    Ok(call.into())
}

fn bound(own: &Bound, is_range: bool, unbounded: fn(ScalarValue) -> WindowFrameBound) -> Result<WindowFrameBound> {
    let distance = |value: &Value, data_type: &Type| match data_type {
        _ if !is_range => Ok(ScalarValue::UInt64(Some(value.integer().unsigned_abs()))),
        Type::YearMonth(..) => {
            Ok(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(value.integer() as i32, 0, 0))))
        }
        _ => ScalarValue::try_from_array(&array_of(&[value], &engine_type(data_type))?, 0),
    };
    Ok(match own {
        Bound::Unbounded => unbounded(ScalarValue::UInt64(None)),
        Bound::Current => WindowFrameBound::CurrentRow,
        Bound::Preceding(value, data_type) => WindowFrameBound::Preceding(distance(value, data_type)?),
        Bound::Following(value, data_type) => WindowFrameBound::Following(distance(value, data_type)?),
    })
}
