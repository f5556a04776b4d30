//! Intervals as text: the literals that Spark reads, and what a cast writes.

use super::calendar::MICROS_PER_SECOND;
use super::text::fraction_text;
use crate::cursor::{Cursor, fraction_as_micros};
use crate::types::{Type, Unit};

const UNITS: [Unit; 6] = [Unit::Year, Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second];

fn units(first: Unit, last: Unit) -> impl Iterator<Item = Unit> {
    UNITS.into_iter().filter(move |unit| (first..=last).contains(unit))
}

fn separator_before(unit: Unit) -> &'static str {
    match unit {
        Unit::Month => "-",
        Unit::Hour => " ",
        _ => ":",
    }
}

/// Reads the name of a unit. Returns the field that it counts under, and its length in months or microseconds.
pub fn unit_named(name: &str) -> Option<(Unit, i64)> {
    let name = name.to_lowercase();
    let unit = match name.strip_suffix('s').unwrap_or(&name) {
        "week" => return Some((Unit::Day, 7 * Unit::Day.length())),
        "millisecond" => return Some((Unit::Second, 1000)),
        "microsecond" => return Some((Unit::Second, 1)),
        name => UNITS.into_iter().find(|unit| format!("{unit:?}").eq_ignore_ascii_case(name))?,
    };
    Some((unit, unit.length()))
}

pub fn interval_type(first: Unit, last: Unit) -> Option<Type> {
    match (first, last) {
        _ if first > last => None,
        (_, Unit::Year | Unit::Month) => Some(Type::YearMonth(first, last)),
        (Unit::Year | Unit::Month, _) => None,
        _ => Some(Type::DayTime(first, last)),
    }
}

/// Reads amounts with their units, such as `1 day -2.5 seconds`.
pub fn parse_units(text: &str) -> Option<(i128, Type)> {
    let mut cursor = Cursor(text.trim());
    cursor.take_ignoring_case("interval ");
    let mut total = 0_i128;
    let mut fields = Vec::new();
    while !cursor.is_at_end() {
        cursor.take_while(char::is_whitespace);
        let sign = cursor.sign();
        cursor.take_while(char::is_whitespace);
        let whole = cursor.number(1..=18)?;
        let fraction = cursor.take(".").then(|| fraction_as_micros(cursor.digits()));
        cursor.take_while(char::is_whitespace);
        let (unit, length) = unit_named(cursor.take_while(char::is_alphabetic))?;
        if fraction.is_some() && length != MICROS_PER_SECOND {
            return None;
        }
        total += i128::from(sign) * (i128::from(whole) * i128::from(length) + i128::from(fraction.unwrap_or(0)));
        fields.push(unit);
    }
    Some((total, interval_type(*fields.iter().min()?, *fields.iter().max()?)?))
}

/// Reads the fields from `first` to `last`, such as `-1 02:03:04.5`.
pub fn parse_fields(text: &str, first: Unit, last: Unit) -> Option<i128> {
    let mut cursor = Cursor(text.trim());
    let sign = cursor.sign();
    let mut total = 0_i128;
    let mut larger = None::<Unit>;
    for unit in units(first, last) {
        if larger.is_some() {
            cursor.expect(separator_before(unit))?;
        }
        let amount = i128::from(cursor.number(1..=18)?) * i128::from(unit.length());
        total += Some(amount).filter(|_| larger.is_none_or(|larger| amount < larger.length().into()))?;
        larger = Some(unit);
    }
    if last == Unit::Second && cursor.take(".") {
        total += i128::from(fraction_as_micros(cursor.digits()));
    }
    cursor.is_at_end().then_some(i128::from(sign) * total)
}

pub fn interval_text(amount: i64, first: Unit, last: Unit) -> String {
    let mut rest = i128::from(amount).abs();
    let mut fields = String::from(if amount < 0 { "-" } else { "" });
    for unit in units(first, last) {
        let length = i128::from(unit.length());
        let separator = if unit == first { "" } else { separator_before(unit) };
        fields += &format!("{separator}{:0width$}", rest / length, width = if unit >= Unit::Hour { 2 } else { 1 });
        rest %= length;
    }
    if last == Unit::Second {
        fields += &fraction_text(rest as i64);
    }
    let range = if first == last { format!("{first:?}") } else { format!("{first:?} TO {last:?}") };
    format!("INTERVAL '{fields}' {}", range.to_uppercase())
}

pub fn calendar_text(months: i64, days: i64, micros: i64) -> String {
    let (hour, minute) = (Unit::Hour.length(), Unit::Minute.length());
    let amounts = [months / 12, months % 12, days, micros / hour, micros % hour / minute];
    let named = amounts.into_iter().zip(["years", "months", "days", "hours", "minutes"]);
    let mut parts = Vec::from_iter(named.filter(|(own, _)| *own != 0).map(|(own, name)| format!("{own} {name}")));
    let rest = micros % minute;
    if rest != 0 || parts.is_empty() {
        let sign = if rest < 0 { "-" } else { "" };
        parts.push(format!("{sign}{}{} seconds", rest.abs() / MICROS_PER_SECOND, fraction_text(rest.abs())));
    }
    parts.join(" ")
}
