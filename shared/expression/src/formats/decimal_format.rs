//! The formats of `format_number`, which are those of Java's `DecimalFormat`, such as `$#,##0.00`.

use bigdecimal::{BigDecimal, RoundingMode};
use headgate_sql::excerpt;

use crate::cursor::Cursor;
use crate::decimal;
use crate::error::{Analyzed, unsupported};
use crate::types::Type;
use crate::value::Value;

/// Java prints no more digits after the point than this.
const MOST_FRACTION_DIGITS: i64 = 340;

/// A format for a number of any type.
#[derive(Default)]
pub struct DecimalFormat {
    prefix: String,
    suffix: String,
    /// The digits between two commas, or 0 for no commas.
    group: usize,
    least_whole: usize,
    least_fraction: usize,
    most_fraction: usize,
}

impl DecimalFormat {
    /// The format with commas and this many digits after the point.
    pub fn with_digits(digits: i64) -> Self {
        let digits = digits.clamp(0, MOST_FRACTION_DIGITS) as usize;
        Self { group: 3, least_whole: 1, least_fraction: digits, most_fraction: digits, ..Self::default() }
    }

    pub fn new(format: &str) -> Analyzed<Self> {
        if format.is_empty() {
            return Ok(Self::with_digits(0));
        }
        let is_text = |own: char| !"#0,.;'¤‰".contains(own);
        let mut cursor = Cursor(format);
        let prefix = cursor.take_while(is_text).to_owned();
        let optional = cursor.take_while(|own| own == '#' || own == ',');
        let whole = format!("{optional}{}", cursor.take_while(|own| own == '0' || own == ','));
        let has_point = cursor.take(".");
        let least_fraction = cursor.take_while(|own| own == '0').len();
        let most_fraction = least_fraction + cursor.take_while(|own| own == '#').len();
        let suffix = cursor.take_while(is_text).to_owned();
        let has_digits = if has_point { most_fraction > 0 } else { !whole.is_empty() };
        if !cursor.is_at_end() || !has_digits || whole.ends_with(',') || format.matches('%').count() > 1 {
            return Err(unsupported(format!("the format '{}'", excerpt(format)), "write one such as '$#,##0.00'"));
        }
        let mut own = Self {
            prefix,
            suffix,
            group: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_whole: whole.matches('0').count(),
            least_fraction,
            most_fraction,
        };
        // In a format with a point and no zero, Java takes the `#` next to the point for one.
        match (has_point && !format.contains('0'), whole.is_empty()) {
            (true, false) => own.least_whole = 1,
            (true, true) => own.least_fraction = 1,
            _ => {}
        }
        Ok(own)
    }

    pub fn format(&self, number: &Value, data_type: &Type) -> String {
        let factor = if self.prefix.contains('%') || self.suffix.contains('%') { 100 } else { 1 };
        let (magnitude, is_negative) = match *number {
            Value::Real(own) if own.is_nan() => return "NaN".to_owned(),
            Value::Real(own) => (self.of_real(own.abs() * f64::from(factor)), own.is_sign_negative()),
            _ => (decimal::of_number(number, data_type).map(|own| own.abs() * factor), number.unscaled() < 0),
        };
        let digits = magnitude.map_or("∞".to_owned(), |own| self.digits(&own));
        format!("{}{}{digits}{}", if is_negative { "-" } else { "" }, self.prefix, self.suffix)
    }

    /// A double counts by its printed digits, but where they must be rounded, its exact value breaks a tie.
    fn of_real(&self, real: f64) -> Option<BigDecimal> {
        let printed = decimal::of_number(&real.into(), &Type::Double)?;
        if printed.fractional_digit_count() <= self.most_fraction as i64 { Some(printed) } else { real.try_into().ok() }
    }

    fn digits(&self, magnitude: &BigDecimal) -> String {
        let plain = magnitude.with_scale_round(self.most_fraction as i64, RoundingMode::HalfEven).to_plain_string();
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let padded = |digits: &str, least: usize| "0".repeat(least.saturating_sub(digits.len()));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let whole = grouped(&(padded(whole, self.least_whole) + whole), self.group);
        match fraction.to_owned() + &padded(fraction, self.least_fraction) {
            fraction if !fraction.is_empty() => format!("{whole}.{fraction}"),
            _ if whole.is_empty() => "0".to_owned(),
            _ => whole,
        }
    }
}

/// Puts commas between groups of digits. A size of 0 puts none.
pub fn grouped(digits: &str, size: usize) -> String {
    let mut text = String::new();
    for (position, digit) in digits.chars().enumerate() {
        text.extend((position > 0 && (digits.len() - position).checked_rem(size) == Some(0)).then_some(','));
        text.push(digit);
    }
    text
}
