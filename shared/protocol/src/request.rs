//! Request bodies. Unknown fields are ignored, because clients send some.

use headgate_model::{ApiError, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The body of `/query`; `/queries/{queryId}` takes its paging fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueryRequest {
    #[serde(flatten)]
    pub hints: Hints,
    pub version: Option<u64>,
    pub timestamp: Option<String>,
    pub starting_version: Option<u64>,
    pub ending_version: Option<u64>,
    pub include_historical_protocol: Option<bool>,
    pub max_files: Option<u64>,
    pub page_token: Option<String>,
    pub include_refresh_token: Option<bool>,
    pub refresh_token: Option<String>,
    #[serde(alias = "idempotency_key")]
    pub idempotency_key: Option<String>,
}

/// A query's hints about the rows that the client needs. The predicates stay untyped here, because a malformed one is
/// skipped, not refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hints {
    pub predicate_hints: Value,
    pub json_predicate_hints: Value,
    pub limit_hint: Option<i64>,
}

/// The body of a request for temporary table credentials.
#[derive(Debug, Default, Deserialize)]
pub struct CredentialsRequest {
    pub location: Option<String>,
}

/// Parses a JSON body. An empty body counts as an empty object.
pub fn parse_body<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T> {
    match body.trim_ascii().first() {
        None => Ok(T::default()),
        Some(b'{') => serde_json::from_slice(body)
            .map_err(|error| ApiError::invalid(format!("The request body is malformed: {error}."))),
        Some(_) => Err(ApiError::invalid("The request body must be a JSON object.")),
    }
}
