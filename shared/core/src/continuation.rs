//! Page and refresh tokens, by which a later request goes on with a query. The grant is checked again at each use.
//!
//! Tokens and query ids are signed and bound to the recipient, the shared table, its options and its resolved policy,
//! and the grant is checked at each use. They last 24 hours from the query's first request, which is also how long a
//! recipient without history can keep reading a version that it was served. A view's older result lasts only until the
//! next sweep of its copies.

use headgate_api::{ApiState, TokenBinding, TokenKind};
use headgate_model::Result;
use headgate_protocol::capabilities::{Capabilities, Format};
use serde::{Deserialize, Serialize};

use crate::answer::Outline;
use crate::paging::Cursor;
use crate::query::Query;
use crate::resolve::ResolvedTable;
use crate::versions::{ResolvedVersions, VersionPin};

/// The contents of a page token. Its serialized names never change.
#[derive(Debug, Serialize, Deserialize)]
pub struct Continuation {
    #[serde(rename = "span")]
    versions: ResolvedVersions,
    #[serde(rename = "hold")]
    pin: VersionPin,
    format: Format,
    #[serde(rename = "reader")]
    first_capabilities: Capabilities,
    cursor: Cursor,
}

impl Continuation {
    /// Signs the token for the page after this answer, if there is such a page.
    pub async fn sign(
        api: &ApiState,
        binding: &TokenBinding,
        query: &Query,
        outline: &Outline,
    ) -> Result<Option<String>> {
        let Some(cursor) = outline.next.clone() else { return Ok(None) };
        let versions = match query.versions {
            ResolvedVersions::Latest => ResolvedVersions::Pinned(outline.version),
            versions => versions,
        };
        let first_capabilities = query.choosing_capabilities().clone();
        let next = Self { versions, pin: pin_of(query, outline)?, format: outline.format, first_capabilities, cursor };
        api.token_signer().await?.sign(TokenKind::Page, binding, &next).map(Some)
    }

    pub async fn verify(api: &ApiState, binding: &TokenBinding, token: &str) -> Result<Self> {
        let next: Self = api.token_signer().await?.verify(TokenKind::Page, binding, token)?;
        if next.pin.has_ended() {
            return Err(TokenKind::Page.refusal());
        }
        Ok(next)
    }

    /// Gives the query the versions and the format of its first page, and returns where this page begins.
    pub fn resume(self, query: &mut Query) -> Result<Cursor> {
        if !query.capabilities.formats.contains(&self.format) {
            return Err(TokenKind::Page.refusal());
        }
        query.capabilities.formats = [self.format].into();
        query.first_capabilities = Some(self.first_capabilities);
        query.pin_to(self.versions, self.pin);
        Ok(self.cursor)
    }
}

/// Signs a refresh token, if the query asks for one. The token is not bound to the hints, since Spark drops some when
/// it refreshes.
pub async fn sign_refresh_token(
    api: &ApiState,
    table: &ResolvedTable,
    query: &Query,
    outline: &Outline,
) -> Result<Option<String>> {
    if !query.wants_refresh_token || !matches!(query.versions, ResolvedVersions::Latest | ResolvedVersions::Pinned(_)) {
        return Ok(None);
    }
    api.token_signer().await?.sign(TokenKind::Refresh, &table.binding()?, &pin_of(query, outline)?).map(Some)
}

/// Keeps the query on the version that a refresh token names.
pub async fn resume_refreshed(api: &ApiState, table: &ResolvedTable, token: &str, query: &mut Query) -> Result<()> {
    let pin: VersionPin = api.token_signer().await?.verify(TokenKind::Refresh, &table.binding()?, token)?;
    if pin.has_ended() {
        return Err(TokenKind::Refresh.refusal());
    }
    query.pin_to(ResolvedVersions::Pinned(pin.version), pin);
    Ok(())
}

/// The pin that the query came with, or else a new one.
fn pin_of(query: &Query, outline: &Outline) -> Result<VersionPin> {
    query.pin.clone().map_or_else(|| VersionPin::from_now(&outline.commit), Ok)
}
