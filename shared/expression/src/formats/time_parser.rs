//! Reads a time by a pattern.

use std::collections::BTreeMap;

use headgate_sql::excerpt;

use super::time_pattern::{Item, MONTHS, TimePattern};
use crate::cursor::{Cursor, fraction_as_micros};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::time::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, Zone};

/// A pattern that can be used for reading.
pub struct TimeParser(TimePattern);

/// How exactly text must match.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Current,
    /// Spark 2 took numbers of any length, and ignored what followed the pattern.
    Spark2,
}

/// What has been read so far, by the letter of its field.
#[derive(Clone)]
struct Reading<'a> {
    cursor: Cursor<'a>,
    fields: BTreeMap<char, i64>,
    zone: Option<Zone>,
    rules: Rules,
}

impl TimeParser {
    pub fn new(pattern: &str) -> Analyzed<Self> {
        let parsed = TimePattern::new(pattern)?;
        for item in &parsed.items {
            match item {
                Item::Field(letter @ ('E' | 'F' | 'Q' | 'q'), _) => {
                    return Err(format!("the pattern '{}' has {letter}, which can only be printed", excerpt(pattern)));
                }
                Item::Field('G' | 'O' | 'z', _) | Item::Field('Z', 4) => {
                    return Err(unsupported(
                        "reading an era or a zone's name",
                        "read an offset with XXX or a zone with VV",
                    ));
                }
                _ => {}
            }
        }
        Ok(Self(parsed))
    }

    /// Returns the time on the clock, and the zone if the text names one. Text that does not match gives `None`, but
    /// Spark refuses to give a null for text that its version 2 could read.
    pub fn parse(&self, text: &str) -> Outcome<Option<(i64, Option<Zone>)>> {
        match self.read(text, Rules::Current) {
            None if self.read(text, Rules::Spark2).is_some() => {
                Err(Failure::of_text(text, "nearly matches its pattern, which is an error in Spark; match all of it"))
            }
            None => Ok(None),
            Some((local, zone)) => Ok(Some((local.try_into().map_err(|_| Failure::Overflow)?, zone))),
        }
    }

    fn read(&self, text: &str, rules: Rules) -> Option<(i128, Option<Zone>)> {
        let mut reading = Reading { cursor: Cursor(text), fields: BTreeMap::new(), zone: None, rules };
        // This is the state at the start of each open optional part. It is restored if the part does not match.
        let mut optional = Vec::new();
        let mut skipped = 0;
        let mut items = self.0.items.iter();
        while let Some(item) = items.next() {
            let mut matched = true;
            match item {
                Item::OptionalStart | Item::OptionalEnd if rules == Rules::Spark2 => return None,
                Item::OptionalStart if skipped > 0 => skipped += 1,
                Item::OptionalEnd if skipped > 0 => skipped -= 1,
                _ if skipped > 0 => {}
                Item::OptionalStart => optional.push(reading.clone()),
                Item::OptionalEnd => drop(optional.pop()),
                Item::Text(own) if rules == Rules::Spark2 => matched = reading.cursor.take(own),
                Item::Text(own) => matched = reading.cursor.take_ignoring_case(own),
                Item::Field(letter, count) => matched = reading.field(*letter, *count, items.as_slice()).is_some(),
            }
            if !matched {
                reading = optional.pop()?;
                skipped = 1;
            }
        }
        (reading.cursor.is_at_end() || rules == Rules::Spark2).then_some(())?;
        Some((reading.local_time()?, reading.zone))
    }
}

fn is_numeric(item: &Item) -> bool {
    matches!(
        item,
        Item::Field('y' | 'd' | 'D' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'S', _) | Item::Field('M' | 'L', 1 | 2)
    )
}

/// The number of digits of a field that always has the same number.
fn fixed_width(item: &Item) -> Option<usize> {
    match *item {
        Item::Field('D', count) => (count == 3).then_some(3),
        Item::Field('S', count) => (count == 1).then_some(1),
        Item::Field(_, 2) if is_numeric(item) => Some(2),
        _ => None,
    }
}

