//! Functions that round.

use bigdecimal::RoundingMode;

use crate::call::{Call, DOUBLE, Function, INT, NUMBER, Parameter};
use crate::decimal::{self, FARTHEST_DIGIT};
use crate::error::{Analyzed, Outcome};
use crate::expression::Expression;
use crate::types::{MOST_DIGITS, Type};
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("round", |call| round(call.or_default(1, 0).of(&[NUMBER, INT])?, RoundingMode::HalfUp)),
    ("bround", |call| round(call.or_default(1, 0).of(&[NUMBER, INT])?, RoundingMode::HalfEven)),
    ("rint", |call| call.of(&[DOUBLE])?.gives(Type::Double, |own| own.real(0).round_ties_even())),
    ("ceil ceiling", |call| towards(call, RoundingMode::Ceiling, f64::ceil)),
    ("floor", |call| towards(call, RoundingMode::Floor, f64::floor)),
];

fn round(call: Call, mode: RoundingMode) -> Analyzed<Expression> {
    let digits = call.constant(1)?.integer().clamp(-FARTHEST_DIGIT, FARTHEST_DIGIT);
    let from = call.type_at(0);
    let to = match from {
        Type::Decimal(precision, scale) => {
            // Rounding up can take one more digit.
            let whole = i64::from(precision - scale) + 1;
            let kept = digits.clamp(0, scale.into());
            Type::Decimal((whole.max(1 - digits) + kept).min(MOST_DIGITS.into()) as u8, kept as u8)
        }
        _ => from.clone(),
    };
    call.tries(to.clone(), move |own| rounded(own.get(0), &from, &to, digits, mode))
}

fn rounded(value: &Value, from: &Type, to: &Type, digits: i64, mode: RoundingMode) -> Outcome<Value> {
    let Some(number) = decimal::of_number(value, from) else { return Ok(value.clone()) };
    let number = number.with_scale_round(digits.min(number.fractional_digit_count()), mode);
    Ok(match to {
        Type::Float | Type::Double => decimal::to_real(&number, to).into(),
        Type::Decimal(..) => decimal::fit(&number, to)?.into(),
        _ => decimal::integer_within(decimal::fit(&number, &Type::Decimal(MOST_DIGITS, 0))?, to)?.into(),
    })
}

fn towards(call: Call, mode: RoundingMode, of_real: fn(f64) -> f64) -> Analyzed<Expression> {
    if call.count() == 2 {
        if call.type_at(1) != Type::Int || call.constant(1)?.is_null() {
            return Err(call.misfit());
        }
        return round(call.of(&[Parameter::AnyDecimal, INT])?, mode);
    }
    let call = call.of(&[Parameter::Like(|own| own.is_decimal() || *own == Type::Long, Type::Double)])?;
    match call.type_at(0) {
        from @ Type::Decimal(precision, scale) => {
            let to = Type::bounded_decimal(precision - scale + u8::from(scale > 0), 0);
            call.tries(to.clone(), move |own| rounded(own.get(0), &from, &to, 0, mode))
        }
        Type::Long => call.gives(Type::Long, |own| own.integer(0)),
        // As in Spark, also in its ANSI mode, a double past the range of a long gives the nearest long, and NaN gives 0.
        _ => call.gives(Type::Long, move |own| of_real(own.real(0)) as i64),
    }
}
