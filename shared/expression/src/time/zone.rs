//! Time zones, under the names that Spark accepts.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, day_of, time_of_day, weekday};
use crate::cursor::Cursor;

/// Java's three-letter names, each with the zone that it stands for.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris EST=-05:00 \
    HST=-10:00 IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia MST=-07:00 \
    NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico \
    PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// `chrono-tz` knows daylight saving time up to this year.
const LAST_KNOWN_YEAR: i64 = 2099;

/// A time zone.
#[derive(Clone, Copy)]
pub enum Zone {
    /// An offset from UTC, in seconds.
    Fixed(i64),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn parse(name: &str) -> Option<Self> {
        let mut short_names = SHORT_NAMES.split_whitespace().filter_map(|pair| pair.split_once('='));
        let name = short_names.find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        match name {
            "Z" | "UT" => Some(Self::UTC),
            _ if offset.starts_with(['+', '-']) => offset_seconds(offset).map(Self::Fixed),
            _ => name.parse().ok().map(Self::Region),
        }
    }

    /// The microseconds by which the zone's clocks are ahead of UTC at an instant.
    pub fn offset_at(self, micros: i64) -> i64 {
        let seconds = match self {
            Self::Fixed(seconds) => seconds,
            Self::Region(region) => {
                let instant =
                    DateTime::from_timestamp_micros(in_known_year(micros)).unwrap_or(DateTime::<chrono::Utc>::MIN_UTC);
                region.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc().into()
            }
        };
        seconds * MICROS_PER_SECOND
    }

    /// The instant at which the zone's clocks show a time. One that they skip or repeat counts by the earlier offset.
    pub fn instant_of(self, local: i64) -> Option<i64> {
        let [before, after] = [-MICROS_PER_DAY, MICROS_PER_DAY].map(|step| self.offset_at(local.saturating_add(step)));
        let holds = |offset: i64| self.offset_at(local.saturating_sub(offset)) == offset;
        local.checked_sub(if holds(before) || !holds(after) { before } else { after })
    }
}

/// Reads an offset such as `+1`, `-05:30`, `+0530` or `+05:30:15`.
fn offset_seconds(text: &str) -> Option<i64> {
    let mut cursor = Cursor(text);
    let sign = cursor.sign();
    let first = cursor.digits();
    let number: i64 = first.parse().ok()?;
    let (hours, minutes, seconds) = match first.len() {
        1 | 2 if cursor.take(":") => {
            (number, cursor.number(1..=2)?, if cursor.take(":") { cursor.number(2..=2)? } else { 0 })
        }
        1 | 2 => (number, 0, 0),
        4 => (number / 100, number % 100, 0),
        6 => (number / 10_000, number / 100 % 100, number % 100),
        _ => return None,
    };
    let total = hours * 3600 + minutes * 60 + seconds;
    (cursor.is_at_end() && minutes < 60 && seconds < 60 && total <= 18 * 3600).then_some(sign * total)
}

/// Moves a far instant to a year whose dates fall on the same weekdays, since Java keeps the last rules for ever.
fn in_known_year(micros: i64) -> i64 {
    let days = day_of(micros);
    let date = Date::of(days);
    if date.year <= LAST_KNOWN_YEAR {
        return micros;
    }
    let mut candidates = (LAST_KNOWN_YEAR - 28..=LAST_KNOWN_YEAR).filter_map(|year| Date { year, ..date }.days());
    candidates.find(|own| weekday(*own) == weekday(days)).map_or(0, |own| own * MICROS_PER_DAY + time_of_day(micros))
}
