//! Arithmetic on numbers.

use bigdecimal::BigDecimal;

use super::operands::unify;
use super::temporal;
use crate::call::{Call, Parameter, value_at};
use crate::decimal::{self, exact, integer_within};
use crate::error::{Analyzed, Failure, Outcome};
use crate::expression::Expression;
use crate::types::{MOST_DIGITS, Type};
use crate::value::Value;

/// The fewest digits after the point that a decimal keeps when its result has too many digits.
const LEAST_SCALE: u8 = 6;

/// An arithmetic operator.
#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`, which cuts the quotient to a long.
    Quotient,
    Remainder,
    /// `pmod`, whose result is not negative for a positive divisor.
    PositiveRemainder,
}

use Arithmetic::{Add, Divide, Multiply, PositiveRemainder, Quotient, Remainder, Subtract};

pub fn arithmetic(operator: Arithmetic, left: Expression, right: Expression) -> Analyzed<Expression> {
    let is_temporal = |own: &Type| own.is_datetime() || own.is_interval() || *own == Type::Calendar;
    if is_temporal(&left.data_type) || is_temporal(&right.data_type) {
        match operator {
            Add => return temporal::add(left, right),
            Subtract => return temporal::subtract(left, right),
            Multiply | Divide => return temporal::scale(left, right, operator == Divide),
            _ => {}
        }
    }
    let call = operands(operator, left, right)?;
    let types = [call.type_at(0), call.type_at(1)];
    let result = result_type(operator, &types);
    let data_type = result.clone();
    if matches!(operator, Add | Subtract | Multiply) {
        return call.tries(data_type, move |values| apply(operator, values.get(0), values.get(1), &types, &result));
    }
    call.lazily(data_type, move |arguments, row| {
        let divisor = value_at(arguments, 1, row)?;
        if divisor.unscaled() == 0 && divisor.real() == 0.0 {
            return Ok(Value::Null);
        }
        let dividend = value_at(arguments, 0, row)?;
        if dividend.is_null() { Ok(Value::Null) } else { apply(operator, &dividend, &divisor, &types, &result) }
    })
}

fn operands(operator: Arithmetic, left: Expression, right: Expression) -> Analyzed<Call> {
    let name = match operator {
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        Divide => "/",
        Quotient => "DIV",
        Remainder => "%",
        PositiveRemainder => "pmod",
    };
    let misfit = Call::new(name, [left.clone(), right.clone()]).misfit();
    let has_decimal = left.data_type.is_decimal() || right.data_type.is_decimal();
    let is_in_doubles = operator == Divide && (left.data_type == Type::Null || !has_decimal);
    let are_null = left.data_type == Type::Null && right.data_type == Type::Null;
    let promote = |operand: Expression| match &operand.data_type {
        Type::String => operand.cast(&Type::Double),
        own if operator == Quotient && (own.is_integral() || are_null) => operand.cast(&Type::Long),
        own if are_null || (is_in_doubles && own.is_numeric()) => operand.cast(&Type::Double),
        _ => Ok(operand),
    };
    let call = unify(Call::new(name, [promote(left)?, promote(right)?]))?;
    let common = call.type_at(0);
    let fits = if operator == Quotient {
        common == Type::Long || common.is_decimal() || common.is_interval()
    } else {
        common.is_numeric()
    };
    if fits { Ok(call) } else { Err(misfit) }
}

fn result_type(operator: Arithmetic, types: &[Type; 2]) -> Type {
    let [Type::Decimal(precision, scale), Type::Decimal(other_precision, other_scale)] = *types else {
        return if operator == Quotient { Type::Long } else { types[0].clone() };
    };
    let (whole, other_whole) = (precision - scale, other_precision - other_scale);
    let (whole, scale) = match operator {
        Quotient => return Type::Long,
        Add | Subtract => (whole.max(other_whole) + 1, scale.max(other_scale)),
        Multiply => (whole + other_whole + 1, scale + other_scale),
        Divide => (whole + other_scale, LEAST_SCALE.max(scale + other_precision + 1)),
        Remainder | PositiveRemainder => (whole.min(other_whole), scale.max(other_scale)),
    };
    if whole + scale <= MOST_DIGITS {
        return Type::Decimal(whole + scale, scale);
    }
    Type::Decimal(MOST_DIGITS, MOST_DIGITS.saturating_sub(whole).max(scale.min(LEAST_SCALE)))
}

