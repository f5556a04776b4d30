//! The common type to which Spark casts the branches of a `CASE`, the sides of a union, and the like.

use crate::error::Analyzed;
use crate::types::Type;

/// The integers and floats, each of which widens to those after it.
const BY_WIDTH: [Type; 6] = [Type::Byte, Type::Short, Type::Int, Type::Long, Type::Float, Type::Double];

/// Finds the common type of several. If one is a string, numbers and times become strings too.
pub fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>) -> Analyzed<Type> {
    let mut types = Vec::from_iter(types);
    // Two types can each go with a string and not with each other, so the strings come first.
    types.sort_by_key(|own| !has_text(own));
    reduce(types, with_text)
}

/// Finds the common type of several, without making strings of the others.
pub fn common_type_without_text<'a>(types: impl IntoIterator<Item = &'a Type>) -> Analyzed<Type> {
    reduce(types, wider)
}

fn reduce<'a>(types: impl IntoIterator<Item = &'a Type>, widen: fn(&Type, &Type) -> Option<Type>) -> Analyzed<Type> {
    types.into_iter().try_fold(Type::Null, |common, next| {
        widen(&common, next).ok_or_else(|| format!("{common} and {next} have no common type; CAST one of them"))
    })
}

fn has_text(data_type: &Type) -> bool {
    match data_type {
        Type::Array(element) => has_text(element),
        other => *other == Type::String,
    }
}

/// Finds the type that holds both of two, where neither a decimal nor a string must be made.
pub fn tightest(one: &Type, other: &Type) -> Option<Type> {
    let width = |own: &Type| BY_WIDTH.iter().position(|listed| listed == own);
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (Type::Null, own) | (own, Type::Null) => Some(own.clone()),
        (decimal @ Type::Decimal(precision, scale), integer) | (integer, decimal @ Type::Decimal(precision, scale))
            if integer.is_integral() =>
        {
            (precision - scale >= integer.digits()?.0).then(|| decimal.clone())
        }
        _ if one.is_numeric() => BY_WIDTH.get(width(one)?.max(width(other)?)).cloned(),
        _ if one.is_datetime() && other.is_datetime() => {
            Some(if [one, other].contains(&&Type::Timestamp) { Type::Timestamp } else { Type::TimestampNtz })
        }
        (Type::YearMonth(a, b), Type::YearMonth(c, d)) => Some(Type::YearMonth(*a.min(c), *b.max(d))),
        (Type::DayTime(a, b), Type::DayTime(c, d)) => Some(Type::DayTime(*a.min(c), *b.max(d))),
        _ => nested(one, other, tightest),
    }
}

fn wider(one: &Type, other: &Type) -> Option<Type> {
    tightest(one, other).or_else(|| of_numbers(one, other)).or_else(|| nested(one, other, wider))
}

fn with_text(one: &Type, other: &Type) -> Option<Type> {
    match (one, other) {
        (Type::String, own) | (own, Type::String) if own.is_atomic() => {
            (!matches!(own, Type::Boolean | Type::Binary)).then_some(Type::String)
        }
        _ => wider(one, other).or_else(|| nested(one, other, with_text)),
    }
}

/// Finds the common type of a decimal and another number.
pub fn of_numbers(one: &Type, other: &Type) -> Option<Type> {
    let ((precision, scale), (other_precision, other_scale)) = one.digits().zip(other.digits())?;
    if one.is_floating() || other.is_floating() {
        return Some(Type::Double);
    }
    let common_scale = scale.max(other_scale);
    Some(Type::bounded_decimal((precision - scale).max(other_precision - other_scale) + common_scale, common_scale))
}

fn nested(one: &Type, other: &Type, widen: fn(&Type, &Type) -> Option<Type>) -> Option<Type> {
    match (one, other) {
        (Type::Array(one), Type::Array(other)) => Some(Type::array(widen(one, other)?)),
        (Type::Map(key, value), Type::Map(other_key, other_value)) => {
            Some(Type::map(widen(key, other_key)?, widen(value, other_value)?))
        }
        (Type::Struct(fields), Type::Struct(others)) if fields.len() == others.len() => {
            let field = |((name, one), (other_name, other)): (&(String, Type), &(String, Type))| {
                Some((name.clone(), widen(one, other).filter(|_| name.to_lowercase() == other_name.to_lowercase())?))
            };
            Some(Type::Struct(fields.iter().zip(others.iter()).map(field).collect::<Option<_>>()?))
        }
        _ => None,
    }
}
