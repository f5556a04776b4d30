//! Functions on arrays.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::conditional::first_extreme;
use crate::call::{ANY, ARRAY, Arguments, Call, Function, INT, INTEGRAL, ONLY_TEXT, Parameter, repetitions, value_at};
use crate::coercion::{common_type_without_text, tightest};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::Expression;
use crate::operators::subscript;
use crate::types::Type;
use crate::value::{Exact, Value};

pub const FUNCTIONS: &[Function] = &[
    ("array", |call| {
        let call = call.in_common_type()?;
        let data_type = Type::array(call.type_at(0));
        call.sees_nulls(data_type, |own| Ok(Value::from_iter(own.iter().cloned())))
    }),
    // Outside ANSI mode, the size of a null is -1.
    ("size cardinality", |call| {
        let collection = Parameter::Only(
            |own| matches!(own, Type::Array(_) | Type::Map(..)),
            Type::array(Type::Null),
            "an array or a map",
        );
        call.of(&[collection])?
            .sees_nulls(Type::Int, |own| Ok(if own.get(0).is_null() { -1 } else { own.list(0).len() as i64 }))
    }),
    ("array_size", |call| call.of(&[ARRAY])?.gives(Type::Int, |own| own.list(0).len())),
    ("element_at try_element_at", element_at),
    ("get", |call| {
        not_bare_null(call)?.of(&[ARRAY, INTEGRAL])?.split().and_then(|[array, index]| subscript(array, index))
    }),
    ("slice", |call| {
        let call = call.of(&[ARRAY, INT, INT])?.counting_from_one(1)?;
        call.requiring(2, |length| length >= 0, "a length that is not negative")?.like_first(slice)
    }),
    ("sequence", sequence),
    ("array_contains", |call| {
        let common = common_type_without_text(&[call.type_at(0).member(0), call.type_at(1)]).ok();
        let is_typed = !call.types().contains(&Type::Null);
        with_element(call, common.filter(|_| is_typed))?.gives(Type::Boolean, |own| {
            let is_found = own.list(0).iter().any(|element| element.equals(own.get(1)));
            (is_found || !own.list(0).iter().any(Value::is_null)).then_some(is_found)
        })
    }),
    ("array_position", |call| {
        with_like_element(call)?.gives(Type::Long, |own| {
            own.list(0).iter().position(|element| element.equals(own.get(1))).map_or(0, |index| index + 1)
        })
    }),
    ("array_remove", |call| {
        with_like_element(call)?
            .like_first(|own| Ok(own.list(0).iter().filter(|element| !element.equals(own.get(1))).cloned().collect()))
    }),
    ("array_append", |call| extended(call, Vec::push)),
    ("array_prepend", |call| extended(call, |elements, new| elements.insert(0, new))),
    ("array_compact", |call| {
        call.of(&[ARRAY])?
            .like_first(|own| Ok(own.list(0).iter().filter(|element| !element.is_null()).cloned().collect()))
    }),
    ("array_repeat", |call| {
        let data_type = Type::array(call.type_at(0));
        call.of(&[ANY, Parameter::Only(|own| *own == Type::Int, Type::Int, "int")])?.lazily(
            data_type,
            |arguments, row| {
                let Value::Integer(count) = *value_at(arguments, 1, row)? else { return Ok(Value::Null) };
                let element = value_at(arguments, 0, row)?.into_owned();
                let count = repetitions(count, element.size())?;
                Ok(Value::List(vec![element; count]))
            },
        )
    }),
    ("flatten", |call| match call.type_at(0) {
        Type::Array(inner) if matches!(*inner, Type::Array(_)) => {
            call.of(&[ARRAY])?.gives(Type::clone(&inner), |own| {
                let arrays = own.list(0);
                (!arrays.iter().any(Value::is_null))
                    .then(|| Value::from_iter(arrays.iter().flat_map(Value::list).cloned()))
            })
        }
        _ => Err(call.misfit()),
    }),
    ("array_join", array_join),
    ("array_max", |call| extreme(call, Ordering::Greater)),
    ("array_min", |call| extreme(call, Ordering::Less)),
    ("sort_array", |call| {
        let call = call.or_default(1, true);
        if call.type_at(1) != Type::Boolean || !call.arguments.iter().skip(1).all(Expression::is_literal) {
            return Err("the order of sort_array must be true or false".to_owned());
        }
        orderable(call.of(&[ARRAY, ANY])?)?.like_first(|own| {
            Ok(sorted(
                own.list(0),
                |one, other| if own.get(1).is_true() { one.compare_exactly(other) } else { other.compare(one) },
            ))
        })
    }),
    ("array_sort", |call| {
        orderable(not_bare_null(call)?.of(&[ARRAY])?)?.like_first(|own| {
            Ok(sorted(own.list(0), |one, other| one.is_null().cmp(&other.is_null()).then_with(|| one.compare(other))))
        })
    }),
    ("array_distinct", |call| orderable(call.of(&[ARRAY])?)?.like_first(|own| Ok(distinct(own.list(0))))),
    ("array_union", |call| of_two(call)?.like_first(|own| Ok(distinct(own.list(0).iter().chain(own.list(1)))))),
    ("array_intersect", |call| of_two(call)?.like_first(|own| Ok(distinct(by_membership(own, true))))),
    ("array_except", |call| of_two(call)?.like_first(|own| Ok(distinct(by_membership(own, false))))),
    ("arrays_overlap", |call| {
        of_two(call)?.gives(Type::Boolean, |own| {
            let overlaps = by_membership(own, true).any(|element| !element.is_null());
            let is_unknown = own.iter().all(|array| !array.list().is_empty())
                && own.iter().flat_map(Value::list).any(Value::is_null);
            (overlaps || !is_unknown).then_some(overlaps)
        })
    }),
];

