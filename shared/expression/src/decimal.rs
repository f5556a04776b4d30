//! Exact arithmetic on decimals, and the way between them and other numbers.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use crate::cursor::Cursor;
use crate::error::{Failure, Outcome};
use crate::float_text::Digits;
use crate::types::Type;
use crate::value::Value;

/// No number of any type has a digit this far from the point. The bound keeps a scale from costing time.
pub const FARTHEST_DIGIT: i64 = 400;

pub fn exact(unscaled: i128, scale: u8) -> BigDecimal {
    BigDecimal::new(unscaled.into(), scale.into())
}

/// Converts a number of any type. A double counts by the digits that Java prints for it. NaN and the infinities give
/// `None`.
pub fn of_number(number: &Value, data_type: &Type) -> Option<BigDecimal> {
    let Value::Real(real) = number else { return Some(exact(number.unscaled(), data_type.scale())) };
    let Digits { digits, point } = real.is_finite().then(|| Digits::of_double(*real))?;
    let magnitude = BigDecimal::new(digits.parse().ok()?, digits.len() as i64 - point);
    Some(if *real < 0.0 { -magnitude } else { magnitude })
}

/// Parses a number such as `-1.5e3`.
pub fn parse(text: &str) -> Option<BigDecimal> {
    let mut cursor = Cursor(text);
    let sign = cursor.sign();
    let whole = cursor.digits();
    let fraction = if cursor.take(".") { cursor.digits() } else { "" };
    let exponent = if cursor.take_ignoring_case("e") { cursor.sign() * cursor.number(1..=9)? } else { 0 };
    let digits: BigInt = format!("{whole}{fraction}").parse().ok().filter(|_| cursor.is_at_end())?;
    Some(BigDecimal::new(digits * sign, fraction.len() as i64 - exponent))
}

/// Checks that unscaled digits fit a decimal type.
pub fn within(unscaled: i128, data_type: &Type) -> Outcome<i128> {
    let precision = data_type.digits().map_or(0, |(precision, _)| precision);
    if unscaled.unsigned_abs() < 10_u128.pow(precision.into()) { Ok(unscaled) } else { Err(Failure::Overflow) }
}

/// Rounds a number half up to a decimal type.
pub fn fit(number: &BigDecimal, data_type: &Type) -> Outcome<i128> {
    let magnitude = number.digits() as i64 - number.fractional_digit_count();
    if magnitude < -FARTHEST_DIGIT || *number == 0 {
        return Ok(0);
    }
    if magnitude > FARTHEST_DIGIT {
        return Err(Failure::Overflow);
    }
    let (digits, _) = number.with_scale_round(data_type.scale().into(), RoundingMode::HalfUp).into_bigint_and_scale();
    within(digits.to_i128().ok_or(Failure::Overflow)?, data_type)
}

/// Brings unscaled digits from one scale to a decimal type.
pub fn rescale(unscaled: i128, scale: u8, to: &Type) -> Outcome<i128> {
    match to.scale().checked_sub(scale) {
        Some(more) => within(unscaled.checked_mul(10_i128.pow(more.into())).ok_or(Failure::Overflow)?, to),
        None => fit(&exact(unscaled, scale), to),
    }
}

/// Divides, and cuts the quotient off after `scale` digits. The divisor must not be zero.
pub fn quotient(dividend: &BigDecimal, divisor: &BigDecimal, scale: i64) -> BigDecimal {
    let common = dividend.fractional_digit_count().max(divisor.fractional_digit_count());
    let digits = |number: &BigDecimal, scale| number.with_scale(scale).into_bigint_and_scale().0;
    BigDecimal::new(digits(dividend, common + scale).checked_div(&digits(divisor, common)).unwrap_or_default(), scale)
}

/// Converts a number to the nearest float or double.
pub fn to_real(number: &BigDecimal, to: &Type) -> f64 {
    let (digits, scale) = number.as_bigint_and_scale();
    parse_real(&format!("{digits}e{}", -scale), to).unwrap_or(f64::NAN)
}

pub fn parse_real(text: &str, to: &Type) -> Option<f64> {
    if *to == Type::Float { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

/// Checks that a whole number fits an integer type or an interval.
pub fn integer_within(number: i128, data_type: &Type) -> Outcome<i64> {
    let bits = if matches!(data_type, Type::YearMonth(..)) { 32 } else { data_type.bits().unwrap_or(64) };
    if matches!(number >> (bits - 1), 0 | -1) { Ok(number as i64) } else { Err(Failure::Overflow) }
}

/// Prints a decimal as Java does, which is with an exponent if it is below 0.000001.
pub fn to_text(unscaled: i128, scale: u8) -> String {
    let digits = unscaled.unsigned_abs().to_string();
    let exponent = digits.len() as i64 - 1 - i64::from(scale);
    if exponent >= -6 {
        return exact(unscaled, scale).to_plain_string();
    }
    let (first, rest) = digits.split_at(1);
    format!("{}{first}{}{rest}E{exponent}", if unscaled < 0 { "-" } else { "" }, if rest.is_empty() { "" } else { "." })
}
