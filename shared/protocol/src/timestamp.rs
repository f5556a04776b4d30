//! The protocol's timestamp format.

use chrono::{DateTime, SecondsFormat, Utc};
use headgate_model::{ApiError, Result};

/// Parses the value of the parameter `name`.
pub fn parse(name: &str, text: &str) -> Result<DateTime<Utc>> {
    // An unescaped "+00:00" in a query string arrives as " 00:00".
    let restored = match text.rsplit_once(' ') {
        Some((time, offset)) if offset.len() == "00:00".len() => format!("{time}+{offset}"),
        _ => text.to_owned(),
    };
    match DateTime::parse_from_rfc3339(&restored) {
        Ok(time) => Ok(time.to_utc()),
        Err(_) => Err(ApiError::invalid(format!(
            "{name} must be an ISO 8601 time such as 2022-01-01T00:00:00Z, not {text:?}."
        ))),
    }
}

pub fn format(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn accepts_what_clients_send() {
        for (text, micros) in [
            ("1970-01-01T00:00:01Z", 1_000_000),
            ("1970-01-01T00:00:01.250Z", 1_250_000),
            ("1970-01-01T00:00:01.250001Z", 1_250_001),
            ("1970-01-01T00:00:01+00:00", 1_000_000),
            ("1970-01-01T02:00:01 02:00", 1_000_000),
        ] {
            assert_eq!(parse("t", text).unwrap().timestamp_micros(), micros, "{text}");
        }
    }

    #[test]
    fn shows_the_accepted_form() {
        for text in ["1715988468.0", "2024-01-01", "2024-01-01 10:00", ""] {
            assert!(parse("t", text).unwrap_err().message.contains("2022-01-01T00:00:00Z"));
        }
    }
}
