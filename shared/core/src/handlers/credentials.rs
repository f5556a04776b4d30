//! The route that vends credentials for a table's directory.

use std::sync::Arc;

use headgate_api::{Reply, RequestContext};
use headgate_model::records::Table;
use headgate_model::{ApiError, ErrorKind, Prefix, Result};
use headgate_protocol::request::{CredentialsRequest, parse_body};
use headgate_protocol::resources::{AwsCredentials, CredentialsDocument, TableCredentials};
use headgate_storage::CredentialScope;

use crate::state::AppState;

pub async fn table_credentials(state: &'static AppState, request: Arc<RequestContext>) -> Result<Reply> {
    let access = request.table()?;
    let body: CredentialsRequest = parse_body(request.body())?;
    let table = access.relation().as_table();
    if !access.access_modes(&state.api.catalog).await?.allows_directory() {
        let error = ApiError::new(ErrorKind::Forbidden, "The table is shared by URL only. Read it with /query.");
        return Err(error.because(match table {
            _ if !access.options().directory_access => "it was not added WITH DIRECTORY ACCESS",
            Some(table) if access.shared().shares_everything_of(table) => {
                "an auxiliary location is not shared whole with this recipient"
            }
            _ => "it has a partition or column list, a row filter or a mask",
        }));
    }
    let mut prefixes = table.into_iter().flat_map(Table::locations).map(|location| &location.prefix);
    let prefix = match body.location.filter(|location| !location.is_empty()) {
        None => prefixes.next(),
        Some(asked) => Prefix::parse(&asked).ok().and_then(|asked| prefixes.find(|prefix| **prefix == asked)),
    };
    let prefix = prefix
        .ok_or_else(|| ApiError::invalid("location must be the table's location or one of its auxiliaryLocations."))?;
    let session = state.signing_role.vend(access.recipient(), CredentialScope::Directory(prefix.clone())).await?;
    Reply::json(&CredentialsDocument {
        credentials: TableCredentials {
            location: prefix.to_string(),
            aws_temp_credentials: AwsCredentials {
                access_key_id: &session.access_key_id,
                secret_access_key: &session.secret_access_key,
                session_token: &session.token,
            },
            expiration_time: session.expires_at.timestamp_millis(),
        },
    })
}
