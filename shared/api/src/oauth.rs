//! The token endpoint for OAuth client credentials (RFC 6749, section 4.4).

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{TimeDelta, Utc};
use headgate_catalog::token::BearerToken;
use serde_json::json;

use crate::credential::{AccessToken, Credential, Proof};
use crate::{ApiError, Call, ErrorKind, Reply, Result, Service};

/// Both official clients renew a token that has under ten minutes left.
const ACCESS_TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(1);
const UNSUPPORTED_GRANT: &str = "grant_type must be client_credentials.";

pub async fn issue_token(service: &'static Service, call: Arc<Call>) -> Result<Reply> {
    let Proof::Token(secret) = call.proof()? else { return Err(ApiError::internal("the proof is not a secret")) };
    if form_field(&call, "grant_type").as_deref() != Some("client_credentials") {
        return Err(ApiError::invalid(UNSUPPORTED_GRANT));
    }
    let now = Utc::now();
    let expires_at = secret.expires_at.unwrap_or(now + ACCESS_TOKEN_LIFETIME).min(now + ACCESS_TOKEN_LIFETIME);
    let access_token = AccessToken { secret: secret.hash.clone(), expires_at }.seal(service).await?;
    Reply::json(
        &json!({"access_token": access_token, "token_type": "Bearer", "expires_in": (expires_at - now).num_seconds()}),
    )
}

/// The official clients send Basic authentication; other OAuth libraries use the form.
pub(crate) fn credential(call: &Call) -> Option<Credential> {
    let basic = call.authorization("basic").and_then(id_and_secret);
    let (client_id, secret) = basic.or_else(|| form_field(call, "client_id").zip(form_field(call, "client_secret")))?;
    Some(Credential::ClientSecret { client_id, secret: BearerToken::presented(&secret) })
}

pub(crate) fn id_and_secret(basic: &str) -> Option<(String, String)> {
    let pair = String::from_utf8(STANDARD.decode(basic).ok()?).ok()?;
    pair.split_once(':').map(|(id, secret)| (id.to_owned(), secret.to_owned()))
}

fn form_field(call: &Call, name: &str) -> Option<String> {
    url::form_urlencoded::parse(call.body()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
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
