//! Functions that choose among their arguments, test them or cast them.

use std::cmp::Ordering;

use crate::call::{Call, Function, Parameter, value_at};
use crate::coercion::common_type_without_text;
use crate::error::Analyzed;
use crate::expression::Expression;
use crate::literals::check_special_time;
use crate::operators::{Comparison, case, coalesce, compare, condition, is_null, not};
use crate::types::Type;
use crate::value::Value;

const REAL: Parameter = Parameter::Like(Type::is_floating, Type::Double);

pub const FUNCTIONS: &[Function] = &[
    ("coalesce", |call| if call.count() == 0 { Err(call.misfit()) } else { coalesce(call.arguments) }),
    ("ifnull nvl", |call| coalesce(call.split::<2>()?.into())),
    ("if", |call| {
        call.split().and_then(|[test, then, otherwise]| case(vec![(condition(test)?, then)], Some(otherwise)))
    }),
    ("nvl2", |call| {
        let [value, present, absent] = call.split()?;
        case(vec![(not(is_null(value))?, present)], Some(absent))
    }),
    ("nullif", |call| {
        let [value, other] = call.split()?;
        let null = Expression::null(value.data_type.clone());
        case(vec![(compare(Comparison::Equal, value.clone(), other)?, null)], Some(value))
    }),
    ("equal_null", |call| call.split().and_then(|[one, other]| compare(Comparison::NotDistinct, one, other))),
    ("isnull", |call| call.split().map(|[value]| is_null(value))),
    ("isnotnull", |call| call.split().and_then(|[value]| not(is_null(value)))),
    ("isnan", |call| call.of(&[REAL])?.sees_nulls(Type::Boolean, |own| Ok(own.real(0).is_nan()))),
    ("nanvl", nanvl),
    ("greatest", |call| extreme(call, Ordering::Greater)),
    ("least", |call| extreme(call, Ordering::Less)),
    ("string boolean binary tinyint smallint int bigint float double decimal date timestamp", |call| {
        let to = Type::parse(call.name)?;
        let [value] = call.split()?;
        check_special_time(&value, &to)?;
        value.cast(&to)
    }),
];

fn nanvl(call: Call) -> Analyzed<Expression> {
    let keeps_float = call.type_at(0) == Type::Float && matches!(call.type_at(1), Type::Float | Type::Null);
    let data_type = if keeps_float { Type::Float } else { Type::Double };
    call.of(&[REAL, REAL])?.cast_all(&data_type)?.lazily(data_type, |arguments, row| {
        let value = value_at(arguments, 0, row)?;
        Ok(if value.real().is_nan() { value_at(arguments, 1, row)? } else { value }.into_owned())
    })
}

fn extreme(call: Call, wanted: Ordering) -> Analyzed<Expression> {
    let common = common_type_without_text(&call.types()).ok().filter(|own| own.is_orderable() && call.count() > 1);
    let common = common.ok_or_else(|| call.misfit())?;
    call.cast_all(&common)?.sees_nulls(common, move |own| Ok(first_extreme(own.iter(), wanted)))
}

/// The first of the greatest or least values that are not null.
pub fn first_extreme<'a>(values: impl Iterator<Item = &'a Value>, wanted: Ordering) -> Option<Value> {
    values
        .filter(|own| !own.is_null())
        .reduce(|best, own| if own.compare(best) == wanted { own } else { best })
        .cloned()
}
