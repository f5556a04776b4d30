//! Literals and their types.

use headgate_sql::excerpt;
use sqlparser::ast::{self, Expr, Interval, TypedString, UnaryOperator};

use crate::decimal;
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::time::intervals::{interval_type, parse_fields, parse_units, unit_named};
use crate::types::{MOST_DIGITS, Type};
use crate::value::Value;

pub fn literal(written: &ast::Value) -> Analyzed<Expression> {
    Ok(match written {
        ast::Value::Null => Expression::null(Type::Null),
        ast::Value::Boolean(own) => Expression::literal(*own, Type::Boolean),
        ast::Value::Number(digits, is_long) => number(&format!("{digits}{}", if *is_long { "L" } else { "" }))?,
        // A placeholder is a unit of time, as in `timestampadd(HOUR, 1, t)`.
        ast::Value::Placeholder(text) if !text.starts_with(char::is_alphabetic) => {
            return Err(unsupported(format!("the parameter {}", excerpt(text)), "write current_recipient('key')"));
        }
        ast::Value::SingleQuotedString(text) | ast::Value::DoubleQuotedString(text) | ast::Value::Placeholder(text) => {
            Expression::literal(text.as_str(), Type::String)
        }
        ast::Value::HexStringLiteral(digits) => {
            let bytes = unhex(digits).ok_or_else(|| format!("{} is not hexadecimal", excerpt(written)))?;
            Expression::literal(bytes, Type::Binary)
        }
        other => return Err(unsupported(format!("the literal {}", excerpt(other)), "write it in 'single quotes'")),
    })
}

/// Reads hexadecimal digits. An odd number of them has a zero in front.
pub fn unhex(digits: &str) -> Option<Vec<u8>> {
    let is_hex = digits.bytes().all(|own| own.is_ascii_hexdigit());
    const_hex::decode(format!("{}{digits}", "0".repeat(digits.len() % 2))).ok().filter(|_| is_hex)
}

/// Reads a number with its sign and suffix, such as `-1L` or `2.5BD`.
pub fn number(written: &str) -> Analyzed<Expression> {
    let digits = written.trim_end_matches(|own: char| own.is_ascii_alphabetic());
    let suffix = written.strip_prefix(digits).unwrap_or_default().to_ascii_uppercase();
    let integer = |data_type: Type| {
        Some(Expression::literal(decimal::integer_within(digits.parse().ok()?, &data_type).ok()?, data_type))
    };
    let real = |data_type: Type| {
        let value = decimal::parse_real(digits, &data_type).filter(|own| own.is_finite())?;

        Some(Expression::literal(value, data_type))
    };
    let found = match suffix.as_str() {
        "Y" => integer(Type::Byte),
        "S" => integer(Type::Short),
        "L" => integer(Type::Long),
        "F" => real(Type::Float),
        "D" => real(Type::Double),
        "" if digits.contains(['e', 'E']) => real(Type::Double),
        "" => integer(Type::Int).or_else(|| integer(Type::Long)).or_else(|| exact(digits)),
        _ => exact(digits),
    };
    found.ok_or_else(|| format!("the number {} does not fit its type", excerpt(written)))
}

fn exact(digits: &str) -> Option<Expression> {
    let number = decimal::parse(digits)?;
    let scale = number.fractional_digit_count();
    let precision = u8::try_from((number.digits() as i64 - scale.min(0)).max(scale)).ok()?;
    let data_type = Type::Decimal(Some(precision).filter(|own| *own <= MOST_DIGITS)?, scale.max(0) as u8);
    Some(Expression::literal(decimal::fit(&number, &data_type).ok()?, data_type))
}

/// Reads a literal such as `DATE '2024-01-31'`.
pub fn typed_literal(written: &TypedString) -> Analyzed<Expression> {
    let data_type = Type::of_sql(&written.data_type)?;
    let text = literal(&written.value.value)?;
    if !data_type.is_datetime() || text.data_type != Type::String {
        return Err(format!("{} is no literal; write CAST", excerpt(written)));
    }
    let value = cast(text, &data_type)?.evaluate(&[]);
    Ok(Expression::literal(value.map_err(|failure| failure.detail().to_owned())?, data_type))
}

fn cast(text: Expression, to: &Type) -> Analyzed<Expression> {
    check_special_time(&text, to)?;
    text.cast(to)
}

/// Refuses the words that Spark reads as a time if they are constants.
pub fn check_special_time(text: &Expression, to: &Type) -> Analyzed<()> {
    let word = text.constant().map(Value::text).and_then(|own| own.split_whitespace().next()).unwrap_or_default();
    match word.to_lowercase().as_str() {
        "epoch" | "now" | "today" | "tomorrow" | "yesterday" if to.is_datetime() => {
            Err(unsupported(format!("'{word}' as a time"), "write its date, as in DATE '1970-01-01'"))
        }
        _ => Ok(()),
    }
}

pub fn interval(written: &Interval) -> Analyzed<Expression> {
    let found = read_interval(written).and_then(|(amount, data_type)| {
        Some(Expression::literal(decimal::integer_within(amount, &data_type).ok()?, data_type))
    });
    found.ok_or_else(|| {
        let instead = "write it as in INTERVAL 1 DAY 2 HOURS, and add years and months apart from smaller units";
        unsupported(excerpt(written), instead)
    })
}

fn read_interval(written: &Interval) -> Option<(i128, Type)> {
    let (sign, amount) = match &*written.value {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => (-1, &**expr),
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => (1, &**expr),
        other => (1, other),
    };
    let Expr::Value(amount) = amount else { return None };
    let (ast::Value::Number(amount, _)
    | ast::Value::SingleQuotedString(amount)
    | ast::Value::DoubleQuotedString(amount)) = &amount.value
    else {
        return None;
    };
    let (amount, data_type) = match (&written.leading_field, &written.last_field) {
        (None, _) => parse_units(amount)?,
        (Some(unit), None) => parse_units(&format!("{amount} {unit}"))?,
        (Some(first), Some(last)) => {
            let (first, last) = (unit_named(&first.to_string())?.0, unit_named(&last.to_string())?.0);
            (parse_fields(amount, first, last)?, interval_type(first, last).filter(|_| first != last)?)
        }
    };
    Some((sign * amount, data_type))
}
