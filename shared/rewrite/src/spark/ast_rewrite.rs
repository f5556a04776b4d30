//! This module rewrites a syntax tree from Spark's SQL to DataFusion's, as far as that is possible without types.

use headgate_sql::parse;
use headgate_sql::syntax::{as_call, binary, enclosed, joined, rewrite};
use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArguments, UnaryOperator, Value, VisitMut,
};
use sqlparser::parser::Parser;

use super::common_type;
use super::common_type::marked;
use super::query_visitor::QueryVisitor;
use super::supported_functions::look_up;

/// These aggregates would ignore `DISTINCT`, and count duplicates all the same.
const IGNORE_DISTINCT: [&str; 2] = ["collect_list", "try_sum"];

/// These functions can give a NaN whose sign bit is set. `exactly` clears that bit.
const MAKE_NANS: [&str; 9] = ["acos", "asin", "cos", "mod", "negative", "pmod", "pow", "power", "sin"];

type Outcome<T> = Result<T, String>;

/// Rewrites an expression or a query in place, or says what in it is not supported.
pub fn adapt(tree: &mut impl VisitMut) -> Outcome<()> {
    if let Some(problem) = tree.visit(&mut QueryVisitor::default()).break_value() {
        return Err(problem);
    }
    rewrite(tree, |expression| match adapt_predicate(expression)? {
        Some(adapted) => Ok(Some(adapted)),
        None => adapt_value(expression),
    })
}

/// Rewrites a comparison or another test. Comparisons become binary operators, whose operands the planner can cast.
fn adapt_predicate(expression: &Expr) -> Outcome<Option<Expr>> {
    Ok(match expression {
        Expr::InList { expr, list, negated } => {
            let choices = list.iter().map(|choice| compare(expr, BinaryOperator::Eq, choice));
            let any = joined(choices.collect(), &BinaryOperator::Or).map(|test| exactly(&test));
            any.transpose()?.map(|test| negated_if(*negated, test))
        }
        Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { op: BinaryOperator::Or, .. }) => {
            Some(exactly(inner)?)
        }
        // Spark has neither form. Where both sides read one table, DataFusion would compare a column with itself.
        Expr::AnyOp { .. } | Expr::AllOp { .. } => {
            return Err(
                "a comparison with ANY or ALL is not supported; write it with IN, EXISTS, min or max".to_owned()
            );
        }
        Expr::Between { expr, negated, low, high } => {
            let above = compare(expr, BinaryOperator::GtEq, low);
            let below = compare(expr, BinaryOperator::LtEq, high);
            Some(negated_if(*negated, binary(above, BinaryOperator::And, below)))
        }
        Expr::IsDistinctFrom(left, right) => Some(negated_if(true, compare(left, BinaryOperator::Spaceship, right))),
        Expr::IsNotDistinctFrom(left, right) => Some(compare(left, BinaryOperator::Spaceship, right)),
        Expr::Like { expr: value, .. } | Expr::ILike { expr: value, .. } => {
            let mut like = expression.clone();
            if let Expr::Like { expr, .. } | Expr::ILike { expr, .. } = &mut like {
                **expr = from_template("spark_string(_1)", &[value])?;
            }
            Some(like)
        }
        Expr::RLike { negated, expr, pattern, .. } => {
            Some(negated_if(*negated, from_template("regexp_like(_1, _2)", &[expr, pattern])?))
        }
        Expr::UnaryOp { op: UnaryOperator::BangNot, expr } => Some(negated_if(true, *expr.clone())),
        _ => None,
    })
}

/// Rewrites a scalar subquery, a `CASE`, a negation, a cast or a call.
fn adapt_value(expression: &Expr) -> Outcome<Option<Expr>> {
    Ok(match expression {
        // A scalar subquery without a row is null, but DataFusion assumes that it is not if its column never is.
        Expr::Subquery(_) => Some(exactly(expression)?),
        Expr::Case { .. } => {
            let mut case = expression.clone();
            if let Expr::Case { operand, conditions, .. } = &mut case
                && let Some(value) = operand.take()
            {
                for when in conditions {
                    when.condition = compare(&value, BinaryOperator::Eq, &when.condition);
                }
            }
            Some(marked(case))
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for: Some(length) } => Some(from_template(
            "overlay(_1 PLACING _2 FROM _3 FOR CASE WHEN _4 < 0 THEN length(_2) ELSE _4 END)",
            &[expr, overlay_what, overlay_from, length],
        )?),
        // A negation would set the sign bit of a NaN.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if !matches!(**expr, Expr::Value(_) | Expr::Interval(_)) => {
            Some(exactly(expression)?)
        }
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type: DataType::String(None), ..
        } => Some(from_template("spark_string(_1)", &[expr])?),
        Expr::Cast { expr, .. } if **expr != Expr::value(Value::Null) => {
            Some(from_template("exactly(_1, _2)", &[expression, expr])?)
        }
        Expr::Function(function) => adapt_call(expression, function)?,
        _ => None,
    })
}

/// Checks that a function is supported, and translates its call where that is needed.
fn adapt_call(call: &Expr, function: &Function) -> Outcome<Option<Expr>> {
    let Some((name, arguments)) = as_call(call) else { return Ok(None) };
    let has_clauses = match &function.args {
        FunctionArguments::List(list) => list.duplicate_treatment.is_some() || !list.clauses.is_empty(),
        _ => false,
    };
    if has_clauses && IGNORE_DISTINCT.contains(&name.as_str()) {
        return Err(format!("{name} takes no DISTINCT here"));
    }
    let has_branches = common_type::FUNCTIONS.iter().any(|(own, _)| *own == name);
    let Some(template) = look_up(&name, arguments.len())? else {
        if has_branches {
            return Ok(Some(marked(call.clone())));
        }
        // `nullif` leaves the values of a struct or map under its null, and `exactly` removes them.
        let is_wrapped = name == "nullif" || MAKE_NANS.contains(&name.as_str());
        return is_wrapped.then(|| exactly(call)).transpose();
    };
    if has_clauses || function.filter.is_some() || function.over.is_some() {
        return Err(format!("{name} takes no DISTINCT, FILTER or OVER here"));
    }
    let translated = from_template(template, &arguments)?;
    Ok(Some(if has_branches { marked(translated) } else { translated }))
}

fn compare(left: &Expr, operator: BinaryOperator, right: &Expr) -> Expr {
    binary(left.clone(), operator, right.clone())
}

fn negated_if(negated: bool, test: Expr) -> Expr {
    if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(enclosed(test)) } } else { test }
}

/// Wraps an expression in the function that the optimizer cannot look through.
fn exactly(expression: &Expr) -> Outcome<Expr> {
    from_template("exactly(_1)", &[expression])
}

/// Parses SQL, and puts the arguments in place of `_1`, `_2` and so on.
fn from_template(text: &str, arguments: &[&Expr]) -> Outcome<Expr> {
    let mut expression = parse(text, Parser::parse_expr)?;
    rewrite(&mut expression, |part| {
        let Expr::Identifier(name) = part else { return Outcome::Ok(None) };
        let position = name.value.strip_prefix('_').and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
        Ok(position.and_then(|position| arguments.get(position)).map(|argument| enclosed(Expr::clone(argument))))
    })?;
    Ok(enclosed(expression))
}