impl Reading<'_> {
    fn field(&mut self, letter: char, count: usize, following: &[Item]) -> Option<()> {
        if self.rules == Rules::Spark2 {
            self.cursor.take_while(|own| own == ' ' || own == '\t');
        }
        let value = match (letter, count) {
            ('M' | 'L', 3..) => self.month(count)?,
            ('a', _) => ["AM", "PM"].iter().position(|own| self.cursor.take_ignoring_case(own))? as i64,
            ('V', _) => {
                let name = self.cursor.take_while(|own| own.is_ascii_alphanumeric() || "/_+-:".contains(own));
                // Here an offset needs its colon, and Java's three-letter names are unknown.
                let offset = name.trim_start_matches(|own: char| own.is_ascii_uppercase());
                let is_id = name.contains('/')
                    || matches!(offset.len(), 6 | 9)
                    || ["Z", "UT", "UTC", "GMT", "CET", "EET", "MET", "WET"].contains(&name);
                self.zone = Some(Zone::parse(name).filter(|_| is_id && self.rules == Rules::Current)?);
                0
            }
            ('Z', _) if self.rules == Rules::Spark2 && self.cursor.0.starts_with(char::is_alphabetic) => {
                let name = self.cursor.take_while(char::is_alphabetic);
                Zone::parse(name)
                    .filter(|zone| matches!(zone, Zone::Region(_)) && !self.cursor.0.starts_with(['+', '-']))?;
                0
            }
            ('X' | 'x' | 'Z', _) => {
                self.zone = Some(self.offset(letter, count)?);
                0
            }
            _ if self.rules == Rules::Spark2 => {
                let most = if following.first().is_some_and(is_numeric) { count } else { usize::MAX };
                let number = self.cursor.digits_up_to(most).parse::<i64>().ok()?;
                match letter {
                    'S' => Some(number).filter(|own| *own < 1000)?,
                    'y' => Some(number).filter(|own| *own > 0 || count <= 2)?,
                    _ => number,
                }
            }
            ('S', _) => fraction_as_micros(Some(self.cursor.digits_up_to(count)).filter(|own| !own.is_empty())?),
            _ => self.number(letter, count, following)?,
        };
        (*self.fields.entry(if letter == 'L' { 'M' } else { letter }).or_insert(value) == value).then_some(())
    }

    fn month(&mut self, count: usize) -> Option<i64> {
        let lengths = match (self.rules, count) {
            (Rules::Spark2, _) => &[usize::MAX, 3][..],
            (_, 3) => &[3],
            _ => &[usize::MAX],
        };
        let found = lengths.iter().find_map(|length| {
            MONTHS.iter().position(|name| self.cursor.take_ignoring_case(name.get(..*length).unwrap_or(name)))
        });
        Some(found? as i64 + 1)
    }

    fn number(&mut self, letter: char, count: usize, following: &[Item]) -> Option<i64> {
        if let Some(width) = fixed_width(&Item::Field(letter, count)) {
            let number: i64 = Some(self.cursor.digits_up_to(width)).filter(|own| own.len() == width)?.parse().ok()?;
            return Some(if letter == 'y' { 2000 + number } else { number });
        }
        let is_padded_year = letter == 'y' && count >= 4;
        let has_plus = is_padded_year && self.cursor.take("+");
        let sign = if !has_plus && self.cursor.take("-") { -1 } else { 1 };
        // A number of any length leaves their digits to the fields of fixed length that follow it directly.
        let reserved: usize = following.iter().map_while(fixed_width).sum();
        let available = { self.cursor }.digits().len();
        let digits = self.cursor.digits_up_to(available.saturating_sub(reserved).max(count));
        let has_right_sign = !is_padded_year || sign < 0 || has_plus == (digits.len() > count);
        digits.parse::<i64>().ok().filter(|_| digits.len() >= count && has_right_sign).map(|own| sign * own)
    }

    fn offset(&mut self, letter: char, count: usize) -> Option<Zone> {
        if (letter == 'X' || (letter, count) == ('Z', 5)) && self.cursor.take_ignoring_case("Z") {
            return Some(Zone::UTC);
        }
        self.cursor.0.starts_with(['+', '-']).then_some(())?;
        let sign = self.cursor.sign();
        let count = if letter == 'Z' && count < 5 { 2 } else { count };
        let separator = if count == 3 || count == 5 { ":" } else { "" };
        let mut part = |separator: &str| {
            let mut ahead = self.cursor;
            ahead.expect(separator)?;
            let number = Some(ahead.digits_up_to(2)).filter(|own| own.len() == 2)?.parse::<i64>().ok()?;
            self.cursor = ahead;
            Some(number).filter(|own| *own < 60)
        };
        let hours = part("")?;
        let minutes = part(separator).or((count == 1).then_some(0))?;
        let seconds = hours * 3600 + minutes * 60 + if count >= 4 { part(separator).unwrap_or(0) } else { 0 };
        (seconds <= 18 * 3600).then_some(Zone::Fixed(sign * seconds))
    }

    /// Puts the fields together into microseconds since 1970, which may be more than a timestamp holds. Missing fields
    /// are as at the start of 1970.
    fn local_time(&self) -> Option<i128> {
        let get = |letter: char| self.fields.get(&letter).copied();
        let limits =
            [('H', 0..=23), ('k', 1..=24), ('K', 0..=11), ('h', 1..=12), ('m', 0..=59), ('s', 0..=59), ('D', 1..=366)];
        limits.iter().all(|(letter, range)| get(*letter).is_none_or(|own| range.contains(&own))).then_some(())?;
        let year = get('y').unwrap_or(1970);
        let mut date = Date { year, month: get('M').unwrap_or(1), day: get('d').unwrap_or(1) };
        if let Some(day_of_year) = get('D') {
            date = Date::of(Date { year, month: 1, day: 1 }.days()? + day_of_year - 1);
            let agrees = get('M').is_none_or(|own| own == date.month) && get('d').is_none_or(|own| own == date.day);
            (date.year == year && agrees).then_some(())?;
        }
        let of_half_day = get('h').or(get('K')).unwrap_or(0) % 12 + get('a').unwrap_or(0) * 12;
        let hour = get('H').or(get('k')).unwrap_or(of_half_day) % 24;
        get('a').is_none_or(|half| half == hour / 12).then_some(())?;
        let seconds = hour * 3600 + get('m').unwrap_or(0) * 60 + get('s').unwrap_or(0);
        let of_day = seconds * MICROS_PER_SECOND + get('S').unwrap_or(0);
        Some(i128::from(date.days()?) * i128::from(MICROS_PER_DAY) + i128::from(of_day))
    }
}
