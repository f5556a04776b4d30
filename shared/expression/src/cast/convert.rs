//! Converts one value from one type to another.

use headgate_sql::excerpt;

use super::from_text;
use super::mode::CastMode;
use super::to_text::to_text;
use crate::decimal;
use crate::error::{Failure, Outcome};
use crate::time::{day_of, midnight};
use crate::types::{Type, Unit};
use crate::value::Value;

/// Converts a value. The cast must have passed [`super::check_cast`].
pub fn convert(value: &Value, from: &Type, to: &Type, mode: CastMode) -> Outcome<Value> {
    match converted(value, from, to, mode) {
        Err(Failure::Cast(_) | Failure::Overflow) if mode == CastMode::Try => Ok(Value::Null),
        Err(Failure::Overflow) => Err(Failure::Cast(format!("{} does not fit {to}", excerpt(to_text(value, from)?)))),
        outcome => outcome,
    }
}

fn converted(value: &Value, from: &Type, to: &Type, mode: CastMode) -> Outcome<Value> {
    let members = |value: &Value| -> Outcome<Value> {
        let types = from.members().into_iter().zip(to.members());
        value.list().iter().zip(types.cycle()).map(|(own, (from, to))| convert(own, from, to, mode)).collect()
    };
    Ok(match (from, to) {
        _ if value.is_null() || from == to => value.clone(),
        // TRY_CAST follows ANSI mode, which prints a decimal without an exponent.
        (Type::Decimal(_, scale), Type::String) if mode == CastMode::Try => {
            decimal::exact(value.unscaled(), *scale).to_plain_string().into()
        }
        (_, Type::String) => to_text(value, from)?.into(),
        (Type::String, _) => from_text::parse(value.text(), to, mode)?,
        (_, Type::Map(..)) => value.list().iter().map(members).collect::<Outcome<_>>()?,
        (_, Type::Array(_) | Type::Struct(_)) => members(value)?,
        (_, Type::Binary) => {
            value.integer().to_be_bytes().split_at(8 - from.bits().unwrap_or(64) as usize / 8).1.to_vec().into()
        }
        (Type::Date, _) => midnight(value.integer())?.into(),
        (_, Type::Date) => day_of(value.integer()).into(),
        (_, Type::Timestamp | Type::TimestampNtz) => value.clone(),
        (_, Type::YearMonth(_, Unit::Month) | Type::DayTime(_, Unit::Second)) => value.clone(),
        (_, Type::YearMonth(_, last) | Type::DayTime(_, last)) => {
            (value.integer() - value.integer() % last.length()).into()
        }
        (Type::DayTime(_, Unit::Second), Type::Decimal(..)) => decimal::rescale(value.unscaled(), 6, to)?.into(),
        (Type::YearMonth(_, last) | Type::DayTime(_, last), _) => {
            number(&(value.integer() / last.length()).into(), &Type::Long, to)?
        }
        (Type::Boolean, _) => number(&i64::from(value.is_true()).into(), &Type::Long, to)?,
        _ => number(value, from, to)?,
    })
}

fn number(value: &Value, from: &Type, to: &Type) -> Outcome<Value> {
    Ok(match (value, to) {
        (_, Type::Boolean) => (value.unscaled() != 0 || value.real() != 0.0).into(),
        (Value::Real(real), Type::Float) => (*real as f32).into(),
        (Value::Real(real), Type::Double) => (*real).into(),
        (Value::Real(_), Type::Decimal(..)) => {
            decimal::of_number(value, from).map(|own| decimal::fit(&own, to)).transpose()?.into()
        }
        (Value::Real(real), _) if real.is_nan() => return Err(Failure::Overflow),
        // The greatest long has no double of its own, so 2^63 stands for it.
        (Value::Real(real), Type::Long) if *real == i64::MAX as f64 => i64::MAX.into(),
        (Value::Real(real), _) => decimal::integer_within(*real as i128, to)?.into(),
        (Value::Integer(whole), Type::Float) => (*whole as f32).into(),
        (Value::Integer(whole), Type::Double) => (*whole as f64).into(),
        (_, Type::Float | Type::Double) => decimal::to_real(&decimal::exact(value.unscaled(), from.scale()), to).into(),
        (_, Type::Decimal(..)) => decimal::rescale(value.unscaled(), from.scale(), to)?.into(),
        _ => decimal::integer_within(value.unscaled() / 10_i128.pow(from.scale().into()), to)?.into(),
    })
}
