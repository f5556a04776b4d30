//! Turns `predicateHints`, which are Spark SQL expressions, into a predicate.

use sqlparser::ast::{BinaryOperator, DataType, Expr, UnaryOperator, Value};

use super::bounds::Bounds;
use super::predicate::{Comparison, DEEPEST, Operand, Predicate};
use super::{sql_text, text};
use crate::schema::{Kind, Schema};

pub fn parse(hint: &serde_json::Value, schema: &Schema) -> Predicate {
    sql_text::parse(hint).map_or_else(Predicate::skipped, |expression| predicate(&expression, schema, 0))
}

fn predicate(expression: &Expr, schema: &Schema, depth: usize) -> Predicate {
    let understood = (depth < DEEPEST).then(|| try_predicate(expression, schema, depth)).flatten();
    understood.unwrap_or_else(|| Predicate::skipped("part of a SQL hint is not a comparison that fits a column"))
}

fn try_predicate(expression: &Expr, schema: &Schema, depth: usize) -> Option<Predicate> {
    let inner = |expression| predicate(expression, schema, depth + 1);
    let negated_if = |negated: bool, predicate: Predicate| if negated { predicate.negated() } else { predicate };
    let compare = |left, comparison, right| {
        let (_, kind) = column(left, schema).or_else(|| column(right, schema))?;
        Some(Predicate::Compare(operand(left, schema, kind)?, comparison, operand(right, schema, kind)?))
    };
    let is_null = |expression| Some(Predicate::IsNull(Operand::Column(column(expression, schema)?.0)));
    match expression {
        Expr::Nested(expression) => Some(inner(expression)),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => Some(inner(expr).negated()),
        Expr::IsNull(expression) => is_null(expression),
        Expr::IsNotNull(expression) => Some(is_null(expression)?.negated()),
        Expr::BinaryOp { left, op, right } => match op {
            BinaryOperator::And => Some(Predicate::And(vec![inner(left), inner(right)])),
            BinaryOperator::Or => Some(Predicate::Or(vec![inner(left), inner(right)])),
            BinaryOperator::Eq => compare(left, Comparison::Equal, right),
            BinaryOperator::NotEq => Some(compare(left, Comparison::Equal, right)?.negated()),
            BinaryOperator::Lt => compare(left, Comparison::Less, right),
            BinaryOperator::LtEq => compare(left, Comparison::LessOrEqual, right),
            BinaryOperator::Gt => compare(left, Comparison::Greater, right),
            BinaryOperator::GtEq => compare(left, Comparison::GreaterOrEqual, right),
            _ => None,
        },
        Expr::InList { expr, list, negated } => {
            let choices = list.iter().map(|choice| compare(expr, Comparison::Equal, choice));
            Some(negated_if(*negated, Predicate::Or(choices.collect::<Option<_>>()?)))
        }
        Expr::Between { expr, negated, low, high } => {
            let ends =
                vec![compare(expr, Comparison::GreaterOrEqual, low)?, compare(expr, Comparison::LessOrEqual, high)?];
            Some(negated_if(*negated, Predicate::And(ends)))
        }
        _ => match column(expression, schema)? {
            (index, Kind::Boolean) => {
                Some(Predicate::Compare(Operand::Column(index), Comparison::Equal, Operand::Literal(text::whole(true))))
            }
            _ => None,
        },
    }
}

fn column<'a>(expression: &Expr, schema: &'a Schema) -> Option<(usize, &'a Kind)> {
    let path = match expression {
        Expr::Identifier(name) => std::slice::from_ref(name),
        Expr::CompoundIdentifier(path) => path,
        _ => return None,
    };
    let index = schema.find(&Vec::from_iter(path.iter().map(|part| &part.value)))?;
    Some((index, &schema.columns.get(index)?.kind))
}

/// Reads one side of a comparison. Returns `None` where Spark would cast the column rather than the literal.
fn operand(expression: &Expr, schema: &Schema, kind: &Kind) -> Option<Operand> {
    if let Some((index, own)) = column(expression, schema) {
        return (own == kind).then_some(Operand::Column(index));
    }
    let is_numeric = matches!(kind, Kind::Integer | Kind::Long | Kind::Decimal { .. } | Kind::Float | Kind::Double);
    let is_time = matches!(kind, Kind::Date | Kind::Timestamp | Kind::TimestampNtz);
    let written = match expression {
        Expr::Value(value) => match &value.value {
            Value::Null => return Some(Operand::Literal(Bounds::NULL)),
            Value::Number(digits, _) if is_numeric => digits.clone(),
            Value::Boolean(value) if *kind == Kind::Boolean => value.to_string(),
            Value::SingleQuotedString(text) | Value::DoubleQuotedString(text) => text.clone(),
            _ => return None,
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if is_numeric => format!("-{}", number(expr)?),
        Expr::Identifier(_) if is_numeric => number(expression)?.to_owned(),
        Expr::TypedString(typed) => match (&typed.data_type, kind) {
            (DataType::Timestamp(..) | DataType::TimestampNtz(_), Kind::Timestamp | Kind::TimestampNtz) => {
                typed.value.clone().into_string()?
            }
            (DataType::Date, _) if is_time => typed.value.clone().into_string().filter(|text| text.len() == 10)?,
            _ => return None,
        },
        _ => return None,
    };
    text::literal(kind, &written).map(Operand::Literal)
}

/// Returns the digits of a number. Spark writes a long as `5L`, which the parser takes for a name.
fn number(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Value(value) if let Value::Number(digits, _) = &value.value => Some(digits),
        Expr::Identifier(name) if name.quote_style.is_none() => {
            name.value.strip_suffix(['L', 'S', 'Y']).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        }
        _ => None,
    }
}
