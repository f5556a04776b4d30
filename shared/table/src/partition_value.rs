//! One spelling for each partition value. Writers spell a value in several ways, and a client would take
//! those for different values, or fail on them.
//!
//! A boolean is `true` or `false`, an integer has no sign or zeros to spare, and a decimal has all digits of its scale.
//! A float or double is the shortest text that gives the same number, `NaN` or `Infinity`. A date is `2025-02-03`, a
//! `timestamp` is `2025-02-03T04:00:00.000000Z`, and a `timestamp_ntz` is `2025-02-03 04:00:00.000000`. A binary value
//! is its bytes as UTF-8 text. Text that is no value of its column's type is sent as it is, and paths and file ids stay
//! the log's.
//!
//! A `timestamp` without a zone counts as UTC, since the log does not record its writer's zone. A `binary` value that
//! is not UTF-8 has no spelling that clients read, so a query that includes it gets a 400. A view and Iceberg give its
//! bytes.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};
use headgate_model::{ApiError, ErrorKind, Result};

use crate::configuration::TableConfiguration;
use crate::decimal::without_exponent;
use crate::file::DataFile;
use crate::schema::Kind;

/// The canonical spelling of a partition value. Text that is no value of this kind is returned as it is.
pub fn canonical_partition_value<'a>(kind: &Kind, text: &'a str) -> Cow<'a, str> {
    let value = text.trim();
    let spelled = match kind {
        Kind::Boolean => boolean(value).map(|value| value.to_string()),
        Kind::Integer | Kind::Long => integer(value),
        Kind::Decimal { scale } => decimal(value, *scale as usize),
        Kind::Float => value.parse::<f32>().ok().map(|number| float(format!("{number:?}"))),
        Kind::Double => value.parse::<f64>().ok().map(|number| float(format!("{number:?}"))),
        Kind::Date => date_and_time(value).map(|(date, _)| date.to_string()),
        Kind::Timestamp => instant(value).map(|time| time.and_utc().to_rfc3339_opts(SecondsFormat::Micros, true)),
        Kind::TimestampNtz => wall_clock(value).map(|time| time.format("%Y-%m-%d %H:%M:%S%.6f").to_string()),
        Kind::Binary => unescaped(text).and_then(|bytes| String::from_utf8(bytes).ok()),
        Kind::String | Kind::Variant | Kind::Other => None,
    };
    spelled.map_or(Cow::Borrowed(text), Cow::Owned)
}

/// The bytes of a binary partition value. Spark logs them as UTF-8 text, and `deltalake` as escapes.
pub fn binary_partition_value(text: &str) -> Vec<u8> {
    unescaped(text).unwrap_or_else(|| text.into())
}

