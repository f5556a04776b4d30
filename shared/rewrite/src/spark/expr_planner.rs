//! The operators and types whose meaning in Spark differs from DataFusion's.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, Result, ScalarValue, TableReference, plan_err};
use datafusion::functions::core::expr_fn::{get_field, nullif};
use datafusion::functions_nested::expr_fn::array_element;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, TypePlanner};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, Operator, binary_expr, cast, lit, when};
use headgate_core::table::same_name;
use sqlparser::ast::{self, BinaryOperator as Op, ExactNumberInfo};

use super::common_type::{in_common_type, is_mark, wider_in_spark};
use super::decimals::Decimal;
use super::optimizer_barrier::{exact_cast, exactly};
use super::string_functions::spark_string;
use crate::types::timestamp;

#[derive(Debug)]
pub struct SparkPlanner;

impl ExprPlanner for SparkPlanner {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        if matches!(raw.op, Op::And | Op::Or) {
            return Ok(PlannerResult::Original(raw));
        }
        if is_mark(&raw.op) {
            return in_common_type(raw.left, schema).map(PlannerResult::Planned);
        }
        let (Ok(one), Ok(other)) = (raw.left.get_type(schema), raw.right.get_type(schema)) else {
            return Ok(PlannerResult::Original(raw));
        };
        let RawBinaryExpr { op, mut left, mut right } = raw;
        if (one.is_decimal() || other.is_decimal())
            && let Some((one, other)) = Decimal::of(&left, &one).zip(Decimal::of(&right, &other))
        {
            match op {
                Op::Multiply => return Ok(PlannerResult::Planned(one.times(other))),
                Op::Divide => return Ok(PlannerResult::Planned(one.over(other))),
                Op::Plus | Op::Minus => (left, right) = (one.narrowed(), other.narrowed()),
                _ => {}
            }
        }
        let is_time = |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Timestamp(..));
        let is_column = |operand: &Expr| matches!(operand, Expr::Column(_) | Expr::OuterReferenceColumn(..));
        let (left_as, right_as) = match op {
            Op::StringConcat if !(one.is_nested() || one.is_binary()) => {
                (left, right) = (spark_string(left), spark_string(right));
                (None, None)
            }
            Op::Divide => (Some(DataType::Float64), Some(DataType::Float64)),
            _ if (one.is_floating() && other.is_decimal()) || (one.is_decimal() && other.is_floating()) => {
                (Some(DataType::Float64), Some(DataType::Float64))
            }
            Op::Plus | Op::Minus if one == DataType::Date32 && has_time(&right) => (Some(timestamp(true)), None),
            Op::Plus if other == DataType::Date32 && has_time(&left) => (None, Some(timestamp(true))),
            // A column's NaNs have one sign already, and a correlation needs the column bare.
            Op::Eq if is_column(&left) && is_column(&right) && (one == other || is_time(&one) && is_time(&other)) => {
                if let Some(wider) = wider_in_spark(&[one.clone(), other]).filter(|_| is_time(&one)) {
                    (left, right) = (left.cast_to(&wider, schema)?, right.cast_to(&wider, schema)?);
                }
                (None, None)
            }
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::Spaceship => {
                // Arrow compares months, then days, then the rest, and a difference of times has only the rest.
                if matches!((&one, &other), (DataType::Interval(_), _) | (_, DataType::Interval(_))) {
                    return plan_err!("intervals cannot be compared; compare times, as in a > b - INTERVAL 30 DAYS");
                }
                // DataFusion would take the number for days since 1970.
                if (is_time(&one) && other.is_numeric()) || (one.is_numeric() && is_time(&other)) {
                    return plan_err!("it compares a date or time with a number; write a date as DATE '2024-01-31'");
                }
                let wider = wider_in_spark(&[one.clone(), other.clone()]);
                let compared = |own, other| wider.clone().filter(|wider| wider != own).or(compared_as(own, other));
                (compared(&one, &other), compared(&other, &one))
            }
            _ => (None, None),
        };
        let cast_to = |operand, data_type: Option<DataType>| data_type.into_iter().fold(operand, exact_cast);
        let (left, mut right) = (cast_to(left, left_as), cast_to(right, right_as));
        if matches!(op, Op::Divide | Op::Modulo | Op::MyIntegerDivide) {
            // Division by zero is null.
            let data_type = right.get_type(schema)?;
            let zero = cast(lit(0), data_type.clone());
            if data_type.is_floating() {
                // The sum of both zeros has no sign.
                right = right + zero.clone();
            }
            right = nullif(right, zero);
        }
        Ok(match op {
            Op::MyIntegerDivide => PlannerResult::Planned(exact_cast(left / right, DataType::Int64)),
            // As a join's key it would make the other keys match nulls too.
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
            // Spark counts from 0, and never from the end.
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
        let (mut expression, mut parent) = (Expr::Column(Column::from((table, field))), field.data_type().clone());
        for name in path {
            let found = member(&parent, name);
            expression = get_field(exactly(expression), found.as_ref().map_or(name, |field| field.name()).as_str());
            parent = found.map_or(DataType::Null, |field| field.data_type().clone());
        }
        Ok(PlannerResult::Planned(expression))
    }
}

fn member(parent: &DataType, name: &str) -> Option<FieldRef> {
    let DataType::Struct(fields) = parent else { return None };
    fields.iter().find(|field| same_name(field.name(), name)).cloned()
}

/// Arrow would drop it from a sum with a date.
fn has_time(interval: &Expr) -> bool {
    let is_time = |part: &Expr| match part {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(own)), _) => own.nanoseconds != 0,
        Expr::ScalarFunction(call) => call.name().ends_with("make_interval") && call.args.len() > 4,
        _ => false,
    };
    interval.exists(|part| Ok(is_time(part))).unwrap_or(true)
}

/// Text that is compared with something else takes that type, so that '9' is less than the number 10.
fn compared_as(own: &DataType, other: &DataType) -> Option<DataType> {
    match other {
        // The exact cast gives every NaN the same sign.
        _ if own.is_floating() => Some(own.clone()),
        _ if !own.is_string() || other.is_string() || other.is_null() => None,
        _ if other.is_integer() => Some(DataType::Int64),
        // Wide enough that no digit of the text is rounded away.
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
