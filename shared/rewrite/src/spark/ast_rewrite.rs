//! From Spark's SQL to DataFusion's, as far as that needs no types.

use headgate_core::policy::parse;
use headgate_core::policy::syntax::{as_call, binary, enclosed, joined, rewrite};
use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, FunctionArguments, UnaryOperator, Value, VisitMut};
use sqlparser::parser::Parser;

use super::common_type::{self, marked};
use super::query_visitor::Names;
use super::supported_functions::look_up;

/// They would count duplicates all the same.
const IGNORE_DISTINCT: [&str; 2] = ["collect_list", "try_sum"];

/// They can give a NaN whose sign is set, which `exactly` clears.
const MAKE_NANS: [&str; 9] = ["acos", "asin", "cos", "mod", "negative", "pmod", "pow", "power", "sin"];

type Outcome<T> = Result<T, String>;

pub fn adapt(tree: &mut impl VisitMut) -> Outcome<()> {
    if let Some(problem) = tree.visit(&mut Names::default()).break_value() {
        return Err(problem);
    }
    rewrite(tree, adapted)
}

/// Comparisons become plain operators, where the planner can give them the column's type.
fn adapted(expression: &Expr) -> Outcome<Option<Expr>> {
    let compare = |left: &Expr, op, right: &Expr| binary(left.clone(), op, right.clone());
    let negated_if = |negated: bool, test: Expr| match negated {
        true => Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(enclosed(test)) },
        false => test,
    };
    Ok(match expression {
        Expr::InList { expr, list, negated } => {
            let choices = list.iter().map(|choice| compare(expr, BinaryOperator::Eq, choice));
            let any = joined(choices.collect(), &BinaryOperator::Or).map(|test| filled("exactly(_1)", &[&test]));
            any.transpose()?.map(|test| negated_if(*negated, test))
        }
        Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { op: BinaryOperator::Or, .. }) => {
            Some(filled("exactly(_1)", &[inner])?)
        }
        // It is null without a row, though DataFusion takes it for never null if its column is.
        Expr::Subquery(_) => Some(filled("exactly(_1)", &[expression])?),
        // DataFusion would compare a column with itself where both sides read one table. Spark has neither.
        Expr::AnyOp { .. } | Expr::AllOp { .. } => {
            return Err(
                "a comparison with ANY or ALL is not supported; write it with IN, EXISTS, min or max".to_owned()
            );
        }
        Expr::Between { expr, negated, low, high } => {
            let (above, below) = (compare(expr, BinaryOperator::GtEq, low), compare(expr, BinaryOperator::LtEq, high));
            Some(negated_if(*negated, binary(above, BinaryOperator::And, below)))
        }
        Expr::IsDistinctFrom(left, right) => Some(negated_if(true, compare(left, BinaryOperator::Spaceship, right))),
        Expr::IsNotDistinctFrom(left, right) => Some(compare(left, BinaryOperator::Spaceship, right)),
        Expr::Case { .. } => {
            let mut case = expression.clone();
            if let Expr::Case { operand, conditions, .. } = &mut case
                && let Some(value) = operand.take()
            {
                conditions
                    .iter_mut()
                    .for_each(|when| when.condition = compare(&value, BinaryOperator::Eq, &when.condition));
            }
            Some(marked(case))
        }
        Expr::Like { expr: value, .. } | Expr::ILike { expr: value, .. } => {
            let mut like = expression.clone();
            if let Expr::Like { expr, .. } | Expr::ILike { expr, .. } = &mut like {
                **expr = filled("spark_string(_1)", &[value])?;
            }
            Some(like)
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for: Some(length) } => Some(filled(
            "overlay(_1 PLACING _2 FROM _3 FOR CASE WHEN _4 < 0 THEN length(_2) ELSE _4 END)",
            &[expr, overlay_what, overlay_from, length],
        )?),
        Expr::RLike { negated, expr, pattern, .. } => {
            Some(negated_if(*negated, filled("regexp_like(_1, _2)", &[expr, pattern])?))
        }
        // It would set a NaN's sign.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if !matches!(**expr, Expr::Value(_) | Expr::Interval(_)) => {
            Some(filled("exactly(_1)", &[expression])?)
        }
        Expr::UnaryOp { op: UnaryOperator::BangNot, expr } => Some(negated_if(true, *expr.clone())),
        Expr::Cast {
            kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type: DataType::String(None), ..
        } => Some(filled("spark_string(_1)", &[expr])?),
        Expr::Cast { expr, .. } if **expr != Expr::value(Value::Null) => {
            Some(filled("exactly(_1, _2)", &[expression, expr])?)
        }
        Expr::Function(function) if let Some((name, arguments)) = as_call(expression) => {
            let has_clauses = matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment.is_some() || !list.clauses.is_empty());
            if has_clauses && IGNORE_DISTINCT.contains(&name.as_str()) {
                return Err(format!("{name} takes no DISTINCT here"));
            }
            let has_branches = common_type::FUNCTIONS.iter().any(|(own, _)| *own == name);
            let Some(text) = look_up(&name, arguments.len())? else {
                if has_branches {
                    return Ok(Some(marked(expression.clone())));
                }
                // `nullif` leaves a struct's or a map's values under its null, where `exactly` removes them.
                let is_wrapped = name == "nullif" || MAKE_NANS.contains(&name.as_str());
                return is_wrapped.then(|| filled("exactly(_1)", &[expression])).transpose();
            };
            if has_clauses || function.filter.is_some() || function.over.is_some() {
                return Err(format!("{name} takes no DISTINCT, FILTER or OVER here"));
            }
            Some(filled(text, &arguments).map(|call| if has_branches { marked(call) } else { call })?)
        }
        _ => None,
    })
}

fn filled(text: &str, arguments: &[&Expr]) -> Outcome<Expr> {
    let mut expression = parse(text, Parser::parse_expr)?;
    rewrite(&mut expression, |part| {
        let Expr::Identifier(name) = part else { return Outcome::Ok(None) };
        let position = name.value.strip_prefix('_').and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
        Ok(position.and_then(|position| arguments.get(position)).map(|argument| enclosed(Expr::clone(argument))))
    })?;
    Ok(enclosed(expression))
}
