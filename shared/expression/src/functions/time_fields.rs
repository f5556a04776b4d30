//! Functions that take one field out of a date, a time or an interval.

use headgate_sql::excerpt;

use crate::call::{ANY_TIMESTAMP, Call, DATE, Function};
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::time::{Date, MICROS_PER_SECOND, time_of_day, weekday};
use crate::types::{Type, Unit};

const EXACT_SECONDS: Type = Type::Decimal(8, 6);

pub const FUNCTIONS: &[Function] = &[
    ("year quarter month day dayofweek hour minute", |call| field(call.name, call)),
    ("dayofmonth", |call| field("day", call)),
    ("dayofyear", |call| field("doy", call)),
    ("weekofyear", |call| field("week", call)),
    ("weekday", |call| of_date(call, weekday)),
    ("second", |call| of_time(call, |micros| micros / MICROS_PER_SECOND % 60)),
    ("extract date_part datepart", extract),
];

fn of_date(call: Call, part: fn(i64) -> i64) -> Analyzed<Expression> {
    call.of(&[DATE])?.gives(Type::Int, move |own| part(own.integer(0)))
}

fn of_time(call: Call, part: fn(i64) -> i64) -> Analyzed<Expression> {
    call.of(&[ANY_TIMESTAMP])?.gives(Type::Int, move |own| part(time_of_day(own.integer(0))))
}

/// Gives a field's usual name for each of its spellings.
fn usual_name(spelling: &str) -> Analyzed<&'static str> {
    const SPELLINGS: [&str; 12] = [
        "year y years yr yrs",
        "yearofweek",
        "quarter qtr",
        "month mon mons months",
        "week w weeks",
        "day d days",
        "dayofweek dow",
        "dayofweek_iso dow_iso",
        "doy",
        "hour h hours hr hrs",
        "minute m min mins minutes",
        "second s sec seconds secs",
    ];
    let found = SPELLINGS.iter().find(|names| names.split(' ').any(|own| own.eq_ignore_ascii_case(spelling)));
    found.and_then(|names| names.split(' ').next()).ok_or_else(|| {
        format!(
            "Spark has no field {}; write one such as YEAR or DOW, or unix_timestamp for the epoch",
            excerpt(spelling)
        )
    })
}

fn field(name: &'static str, call: Call) -> Analyzed<Expression> {
    let call = Call::new(name, call.arguments);
    match name {
        "year" => of_date(call, |days| Date::of(days).year),
        "yearofweek" => of_date(call, |days| Date::iso_week(days).0),
        "quarter" => of_date(call, |days| (Date::of(days).month + 2) / 3),
        "month" => of_date(call, |days| Date::of(days).month),
        "week" => of_date(call, |days| Date::iso_week(days).1),
        "day" => of_date(call, |days| Date::of(days).day),
        "dayofweek" => of_date(call, |days| weekday(days + 1) + 1),
        "dayofweek_iso" => of_date(call, |days| weekday(days) + 1),
        "doy" => of_date(call, Date::day_of_year),
        "hour" => of_time(call, |micros| micros / Unit::Hour.length()),
        "minute" => of_time(call, |micros| micros / Unit::Minute.length() % 60),
        _ => call
            .of(&[ANY_TIMESTAMP])?
            .gives(EXACT_SECONDS, |own| i128::from(own.integer(0).rem_euclid(Unit::Minute.length()))),
    }
}

fn extract(call: Call) -> Analyzed<Expression> {
    let spelling = call.constant(0)?;
    let [_, source] = call.split()?;
    if spelling.is_null() {
        return Ok(Expression::null(Type::Double));
    }
    let name = usual_name(spelling.text())?;
    let call = Call::new(name, [source]);
    match call.type_at(0) {
        Type::YearMonth(first, last) | Type::DayTime(first, last) => of_interval(call, first, last),
        Type::Calendar => {
            Err(unsupported("a field of the result of make_interval", "use make_dt_interval or make_ym_interval"))
        }
        _ => field(name, call),
    }
}

fn of_interval(call: Call, first: Unit, last: Unit) -> Analyzed<Expression> {
    let (unit, larger) = match call.name {
        "year" => (Unit::Year, None),
        "month" => (Unit::Month, Some(Unit::Year)),
        "day" => (Unit::Day, None),
        "hour" => (Unit::Hour, Some(Unit::Day)),
        "minute" => (Unit::Minute, Some(Unit::Hour)),
        "second" => (Unit::Second, Some(Unit::Minute)),
        _ => return Err(call.misfit()),
    };
    match larger {
        _ if !(first..=last).contains(&unit) => Err(call.misfit()),
        None => call.gives(Type::Int, move |own| own.integer(0) / unit.length()),
        Some(Unit::Minute) => call.gives(EXACT_SECONDS, |own| i128::from(own.integer(0) % Unit::Minute.length())),
        Some(larger) => call.gives(Type::Byte, move |own| own.integer(0) % larger.length() / unit.length()),
    }
}
