//! Which types can be cast to which.

use super::mode::CastMode;
use crate::coercion::common_type;
use crate::error::{Analyzed, unsupported};
use crate::types::Type;

pub fn check_cast(from: &Type, to: &Type, mode: CastMode) -> Analyzed<()> {
    let is_number = |own: &Type| own.is_numeric() || *own == Type::Boolean;
    let is_possible = match (from, to) {
        _ if from == to => true,
        (Type::Null, _) => true,
        (_, Type::String) => !from.contains(&|own| *own == Type::Variant),
        _ if (from.is_datetime() && is_number(to)) || (is_number(from) && to.is_datetime()) => {
            return Err(unsupported(
                "a cast between a time and a number",
                "write unix_seconds(t) or timestamp_seconds(n), or compare with a TIMESTAMP or DATE literal",
            ));
        }
        (Type::String, _) if is_number(to) || to.is_datetime() || *to == Type::Binary => true,
        (_, Type::Binary) => from.is_integral() && mode == CastMode::Strict,
        (Type::YearMonth(..), Type::YearMonth(..)) | (Type::DayTime(..), Type::DayTime(..)) => true,
        _ if from.is_interval() => to.is_integral() || to.is_decimal(),
        (Type::String, _) if to.is_interval() || *to == Type::Calendar => {
            return Err(unsupported("text as an interval", "write a literal, such as INTERVAL 30 DAYS"));
        }
        (Type::Array(_), Type::Array(_)) | (Type::Map(..), Type::Map(..)) | (Type::Struct(_), Type::Struct(_))
            if from.members().len() == to.members().len() =>
        {
            // Spark refuses a cast that could make a key null.
            let (key, new_key) = (from.member(0), to.member(0));
            let keeps_keys =
                new_key == Type::String || key == Type::Null || common_type([&key, &new_key]) == Ok(new_key);
            if matches!(from, Type::Map(..)) && !keeps_keys {
                return Err(unsupported("this cast of a map's keys", "write transform_keys"));
            }
            return from.members().into_iter().zip(to.members()).try_for_each(|(from, to)| check_cast(from, to, mode));
        }
        _ => (is_number(from) && is_number(to)) || (from.is_datetime() && to.is_datetime()),
    };
    if is_possible { Ok(()) } else { Err(format!("a value of type {from} cannot be cast to {to}")) }
}
