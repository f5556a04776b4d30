//! This module plans the operators, field accesses and types that mean something else in Spark than in DataFusion.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, Result, ScalarValue, TableReference, plan_err};
use datafusion::functions::core::expr_fn::{get_field, nullif};
use datafusion::functions_nested::expr_fn::array_element;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, TypePlanner};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, Operator, binary_expr, cast, lit, when};
use headgate_table::same_name;
use sqlparser::ast;
use sqlparser::ast::{BinaryOperator as Op, ExactNumberInfo};

use super::common_type::{in_common_type, is_mark, wider_in_spark};
use super::decimals::Decimal;
use super::optimizer_barrier::{exact_cast, exactly};
use super::string_functions::spark_string;
use crate::types::timestamp;

/// `SparkPlanner` is the expression and type planner that DataFusion asks before its own.
#[derive(Debug)]
pub struct SparkPlanner;

impl ExprPlanner for SparkPlanner {
    fn plan_binary_op(&self, mut raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        if matches!(raw.op, Op::And | Op::Or) {
            return Ok(PlannerResult::Original(raw));
        }
        if is_mark(&raw.op) {
            return in_common_type(raw.left, schema).map(PlannerResult::Planned);
        }
        let (Ok(left_type), Ok(right_type)) = (raw.left.get_type(schema), raw.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        if (left_type.is_decimal() || right_type.is_decimal())
            && let Some(left) = Decimal::of(&raw.left, &left_type)
            && let Some(right) = Decimal::of(&raw.right, &right_type)
        {
            match raw.op {
                Op::Multiply => return Ok(PlannerResult::Planned(left.multiply(right))),
                Op::Divide => return Ok(PlannerResult::Planned(left.divide(right))),
                Op::Plus | Op::Minus => {
                    raw.left = left.narrowed();
                    raw.right = right.narrowed();
                }
                _ => {}
            }
        }
        let RawBinaryExpr { op, left, mut right } = coerce_operands(raw, &left_type, &right_type, schema)?;
        if matches!(op, Op::Divide | Op::Modulo | Op::MyIntegerDivide) {
            right = null_if_zero(right, schema)?;
        }
        Ok(match op {
            Op::MyIntegerDivide => PlannerResult::Planned(exact_cast(left / right, DataType::Int64)),
            // If DataFusion took this for a join key, the join's other keys would match nulls too.
            Op::Spaceship => PlannerResult::Planned(exactly(binary_expr(left, Operator::IsNotDistinctFrom, right))),
            _ => PlannerResult::Original(RawBinaryExpr { op, left, right }),
        })
    }

    fn plan_field_access(
        &self,
        mut raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        raw.expr = exactly(raw.expr);
        match (&mut raw.field_access, raw.expr.get_type(schema)?) {
            // Spark counts a list's elements from 0, and a negative index does not count from the end.
            (
                GetFieldAccess::ListIndex { key },
                DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..),
            ) => {
                let index = cast(*key.clone(), DataType::Int64);
                let position = when(index.clone().gt_eq(lit(0_i64)), index + lit(1_i64)).end()?;
                return Ok(PlannerResult::Planned(array_element(raw.expr, position)));
            }
            (GetFieldAccess::NamedStructField { name: ScalarValue::Utf8(Some(name)) }, parent) => {
                *name = member(&parent, name).map_or(name.clone(), |field| field.name().clone());
            }
            _ => {}
        }
        Ok(PlannerResult::Original(raw))
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        table: Option<&TableReference>,
        path: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let mut expression = Expr::Column(Column::from((table, field)));
        let mut parent = field.data_type().clone();
        for name in path {
            let found = member(&parent, name);
            expression = get_field(exactly(expression), found.as_ref().map_or(name, |field| field.name()).as_str());
            parent = found.map_or(DataType::Null, |field| field.data_type().clone());
        }
        Ok(PlannerResult::Planned(expression))
    }
}

