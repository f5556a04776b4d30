//! Writes a value of any type as a string.

use crate::decimal;
use crate::error::{Failure, Outcome};
use crate::float_text::float_text;
use crate::time::intervals::{calendar_text, interval_text};
use crate::time::text::{date_text, timestamp_text};
use crate::types::Type;
use crate::value::Value;

pub fn to_text(value: &Value, data_type: &Type) -> Outcome<String> {
    let members = |value: &Value, separator: &str| {
        let pairs = value.list().iter().zip(data_type.members().into_iter().cycle());
        Outcome::Ok(pairs.map(|(own, of)| to_text(own, of)).collect::<Outcome<Vec<_>>>()?.join(separator))
    };
    Ok(match data_type {
        _ if value.is_null() => "null".to_owned(),
        Type::Boolean => value.is_true().to_string(),
        Type::Byte | Type::Short | Type::Int | Type::Long => value.integer().to_string(),
        Type::Float | Type::Double => float_text(value.real(), *data_type == Type::Float),
        Type::Decimal(_, scale) => decimal::to_text(value.unscaled(), *scale),
        Type::String => value.text().to_owned(),
        // Spark would keep the bytes in a string that is not valid, which no Parquet reader need accept.
        Type::Binary => String::from_utf8(value.bytes().to_vec())
            .map_err(|_| Failure::invalid("a binary value is not UTF-8; write hex or base64 for its text"))?,
        Type::Date => date_text(value.integer()),
        Type::Timestamp | Type::TimestampNtz => timestamp_text(value.integer()),
        Type::YearMonth(first, last) | Type::DayTime(first, last) => interval_text(value.integer(), *first, *last),
        Type::Calendar => calendar_text(value.at(0).integer(), value.at(1).integer(), value.at(2).integer()),
        Type::Array(_) => format!("[{}]", members(value, ", ")?),
        Type::Struct(_) => format!("{{{}}}", members(value, ", ")?),
        Type::Map(..) => {
            let entries = value.list().iter().map(|entry| members(entry, " -> "));
            format!("{{{}}}", entries.collect::<Outcome<Vec<_>>>()?.join(", "))
        }
        Type::Null | Type::Variant => return Err(Failure::invalid("a variant has no text")),
    })
}
