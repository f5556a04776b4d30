//! Arithmetic on dates, timestamps and intervals.

use bigdecimal::BigDecimal;

use crate::call::{ANY, ANY_TIMESTAMP, Call, DATE, NUMBER, Parameter};
use crate::coercion::tightest;
use crate::decimal::{self, integer_within};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::Expression;
use crate::time::{MICROS_PER_DAY, add_months, add_months_to_timestamp, day_of, midnight};
use crate::types::{MOST_DIGITS, Type, Unit};
use crate::value::Value;

fn is_duration(data_type: &Type) -> bool {
    data_type.is_interval() || *data_type == Type::Calendar
}

pub fn add(left: Expression, right: Expression) -> Analyzed<Expression> {
    let swaps = !is_duration(&right.data_type) && (is_duration(&left.data_type) || left.data_type != Type::Date);
    shift(if swaps { Call::new("+", [right, left]) } else { Call::new("+", [left, right]) }, 1)
}

pub fn subtract(left: Expression, right: Expression) -> Analyzed<Expression> {
    let call = Call::new("-", [left, right]);
    let (left, right) = (call.type_at(0), call.type_at(1));
    if !is_duration(&right) && (left.is_timestamp() || right.is_timestamp()) {
        if left == Type::String || right == Type::String {
            return Err(format!("{}; write TIMESTAMP before the text", call.misfit()));
        }
        let difference = Type::DayTime(Unit::Day, Unit::Second);
        return call
            .of(&[ANY_TIMESTAMP, ANY_TIMESTAMP])?
            .tries(difference, |times| times.integer(0).checked_sub(times.integer(1)).ok_or(Failure::Overflow));
    }
    if right == Type::Date {
        let difference = Type::DayTime(Unit::Day, Unit::Day);
        return call.of(&[DATE, DATE])?.tries(difference, |dates| midnight(dates.integer(0) - dates.integer(1)));
    }
    shift(call, -1)
}

/// Moves the first argument by the second, forwards or backwards.
fn shift(call: Call, sign: i64) -> Analyzed<Expression> {
    let (start, step) = (call.type_at(0), call.type_at(1));
    match (&start, &step) {
        (Type::Date, Type::DayTime(Unit::Day, Unit::Day)) => {
            call.gives(start, move |own| (own.integer(0) + sign * (own.integer(1) / MICROS_PER_DAY)) as i32)
        }
        (Type::Date, Type::YearMonth(..)) => {
            call.tries(start, move |own| add_months(own.integer(0), sign * own.integer(1)))
        }
        (Type::Date, Type::Calendar) => {
            call.tries(start, move |own| moved(midnight(own.integer(0))?, own.get(1), &step, sign).map(day_of))
        }
        (Type::Date, _) if step != Type::String && !is_duration(&step) => add_days(call, sign),
        (Type::String, Type::DayTime(..) | Type::Calendar) | (Type::Null, Type::Calendar) => {
            shift(call.cast_each(&[Type::Timestamp, step])?, sign)?.cast(&start)
        }
        _ if start.is_datetime() && is_duration(&step) => {
            let call = call.of(&[ANY_TIMESTAMP, ANY])?;
            let result = call.type_at(0);
            call.tries(result, move |own| moved(own.integer(0), own.get(1), &step, sign))
        }
        (Type::Calendar, Type::Calendar) => call.tries(start, move |own| {
            let parts = own.list(0).iter().zip(own.list(1)).zip([Type::Int, Type::Int, Type::Long]);
            parts.map(|((one, other), width)| sum(one, other, sign, &width)).collect::<Outcome<Value>>()
        }),
        _ => {
            let common = tightest(&start, &step).filter(Type::is_interval).ok_or_else(|| call.misfit())?;
            call.cast_all(&common)?.tries(common.clone(), move |own| sum(own.get(0), own.get(1), sign, &common))
        }
    }
}

fn sum(one: &Value, other: &Value, sign: i64, data_type: &Type) -> Outcome<i64> {
    integer_within(one.unscaled() + i128::from(sign) * other.unscaled(), data_type)
}

fn moved(micros: i64, step: &Value, step_type: &Type, sign: i64) -> Outcome<i64> {
    let (months, duration) = match step_type {
        Type::YearMonth(..) => (step.integer(), 0),
        Type::DayTime(..) => (0, step.unscaled()),
        _ => (step.at(0).integer(), step.at(1).unscaled() * i128::from(MICROS_PER_DAY) + step.at(2).unscaled()),
    };
    let start = if months == 0 { micros } else { add_months_to_timestamp(micros, sign * months)? };
    integer_within(i128::from(start) + i128::from(sign) * duration, &Type::Long)
}

/// Adds days to a date. As in Spark, also in its ANSI mode, a date past the year five million wraps around.
pub fn add_days(call: Call, sign: i64) -> Analyzed<Expression> {
    let is_constant_text = call.type_at(1) == Type::String && call.constant(1).is_ok();
    let days = match is_constant_text {
        true => Parameter::Exactly(Type::Int),
        false => Parameter::Only(|own| own.bits().is_some_and(|bits| bits <= 32), Type::Int, "an INT of days"),
    };
    call.of(&[DATE, days])?.gives(Type::Date, move |own| (own.integer(0) + sign * own.integer(1)) as i32)
}

/// Multiplies or divides an interval by a number, rounding half up.
pub fn scale(left: Expression, right: Expression, divides: bool) -> Analyzed<Expression> {
    let arguments = if divides || is_duration(&left.data_type) { [left, right] } else { [right, left] };
    let call = Call::new(if divides { "/" } else { "*" }, arguments);
    let result = match call.type_at(0) {
        Type::YearMonth(..) => Type::YearMonth(Unit::Year, Unit::Month),
        Type::DayTime(..) => Type::DayTime(Unit::Day, Unit::Second),
        Type::Calendar => return Err(unsupported("scaling the result of make_interval", "scale its arguments")),
        _ => return Err(call.misfit()),
    };
    let call = call.of(&[ANY, NUMBER])?;
    let scale = call.type_at(1).scale();
    call.tries(result.clone(), move |own| {
        let whole = match *own.get(1) {
            Value::Real(factor) => {
                let amount = own.integer(0) as f64;
                let scaled = if divides { amount / factor } else { amount * factor };
                Some(scaled.round() as i128).filter(|_| scaled.is_finite()).ok_or(Failure::Overflow)?
            }
            ref factor if divides && factor.unscaled() == 0 => {
                return Err(Failure::invalid("an interval is divided by zero"));
            }
            ref factor => {
                let (amount, factor) = (BigDecimal::from(own.integer(0)), decimal::exact(factor.unscaled(), scale));
                let scaled = if divides { decimal::quotient(&amount, &factor, 1) } else { amount * factor };
                decimal::fit(&scaled, &Type::Decimal(MOST_DIGITS, 0))?
            }
        };
        integer_within(whole, &result)
    })
}
