//! Three-valued logic and conditional expressions. Each evaluates only the operands that decide its value, so an
//! earlier operand can keep a later one from failing.

use std::borrow::Cow;

use crate::call::{BOOLEAN, Call, value_at};
use crate::coercion::common_type;
use crate::error::Analyzed;
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

pub fn and(operands: Vec<Expression>) -> Analyzed<Expression> {
    connect(Call::new("AND", operands), false)
}

pub fn or(operands: Vec<Expression>) -> Analyzed<Expression> {
    connect(Call::new("OR", operands), true)
}

/// Joins conditions so that one with the `decisive` value decides.
fn connect(call: Call, decisive: bool) -> Analyzed<Expression> {
    call.of_many(&[], &BOOLEAN)?.lazily(Type::Boolean, move |operands, row| {
        let mut result = Value::Boolean(!decisive);
        for operand in operands {
            match *operand.value(row)? {
                Value::Boolean(own) if own == decisive => return Ok(decisive.into()),
                Value::Null => result = Value::Null,
                _ => {}
            }
        }
        Ok(result)
    })
}

pub fn not(operand: Expression) -> Analyzed<Expression> {
    Call::new("NOT", [operand]).of(&[BOOLEAN])?.gives(Type::Boolean, |own| !own.get(0).is_true())
}

pub fn is_null(operand: Expression) -> Expression {
    operand.mapped("IS NULL", Type::Boolean, |own| Ok(own.is_null().into()))
}

/// Refuses an expression that is no condition.
pub fn condition(expression: Expression) -> Analyzed<Expression> {
    match &expression.data_type {
        Type::Boolean | Type::Null => expression.cast(&Type::Boolean),
        other => Err(format!("a condition must give a boolean, and this one gives {other}")),
    }
}

pub fn case(branches: Vec<(Expression, Expression)>, otherwise: Option<Expression>) -> Analyzed<Expression> {
    let otherwise = otherwise.unwrap_or(Expression::null(Type::Null));
    let results = branches.iter().map(|(_, result)| result).chain([&otherwise]);
    let common = common_type(results.map(|own| &own.data_type)).map_err(|cause| format!("in CASE, {cause}"))?;
    let mut arguments = Vec::new();
    for (when, result) in branches {
        if when.data_type != Type::Boolean {
            return Err(format!("a condition must give a boolean, and this one gives {}", when.data_type));
        }
        arguments.extend([when, result.cast(&common)?]);
    }
    arguments.push(otherwise.cast(&common)?);
    Ok(choose(arguments, common))
}

/// Builds a `CASE` from its conditions and results in turn, followed by the result if none holds.
fn choose(arguments: Vec<Expression>, data_type: Type) -> Expression {
    Expression::operation("CASE", arguments, data_type, |arguments, row| {
        for branch in arguments.chunks(2) {
            match branch {
                [when, _] if !when.value(row)?.is_true() => {}
                [.., result] => return Ok(result.value(row)?.into_owned()),
                [] => {}
            }
        }
        Ok(Value::Null)
    })
}

pub fn coalesce(choices: Vec<Expression>) -> Analyzed<Expression> {
    let call = Call::new("coalesce", choices).in_common_type()?;
    let data_type = call.type_at(0);
    call.lazily(data_type, |choices, row| {
        for choice in choices {
            let value = choice.value(row)?;
            if !value.is_null() {
                return Ok(value.into_owned());
            }
        }
        Ok(Value::Null)
    })
}

/// Makes a condition true where it would fail, so that it may be tried on rows that an earlier one would keep from it.
pub fn true_on_failure(condition: Expression) -> Expression {
    Expression::operation("true on failure", vec![condition], Type::Boolean, |arguments, row| {
        Ok(value_at(arguments, 0, row).map_or(true.into(), Cow::into_owned))
    })
}

/// Splits a condition at its `AND`s.
pub fn conjuncts(condition: &Expression) -> Vec<Expression> {
    match condition.as_operation() {
        Some(("AND", operands)) => operands.iter().flat_map(conjuncts).collect(),
        _ => vec![condition.clone()],
    }
}

/// Lists the expressions of which a `CASE` or a `coalesce` gives one. Any other expression is its own only branch.
pub fn branches(expression: &Expression) -> Vec<&Expression> {
    match expression.as_operation() {
        Some(("CASE", arguments)) => arguments.chunks(2).filter_map(<[_]>::last).flat_map(branches).collect(),
        Some(("coalesce", choices)) => choices.iter().flat_map(branches).collect(),
        _ => vec![expression],
    }
}

/// Removes the operands and branches that constants rule out, so that their columns need not be read.
pub fn without_dead_branches(expression: &Expression) -> Expression {
    let expression = expression.with_arguments(without_dead_branches);
    match expression.as_operation() {
        Some((name @ ("AND" | "OR"), operands)) => {
            let is = |own: &Expression, value: bool| own.constant() == Some(&value.into());
            let open = Vec::from_iter(operands.iter().filter(|own| !is(own, name == "AND")));
            match (operands.iter().find(|own| is(own, name == "OR")), &open[..]) {
                (Some(deciding), _) | (None, &[deciding]) => deciding.clone(),
                _ => expression,
            }
        }
        Some(("CASE", arguments)) => {
            let mut live = Vec::new();
            for branch in arguments.chunks(2) {
                match (branch, branch.first().and_then(Expression::constant)) {
                    ([_, result], Some(when)) if when.is_true() => {
                        live.push(result.clone());
                        break;
                    }
                    ([_, _], Some(_)) => {}
                    _ => live.extend_from_slice(branch),
                }
            }
            match &live[..] {
                [only] => only.clone(),
                _ => choose(live, expression.data_type.clone()),
            }
        }
        _ => expression,
    }
}
