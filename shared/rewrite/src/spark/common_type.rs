//! This module casts the branches of a `CASE`, or the arguments of a function such as `coalesce`, to their common type.
//! Until it analyses a plan, DataFusion assumes the type of the first branch, and plans the surrounding expression for
//! that type.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use datafusion::logical_expr::{Expr, ExprSchemable};
use sqlparser::ast;
use sqlparser::ast::{BinaryOperator, Value};

use super::optimizer_barrier::{exact_cast, exactly};
use crate::types::timestamp;

/// These functions return one of their arguments. Each stands beside the position of the first that it can return.
pub const FUNCTIONS: [(&str, usize); 7] =
    [("coalesce", 0), ("nvl", 0), ("ifnull", 0), ("greatest", 0), ("least", 0), ("if", 1), ("nvl2", 1)];

const MARK: &str = "branches";

/// Marks an expression for [`in_common_type`] by making it the left operand of a custom operator. DataFusion gives the
/// schema to the planner of an operator, and not to that of a `CASE` or a call.
pub fn marked(expression: ast::Expr) -> ast::Expr {
    let left = Box::new(expression);
    let right = Box::new(ast::Expr::value(Value::Null));
    ast::Expr::Nested(Box::new(ast::Expr::BinaryOp { left, op: BinaryOperator::Custom(MARK.to_owned()), right }))
}

/// Tells whether this is the operator that [`marked`] adds.
pub fn is_mark(operator: &BinaryOperator) -> bool {
    matches!(operator, BinaryOperator::Custom(name) if name == MARK)
}

/// Casts each branch to the type that Spark gives the whole expression.
pub fn in_common_type(mut expression: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_case = matches!(expression, Expr::Case(_));
    let branches: Vec<&mut Expr> = match &mut expression {
        Expr::Case(case) => {
            case.when_then_expr.iter_mut().map(|(_, then)| &mut **then).chain(case.else_expr.as_deref_mut()).collect()
        }
        Expr::ScalarFunction(call) => {
            let first = FUNCTIONS.iter().find(|(name, _)| *name == call.name()).map_or(0, |(_, first)| *first);
            call.args.iter_mut().skip(first).collect()
        }
        _ => Vec::new(),
    };
    // A branch that refers to an alias has no type yet, and then nothing is cast.
    if let Ok(types) = branches.iter().map(|branch| branch.get_type(schema)).collect::<Result<Vec<_>>>()
        && let Some(common) = wider_in_spark(&types)
            .or_else(|| has_text_and_number(&types).then_some(DataType::Utf8))
            .or_else(|| get_coerce_type_for_case_expression(&types, None).filter(|_| is_case))
    {
        for (branch, _) in branches.into_iter().zip(types).filter(|(_, own)| *own != common) {
            *branch = exact_cast(branch.clone(), common.clone());
        }
    }
    Ok(exactly(expression))
}

fn has_text_and_number(types: &[DataType]) -> bool {
    types.iter().any(DataType::is_string) && types.iter().any(DataType::is_numeric)
}

/// Gives Spark's common type where DataFusion would choose another: a decimal in place of a double, a string in place
/// of a time, or nanoseconds, which end in the year 2262.
pub fn wider_in_spark(types: &[DataType]) -> Option<DataType> {
    let any = |test: fn(&DataType) -> bool| types.iter().any(test);
    let all = |test: fn(&DataType) -> bool| types.iter().all(|own| own.is_null() || test(own));
    if all(DataType::is_numeric) && any(DataType::is_floating) && any(DataType::is_decimal) {
        return Some(DataType::Float64);
    }
    if !all(|own| own.is_string() || matches!(own, DataType::Date32 | DataType::Timestamp(..))) {
        return None;
    }
    match any(|own| matches!(own, DataType::Timestamp(..))) {
        true => Some(timestamp(any(|own| matches!(own, DataType::Timestamp(_, Some(_)))))),
        false => any(|own| *own == DataType::Date32).then_some(DataType::Date32),
    }
}
