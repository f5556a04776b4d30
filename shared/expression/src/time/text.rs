//! Dates and timestamps as text, in the forms that a cast reads and writes.

use super::calendar::{Date, MICROS_PER_SECOND, day_of, midnight, time_of_day};
use super::zone::Zone;
use crate::cursor::{Cursor, fraction_as_micros, trimmed};

pub fn date_text(days: i64) -> String {
    match Date::of(days) {
        Date { year: year @ 0..=9999, month, day } => format!("{year:04}-{month:02}-{day:02}"),
        Date { year, month, day } => format!("{year:+05}-{month:02}-{day:02}"),
    }
}

pub fn timestamp_text(micros: i64) -> String {
    let seconds = time_of_day(micros) / MICROS_PER_SECOND;
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{} {hour:02}:{minute:02}:{second:02}{}", date_text(day_of(micros)), fraction_text(micros))
}

/// The point and the digits of a second's fraction, or nothing for a whole second.
pub fn fraction_text(micros: i64) -> String {
    format!(".{:06}", micros.rem_euclid(MICROS_PER_SECOND)).trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Reads a year, with or without its month and day. Whatever follows a whole date after a space or a T is ignored.
pub fn parse_date(text: &str) -> Option<i64> {
    let mut cursor = Cursor(trimmed(text));
    let (date, is_whole) = leading_date(&mut cursor, 7)?;
    date.days().filter(|_| cursor.is_at_end() || (is_whole && cursor.0.starts_with([' ', 'T'])))
}

/// Reads the start of a timestamp, cut off after any field. Returns the time on the clock, and the zone if one is named.
pub fn parse_timestamp(text: &str) -> Option<(i64, Option<Zone>)> {
    let mut cursor = Cursor(trimmed(text));
    let (date, is_whole) = leading_date(&mut cursor, 6)?;
    let start = midnight(date.days()?).ok()?;
    if cursor.is_at_end() {
        return Some((start, None));
    }
    cursor.advance().filter(|separator| is_whole && matches!(separator, ' ' | 'T'))?;
    let (time, zone) = parse_time(cursor)?;
    Some((start.checked_add(time)?, zone))
}

/// Tells whether text has a time of day and no date, which Spark completes with the day on which it runs.
pub fn is_bare_time(text: &str) -> bool {
    let text = trimmed(text);
    text.strip_prefix('T').or(text.contains(':').then_some(text)).and_then(|time| parse_time(Cursor(time))).is_some()
}

fn leading_date(cursor: &mut Cursor<'_>, most_year_digits: usize) -> Option<(Date, bool)> {
    let mut date = Date { year: cursor.sign() * cursor.number(4..=most_year_digits)?, month: 1, day: 1 };
    if cursor.take("-") {
        date.month = cursor.number(1..=2)?;
        if cursor.take("-") {
            date.day = cursor.number(1..=2)?;
            return Some((date, true));
        }
    }
    Some((date, false))
}

fn parse_time(mut cursor: Cursor<'_>) -> Option<(i64, Option<Zone>)> {
    let mut micros = 0;
    for (limit, seconds) in [(24, 3600), (60, 60), (60, 1)] {
        micros += cursor.number(1..=2).filter(|own| *own < limit)? * seconds * MICROS_PER_SECOND;
        if cursor.is_at_end() {
            return Some((micros, None));
        }
        if seconds > 1 {
            cursor.expect(":")?;
        }
    }
    if cursor.take(".") {
        micros += fraction_as_micros(cursor.digits());
    }
    Some((micros, if cursor.is_at_end() { None } else { Some(Zone::parse(cursor.0.trim())?) }))
}
