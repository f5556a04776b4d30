//! Functions that make, move and compare dates, and that make intervals.

use super::timestamps::with_unit;
use crate::call::{Arguments, BOOLEAN, Call, DATE, Function, INT, Parameter, TEXT, TIMESTAMP};
use crate::decimal::integer_within;
use crate::error::{Analyzed, Failure};

use crate::formats::time_pattern::WEEKDAYS;
use crate::operators::add_days;
use crate::time::{Date, MICROS_PER_SECOND, add_months, day_of, time_of_day, truncate_date, weekday};
use crate::types::{Type, Unit};
use crate::value::Value;

const SECONDS: Parameter = Parameter::Exactly(Type::Decimal(18, 6));

pub const FUNCTIONS: &[Function] = &[
    ("date_add dateadd", |call| if call.count() == 3 { with_unit(call, true) } else { add_days(call, 1) }),
    ("date_sub", |call| add_days(call, -1)),
    ("datediff date_diff", |call| match call.count() {
        3 => with_unit(call, false),
        _ => call.of(&[DATE, DATE])?.gives(Type::Int, |own| (own.integer(0) - own.integer(1)) as i32),
    }),
    ("add_months", |call| call.of(&[DATE, INT])?.tries(Type::Date, |own| add_months(own.integer(0), own.integer(1)))),
    ("months_between", |call| {
        call.or_default(2, true).of(&[TIMESTAMP, TIMESTAMP, BOOLEAN])?.gives(Type::Double, months_between)
    }),
    ("last_day", |call| {
        call.of(&[DATE])?.gives(Type::Date, |own| {
            let date = Date::of(own.integer(0));
            own.integer(0) + date.month_length() - date.day
        })
    }),
    ("next_day", |call| {
        call.of(&[DATE, TEXT])?.gives(Type::Date, |own| {
            let is_named = |name: &&str| {
                [2, 3, name.len()].iter().any(|count| name.split_at(*count).0.eq_ignore_ascii_case(own.text(1)))
            };
            let wanted = WEEKDAYS.iter().position(is_named)? as i64;
            Some(own.integer(0) + 1 + (wanted - weekday(own.integer(0) + 1)).rem_euclid(7))
        })
    }),
    ("trunc", |call| call.of(&[DATE, TEXT])?.gives(Type::Date, |own| truncate_date(own.integer(0), own.text(1)))),
    ("make_date", |call| call.of(&[INT, INT, INT])?.gives(Type::Date, |own| date_in(own).days())),
    ("unix_date", |call| {
        call.of(&[Parameter::Only(|own| *own == Type::Date, Type::Date, "date")])?
            .gives(Type::Int, |own| own.integer(0))
    }),
    ("date_from_unix_date", |call| call.of(&[INT])?.gives(Type::Date, |own| own.integer(0))),
    ("make_ym_interval", |call| {
        let data_type = Type::YearMonth(Unit::Year, Unit::Month);
        with_zeros(call, &[INT, INT])?.tries(data_type, |own| integer_within(months(own), &Type::Int))
    }),
    ("make_dt_interval", |call| {
        with_zeros(call, &[INT, INT, INT, SECONDS])?.tries(Type::DayTime(Unit::Day, Unit::Second), |own| {
            integer_within(own.get(0).unscaled() * i128::from(Unit::Day.length()) + micros(own, 1), &Type::Long)
        })
    }),
    ("make_interval", |call| {
        with_zeros(call, &[INT, INT, INT, INT, INT, INT, SECONDS])?.gives(Type::Calendar, |own| {
            let days = own.get(2).unscaled() * 7 + own.get(3).unscaled();
            let parts = [(months(own), Type::Int), (days, Type::Int), (micros(own, 4), Type::Long)];
            parts.iter().map(|(part, width)| integer_within(*part, width)).collect::<Result<Value, Failure>>().ok()
        })
    }),
];

/// The date whose year, month and day are the first three arguments.
fn date_in(own: Arguments<'_>) -> Date {
    Date { year: own.integer(0), month: own.integer(1), day: own.integer(2) }
}

fn with_zeros(call: Call, parameters: &[Parameter]) -> Analyzed<Call> {
    (0..parameters.len()).fold(call, |call, position| call.or_default(position, 0)).of(parameters)
}

fn months(own: Arguments<'_>) -> i128 {
    own.get(0).unscaled() * 12 + own.get(1).unscaled()
}

/// Adds up the hours, minutes and seconds that start at a position.
fn micros(own: Arguments<'_>, first: usize) -> i128 {
    let lengths = [Unit::Hour.length(), Unit::Minute.length(), 1];
    own.iter().skip(first).zip(lengths).map(|(amount, length)| amount.unscaled() * i128::from(length)).sum()
}

/// Counts whole months between the same days or the last days of two months, and otherwise 31 days to a month.
fn months_between(own: Arguments<'_>) -> f64 {
    let [later, earlier] = [0, 1].map(|position| Date::of(day_of(own.integer(position))));
    let months = (later.months() - earlier.months()) as f64;
    if later.day == earlier.day || [later, earlier].iter().all(|date| date.day == date.month_length()) {
        return months;
    }
    let second = |position| time_of_day(own.integer(position)) / MICROS_PER_SECOND;
    let exact = months + ((later.day - earlier.day) * 86_400 + second(0) - second(1)) as f64 / (31.0 * 86_400.0);
    if own.get(2).is_true() { (exact * 1e8 + 0.5).floor() / 1e8 } else { exact }
}