/// Computes with two values that are not null, of which a divisor is not zero.
fn apply(operator: Arithmetic, left: &Value, right: &Value, types: &[Type; 2], result: &Type) -> Outcome<Value> {
    match (left, right) {
        (Value::Real(left), Value::Real(right)) => {
            let rounded = |own: f64| if *result == Type::Float { f64::from(own as f32) } else { own };
            Ok(Value::Real(rounded(match operator {
                Add => left + right,
                Subtract => left - right,
                Multiply => left * right,
                Divide | Quotient => left / right,
                PositiveRemainder if left % right < 0.0 => rounded(left % right + right) % right,
                Remainder | PositiveRemainder => left % right,
            })))
        }
        (Value::Decimal(left), Value::Decimal(right)) => of_decimals(operator, *left, *right, types, result),
        _ => {
            let (left, right) = (left.unscaled(), right.unscaled());
            // The sum inside `pmod` wraps around in an int or a long.
            let wrapped = |own: i128| i128::from(if *result == Type::Int { (own as i32).into() } else { own as i64 });
            let whole = match operator {
                Add => Some(left + right),
                Subtract => Some(left - right),
                Multiply => Some(left * right),
                Divide | Quotient => left.checked_div(right),
                Remainder => left.checked_rem(right),
                PositiveRemainder => {
                    left.checked_rem(right).map(|own| if own < 0 { wrapped(own + right) % right } else { own })
                }
            };
            Ok(integer_within(whole.ok_or(Failure::Overflow)?, result)?.into())
        }
    }
}

fn of_decimals(operator: Arithmetic, left: i128, right: i128, types: &[Type; 2], result: &Type) -> Outcome<Value> {
    let [scale, other_scale] = types.each_ref().map(Type::scale);
    let without_rounding = match operator {
        Add if scale == other_scale && scale == result.scale() => left.checked_add(right),
        Subtract if scale == other_scale && scale == result.scale() => left.checked_sub(right),
        Multiply if scale + other_scale == result.scale() => left.checked_mul(right),
        _ => None,
    };
    if let Some(unscaled) = without_rounding {
        return Ok(decimal::within(unscaled, result)?.into());
    }
    let (left, right) = (exact(left, scale), exact(right, other_scale));
    let remainder = |own: &BigDecimal| own - decimal::quotient(own, &right, 0) * &right;
    let number = match operator {
        Add => left + right,
        Subtract => left - right,
        Multiply => left * right,
        Divide => decimal::quotient(&left, &right, i64::from(result.scale()) + 1),
        Quotient => {
            let whole = decimal::fit(&decimal::quotient(&left, &right, 0), &Type::Decimal(MOST_DIGITS, 0))?;
            return Ok(integer_within(whole, result)?.into());
        }
        PositiveRemainder if remainder(&left) < 0 => remainder(&(remainder(&left) + &right)),
        Remainder | PositiveRemainder => remainder(&left),
    };
    Ok(decimal::fit(&number, result)?.into())
}

/// Gives a number or an interval another sign, if `when` holds for it.
pub fn negate(call: Call, when: fn(&Value) -> bool) -> Analyzed<Expression> {
    let has_sign = |own: &Type| own.is_numeric() || own.is_interval() || *own == Type::Calendar;
    let call = call.of(&[Parameter::Like(has_sign, Type::Double)])?;
    let data_type = call.type_at(0);
    call.tries(data_type.clone(), move |values| match values.get(0) {
        own if !when(own) => Ok(own.clone()),
        Value::Real(own) => Ok(Value::Real(-own)),
        Value::Decimal(own) => Ok(Value::Decimal(-own)),
        Value::List(parts) => parts.iter().map(|part| integer_within(-part.unscaled(), &Type::Long)).collect(),
        own => Ok(integer_within(-own.unscaled(), &data_type)?.into()),
    })
}

pub fn bitwise(call: Call, combine: fn(i64, i64) -> i64) -> Analyzed<Expression> {
    let misfit = call.misfit();
    let call = unify(call)?;
    let common = if call.type_at(0) == Type::Null { Type::Int } else { call.type_at(0) };
    if !common.is_integral() {
        return Err(misfit);
    }
    call.gives(common, move |values| combine(values.integer(0), values.integer(1)))
}
