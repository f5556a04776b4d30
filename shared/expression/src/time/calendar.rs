//! The proleptic Gregorian calendar. Spark's dates reach over five million years, far past those of `chrono`, so a date
//! is moved into one cycle of 400 years, after which the calendar repeats.

use chrono::{Datelike, NaiveDate};

use crate::error::{Failure, Outcome};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const DAYS_PER_CYCLE: i64 = 146_097;

/// A day of the calendar.
#[derive(Clone, Copy, PartialEq)]
pub struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

fn within_cycle(days: i64) -> NaiveDate {
    NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_CYCLE) as i32).unwrap_or_default()
}

impl Date {
    pub fn of(days: i64) -> Self {
        let date = within_cycle(days);
        let year = i64::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400;
        Self { year, month: date.month().into(), day: date.day().into() }
    }

    /// The days since 1970, or `None` if there is no such date or it does not fit Spark's type.
    pub fn days(self) -> Option<i64> {
        let year = self.year.rem_euclid(400) as i32;
        let date = NaiveDate::from_ymd_opt(year, self.month.try_into().ok()?, self.day.try_into().ok()?)?;
        let days = self.year.div_euclid(400).checked_mul(DAYS_PER_CYCLE)?.checked_add(date.to_epoch_days().into())?;
        i32::try_from(days).ok().map(i64::from)
    }

    pub fn month_length(self) -> i64 {
        let first = NaiveDate::from_ymd_opt(self.year.rem_euclid(400) as i32, self.month as u32, 1);
        first.map_or(31, |first| first.num_days_in_month().into())
    }

    /// The months since the year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }

    pub fn day_of_year(days: i64) -> i64 {
        within_cycle(days).ordinal().into()
    }

    /// The year and the number of the ISO week that a day lies in.
    pub fn iso_week(days: i64) -> (i64, i64) {
        let week = within_cycle(days).iso_week();
        (i64::from(week.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400, week.week().into())
    }
}

/// The day of the week, where Monday is 0.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

pub fn day_of(micros: i64) -> i64 {
    micros.div_euclid(MICROS_PER_DAY)
}

pub fn time_of_day(micros: i64) -> i64 {
    micros.rem_euclid(MICROS_PER_DAY)
}

pub fn midnight(days: i64) -> Outcome<i64> {
    days.checked_mul(MICROS_PER_DAY).ok_or(Failure::Overflow)
}

/// Adds months to a date. A day that the new month lacks becomes its last.
pub fn add_months(days: i64, months: i64) -> Outcome<i64> {
    let date = Date::of(days);
    let months = date.months() + months;
    let moved = Date { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, ..date };
    Date { day: date.day.min(moved.month_length()), ..moved }.days().ok_or(Failure::Overflow)
}

pub fn add_months_to_timestamp(micros: i64, months: i64) -> Outcome<i64> {
    midnight(add_months(day_of(micros), months)?)?.checked_add(time_of_day(micros)).ok_or(Failure::Overflow)
}

/// The first day of the week, month, quarter or year that a day lies in. Returns `None` for another unit.
pub fn truncate_date(days: i64, unit: &str) -> Option<i64> {
    let date = Date { day: 1, ..Date::of(days) };
    match unit.to_uppercase().as_str() {
        "WEEK" => Some(days - weekday(days)),
        "MONTH" | "MON" | "MM" => date.days(),
        "QUARTER" => Date { month: date.month - (date.month - 1) % 3, ..date }.days(),
        "YEAR" | "YYYY" | "YY" => Date { month: 1, ..date }.days(),
        _ => None,
    }
}
