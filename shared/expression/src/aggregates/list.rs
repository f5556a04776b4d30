//! The list of aggregate functions.

use std::cmp::Ordering::{self, Greater, Less};

use super::aggregate::Aggregate;
use super::reducer::{Reducer, without_repeats};
use super::{statistics, sums};
use crate::call::{ANY, BOOLEAN, Call, INTEGRAL, ORDERABLE, Parameter};
use crate::error::Analyzed;
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

/// An aggregate function's names, and the way to analyze a call of it.
type AggregateFunction = (&'static str, fn(Call) -> Analyzed<Aggregate>);

const FUNCTIONS: &[AggregateFunction] = &[
    ("count", |call| count(call.of_many(&[ANY], &ANY)?.gives(Type::Long, |_| 1)?)),
    ("count_if", |call| count(call.of(&[BOOLEAN])?.gives(Type::Long, |own| i64::from(own.get(0).is_true()))?)),
    ("sum", |call| sums::sum(call, false)),
    ("try_sum", |call| sums::sum(call, true)),
    ("avg mean", |call| sums::average(call, false)),
    ("try_avg", |call| sums::average(call, true)),
    ("min", |call| of_one(call, ORDERABLE, Reducer::Extreme(Less))),
    ("max", |call| of_one(call, ORDERABLE, Reducer::Extreme(Greater))),
    ("min_by", |call| extreme_by(call, Less)),
    ("max_by", |call| extreme_by(call, Greater)),
    ("bool_and every", |call| of_one(call, BOOLEAN, Reducer::Extreme(Less))),
    ("bool_or any some", |call| of_one(call, BOOLEAN, Reducer::Extreme(Greater))),
    ("bit_and", |call| of_one(call, INTEGRAL, Reducer::BitAnd)),
    ("bit_or", |call| of_one(call, INTEGRAL, Reducer::BitOr)),
    ("bit_xor", |call| of_one(call, INTEGRAL, Reducer::BitXor)),
    ("collect_list array_agg", |call| collect(call.of(&[ANY])?, Reducer::Concatenate)),
    ("collect_set", |call| {
        let set = collect(call.of(&[ORDERABLE])?, Reducer::Unite)?;
        let data_type = set.result.data_type.clone();
        set.then("collect_set", data_type, |members| Ok(without_repeats(members.list().to_vec())))
    }),
    ("variance var_samp", |call| statistics::variance(call, 1.0, |own| own)),
    ("var_pop", |call| statistics::variance(call, 0.0, |own| own)),
    ("stddev std stddev_samp", |call| statistics::variance(call, 1.0, f64::sqrt)),
    ("stddev_pop", |call| statistics::variance(call, 0.0, f64::sqrt)),
    ("covar_samp", |call| statistics::covariance(call, 1.0)),
    ("covar_pop", |call| statistics::covariance(call, 0.0)),
    ("corr", statistics::correlation),
    ("median", |call| {
        let [value] = call.split()?;
        statistics::percentile(Call::new("median", [value, Expression::literal(0.5, Type::Double)]))
    }),
    ("percentile", statistics::percentile),
];

pub fn aggregate_function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().flat_map(|(names, _)| names.split_whitespace())
}

pub fn analyze_aggregate(name: &str, arguments: Vec<Expression>, is_distinct: bool) -> Analyzed<Aggregate> {
    let found =
        FUNCTIONS.iter().find_map(|(names, own)| Some((names.split_whitespace().find(|own| *own == name)?, own)));
    let (name, analyze) = found.ok_or_else(|| format!("{name} is no aggregate function"))?;
    if !matches!(name, "count" | "collect_list" | "array_agg") {
        arguments.iter().try_for_each(|argument| argument.text_rules.require_bytewise(name))?;
    }
    let plain = analyze(Call::new(name, arguments.clone()))?;
    if !is_distinct {
        return Ok(plain);
    }
    // Text is cast first, so that `'1'` and `'01'` count as one number.
    let parts = plain.state.parts();
    let cast = |argument: Expression| {
        let is_its_cast = |part: &&Expression| part.as_operation() == Some(("cast", std::slice::from_ref(&argument)));
        parts
            .iter()
            .copied()
            .find(is_its_cast)
            .filter(|_| argument.data_type == Type::String)
            .cloned()
            .unwrap_or(argument)
    };
    let arguments = Vec::from_iter(arguments.into_iter().map(cast));
    let stand_ins = arguments.iter().enumerate().map(|(position, argument)| match argument.constant() {
        Some(_) => argument.clone(),
        None => Expression::input(position, argument.data_type.clone()),
    });
    analyze(Call::new(name, Vec::from_iter(stand_ins)))?.over_distinct(arguments)
}

fn count(state: Expression) -> Analyzed<Aggregate> {
    Aggregate::new(state, Reducer::Sum).or(0.into())
}

fn of_one(call: Call, parameter: Parameter, reducer: Reducer) -> Analyzed<Aggregate> {
    call.of(&[parameter])?.split().map(|[state]| Aggregate::new(state, reducer))
}

fn extreme_by(call: Call, wanted: Ordering) -> Analyzed<Aggregate> {
    let call = call.of(&[ANY, ORDERABLE])?;
    let (name, value, key) = (call.name, call.type_at(0), call.type_at(1));
    let state = call.sees_nulls(Type::tuple([key, value.clone()]), |own| {
        Ok((!own.get(1).is_null()).then(|| Value::pair(own.get(1).clone(), own.get(0).clone())))
    })?;
    Aggregate::new(state, Reducer::ExtremeBy(wanted)).then(name, value, |pair| Ok(pair.at(1).clone()))
}

fn collect(call: Call, reducer: Reducer) -> Analyzed<Aggregate> {
    let data_type = Type::array(call.type_at(0));
    Aggregate::new(call.gives(data_type, |own| vec![own.get(0).clone()])?, reducer).or(Value::List(Vec::new()))
}
