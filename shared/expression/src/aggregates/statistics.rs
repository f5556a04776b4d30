//! Variances, covariances and percentiles.

use super::aggregate::Aggregate;
use super::reducer::Reducer;
use crate::call::{Call, DOUBLE, NUMBER, Parameter};
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

// These are the positions in the state of `Reducer::Moments`.
const COUNT: usize = 0;
const X_SQUARES: usize = 3;
const Y_SQUARES: usize = 4;
const PRODUCTS: usize = 5;

/// Gathers the moments of the first and the last argument.
fn moments(call: Call) -> Analyzed<Aggregate> {
    let last = call.count().saturating_sub(1);
    let state = call.gives(Type::tuple([const { Type::Double }; 6]), move |own| {
        let (x, y) = (own.real(0), own.real(last));
        // A value has no deviation from itself, unless it is infinite or NaN.
        Value::from_iter([1.0, x, y, x * 0.0 + 0.0, y * 0.0 + 0.0, x * 0.0 * y + 0.0])
    })?;
    Ok(Aggregate::new(state, Reducer::Moments))
}

/// Divides a sum by the count less `correction`, which is 1 for a sample.
fn per_row(state: &Value, position: usize, correction: f64) -> Option<f64> {
    Some(state.at(COUNT).real() - correction).filter(|own| *own > 0.0).map(|rows| state.at(position).real() / rows)
}

pub fn variance(call: Call, correction: f64, finish: fn(f64) -> f64) -> Analyzed<Aggregate> {
    let name = call.name;
    moments(call.of(&[DOUBLE])?)?
        .then(name, Type::Double, move |own| Ok(per_row(own, X_SQUARES, correction).map(finish)))
}

pub fn covariance(call: Call, correction: f64) -> Analyzed<Aggregate> {
    let name = call.name;
    moments(call.of(&[DOUBLE, DOUBLE])?)?.then(name, Type::Double, move |own| Ok(per_row(own, PRODUCTS, correction)))
}

pub fn correlation(call: Call) -> Analyzed<Aggregate> {
    moments(call.of(&[DOUBLE, DOUBLE])?)?.then("corr", Type::Double, |own| {
        let spread = (own.at(X_SQUARES).real() * own.at(Y_SQUARES).real()).sqrt();
        Ok((own.at(COUNT).real() > 1.0 && spread != 0.0).then(|| own.at(PRODUCTS).real() / spread))
    })
}

pub fn percentile(call: Call) -> Analyzed<Aggregate> {
    if call.count() == 3 || call.type_at(0).is_interval() {
        return Err(unsupported(
            format!("{} with frequencies or of intervals", call.name),
            "give it one number for each row",
        ));
    }
    let data_type = if matches!(call.type_at(1), Type::Array(_)) { Type::array(Type::Double) } else { Type::Double };
    let call = call.of(&[NUMBER, Parameter::Exactly(data_type.clone())])?;
    let wanted = call.constant(1)?;
    let is_share = |own: &Value| matches!(own, Value::Real(0.0..=1.0));
    if !(is_share(&wanted) || (!wanted.list().is_empty() && wanted.list().iter().all(is_share))) {
        return Err("a percentile lies between 0 and 1".to_owned());
    }
    let [value, shares] = call.split()?;
    let state = Call::new("percentile", [value.cast(&Type::Double)?])
        .gives(Type::array(Type::Double), |own| vec![own.get(0).clone()])?;
    let values = Aggregate::new(state, Reducer::Concatenate);
    let result: Expression = Call::new("percentile", [values.result, shares]).gives(data_type, |own| {
        let mut sorted = own.list(0).to_vec();
        sorted.sort_by(Value::compare);
        match own.get(1) {
            Value::List(shares) => shares.iter().map(|share| interpolate(&sorted, share.real())).collect(),
            share => Value::from(interpolate(&sorted, share.real())),
        }
    })?;
    Ok(Aggregate { result, ..values })
}

fn interpolate(sorted: &[Value], share: f64) -> Option<f64> {
    let position = (sorted.len() as f64 - 1.0) * share;
    let (lower, higher) = (sorted.get(position.floor() as usize)?, sorted.get(position.ceil() as usize)?);
    Some(match lower.equals(higher) {
        true => lower.real(),
        false => (position.ceil() - position) * lower.real() + (position - position.floor()) * higher.real(),
    })
}
