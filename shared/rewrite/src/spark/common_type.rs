//! The type that the branches of a `CASE` or the arguments of a `coalesce` have in common. Until it analyses a plan,
//! DataFusion takes the first branch's, and whatever is planned around the expression goes by that.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use datafusion::logical_expr::{Expr, ExprSchemable};
use sqlparser::ast::{self, BinaryOperator, Value};

use super::optimizer_barrier::{exact_cast, exactly};
use crate::types::timestamp;

/// Those with the position of their first branch.
pub const FUNCTIONS: [(&str, usize); 7] =
    [("coalesce", 0), ("nvl", 0), ("ifnull", 0), ("greatest", 0), ("least", 0), ("if", 1), ("nvl2", 1)];

const MARK: &str = "branches";

/// Only an operator's planner is told the schema, so the expression becomes an operand.
pub fn marked(expression: ast::Expr) -> ast::Expr {
    let (left, right) = (Box::new(expression), Box::new(ast::Expr::value(Value::Null)));
    ast::Expr::Nested(Box::new(ast::Expr::BinaryOp { left, op: BinaryOperator::Custom(MARK.to_owned()), right }))
}

pub fn is_mark(operator: &BinaryOperator) -> bool {
    matches!(operator, BinaryOperator::Custom(name) if name == MARK)
}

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
    // One that names an alias has no type yet.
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

/// Where DataFusion would take a decimal for a double, text for a time, or nanoseconds, which end in 2262.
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
