//! Values written as text: partition values, literals and some statistics.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::bounds::{Bounds, Scalar};
use crate::decimal::without_exponent;
use crate::schema::Kind;

/// Parses a value into its bounds. Returns `None` if the text is not a value of that kind whose place in the order is
/// known.
pub fn parse(kind: &Kind, text: &str) -> Option<Bounds> {
    let float = |value: f64| (!value.is_nan()).then(|| Bounds::exactly(Scalar::Float(value)));
    match kind {
        Kind::Boolean => Some(whole(text.to_ascii_lowercase().parse::<bool>().ok()?)),
        Kind::Integer | Kind::Long => decimal(text, 0),
        Kind::Decimal { scale } => decimal(&without_exponent(text), *scale),
        Kind::Float => float(text.parse::<f32>().ok()?.into()),
        Kind::Double => float(text.parse().ok()?),
        Kind::String => Some(Bounds::exactly(Scalar::Text(text.as_bytes().into()))),
        Kind::Date => Some(whole(date(text)?.num_days_from_ce())),
        Kind::Timestamp | Kind::TimestampNtz => timestamp(text),
        Kind::Binary | Kind::Variant | Kind::Other => None,
    }
}

pub fn whole(value: impl Into<i128>) -> Bounds {
    Bounds::exactly(Scalar::Whole(value.into()))
}

/// Parses a decimal. A number with more digits than `scale` lies between its two neighbours.
fn decimal(text: &str, scale: u32) -> Option<Bounds> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if integer.len() + fraction.len() == 0 || !integer.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let scale = scale as usize;
    let (kept, cut) = fraction.split_at(fraction.len().min(scale));
    let low: i128 = format!("0{integer}{kept:0<scale$}").parse().ok()?;
    let high = low.checked_add(cut.bytes().any(|digit| digit != b'0').into())?;
    let (min, max) = if negative { (-high, -low) } else { (low, high) };
    Some(Bounds::between(Scalar::Whole(min), Scalar::Whole(max)))
}

fn date(text: &str) -> Option<NaiveDate> {
    // Engines disagree about a year of fewer than four digits.
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|_| text.find('-') == Some(4))
}

fn timestamp(text: &str) -> Option<Bounds> {
    if let Ok(zoned) = DateTime::parse_from_rfc3339(text) {
        return Some(whole(zoned.timestamp_micros()));
    }
    let midnight = date(text.get(..10)?)?.and_hms_opt(0, 0, 0)?;
    let time = match text.len() {
        10 => midnight,
        _ => NaiveDateTime::parse_from_str(&text.replacen('T', " ", 1), "%Y-%m-%d %H:%M:%S%.f").ok()?,
    };
    Some(Bounds { wall_clock: true, ..whole(time.and_utc().timestamp_micros()) })
}

/// The values that a client may mean by a literal that it compares with a column of this kind.
pub fn literal(kind: &Kind, text: &str) -> Option<Bounds> {
    let mut bounds = parse(kind, text)?;
    match kind {
        // Engines differ in whether they round the literal or widen the column.
        Kind::Float => bounds.include(parse(&Kind::Double, text)?),
        // Spark would compare as doubles.
        Kind::Decimal { .. } if text.contains(['E', 'e']) => return None,
        // Spark cuts its literals to milliseconds.
        Kind::Timestamp | Kind::TimestampNtz => bounds = bounds.widened(1000),
        _ => {}
    }
    Some(bounds)
}