/// Casts the operands of a binary operator to the types in which Spark computes or compares them.
fn coerce_operands(
    raw: RawBinaryExpr,
    left_type: &DataType,
    right_type: &DataType,
    schema: &DFSchema,
) -> Result<RawBinaryExpr> {
    let RawBinaryExpr { op, mut left, mut right } = raw;
    let is_column = |operand: &Expr| matches!(operand, Expr::Column(_) | Expr::OuterReferenceColumn(..));
    let are_times = is_time(left_type) && is_time(right_type);
    let mixes_float_and_decimal =
        (left_type.is_floating() && right_type.is_decimal()) || (left_type.is_decimal() && right_type.is_floating());
    let wider = wider_in_spark(&[left_type.clone(), right_type.clone()]);
    match op {
        Op::StringConcat if !(left_type.is_nested() || left_type.is_binary()) => {
            left = spark_string(left);
            right = spark_string(right);
        }
        _ if op == Op::Divide || mixes_float_and_decimal => {
            left = exact_cast(left, DataType::Float64);
            right = exact_cast(right, DataType::Float64);
        }
        Op::Plus | Op::Minus if *left_type == DataType::Date32 && has_time_of_day(&right) => {
            left = exact_cast(left, timestamp(true));
        }
        Op::Plus if *right_type == DataType::Date32 && has_time_of_day(&left) => {
            right = exact_cast(right, timestamp(true));
        }
        // Two columns are not wrapped in `exactly`. Their NaNs all have one sign already, and DataFusion needs bare
        // columns to turn a correlated subquery into a join.
        Op::Eq if is_column(&left) && is_column(&right) && (left_type == right_type || are_times) => {
            if are_times && let Some(wider) = wider {
                left = left.cast_to(&wider, schema)?;
                right = right.cast_to(&wider, schema)?;
            }
        }
        Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::Spaceship => {
            check_comparable(left_type, right_type)?;
            let coerce = |operand, own: &DataType, other: &DataType| match wider
                .clone()
                .filter(|wider| wider != own)
                .or(compared_as(own, other))
            {
                Some(data_type) => exact_cast(operand, data_type),
                None => operand,
            };
            left = coerce(left, left_type, right_type);
            right = coerce(right, right_type, left_type);
        }
        _ => {}
    }
    Ok(RawBinaryExpr { op, left, right })
}

fn check_comparable(left: &DataType, right: &DataType) -> Result<()> {
    // Arrow compares intervals by their months, then their days, then their nanoseconds. A difference of two times
    // has only nanoseconds, so it would be less than any number of days.
    if matches!(left, DataType::Interval(_)) || matches!(right, DataType::Interval(_)) {
        return plan_err!("intervals cannot be compared; compare times, as in a > b - INTERVAL 30 DAYS");
    }
    // DataFusion would take the number for days since 1970.
    if (is_time(left) && right.is_numeric()) || (left.is_numeric() && is_time(right)) {
        return plan_err!("it compares a date or time with a number; write a date as DATE '2024-01-31'");
    }
    Ok(())
}

/// Replaces a divisor of zero with a null, because a division by zero gives a null in Spark.
fn null_if_zero(mut divisor: Expr, schema: &DFSchema) -> Result<Expr> {
    let data_type = divisor.get_type(schema)?;
    let zero = cast(lit(0), data_type.clone());
    if data_type.is_floating() {
        // Adding zero turns -0.0 into 0.0, which `nullif` would otherwise tell apart.
        divisor = divisor + zero.clone();
    }
    Ok(nullif(divisor, zero))
}

fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
}

/// Finds a struct's field by its name in any letter case.
fn member(parent: &DataType, name: &str) -> Option<FieldRef> {
    let DataType::Struct(fields) = parent else { return None };
    fields.iter().find(|field| same_name(field.name(), name)).cloned()
}

/// Tells whether an interval may have hours, minutes or seconds, which Arrow would drop when it adds one to a date.
fn has_time_of_day(interval: &Expr) -> bool {
    let has_time = |part: &Expr| match part {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(own)), _) => own.nanoseconds != 0,
        Expr::ScalarFunction(call) => call.name().ends_with("make_interval") && call.args.len() > 4,
        _ => false,
    };
    interval.exists(|part| Ok(has_time(part))).unwrap_or(true)
}

/// Gives the type that an operand is cast to for a comparison, if it needs a cast. A string takes the type of the other
/// operand, so that '9' is less than the number 10.
fn compared_as(own: &DataType, other: &DataType) -> Option<DataType> {
    match other {
        // The exact cast gives every NaN the same sign.
        _ if own.is_floating() => Some(own.clone()),
        _ if !own.is_string() || other.is_string() || other.is_null() => None,
        _ if other.is_integer() => Some(DataType::Int64),
        // This type is wide enough that no digit of the string is rounded away.
        DataType::Decimal128(..) => Some(DataType::Decimal256(76, 38)),
        _ => Some(other.clone()),
    }
}

impl TypePlanner for SparkPlanner {
    fn plan_type_field(&self, sql: &ast::DataType) -> Result<Option<FieldRef>> {
        let data_type = match sql {
            ast::DataType::Timestamp(..) => timestamp(true),
            ast::DataType::TimestampNtz(_) => timestamp(false),
            ast::DataType::Binary(_) => DataType::Binary,
            ast::DataType::Decimal(ExactNumberInfo::None) | ast::DataType::Numeric(ExactNumberInfo::None) => {
                DataType::Decimal128(10, 0)
            }
            ast::DataType::Custom(name, _) => match name.to_string().to_lowercase().as_str() {
                "byte" => DataType::Int8,
                "short" => DataType::Int16,
                "long" => DataType::Int64,
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
