//! Sums and averages.

use bigdecimal::BigDecimal;

use super::aggregate::Aggregate;
use super::reducer::Reducer;
use crate::call::{Call, NUMBER};
use crate::decimal;
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::types::{MOST_DIGITS, Type};
use crate::value::Value;

/// Spark computes in doubles the average of a decimal with at most this many digits.
const DIGITS_AVERAGED_AS_DOUBLES: u8 = 11;

fn of_number(call: Call) -> Analyzed<Call> {
    if call.type_at(0).is_interval() {
        return Err(unsupported(
            format!("{} of intervals", call.name),
            "count days with datediff, or seconds with timestampdiff",
        ));
    }
    call.of(&[NUMBER])
}

fn or_null<T>(outcome: Outcome<T>, is_try: bool) -> Outcome<Option<T>> {
    if is_try { Ok(outcome.ok()) } else { outcome.map(Some) }
}

pub fn sum(call: Call, is_try: bool) -> Analyzed<Aggregate> {
    let call = of_number(call)?;
    let name = call.name;
    let total = match call.type_at(0) {
        Type::Decimal(precision, scale) => Type::bounded_decimal(precision + 10, scale),
        Type::Float | Type::Double => Type::Double,
        _ => Type::Long,
    };
    // Spark starts from zero, so no sum is -0.0.
    let term = |own: &Value| if let Value::Real(real) = own { Value::Real(real + 0.0) } else { own.clone() };
    let checked = {
        let total = total.clone();
        move |own: &Value| {
            if total.is_decimal() { decimal::within(own.unscaled(), &total).map(Value::from) } else { Ok(own.clone()) }
        }
    };
    if !is_try {
        let state = call.gives(total.clone(), move |own| term(own.get(0)))?;
        return Aggregate::new(state, Reducer::Sum).then(name, total, checked);
    }
    let state =
        call.gives(Type::tuple([total.clone(), Type::Boolean]), move |own| Value::pair(term(own.get(0)), false))?;
    Aggregate::new(state, Reducer::TrySum)
        .then(name, total, move |own| Ok(checked(own.at(0)).ok().filter(|_| !own.at(1).is_true())))
}

pub fn average(call: Call, is_try: bool) -> Analyzed<Aggregate> {
    let call = of_number(call)?;
    let name = call.name;
    let mean = |own: &Value| own.at(0).real() / own.at(1).integer() as f64;
    let in_doubles = Type::tuple([Type::Double, Type::Long]);
    let Type::Decimal(precision, scale) = call.type_at(0) else {
        let state = call.cast_all(&Type::Double)?.gives(in_doubles, |own| Value::pair(own.real(0) + 0.0, 1))?;
        return Aggregate::new(state, Reducer::Sum).then(name, Type::Double, move |own| Ok(mean(own)));
    };
    let result = Type::bounded_decimal(precision + 4, scale + 4);
    if precision <= DIGITS_AVERAGED_AS_DOUBLES {
        let state = call.gives(in_doubles, |own| Value::pair(own.get(0).unscaled() as f64, 1))?;
        return Aggregate::new(state, Reducer::Sum).then(name, result.clone(), move |own| {
            let real = Value::Real(mean(own) / 10_f64.powi(scale.into()));
            decimal::fit(&decimal::of_number(&real, &Type::Double).unwrap_or_default(), &result)
        });
    }
    // The sum and the count are a pair inside the pair of `TrySum`.
    let sum_and_count = Type::tuple([Type::Decimal(MOST_DIGITS, scale), Type::Long]);
    let state = call.gives(Type::tuple([sum_and_count, Type::Boolean]), |own| {
        Value::pair(Value::pair(own.get(0).clone(), 1), false)
    })?;
    Aggregate::new(state, Reducer::TrySum).then(name, result.clone(), move |own| {
        let (total, count) =
            (decimal::exact(own.at(0).at(0).unscaled(), scale), BigDecimal::from(own.at(0).at(1).integer()));
        let mean = decimal::fit(&decimal::quotient(&total, &count, i64::from(result.scale()) + 1), &result);
        or_null(if own.at(1).is_true() { Err(Failure::Overflow) } else { mean }, is_try)
    })
}
