//! Reads a string as a value of another type.

use headgate_sql::excerpt;

use super::mode::CastMode;
use crate::cursor::{Cursor, trimmed, with_ascii_digits};
use crate::decimal;
use crate::error::{Failure, Outcome};
use crate::time::Zone;
use crate::time::text::{is_bare_time, parse_date, parse_timestamp};
use crate::types::Type;
use crate::value::Value;

pub fn parse(text: &str, to: &Type, mode: CastMode) -> Outcome<Value> {
    let without_spaces = text.trim_matches(|own| own <= ' ');
    let value = match to {
        Type::Binary => Some(text.as_bytes().to_vec().into()),
        Type::Boolean => match trimmed(text).to_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "1" => Some(true.into()),
            "f" | "false" | "n" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        Type::Float | Type::Double => real(without_spaces, to).map(Value::from),
        Type::Decimal(..) => decimal::parse(&with_ascii_digits(without_spaces))
            .map(|own| decimal::fit(&own, to))
            .transpose()?
            .map(Value::from),
        Type::Date => parse_date(text).map(Value::from),
        Type::Timestamp if is_bare_time(text) => {
            return Err(Failure::of_text(text, "is a time without a date, whose value would change from day to day"));
        }
        Type::Timestamp => {
            parse_timestamp(text).and_then(|(local, zone)| zone.unwrap_or(Zone::UTC).instant_of(local)).map(Value::from)
        }
        Type::TimestampNtz => parse_timestamp(text).map(|(local, _)| local.into()),
        _ => integer(trimmed(text), mode).map(|own| decimal::integer_within(own, to)).transpose()?.map(Value::from),
    };
    value.ok_or_else(|| Failure::Cast(format!("'{}' cannot be cast to {to}", excerpt(text))))
}

/// `CAST` drops the digits after a point. `TRY_CAST` follows ANSI mode, in which `'1.5'` is no integer.
fn integer(text: &str, mode: CastMode) -> Option<i128> {
    match text.split_once('.').filter(|_| mode == CastMode::Strict) {
        Some((_, fraction)) if !fraction.bytes().all(|own| own.is_ascii_digit()) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
        None => text.parse().ok(),
    }
}

/// Reads what Java reads as a double, such as `1.5d` or `0x1p3`, and Spark's own words for infinity and NaN.
fn real(text: &str, to: &Type) -> Option<f64> {
    if text.ends_with(['n', 'N']) {
        return (text.eq_ignore_ascii_case("nan") || matches!(text, "+NaN" | "-NaN")).then_some(f64::NAN);
    }
    let number =
        text.strip_suffix(['d', 'D', 'f', 'F']).filter(|own| own.ends_with(|last: char| !last.is_alphabetic()));
    let number = number.unwrap_or(text);
    decimal::parse_real(number, to).or_else(|| {
        let own = hexadecimal(number)?;
        Some(if *to == Type::Float { (own as f32).into() } else { own })
    })
}

fn hexadecimal(text: &str) -> Option<f64> {
    let mut cursor = Cursor(text);
    let sign = cursor.sign() as f64;
    cursor.take_ignoring_case("0x").then_some(())?;
    let whole = cursor.take_while(|own| own.is_ascii_hexdigit());
    let fraction = if cursor.take(".") { cursor.take_while(|own| own.is_ascii_hexdigit()) } else { "" };
    cursor.take_ignoring_case("p").then_some(())?;
    let exponent = cursor.0.parse::<i32>().ok()?.checked_sub(4 * i32::try_from(fraction.len()).ok()?)?;
    Some(sign * libm::scalbn(u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64, exponent))
}
