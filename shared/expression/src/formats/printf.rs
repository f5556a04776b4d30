//! The formats of `format_string`, which are those of Java's `Formatter`.

use bigdecimal::RoundingMode;
use headgate_sql::excerpt;

use super::decimal_format::grouped;
use crate::cast::to_text;
use crate::cursor::Cursor;
use crate::decimal;
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::types::Type;
use crate::value::Value;

/// A format, as the text before each placeholder and after the last.
pub struct Printf {
    placeholders: Vec<(String, Placeholder)>,
    end: String,
}

/// A part such as `%,10.2f`.
struct Placeholder {
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl Printf {
    pub fn new(format: &str) -> Analyzed<Self> {
        Self::read(format).ok_or_else(|| {
            unsupported(format!("the format '{}'", excerpt(format)), "use %s, %b, %d, %x, %o, %f and %e, and %% for %")
        })
    }

    fn read(format: &str) -> Option<Self> {
        let mut cursor = Cursor(format);
        let mut own = Self { placeholders: Vec::new(), end: String::new() };
        let mut unnumbered = 0..;
        while let Some(next) = cursor.advance() {
            if next != '%' || cursor.take("%") {
                own.end.push(next);
            } else if cursor.take("n") {
                own.end.push('\n');
            } else {
                own.placeholders.push((std::mem::take(&mut own.end), Placeholder::read(&mut cursor, &mut unnumbered)?));
            }
        }
        Some(own)
    }

    /// Refuses arguments that Java cannot print with their placeholders.
    pub fn check(&self, types: &[Type]) -> Analyzed<()> {
        for (_, Placeholder { argument, conversion, .. }) in &self.placeholders {
            let given = types.get(*argument).ok_or("the format has more placeholders than there are arguments")?;
            let (fits, wanted) = match conversion.to_ascii_lowercase() {
                's' => (given.is_numeric() || matches!(given, Type::String | Type::Boolean), "STRING"),
                'd' | 'x' | 'o' => (given.is_integral(), "BIGINT"),
                'f' | 'e' => (given.is_floating(), "DOUBLE"),
                _ => (true, ""),
            };
            if !fits && *given != Type::Null {
                return Err(unsupported(format!("%{conversion} of {given}"), format!("CAST the argument AS {wanted}")));
            }
        }
        Ok(())
    }

    pub fn format(&self, values: &[&Value], types: &[Type]) -> Outcome<String> {
        self.check(types).map_err(Failure::Invalid)?;
        let mut text = String::new();
        for (before, placeholder) in &self.placeholders {
            text += before;
            if let Some((value, data_type)) = values.get(placeholder.argument).zip(types.get(placeholder.argument)) {
                text += &placeholder.format(value, data_type)?;
            }
        }
        Ok(text + &self.end)
    }
}

impl Placeholder {
    fn read(cursor: &mut Cursor<'_>, unnumbered: &mut impl Iterator<Item = usize>) -> Option<Self> {
        let mut ahead = *cursor;
        let argument = match ahead.number(1..=3) {
            Some(number) if ahead.take("$") => {
                *cursor = ahead;
                usize::try_from(number - 1).ok()?
            }
            _ => unnumbered.next()?,
        };
        let flags = cursor.take_while(|own| "-+ 0,(#".contains(own)).to_owned();
        let width = if cursor.0.starts_with(|own: char| own.is_ascii_digit()) { cursor.number(1..=4)? } else { 0 };
        let precision = if cursor.take(".") { Some(cursor.number(1..=3)? as usize) } else { None };
        let conversion = cursor.advance()?;
        let (allowed, takes_precision) = match conversion {
            's' | 'S' | 'b' | 'B' => ("-", true),
            'd' => ("-+ 0,(", false),
            'x' | 'X' | 'o' => ("-0#", false),
            'f' => ("-+ 0,(", true),
            'e' | 'E' => ("-+ 0(", true),
            _ => return None,
        };
        let has = |flag| flags.contains(flag);
        let is_valid = flags.chars().all(|flag| allowed.contains(flag) && flags.matches(flag).count() == 1)
            && (takes_precision || precision.is_none())
            && (width > 0 || !(has('-') || has('0')))
            && !(has('-') && has('0'))
            && !(has('+') && has(' '));
        is_valid.then_some(Self { argument, flags, width: width as usize, precision, conversion })
    }

    fn format(&self, value: &Value, data_type: &Type) -> Outcome<String> {
        let cut = |text: String| {
            let units = Vec::from_iter(text.encode_utf16().take(self.precision.unwrap_or(usize::MAX)));
            String::from_iter(char::decode_utf16(units).map(|own| own.unwrap_or('?')))
        };
        let bits = value.integer() as u64 & (u64::MAX >> (64 - data_type.bits().unwrap_or(64)));
        let prefix = |own| if self.flags.contains('#') { own } else { "" };
        let mut text = match self.conversion.to_ascii_lowercase() {
            'b' => cut((!matches!(value, Value::Null | Value::Boolean(false))).to_string()),
            conversion if conversion == 's' || value.is_null() => cut(to_text(value, data_type)?),
            'd' => {
                self.signed(value.integer() < 0, &self.with_commas(&value.integer().unsigned_abs().to_string()), true)
            }
            'x' => self.with_zeros(prefix("0x"), &format!("{bits:x}")),
            'o' => self.with_zeros(prefix("0"), &format!("{bits:o}")),
            _ if value.real().is_nan() => "NaN".to_owned(),
            _ if value.real().is_infinite() => self.signed(value.real() < 0.0, "Infinity", false),
            _ => self.signed(value.real().is_sign_negative(), &self.real_digits(value.real().abs()), true),
        };
        if self.conversion.is_ascii_uppercase() {
            text = text.to_uppercase();
        }
        let spaces = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        Ok(if self.flags.contains('-') { text + &spaces } else { spaces + &text })
    }

    /// Java rounds the digits that it would print for the double, half up.
    fn real_digits(&self, magnitude: f64) -> String {
        let number = decimal::of_number(&magnitude.into(), &Type::Double).unwrap_or_default();
        let precision = self.precision.unwrap_or(6);
        if self.conversion == 'f' {
            let plain = number.with_scale_round(precision as i64, RoundingMode::HalfUp).to_plain_string();
            let (whole, fraction) = plain.split_at(plain.find('.').unwrap_or(plain.len()));
            return self.with_commas(whole) + fraction;
        }
        let exponent = number.digits() as i64 - number.fractional_digit_count() - 1;
        let digits =
            number.with_scale_round(precision as i64 - exponent, RoundingMode::HalfUp).into_bigint_and_scale().0;
        let mut digits = format!("{:0<width$}", digits.to_string(), width = precision + 1);
        let exponent = exponent + (digits.len() - precision - 1) as i64;
        digits.truncate(precision + 1);
        if precision > 0 {
            digits.insert(1, '.');
        }
        format!("{digits}e{exponent:+03}")
    }

    fn with_commas(&self, digits: &str) -> String {
        grouped(digits, if self.flags.contains(',') { 3 } else { 0 })
    }

    fn signed(&self, is_negative: bool, digits: &str, pads: bool) -> String {
        let (before, after) = match is_negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or(""), ""),
        };
        if pads { self.with_zeros(before, &format!("{digits}{after}")) } else { format!("{before}{digits}{after}") }
    }

    fn with_zeros(&self, before: &str, rest: &str) -> String {
        let width = if self.flags.contains('0') { self.width.saturating_sub(before.len()) } else { 0 };
        format!("{before}{rest:0>width$}")
    }
}
