//! Patterns such as `yyyy-MM-dd`, and how they print a time in UTC, in English.

use headgate_sql::excerpt;

use crate::cursor::Cursor;
use crate::error::{Analyzed, unsupported};
use crate::time::{Date, MICROS_PER_SECOND, day_of, time_of_day, weekday};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const QUARTERS: [&str; 4] = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"];

/// A part of a pattern.
pub enum Item {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    OptionalStart,
    OptionalEnd,
}

/// A pattern for dates and times.
pub struct TimePattern {
    pub items: Vec<Item>,
    /// With an era in the pattern, years before 1 count backwards.
    pub has_era: bool,
}

impl TimePattern {
    pub fn new(pattern: &str) -> Analyzed<Self> {
        let within = |cause: String| format!("the pattern '{}': {cause}", excerpt(pattern));
        let mut cursor = Cursor(pattern);
        let mut items = Vec::new();
        let mut open = 0_usize;
        while let Some(next) = cursor.advance() {
            items.push(match next {
                '\'' => Item::Text(quoted(&mut cursor).ok_or_else(|| within("it lacks a closing quote".into()))?),
                '[' => {
                    open += 1;
                    Item::OptionalStart
                }
                ']' if open > 0 => {
                    open -= 1;
                    Item::OptionalEnd
                }
                ']' | '{' | '}' | '#' => return Err(within(format!("put its {next} in quotes"))),
                _ if next.is_ascii_alphabetic() => {
                    field(next, 1 + cursor.take_while(|own| own == next).len()).map_err(within)?
                }
                _ => Item::Text(next.to_string()),
            });
        }
        items.extend((0..open).map(|_| Item::OptionalEnd));
        Ok(Self { has_era: items.iter().any(|item| matches!(item, Item::Field('G', _))), items })
    }

    pub fn format(&self, micros: i64) -> String {
        let piece = |item: &Item| match item {
            Item::Text(text) => text.clone(),
            Item::Field(letter, count) => self.field_text(*letter, *count, micros),
            Item::OptionalStart | Item::OptionalEnd => String::new(),
        };
        self.items.iter().map(piece).collect()
    }

    fn field_text(&self, letter: char, count: usize, micros: i64) -> String {
        let days = day_of(micros);
        let date = Date::of(days);
        let seconds = time_of_day(micros) / MICROS_PER_SECOND;
        let hour = seconds / 3600;
        let quarter = (date.month + 2) / 3;
        let year = if self.has_era && date.year < 1 { 1 - date.year } else { date.year };
        let number = |own: i64| format!("{own:0count$}");
        let name = |names: &[&str], index: i64| {
            names.get(index as usize).unwrap_or(&"").chars().take(if count == 4 { usize::MAX } else { 3 }).collect()
        };
        match (letter, count) {
            ('G', 4) => if date.year < 1 { "Before Christ" } else { "Anno Domini" }.to_owned(),
            ('G', _) => if date.year < 1 { "BC" } else { "AD" }.to_owned(),
            ('y', 2) => number(year.abs() % 100),
            ('y', _) if year < 0 => format!("-{}", number(-year)),
            ('y', 4..) if number(year).len() > count => format!("+{year}"),
            ('y', _) => number(year),
            ('M' | 'L', 3..) => name(&MONTHS, date.month - 1),
            ('M' | 'L', _) => number(date.month),
            ('Q' | 'q', 4) => name(&QUARTERS, quarter - 1),
            ('Q' | 'q', 3) => format!("Q{quarter}"),
            ('Q' | 'q', _) => number(quarter),
            ('d', _) => number(date.day),
            ('D', _) => number(Date::day_of_year(days)),
            ('E', _) => name(&WEEKDAYS, weekday(days)),
            ('F', _) => number((date.day - 1) % 7 + 1),
            ('a', _) => if hour < 12 { "AM" } else { "PM" }.to_owned(),
            ('H', _) => number(hour),
            ('k', _) => number((hour + 23) % 24 + 1),
            ('K', _) => number(hour % 12),
            ('h', _) => number((hour + 11) % 12 + 1),
            ('m', _) => number(seconds / 60 % 60),
            ('s', _) => number(seconds % 60),
            ('S', _) => format!("{:06}000", micros.rem_euclid(MICROS_PER_SECOND)).chars().take(count).collect(),
            ('z', 4) => "Coordinated Universal Time".to_owned(),
            ('V' | 'z', _) => "UTC".to_owned(),
            ('O', _) | ('Z', 4) => "GMT".to_owned(),
            ('X', _) | ('Z', 5) => "Z".to_owned(),
            ('x', 1) => "+00".to_owned(),
            ('x', 3 | 5) => "+00:00".to_owned(),
            _ => "+0000".to_owned(),
        }
    }
}

/// Reads the text after an opening quote. Two quotes are one, inside quotes and outside.
fn quoted(cursor: &mut Cursor<'_>) -> Option<String> {
    let mut text = cursor.take_until("'")?.to_owned();
    while cursor.take("'") {
        text = format!("{text}'{}", cursor.take_until("'")?);
    }
    Some(if text.is_empty() { "'".to_owned() } else { text })
}

fn field(letter: char, count: usize) -> Analyzed<Item> {
    let fits = match letter {
        'a' | 'F' => count == 1,
        'V' => count == 2,
        'O' => count == 1 || count == 4,
        'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' => count <= 2,
        'D' => count <= 3,
        'G' | 'M' | 'L' | 'E' | 'Q' | 'q' | 'z' => count <= 4,
        'X' | 'x' | 'Z' => count <= 5,
        'y' => count <= 6,
        'S' => count <= 9,
        'Y' | 'w' | 'W' | 'u' | 'e' | 'c' => {
            return Err(format!("Spark 3 has no letter {letter}; write y for the year, and use extract for weeks"));
        }
        _ => return Err(unsupported(format!("the letter {letter}"), "put text in quotes, as in \"yyyy-MM-dd'T'HH\"")),
    };
    if fits { Ok(Item::Field(letter, count)) } else { Err(format!("the letter {letter} cannot stand {count} times")) }
}