/// Refuses a bare `NULL` for the collection, as Spark does in some functions.
pub fn not_bare_null(call: Call) -> Analyzed<Call> {
    if call.type_at(0) == Type::Null { Err(call.misfit()) } else { Ok(call) }
}

fn orderable(call: Call) -> Analyzed<Call> {
    if call.type_at(0).is_orderable() { Ok(call) } else { Err(call.misfit()) }
}

/// Casts an array's elements and a value to one type.
fn with_element(call: Call, common: Option<Type>) -> Analyzed<Call> {
    let common = common.filter(Type::is_orderable).ok_or_else(|| call.misfit())?;
    call.of(&[ARRAY, ANY])?.cast_each(&[Type::array(common.clone()), common])
}

fn with_like_element(call: Call) -> Analyzed<Call> {
    let common = tightest(&call.type_at(0).member(0), &call.type_at(1)).filter(|_| call.type_at(0) != Type::Null);
    with_element(call, common)
}

fn of_two(call: Call) -> Analyzed<Call> {
    let are_arrays = call.count() == 2 && call.types().iter().all(|own| matches!(own, Type::Array(_)));
    let common = tightest(&call.type_at(0), &call.type_at(1)).filter(|_| are_arrays).ok_or_else(|| call.misfit())?;
    orderable(call.cast_all(&common)?)
}

fn extended(call: Call, add: fn(&mut Vec<Value>, Value)) -> Analyzed<Expression> {
    let common = tightest(&call.type_at(0).member(0), &call.type_at(1)).ok_or_else(|| call.misfit())?;
    let data_type = Type::array(common.clone());
    let call = not_bare_null(call)?.of(&[ARRAY, ANY])?.cast_each(&[data_type.clone(), common])?;
    call.lazily(data_type, move |arguments, row| {
        let Value::List(mut elements) = value_at(arguments, 0, row)?.into_owned() else { return Ok(Value::Null) };
        add(&mut elements, value_at(arguments, 1, row)?.into_owned());
        Ok(Value::List(elements))
    })
}

