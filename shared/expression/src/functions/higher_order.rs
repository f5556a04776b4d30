//! Functions that apply a lambda to the members of an array or a map.

use super::maps::{checked_map, map_type};
use crate::call::{ANY, ARRAY, Call, MAP, value_at};
use crate::error::{Analyzed, Outcome};
use crate::expression::{Expression, Row};
use crate::operators::condition;
use crate::types::Type;
use crate::value::Value;

/// The lambdas among a call's arguments, which can be analyzed once the types of their variables are known.
pub struct Lambdas<'a> {
    /// The number of variables that each lambda names.
    pub arities: Vec<usize>,
    /// Analyzes the body of the lambda at a position, with variables of these types.
    pub body: &'a mut dyn FnMut(usize, &[Type]) -> Analyzed<Expression>,
}

type HigherOrderFunction = (&'static str, fn(Call, Lambdas<'_>) -> Analyzed<Expression>);

pub const FUNCTIONS: &[HigherOrderFunction] = &[
    ("transform", |call, lambdas| {
        let (call, body) = over_array(call, lambdas, 2)?;
        let data_type = Type::array(body.data_type.clone());
        for_each(call, body, data_type, |_, results| results.collect())
    }),
    ("filter", |call, lambdas| over_array(call, lambdas, 2).and_then(keep_matching)),
    ("exists", |call, lambdas| quantify(over_array(call, lambdas, 1)?, true)),
    ("forall", |call, lambdas| quantify(over_array(call, lambdas, 1)?, false)),
    ("aggregate reduce", aggregate),
    ("zip_with", zip_with),
    ("map_filter", |call, lambdas| over_map(call, lambdas).and_then(keep_matching)),
    ("transform_keys", |call, lambdas| {
        let (call, body) = over_map(call, lambdas)?;
        body.text_rules.require_bytewise("transform_keys")?;
        let data_type = map_type(body.data_type.clone(), call.type_at(0).member(1))?;
        for_each(call, body, data_type, |entries, keys| {
            checked_map(
                keys.zip(entries)
                    .map(|(key, entry)| Ok(Value::pair(key?, entry.at(1).clone())))
                    .collect::<Outcome<_>>()?,
            )
        })
    }),
    ("transform_values", |call, lambdas| {
        let (call, body) = over_map(call, lambdas)?;
        let data_type = Type::map(call.type_at(0).member(0), body.data_type.clone());
        for_each(call, body, data_type, |entries, values| {
            values.zip(entries).map(|(value, entry)| Ok(Value::pair(entry.at(0).clone(), value?))).collect()
        })
    }),
];

fn wrong_lambda(call: &Call) -> String {
    format!("the lambda of {} has the wrong number of variables", call.name)
}

/// Analyzes a lambda over an element and, if it may have two variables, its index.
fn over_array(call: Call, lambdas: Lambdas<'_>, most_variables: usize) -> Analyzed<(Call, Expression)> {
    let call = call.of(&[ARRAY])?;
    if !matches!(lambdas.arities[..], [count] if count <= most_variables) {
        return Err(wrong_lambda(&call));
    }
    let body = (lambdas.body)(0, &[call.type_at(0).member(0), Type::Int])?;
    Ok((call, body))
}

fn over_map(call: Call, lambdas: Lambdas<'_>) -> Analyzed<(Call, Expression)> {
    let call = call.of(&[MAP])?;
    if lambdas.arities != [2] {
        return Err(wrong_lambda(&call));
    }
    let body = (lambdas.body)(0, &[call.type_at(0).member(0), call.type_at(0).member(1)])?;
    Ok((call, body))
}

/// Evaluates the argument at a position as a lambda's body, with further variables.
fn apply<const COUNT: usize>(
    arguments: &[Expression],
    position: usize,
    row: Row<'_>,
    own: [Value; COUNT],
) -> Outcome<Value> {
    let variables = Vec::from_iter(row.variables.iter().cloned().chain(own));
    Ok(value_at(arguments, position, Row { variables: &variables, ..row })?.into_owned())
}

