//! Mathematical functions. `libm` descends from the library that Java's `StrictMath` is defined by, so the last digit
//! agrees.

use std::f64::consts::{E, PI};

use super::strict_math;
use crate::call::{Call, DOUBLE, Function, INT, LONG, Parameter, value_at};
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::operators::{Arithmetic, arithmetic, negate};
use crate::types::Type;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("abs", |call| match call.type_at(0) {
        Type::Calendar => Err(call.misfit()),
        _ => negate(call, |own| own.unscaled() < 0 || own.real().is_sign_negative()),
    }),
    ("negative", |call| negate(call, |_| true)),
    ("positive", |call| negate(call, |_| false)),
    ("mod", |call| operator(call, Arithmetic::Remainder)),
    ("pmod", |call| operator(call, Arithmetic::PositiveRemainder)),
    ("try_add", |call| attempt(call, Arithmetic::Add)),
    ("try_subtract", |call| attempt(call, Arithmetic::Subtract)),
    ("try_multiply", |call| attempt(call, Arithmetic::Multiply)),
    ("try_divide", |call| attempt(call, Arithmetic::Divide)),
    ("sign signum", |call| {
        call.of(&[Parameter::Like(Type::is_interval, Type::Double)])?.gives(Type::Double, |own| match *own.get(0) {
            Value::Real(real) => {
                if real == 0.0 {
                    real
                } else {
                    real.signum()
                }
            }
            _ => own.integer(0).signum() as f64,
        })
    }),
    ("pi", |call| call.of(&[])?.gives(Type::Double, |_| PI)),
    ("e", |call| call.of(&[])?.gives(Type::Double, |_| E)),
    ("sqrt", |call| of_double(call, f64::sqrt)),
    ("cbrt", |call| of_double(call, strict_math::cbrt)),
    ("exp", |call| of_double(call, libm::exp)),
    ("expm1", |call| of_double(call, libm::expm1)),
    // Java leaves the last digit of these to the processor, and nearly always has the exact one, as the system does.
    ("sin", |call| of_double(call, f64::sin)),
    ("cos", |call| of_double(call, f64::cos)),
    ("tan", |call| of_double(call, f64::tan)),
    ("cot", |call| of_double(call, |own| 1.0 / own.tan())),
    ("sec", |call| of_double(call, |own| 1.0 / own.cos())),
    ("csc", |call| of_double(call, |own| 1.0 / own.sin())),
    ("asin", |call| of_double(call, libm::asin)),
    ("acos", |call| of_double(call, libm::acos)),
    ("atan", |call| of_double(call, libm::atan)),
    ("sinh", |call| of_double(call, strict_math::sinh)),
    ("cosh", |call| of_double(call, strict_math::cosh)),
    ("tanh", |call| of_double(call, strict_math::tanh)),
    ("degrees", |call| of_double(call, f64::to_degrees)),
    ("radians", |call| of_double(call, f64::to_radians)),
    ("atan2", |call| of_doubles(call, |y, x| strict_math::atan2(y + 0.0, x + 0.0))),
    ("hypot", |call| of_doubles(call, strict_math::hypot)),
    // Unlike C, Java gives no number for 1 to the power of NaN or infinity.
    ("pow power", |call| {
        of_doubles(
            call,
            |base, power| if base.abs() == 1.0 && !power.is_finite() { f64::NAN } else { libm::pow(base, power) },
        )
    }),
    ("ln", |call| logarithm(call, 0.0, strict_math::log)),
    ("log2", |call| logarithm(call, 0.0, |own| strict_math::log(own) / strict_math::log(2.0))),
    ("log10", |call| logarithm(call, 0.0, strict_math::log10)),
    ("log1p", |call| logarithm(call, -1.0, strict_math::log1p)),
    ("log", |call| match call.count() {
        1 => logarithm(call, 0.0, strict_math::log),
        _ => call.of(&[DOUBLE, DOUBLE])?.gives(Type::Double, |own| {
            (!(own.real(0) <= 0.0 || own.real(1) <= 0.0))
                .then(|| strict_math::log(own.real(1)) / strict_math::log(own.real(0)))
        }),
    }),
    ("factorial", |call| {
        call.of(&[INT])?
            .gives(Type::Long, |own| (0..=20).contains(&own.integer(0)).then(|| (1..=own.integer(0)).product::<i64>()))
    }),
    ("width_bucket", |call| {
        if call.type_at(0).is_interval() {
            return Err(unsupported("width_bucket of intervals", "count days with datediff"));
        }
        let call = call.of(&[DOUBLE, DOUBLE, DOUBLE, LONG])?;
        call.gives(Type::Long, |own| bucket(own.real(0), own.real(1), own.real(2), own.integer(3)))
    }),
];

fn operator(call: Call, operator: Arithmetic) -> Analyzed<Expression> {
    call.split().and_then(|[left, right]| arithmetic(operator, left, right))
}

/// Gives a null where the operator itself or its implicit casts fail. As in Spark, a failure inside an operand is
/// still one if both operands are numbers.
fn attempt(call: Call, operator: Arithmetic) -> Analyzed<Expression> {
    let operands = call.arguments.iter().enumerate().map(|(position, operand)| match operand.is_literal() {
        true => operand.clone(),
        false => Expression::input(position, operand.data_type.clone()),
    });
    let operation = self::operator(Call::new(call.name, Vec::from_iter(operands)), operator)?;
    let are_numbers = call.types().iter().all(Type::is_numeric);
    // A division looks at its divisor first.
    let order = if operator == Arithmetic::Divide { [1, 0] } else { [0, 1] };
    call.lazily(operation.data_type.clone(), move |arguments, row| {
        let mut operands = [Value::Null, Value::Null];
        for position in order {
            operands[position] = match value_at(arguments, position, row) {
                Err(failure) if are_numbers => return Err(failure),
                Ok(value) if !value.is_null() => value.into_owned(),
                _ => return Ok(Value::Null),
            };
            if order[0] == 1 && are_numbers && operands[1].unscaled() == 0 && operands[1].real() == 0.0 {
                return Ok(Value::Null);
            }
        }
        Ok(operation.evaluate(&operands).unwrap_or_default())
    })
}

fn of_double(call: Call, function: fn(f64) -> f64) -> Analyzed<Expression> {
    call.of(&[DOUBLE])?.gives(Type::Double, move |own| function(own.real(0)))
}

fn of_doubles(call: Call, function: fn(f64, f64) -> f64) -> Analyzed<Expression> {
    call.of(&[DOUBLE, DOUBLE])?.gives(Type::Double, move |own| function(own.real(0), own.real(1)))
}

/// A logarithm is null from its asymptote downwards.
fn logarithm(call: Call, asymptote: f64, function: fn(f64) -> f64) -> Analyzed<Expression> {
    call.of(&[DOUBLE])?.gives(Type::Double, move |own| {
        (own.real(0) > asymptote || own.real(0).is_nan()).then(|| function(own.real(0)))
    })
}

fn bucket(value: f64, start: f64, end: f64, count: i64) -> Option<i64> {
    let is_defined =
        (1..i64::MAX).contains(&count) && !value.is_nan() && start.is_finite() && end.is_finite() && start != end;
    let direction = (end - start).signum();
    is_defined.then(|| match value * direction {
        own if own < start * direction => 0,
        own if own >= end * direction => count + 1,
        _ => ((count as f64 * (value - start) / (end - start)) as i64).wrapping_add(1),
    })
}