/// Refuses a binary partition value that is not UTF-8. Delta Sharing clients take a binary partition value as UTF-8
/// text, so no spelling gives them other bytes.
pub fn check_binary_partition_values(config: &TableConfiguration, file: &DataFile) -> Result<()> {
    for column in config.schema.columns.iter().filter(|column| column.is_partition && column.kind == Kind::Binary) {
        let text = file.partition_value(&column.physical_path.join("."));
        if text.and_then(unescaped).is_some_and(|bytes| str::from_utf8(&bytes).is_err()) {
            let message = format!(
                "The binary partition column {} has a value that is not UTF-8, which Delta Sharing cannot send. The \
                 provider can share the table through a view, or leave the column out with a column list.",
                column.logical_path.join(".")
            );
            return Err(ApiError::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

/// The bytes of a text that has six characters for each, as in `\u0072\u0065`.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let byte = |escape: &[u8]| const_hex::decode(escape.strip_prefix(br"\u00")?).ok()?.pop();
    text.as_bytes().chunks(6).map(byte).collect()
}

/// Parses the words that Spark's cast accepts as a boolean.
fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_among(["false", "f", "no", "n", "0"]).then_some(false)
}

/// Spells an integer without a fraction. pandas writes `7.0` for an integer column that has nulls.
fn integer(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let number: i64 = whole.parse().ok()?;
    fraction.bytes().all(|digit| digit == b'0').then(|| number.to_string())
}

/// The value with exactly `scale` digits after the point. Further digits are rounded half up, as in Spark.
fn decimal(text: &str, scale: usize) -> Option<String> {
    let text = without_exponent(text.strip_prefix('+').unwrap_or(text));
    let digits = text.strip_prefix('-').unwrap_or(&text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if !is_number || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (kept, cut) = fraction.split_at(fraction.len().min(scale));
    let rounds_up = cut >= "5";
    let unscaled = format!("0{whole}{kept:0<scale$}").parse::<u128>().ok()?.checked_add(rounds_up.into())?;
    let mut spelled = format!("{unscaled:0>width$}", width = scale + 1);
    if scale > 0 {
        spelled.insert(spelled.len() - scale, '.');
    }
    if text.starts_with('-') && unscaled > 0 {
        spelled.insert(0, '-');
    }
    Some(spelled)
}

/// Spells infinity as `Infinity`, which Java, Python and Rust all read. Java does not read Rust's `inf`.
fn float(shortest: String) -> String {
    match shortest.strip_suffix("inf") {
        Some(sign) => format!("{sign}Infinity"),
        None => shortest,
    }
}

/// The date, and the text of the time after it.
fn date_and_time(text: &str) -> Option<(NaiveDate, &str)> {
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, ""));
    // Engines disagree about a year of fewer than four digits.
    if date.find('-') != Some(4) {
        return None;
    }
    Some((date.parse().ok()?, time))
}

/// The time as it is written, and the zone's offset as text, which is empty if there is none.
fn time_and_zone(text: &str) -> Option<(NaiveDateTime, &str)> {
    let (date, rest) = date_and_time(text)?;
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-', ' ']).unwrap_or(rest.len()));
    let time = if time.is_empty() { NaiveTime::MIN } else { time.parse().ok()? };
    Some((date.and_time(time), zone.trim_start()))
}

fn wall_clock(text: &str) -> Option<NaiveDateTime> {
    time_and_zone(text).map(|(time, _)| time)
}

/// The time in UTC. The log does not say in which zone a time without one was written, so that counts as UTC.
fn instant(text: &str) -> Option<NaiveDateTime> {
    let (time, zone) = time_and_zone(text)?;
    if matches!(zone, "" | "Z" | "UTC") {
        return Some(time);
    }
    let offset = *DateTime::parse_from_str(&format!("1970-01-01 00:00 {zone}"), "%F %R %#z").ok()?.offset();
    time.checked_sub_offset(offset).filter(|time| (0..=9999).contains(&time.year()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_a_value_become_one() {
        let cents = Kind::Decimal { scale: 2 };
        let cases: [(Kind, &str, &[&str]); 22] = [
            (Kind::Boolean, "true", &["True", "TRUE", "t", "1", " yes "]),
            (Kind::Boolean, "false", &["False", "n", "0"]),
            (Kind::Integer, "7", &["07", "+7", "7.0", "7.", " 7"]),
            (Kind::Long, "-9223372036854775808", &["-09223372036854775808"]),
            (Kind::Long, "0", &["-0", "00"]),
            (cents.clone(), "1.50", &["1.5", "+01.500", "15E-1", "1.495", "1.5049"]),
            (cents.clone(), "-0.05", &["-.05", "-5E-2", "-0.045"]),
            (cents, "0.00", &["0", "0E-8", "-0.00", "-0.004"]),
            (Kind::Decimal { scale: 0 }, "1000", &["1E+3", "1000.0", "999.5"]),
            (Kind::Float, "0.1", &["0.10000000149011612", "1E-1"]),
            (Kind::Double, "10000000000.0", &["1.0E10", "10000000000"]),
            (Kind::Double, "-Infinity", &["-inf", "-infinity"]),
            (Kind::Float, "NaN", &["nan"]),
            (Kind::Double, "1e-7", &["1.0E-7", "0.0000001"]),
            (Kind::Date, "2025-02-03", &["2025-2-3", "2025-02-03 00:00:00", "2025-02-03T00:00:00Z"]),
            (Kind::Date, "0001-01-01", &[]),
            (
                Kind::Timestamp,
                "2025-02-03T04:00:00.000000Z",
                &[
                    "2025-02-03 04:00:00",
                    "2025-02-03 04:00",
                    "2025-02-03 04:00:00.0",
                    "2025-02-03T04:00:00Z",
                    "2025-02-03 04:00:00 UTC",
                    "2025-02-03 04:00:00.000000999",
                    "2025-02-03T05:30:00+01:30",
                    "2025-02-02 23:00:00-0500",
                    "2025-02-03 05:00:00+01",
                ],
            ),
            (Kind::Timestamp, "2025-02-03T00:00:00.000000Z", &["2025-02-03"]),
            (Kind::TimestampNtz, "2025-02-03 04:00:00.120000", &["2025-02-03T04:00:00.12", "2025-02-03T04:00:00.12Z"]),
            (Kind::String, " 07 ", &[]),
            (Kind::String, r"\u0072", &[]),
            (Kind::Binary, "ré", &[r"\u0072\u00C3\u00a9"]),
        ];
        for (kind, canonical, others) in cases {
            for text in others.iter().chain([&canonical]) {
                assert_eq!(canonical_partition_value(&kind, text), canonical, "{kind:?} {text}");
            }
        }
    }

    #[test]
    fn text_that_is_no_value_of_the_type_is_not_given_one() {
        for (kind, text) in [
            (Kind::Boolean, "maybe"),
            (Kind::Long, "7.5"),
            (Kind::Long, "9223372036854775808"),
            (Kind::Decimal { scale: 2 }, "."),
            (Kind::Decimal { scale: 2 }, "1,5"),
            (Kind::Decimal { scale: 2 }, "é"),
            (Kind::Binary, r"\u0072ed"),
            (Kind::Binary, r"\u0072\u00"),
            (Kind::Binary, r"\u00FF"),
            (Kind::Date, "25-02-03"),
            (Kind::Date, "2025-02-30"),
            (Kind::Timestamp, "2025-02-03 04:00:00 Europe/Oslo"),
            (Kind::Timestamp, "9999-12-31 23:00:00-05:00"),
        ] {
            assert_eq!(canonical_partition_value(&kind, text), text);
        }
    }
}
