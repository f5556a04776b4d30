//! Functions on maps, and those that make structs.

use std::collections::BTreeSet;

use crate::call::{ANY, ARRAY, Call, Function, MAP, ONLY_TEXT};
use crate::coercion::{common_type, common_type_without_text};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::Expression;
use crate::regex::Pattern;
use crate::types::Type;
use crate::value::{Exact, Value};

pub const FUNCTIONS: &[Function] = &[
    ("map", map),
    ("map_keys", |call| one_side(call, 0)),
    ("map_values", |call| one_side(call, 1)),
    ("map_entries", |call| {
        let call = call.of(&[MAP])?;
        let fields = [("key".to_owned(), call.type_at(0).member(0)), ("value".to_owned(), call.type_at(0).member(1))];
        call.gives(Type::array(Type::Struct(fields.into())), |own| own.get(0).clone())
    }),
    ("map_contains_key", |call| {
        let common = common_type_without_text(&[call.type_at(0).member(0), call.type_at(1)]).ok();
        let common = common.filter(|_| !call.types().contains(&Type::Null)).ok_or_else(|| call.misfit())?;
        let types = [Type::map(common.clone(), call.type_at(0).member(1)), common];
        call.of(&[MAP, ANY])?
            .cast_each(&types)?
            .gives(Type::Boolean, |own| own.list(0).iter().any(|entry| entry.at(0).equals(own.get(1))))
    }),
    ("map_from_arrays", |call| {
        let call = call.of(&[ARRAY, ARRAY])?;
        let data_type = map_type(call.type_at(0).member(0), call.type_at(1).member(0))?;
        call.tries(data_type, |own| match own.list(0).len() == own.list(1).len() {
            true => checked_map(
                own.list(0)
                    .iter()
                    .zip(own.list(1))
                    .map(|(key, value)| Value::pair(key.clone(), value.clone()))
                    .collect(),
            ),
            false => Err(Failure::invalid("a map's keys and values differ in number")),
        })
    }),
    ("map_from_entries", |call| match call.type_at(0).member(0) {
        entry @ Type::Struct(_) if entry.members().len() == 2 => {
            call.of(&[ARRAY])?.tries(map_type(entry.member(0), entry.member(1))?, |own| {
                (!own.list(0).iter().any(Value::is_null)).then(|| checked_map(own.list(0).to_vec())).transpose()
            })
        }
        _ => Err(call.misfit()),
    }),
    ("map_concat", |call| {
        if !call.types().iter().all(|own| matches!(own, Type::Map(..))) {
            return Err(call.misfit());
        }
        let call = call.in_common_type()?;
        let data_type = if call.count() == 0 { Type::map(Type::String, Type::String) } else { call.type_at(0) };
        call.sees_nulls(data_type, |own| {
            (!own.iter().any(Value::is_null))
                .then(|| checked_map(own.iter().flat_map(Value::list).cloned().collect()))
                .transpose()
        })
    }),
    ("str_to_map", str_to_map),
    ("named_struct", named_struct),
    // The analyzer names the fields of `struct` after its arguments, and calls `named_struct`.
    ("struct", |call| call.of(&[]).and_then(named_struct)),
];

pub fn map_type(key: Type, value: Type) -> Analyzed<Type> {
    if key.is_orderable() { Ok(Type::map(key, value)) } else { Err(format!("a map cannot have keys of type {key}")) }
}

/// Makes a map of pairs. A key that is null or repeated is an error.
pub fn checked_map(entries: Vec<Value>) -> Outcome<Value> {
    let mut keys = BTreeSet::new();
    match entries.iter().all(|entry| !entry.at(0).is_null() && keys.insert(Exact(entry.at(0)))) {
        true => Ok(Value::List(entries)),
        false => Err(Failure::invalid("a map has a key that is null or repeated")),
    }
}

fn map(call: Call) -> Analyzed<Expression> {
    let types = call.types();
    if types.len() % 2 == 1 {
        return Err("map takes keys and values in turn".to_owned());
    }
    let pair = [common_type(types.iter().step_by(2))?, common_type(types.iter().skip(1).step_by(2))?];
    let call = call.cast_each(&Vec::from_iter(pair.iter().cycle().take(types.len()).cloned()))?;
    let mut constants = call.arguments.iter().step_by(2).filter_map(Expression::constant).filter(|own| !own.is_null());
    let mut seen = BTreeSet::new();
    if types.iter().step_by(2).any(|own| *own == Type::Null) || constants.any(|own| !seen.insert(Exact(own))) {
        return Err(unsupported("a map with a key that is null or repeated", "give each key once"));
    }
    let [key, value] = pair;
    call.sees_nulls(map_type(key, value)?, |own| {
        checked_map(Vec::from_iter(own.iter().cloned()).chunks(2).map(|entry| Value::List(entry.to_vec())).collect())
    })
}

fn one_side(call: Call, side: usize) -> Analyzed<Expression> {
    let call = call.of(&[MAP])?;
    let data_type = Type::array(call.type_at(0).member(side));
    call.gives(data_type, move |own| Value::from_iter(own.list(0).iter().map(|entry| entry.at(side).clone())))
}

fn str_to_map(call: Call) -> Analyzed<Expression> {
    let call = call.or_default(1, ",").or_default(2, ":").of(&[ONLY_TEXT; 3])?;
    let (between, within) = (call.compiled(1, Pattern::new)?, call.compiled(2, Pattern::new)?);
    call.tries(Type::map(Type::String, Type::String), move |own| {
        let (between, within) = (between.get(own)?, within.get(own)?);
        let entries = between.split(own.text(0), -1)?.into_iter().map(|entry| {
            let mut parts = within.split(entry.text(), 2)?.into_iter();
            Ok(Value::pair(parts.next(), parts.next()))
        });
        checked_map(entries.collect::<Outcome<_>>()?)
    })
}

fn named_struct(call: Call) -> Analyzed<Expression> {
    let field = |pair: &[Expression]| match pair {
        [name, value] if let Some(Value::Text(name)) = name.constant() => {
            Ok((name.to_string(), value.data_type.clone()))
        }
        _ => Err("named_struct takes names in quotes and values in turn".to_owned()),
    };
    let data_type = Type::Struct(call.arguments.chunks(2).map(field).collect::<Analyzed<_>>()?);
    call.sees_nulls(data_type, |own| Ok(Value::from_iter(own.iter().skip(1).step_by(2).cloned())))
}
