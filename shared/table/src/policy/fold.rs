//! Constant folding: evaluates what a recipient's values already decide, so that equivalent policies look the same.

use headgate_sql::syntax::{as_call, as_text, as_truth, enclosed, truth};
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

/// Folds an expression whose parts are folded already. Returns `None` if it cannot be folded.
pub fn folded(expression: &Expr) -> Option<Expr> {
    match expression {
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => as_truth(expr).map(|value| truth(!value)),
        Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
            let decisive = *op == BinaryOperator::Or;
            match (as_truth(left), as_truth(right)) {
                (one, other) if one == Some(decisive) || other == Some(decisive) => Some(truth(decisive)),
                (Some(_), _) => Some(enclosed(*right.clone())),
                (_, Some(_)) => Some(enclosed(*left.clone())),
                _ => None,
            }
        }
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq), right } => {
            Some(truth((as_text(left)? == as_text(right)?) == (*op == BinaryOperator::Eq)))
        }
        Expr::InList { expr, list, negated } => {
            let choices: Vec<_> = list.iter().map(as_text).collect::<Option<_>>()?;
            Some(truth(choices.contains(&as_text(expr)?) != *negated))
        }
        Expr::Case { .. } => folded_case(expression.clone()),
        _ => match as_call(expression)? {
            (name, arguments)
                if name == "if"
                    && let [condition, then, otherwise] = arguments[..] =>
            {
                Some(enclosed(if as_truth(condition)? { then } else { otherwise }.clone()))
            }
            _ => None,
        },
    }
}

fn folded_case(mut case: Expr) -> Option<Expr> {
    let Expr::Case { operand, conditions, else_result, .. } = &mut case else { return None };
    let holds = |condition: &Expr| match operand.as_deref() {
        Some(operand) => Some(as_text(operand)? == as_text(condition)?),
        None => as_truth(condition),
    };
    if let Some(certain) = conditions.iter().position(|when| holds(&when.condition) == Some(true)) {
        *else_result = conditions.drain(certain..).next().map(|when| Box::new(when.result));
    }
    conditions.retain(|when| holds(&when.condition) != Some(false));
    if conditions.is_empty() {
        // Without an ELSE the result is a null, whose type only the branches tell.
        return else_result.take().map(|result| enclosed(*result));
    }
    Some(case)
}