fn sequence(call: Call) -> Analyzed<Expression> {
    if call.types().iter().any(Type::is_datetime) {
        return Err(unsupported(
            "a sequence of dates or times",
            "write transform(sequence(0, n), i -> date_add(d, i))",
        ));
    }
    let call = call.in_common_type()?;
    if !(2..=3).contains(&call.count()) || !call.type_at(0).is_integral() {
        return Err(call.misfit());
    }
    let data_type = Type::array(call.type_at(0));
    call.tries(data_type, |own| {
        let (first, span) = (own.get(0).unscaled(), own.get(1).unscaled() - own.get(0).unscaled());
        let step = if own.get(2).is_null() { span.signum() } else { own.get(2).unscaled() };
        if span != 0 && step.signum() != span.signum() {
            return Err(Failure::invalid("the step of a sequence does not lead to its end"));
        }
        let count = (span.checked_div(step).unwrap_or(0) + 1).try_into().unwrap_or(i64::MAX);
        let count = repetitions(count, size_of::<Value>())? as i128;
        Ok(Value::from_iter((0..count).map(|index| (first + index * step) as i64)))
    })
}

fn element_at(call: Call) -> Analyzed<Expression> {
    let collection = call.type_at(0);
    match &collection {
        Type::Map(key, value) => {
            let common = tightest(key, &call.type_at(1)).ok_or_else(|| call.misfit())?;
            let call = call.cast_each(&[Type::map(common.clone(), Type::clone(value)), common])?;
            call.split().and_then(|[map, key]| subscript(map, key))
        }
        Type::Array(_) if call.type_at(1).bits().is_some_and(|bits| bits <= 32) => {
            call.of(&[ARRAY, INT])?.counting_from_one(1)?.tries(collection.member(0), |own| {
                Ok(start_of(own.list(0), own.integer(1))?.and_then(|index| own.list(0).get(index)).cloned())
            })
        }
        _ => Err(call.misfit()),
    }
}

/// Turns a position that counts from 1, or from the end if it is negative, into an index.
fn start_of(elements: &[Value], position: i64) -> Outcome<Option<usize>> {
    match position {
        0 => Err(Failure::invalid("an array's positions count from 1, and one is 0")),
        1.. => Ok(Some(position as usize - 1)),
        _ => Ok(elements.len().checked_sub(position.unsigned_abs() as usize)),
    }
}

fn slice(own: Arguments<'_>) -> Outcome<Value> {
    let start = start_of(own.list(0), own.integer(1))?.unwrap_or(usize::MAX);
    let length = usize::try_from(own.integer(2)).map_err(|_| Failure::invalid("the length of a slice is negative"))?;
    Ok(own.list(0).iter().skip(start).take(length).cloned().collect())
}

fn array_join(call: Call) -> Analyzed<Expression> {
    let parameters = [Parameter::Exactly(Type::array(Type::String)), ONLY_TEXT, ONLY_TEXT];
    let count = call.count().clamp(2, 3);
    call.of(parameters.split_at(count).0)?.gives(Type::String, |own| {
        let elements = own.list(0).iter().map(|element| if element.is_null() { own.get(2) } else { element });
        Vec::from_iter(elements.filter(|element| !element.is_null()).map(Value::text)).join(own.text(1))
    })
}

fn extreme(call: Call, wanted: Ordering) -> Analyzed<Expression> {
    let call = orderable(call.of(&[ARRAY])?)?;
    let data_type = call.type_at(0).member(0);
    call.gives(data_type, move |own| first_extreme(own.list(0).iter(), wanted))
}

fn sorted(elements: &[Value], order: impl FnMut(&Value, &Value) -> Ordering) -> Value {
    let mut elements = elements.to_vec();
    elements.sort_by(order);
    Value::List(elements)
}

fn distinct<'a>(elements: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut seen = BTreeSet::new();
    elements.into_iter().filter(|element| seen.insert(Exact(element))).cloned().collect()
}

/// The elements of the first array that are, or are not, in the second.
fn by_membership(own: Arguments<'_>, is_member: bool) -> impl Iterator<Item = &Value> {
    let others = BTreeSet::from_iter(own.list(1).iter().map(Exact));
    own.list(0).iter().filter(move |element| others.contains(&Exact(element)) == is_member)
}
