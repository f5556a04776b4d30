//! Functions that make, read, print and move timestamps.

use super::refused::{CUT_OFF, not_deterministic};
use crate::call::{
    ANY_TIMESTAMP, Arguments, Call, Function, INT, INTEGRAL, LONG, ONLY_TEXT, Parameter, TEXT, TIMESTAMP,
};
use crate::cast::CastMode;
use crate::decimal::{self, integer_within};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::Expression;
use crate::formats::time_parser::TimeParser;
use crate::formats::time_pattern::TimePattern;
use crate::literals::check_special_time;
use crate::time::intervals::unit_named;
use crate::time::{
    Date, MICROS_PER_DAY, MICROS_PER_SECOND, Zone, add_months_to_timestamp, day_of, midnight, time_of_day,
    truncate_date,
};
use crate::types::{Type, Unit};
use crate::value::Value;
use headgate_sql::excerpt;

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub const FUNCTIONS: &[Function] = &[
    ("to_date", |call| to_time(call, &Type::Date, CastMode::Strict)),
    ("to_timestamp", |call| to_time(call, &Type::Timestamp, CastMode::Strict)),
    ("try_to_timestamp", |call| to_time(call, &Type::Timestamp, CastMode::Try)),
    ("to_timestamp_ntz", |call| to_time(call, &Type::TimestampNtz, CastMode::Strict)),
    ("unix_timestamp to_unix_timestamp", unix_timestamp),
    ("date_format", |call| format(call.of(&[TIMESTAMP, TEXT])?, 1)),
    ("from_unixtime", |call| format(call.or_default(1, DEFAULT_PATTERN).of(&[LONG, TEXT])?, MICROS_PER_SECOND)),
    ("unix_seconds", |call| count_since_1970(call, MICROS_PER_SECOND)),
    ("unix_millis", |call| count_since_1970(call, 1000)),
    ("unix_micros", |call| count_since_1970(call, 1)),
    ("timestamp_seconds", timestamp_seconds),
    ("timestamp_millis", |call| {
        call.of(&[INTEGRAL])?.tries(Type::Timestamp, |own| own.integer(0).checked_mul(1000).ok_or(Failure::Overflow))
    }),
    ("timestamp_micros", |call| call.of(&[INTEGRAL])?.gives(Type::Timestamp, |own| own.integer(0))),
    ("from_utc_timestamp", |call| in_zone(call, |zone, micros| micros.checked_add(zone.offset_at(micros)))),
    ("to_utc_timestamp", |call| in_zone(call, Zone::instant_of)),
    ("date_trunc", |call| {
        call.of(&[TEXT, TIMESTAMP])?.tries(Type::Timestamp, |own| truncate(own.integer(1), own.text(0)))
    }),
    ("make_timestamp", make_timestamp),
    ("timestampadd", |call| with_unit(call, true)),
    ("timestampdiff", |call| with_unit(call, false)),
];

/// Without a pattern this is a cast. With one, text that does not match gives a null.
fn to_time(call: Call, to: &Type, mode: CastMode) -> Analyzed<Expression> {
    let given = call.type_at(0);
    if given.is_numeric() && *to == Type::Timestamp {
        return Err(unsupported(format!("{} of a number", call.name), "write timestamp_seconds"));
    }
    let time_or_text = Parameter::Like(Type::is_datetime, Type::String);
    if call.count() == 1 {
        let [value] = call.of(&[time_or_text])?.split()?;
        check_special_time(&value, to)?;
        return value.cast_in(mode, to);
    }
    parse(call.of(&[time_or_text, TEXT])?, if *to == Type::Date { &Type::Timestamp } else { to })?.cast(to)
}

fn parse(call: Call, to: &Type) -> Analyzed<Expression> {
    if call.type_at(0).is_datetime() {
        return call.split().and_then(|[time, _]| time.cast(to));
    }
    let parser = call.compiled(1, TimeParser::new)?;
    let has_zone = *to == Type::Timestamp;
    call.tries(to.clone(), move |own| {
        let found = parser.get(own)?.parse(own.text(0))?;
        Ok(found.and_then(|(local, zone)| zone.filter(|_| has_zone).unwrap_or(Zone::UTC).instant_of(local)))
    })
}

fn unix_timestamp(call: Call) -> Analyzed<Expression> {
    if call.count() == 0 {
        return Err(not_deterministic("unix_timestamp()", CUT_OFF));
    }
    let time_or_text = Parameter::Only(|own| own.is_datetime() || *own == Type::String, Type::String, "a time or text");

    let time = parse(call.or_default(1, DEFAULT_PATTERN).of(&[time_or_text, ONLY_TEXT])?, &Type::Timestamp)?;
    Call::new("unix_timestamp", [time]).gives(Type::Long, |own| own.integer(0) / MICROS_PER_SECOND)
}

fn format(call: Call, micros_per_unit: i64) -> Analyzed<Expression> {
    let pattern = call.compiled(1, TimePattern::new)?;
    call.tries(Type::String, move |own| Ok(pattern.get(own)?.format(own.integer(0).wrapping_mul(micros_per_unit))))
}

