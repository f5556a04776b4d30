//! The errors for a table that cannot be read or shared.

use headgate_model::{ApiError, ErrorKind};

/// The refusal of a sound table that is past one of Headgate's limits. `limit` says which.
pub fn past_limit(limit: &str) -> ApiError {
    ApiError::new(ErrorKind::Unsupported, format!("The table cannot be shared, since it is past a limit: {limit}."))
}

/// The refusal of a schema that is nested too deep. The kernel and Headgate parse a schema as JSON of at most 127
/// levels, of which a struct takes three.
pub fn schema_too_deep() -> ApiError {
    past_limit("its schema is nested too deep, and the limit is 40 structs inside each other")
}

pub fn unreadable(why: &str) -> ApiError {
    ApiError::new(ErrorKind::TableUnreadable, format!("The table cannot be read: {why}."))
}

pub fn outside_roots() -> ApiError {
    unreadable("its log names a file outside the locations that the provider registered for it")
}

pub fn damaged_file(key: &str, cause: &str) -> ApiError {
    let what = if key.contains("_delta_log/") { "its Delta log" } else { "one of its data files" };
    unreadable(&format!("{what} is damaged")).because(format!("{key}: {cause}"))
}

pub fn changed_while_reading() -> ApiError {
    ApiError::unavailable("the Delta log was replaced while it was being read")
}

pub fn cleaned_up(version: u64, earliest: u64) -> ApiError {
    ApiError::invalid(format!(
        "Version {version} was cleaned up from the table's log. The earliest version left is {earliest}."
    ))
}