/// Finishes a call that makes its result of the members and of the lambda's value for each, which is computed on demand.
fn for_each(
    mut call: Call,
    body: Expression,
    data_type: Type,
    finish: impl Fn(&[Value], &mut dyn Iterator<Item = Outcome<Value>>) -> Outcome<Value> + Send + Sync + 'static,
) -> Analyzed<Expression> {
    let is_map = matches!(call.type_at(0), Type::Map(..));
    call.arguments.push(body);
    call.lazily(data_type, move |arguments, row| {
        let Value::List(members) = &*value_at(arguments, 0, row)? else { return Ok(Value::Null) };
        let mut results = members.iter().enumerate().map(|(index, member)| {
            let own =
                if is_map { [member.at(0).clone(), member.at(1).clone()] } else { [member.clone(), index.into()] };
            apply(arguments, 1, row, own)
        });
        finish(members, &mut results)
    })
}

fn keep_matching((call, body): (Call, Expression)) -> Analyzed<Expression> {
    let data_type = call.type_at(0);
    for_each(call, condition(body)?, data_type, |members, results| {
        results
            .zip(members)
            .filter_map(|(result, member)| result.map(|own| own.is_true().then(|| member.clone())).transpose())
            .collect()
    })
}

/// Joins the lambda's values by `OR` if true is `decisive`, and otherwise by `AND`.
fn quantify((call, body): (Call, Expression), decisive: bool) -> Analyzed<Expression> {
    for_each(call, condition(body)?, Type::Boolean, move |_, results| {
        let mut outcome = Value::Boolean(!decisive);
        for result in results {
            match result? {
                Value::Boolean(own) if own == decisive => return Ok(decisive.into()),
                Value::Null => outcome = Value::Null,
                _ => {}
            }
        }
        Ok(outcome)
    })
}

fn aggregate(call: Call, lambdas: Lambdas<'_>) -> Analyzed<Expression> {
    let mut call = call.of(&[ARRAY, ANY])?;
    if !matches!(lambdas.arities[..], [2] | [2, 1]) {
        return Err(wrong_lambda(&call));
    }
    let state = call.type_at(1);
    let merge = (lambdas.body)(0, &[state.clone(), call.type_at(0).member(0)])?;
    if merge.data_type != state && merge.data_type != Type::Null {
        return Err(format!(
            "{} starts from {state}, but its lambda gives {}; CAST one of them",
            call.name, merge.data_type
        ));
    }
    let finish = (lambdas.arities.len() == 2).then(|| (lambdas.body)(1, std::slice::from_ref(&state))).transpose()?;
    let data_type = finish.as_ref().map_or(state, |own| own.data_type.clone());
    call.arguments.extend([merge].into_iter().chain(finish));
    call.lazily(data_type, |arguments, row| {
        let Value::List(elements) = &*value_at(arguments, 0, row)? else { return Ok(Value::Null) };
        let start = value_at(arguments, 1, row)?.into_owned();
        let end =
            elements.iter().try_fold(start, |state, element| apply(arguments, 2, row, [state, element.clone()]))?;
        if arguments.len() == 4 { apply(arguments, 3, row, [end]) } else { Ok(end) }
    })
}

fn zip_with(call: Call, lambdas: Lambdas<'_>) -> Analyzed<Expression> {
    if call.type_at(1) == Type::Null {
        return Err(call.misfit());
    }
    let mut call = call.of(&[ARRAY, ARRAY])?;
    if lambdas.arities != [2] {
        return Err(wrong_lambda(&call));
    }
    let body = (lambdas.body)(0, &[call.type_at(0).member(0), call.type_at(1).member(0)])?;
    let data_type = Type::array(body.data_type.clone());
    call.arguments.push(body);
    call.lazily(data_type, |arguments, row| {
        let left @ Value::List(_) = &*value_at(arguments, 0, row)? else { return Ok(Value::Null) };
        let right @ Value::List(_) = &*value_at(arguments, 1, row)? else { return Ok(Value::Null) };
        let indexes = 0..left.list().len().max(right.list().len());
        indexes.map(|index| apply(arguments, 2, row, [left.at(index).clone(), right.at(index).clone()])).collect()
    })
}