fn count_since_1970(call: Call, micros_per_unit: i64) -> Analyzed<Expression> {
    let timestamp = Parameter::Only(|own| *own == Type::Timestamp, Type::Timestamp, "timestamp");
    call.of(&[timestamp])?.gives(Type::Long, move |own| own.integer(0).div_euclid(micros_per_unit))
}

fn timestamp_seconds(call: Call) -> Analyzed<Expression> {
    let call = call.of(&[Parameter::Only(Type::is_numeric, Type::Double, "a number")])?;
    let scale = call.type_at(0).scale();
    call.tries(Type::Timestamp, move |own| match *own.get(0) {
        Value::Real(seconds) => Ok(seconds.is_finite().then_some((seconds * 1e6) as i64)),
        ref seconds => {
            let micros = decimal::exact(seconds.unscaled(), scale) * MICROS_PER_SECOND;
            let whole = micros.is_integer().then(|| decimal::fit(&micros, &Type::Decimal(38, 0)));
            integer_within(whole.ok_or_else(|| Failure::invalid("a time has more than six decimals"))??, &Type::Long)
                .map(Some)
        }
    })
}

fn zone_named(name: &str) -> Analyzed<Zone> {
    Zone::parse(name).ok_or_else(|| format!("there is no time zone '{}'", excerpt(name)))
}

fn in_zone(call: Call, convert: fn(Zone, i64) -> Option<i64>) -> Analyzed<Expression> {
    let call = call.of(&[TIMESTAMP, TEXT])?;
    let zone = call.compiled(1, zone_named)?;
    call.tries(Type::Timestamp, move |own| convert(*zone.get(own)?, own.integer(0)).ok_or(Failure::Overflow))
}

fn truncate(micros: i64, unit: &str) -> Outcome<Option<i64>> {
    let length = match unit.to_uppercase().as_str() {
        "MICROSECOND" => 1,
        "MILLISECOND" => 1000,
        "SECOND" => MICROS_PER_SECOND,
        "MINUTE" => Unit::Minute.length(),
        "HOUR" => Unit::Hour.length(),
        "DAY" | "DD" => MICROS_PER_DAY,
        _ => return truncate_date(day_of(micros), unit).map(midnight).transpose(),
    };
    micros.checked_sub(micros.rem_euclid(length)).map(Some).ok_or(Failure::Overflow)
}

fn make_timestamp(call: Call) -> Analyzed<Expression> {
    let seconds = Parameter::Exactly(Type::Decimal(16, 6));
    let call = call.or_default(6, "UTC").of(&[INT, INT, INT, INT, INT, seconds, TEXT])?;
    let zone = call.compiled(6, zone_named)?;
    call.tries(Type::Timestamp, move |own| {
        let (hour, minute, micros) = (own.integer(3), own.integer(4), own.get(5).unscaled() as i64);
        // Exactly 60 seconds are the start of the next minute.
        let is_time =
            (0..24).contains(&hour) && (0..60).contains(&minute) && (0..=Unit::Minute.length()).contains(&micros);
        let days = Date { year: own.integer(0), month: own.integer(1), day: own.integer(2) }.days().filter(|_| is_time);
        let zone = zone.get(own)?;
        let Some(days) = days else { return Ok(None) };
        let local = midnight(days)?.checked_add((hour * 60 + minute) * Unit::Minute.length() + micros);
        local.and_then(|local| zone.instant_of(local)).map(Some).ok_or(Failure::Overflow)
    })
}

/// Analyzes `timestampadd(unit, amount, time)` or `timestampdiff(unit, start, end)`.
pub fn with_unit(call: Call, adds: bool) -> Analyzed<Expression> {
    let (unit, length) = match call.constant(0)?.text().to_lowercase().as_str() {
        "quarter" => Some((Unit::Month, 3)),
        "dayofyear" if adds => unit_named("day"),
        name => unit_named(name).filter(|_| !name.ends_with('s')),
    }
    .ok_or_else(|| format!("{} takes a unit first, such as DAY or HOUR", call.name))?;
    let counts_months = unit <= Unit::Month;
    if !adds {
        let call = call.of(&[TEXT, TIMESTAMP, TIMESTAMP])?;
        return call.tries(Type::Long, move |own| match counts_months {
            true => Ok(whole_months(own) / length),
            false => integer_within((own.get(2).unscaled() - own.get(1).unscaled()) / i128::from(length), &Type::Long),
        });
    }
    let call = call.of(&[TEXT, INT, ANY_TIMESTAMP])?;
    let data_type = call.type_at(2);
    call.tries(data_type, move |own| {
        let amount = own.get(1).unscaled() * i128::from(length);
        match counts_months {
            true => add_months_to_timestamp(own.integer(2), integer_within(amount, &Type::Int)?),
            false => integer_within(own.get(2).unscaled() + amount, &Type::Long),
        }
    })
}

/// The months that have passed in full between the second argument and the third.
fn whole_months(own: Arguments<'_>) -> i64 {
    let (start, end) = (day_of(own.integer(1)), day_of(own.integer(2)));
    let time_order = time_of_day(own.integer(2)).cmp(&time_of_day(own.integer(1)));
    let end = if end.cmp(&start) == time_order.reverse() { end + time_order as i64 } else { end };
    let in_32nds = |days| Date::of(days).months() * 32 + Date::of(days).day;
    (in_32nds(end) - in_32nds(start)) / 32
}
