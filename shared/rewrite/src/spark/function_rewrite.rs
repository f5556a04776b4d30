//! This module corrects expressions after DataFusion's type coercion has added its own casts.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, TryCast};

use super::optimizer_barrier::exactly;
use super::string_functions::{spark_string, without_zone};

/// `SparkRewrite` gives Spark's meaning to casts between strings and times, and to `min` and `max` of floats.
#[derive(Debug)]
pub struct SparkRewrite;

impl FunctionRewrite for SparkRewrite {
    fn name(&self) -> &str {
        "spark"
    }

    fn rewrite(&self, mut expression: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        match &mut expression {
            Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
                let prepare = match (expr.get_type(schema)?, field.data_type()) {
                    // Arrow would write a T between the date and the time, and add a time zone.
                    (DataType::Timestamp(..), to) if to.is_string() => spark_string,
                    // Arrow would convert the time to UTC before it takes the date.
                    (from, DataType::Date32) if from.is_string() => without_zone,
                    _ => return Ok(Transformed::no(expression)),
                };
                **expr = prepare(Expr::clone(expr));
            }
            // Only an explicit cast drops the zone. The implicit cast of a function's argument must convert to UTC,
            // although its type has no zone either.
            Expr::ScalarFunction(call) if call.name() == "exactly" => match call.args.first_mut() {
                Some(Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }))
                    if matches!(field.data_type(), DataType::Timestamp(_, None))
                        && expr.get_type(schema)?.is_string() =>
                {
                    **expr = without_zone(Expr::clone(expr));
                }
                _ => return Ok(Transformed::no(expression)),
            },
            Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
                let [value] = &call.params.args[..] else { return Ok(Transformed::no(expression)) };
                if !value.get_type(schema)?.is_floating() {
                    return Ok(Transformed::no(expression));
                }
                // In a grouped `min` or `max`, a NaN makes DataFusion forget the values before it.
                let order = vec![exactly(value.clone()).sort(call.func.name() == "min", false)];
                let filter = call.params.filter.take();
                *call = AggregateFunction::new_udf(first_value_udaf(), vec![value.clone()], false, filter, order, None);
            }
            _ => return Ok(Transformed::no(expression)),
        }
        Ok(Transformed::yes(expression))
    }
}
