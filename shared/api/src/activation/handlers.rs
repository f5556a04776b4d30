//! The routes behind an activation link, and the profile that they give.

use std::sync::Arc;

use headgate_catalog::{CatalogError, IssuedToken};
use headgate_model::records::Activation;
use headgate_model::{ApiError, Authentication, ErrorKind, Result};
use headgate_protocol::resources::{Profile, ProfileCredentials};
use headgate_protocol::timestamp;

use super::page;
use crate::credential::VerifiedCredential;
use crate::endpoint::ICEBERG_FOLDER;
use crate::reply::Reply;
use crate::request::RequestContext;
use crate::request_audit::audit_record;
use crate::state::ApiState;

/// Returns the text of the profile file for a token that was just issued.
pub fn profile(issued: &IssuedToken, endpoint: &str) -> Result<String> {
    let secret = issued.token.expose();
    let (share_credentials_version, credentials) = match issued.authentication {
        Authentication::Token => (1, ProfileCredentials::Bearer { bearer_token: secret }),
        Authentication::Oauth => (
            2,
            ProfileCredentials::Oauth {
                r#type: "oauth_client_credentials",
                token_endpoint: format!("{endpoint}/oauth/token"),
                client_id: issued.recipient_id.to_string(),
                client_secret: secret,
            },
        ),
    };
    let iceberg_endpoint = format!("{endpoint}/{}", ICEBERG_FOLDER);
    let expiration_time = timestamp::format(issued.expires_at);
    serde_json::to_string_pretty(&Profile {
        share_credentials_version,
        endpoint,
        iceberg_endpoint,
        credentials,
        expiration_time,
    })
    .map_err(ApiError::internal)
}

/// Shows the download page. This leaves the link valid, because mail scanners open links.
pub async fn show_page(_: &'static ApiState, request: Arc<RequestContext>) -> Result<Reply> {
    Ok(page::download_page(request.caller()?.recipient(), pending_activation(&request)?))
}

/// Redeems the activation link, and answers with the profile file.
pub async fn download_profile(state: &'static ApiState, request: Arc<RequestContext>) -> Result<Reply> {
    let caller = request.caller()?;
    let activation = pending_activation(&request)?;
    // The audit record is written in the redeeming transaction: a write that failed afterwards would lose the token.
    let record = audit_record(&request, &Ok(Reply::empty()));
    let catalog = state.catalog.audited_as(record.ok_or_else(|| ApiError::internal("the caller has no record"))?);
    let issued = match catalog.redeem_activation(&caller.recipient().name, Some(&activation.nonce), None).await {
        Err(error @ (CatalogError::AlreadyActivated(_) | CatalogError::Missing(..))) => {
            return Err(ApiError::new(ErrorKind::Unauthenticated, "The link was used a moment ago.").because(error));
        }
        issued => issued?,
    };
    let file = profile(&issued, &activation.endpoint)? + "\n";
    Ok(Reply::whole("application/octet-stream", file.into_bytes())
        .with_header("content-disposition", &format!("attachment; filename=\"{}\"", page::FILE_NAME))
        .already_audited())
}

fn pending_activation(request: &RequestContext) -> Result<&Activation> {
    match request.credential()? {
        VerifiedCredential::Activation(activation) => Ok(activation),
        VerifiedCredential::Token(_) => Err(ApiError::internal("the credential is not an activation")),
    }
}
