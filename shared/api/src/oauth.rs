//! The token endpoint for OAuth client credentials (RFC 6749, section 4.4).

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use headgate_model::{ApiError, ErrorKind, Result};
use serde_json::json;

use crate::authenticate::AccessToken;
use crate::credential::VerifiedCredential;
use crate::reply::Reply;
use crate::request::RequestContext;
use crate::state::ApiState;

/// How long an access token is valid. Both official clients renew a token that has under ten minutes left.
const ACCESS_TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(1);
const UNSUPPORTED_GRANT: &str = "grant_type must be client_credentials.";

/// Exchanges a client's id and secret for an access token.
pub async fn issue_token(state: &'static ApiState, request: Arc<RequestContext>) -> Result<Reply> {
    let VerifiedCredential::Token(secret) = request.credential()? else {
        return Err(ApiError::internal("the credential is not a secret"));
    };
    if request.form_field("grant_type").as_deref() != Some("client_credentials") {
        return Err(ApiError::invalid(UNSUPPORTED_GRANT));
    }
    let now = Utc::now();
    let expires_at = secret.expires_at.unwrap_or(now + ACCESS_TOKEN_LIFETIME).min(now + ACCESS_TOKEN_LIFETIME);
    let access_token = AccessToken { secret: secret.hash.clone(), expires_at }.sign(state).await?;
    Reply::json(
        &json!({"access_token": access_token, "token_type": "Bearer", "expires_in": (expires_at - now).num_seconds()}),
    )
}

pub(crate) fn error_reply(error: &ApiError, request_id: &str) -> Result<Reply> {
    let (code, description) = match error.kind {
        ErrorKind::Unauthenticated => ("invalid_client", "The client id or secret is wrong, or has expired."),
        ErrorKind::Forbidden => ("unauthorized_client", error.message.as_str()),
        ErrorKind::InvalidRequest => ("unsupported_grant_type", UNSUPPORTED_GRANT),
        ErrorKind::NotFound => ("invalid_request", error.message.as_str()),
        ErrorKind::Misconfigured => ("server_error", error.message.as_str()),
        _ => ("temporarily_unavailable", error.message.as_str()),
    };
    let reply = Reply::json(&json!({"error": code, "error_description": description, "requestId": request_id}))?;
    Ok(if error.kind == ErrorKind::Unauthenticated { reply.with_header("www-authenticate", "Basic") } else { reply })
}
