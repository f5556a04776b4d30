//! This module parses the reference server's `server.yaml`.

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_norway::Deserializer;

/// A `ServerFile` holds the parts of the reference server's configuration that Headgate imports.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ServerFile {
    /// The version of the file's format. There has only been one.
    pub version: Option<u32>,
    pub shares: Vec<ServerShare>,
    pub authorization: Option<Authorization>,
}

/// A `ServerShare` is a share in the reference server's file.
#[derive(Deserialize)]
pub struct ServerShare {
    pub name: String,
    #[serde(default)]
    pub schemas: Vec<ServerSchema>,
}

/// A `ServerSchema` is a schema in such a share.
#[derive(Deserialize)]
pub struct ServerSchema {
    pub name: String,
    #[serde(default)]
    pub tables: Vec<ServerTable>,
}

/// A `ServerTable` is a table in such a schema.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerTable {
    pub name: String,
    pub location: String,
    pub id: Option<String>,
    #[serde(default)]
    pub history_shared: bool,
    #[serde(default)]
    pub start_version: u64,
}

/// `Authorization` holds the server's bearer tokens, each of which reads every share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Authorization {
    pub bearer_token: Option<String>,
    pub bearer_tokens: Vec<ListedToken>,
}

/// A `ListedToken` is a bearer token with its expiry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedToken {
    pub token: String,
    pub expiration_time: Option<String>,
}

impl ServerFile {
    /// Parses the file, and passes the path of each key that is not imported to `on_ignored`.
    pub fn parse(text: &str, mut on_ignored: impl FnMut(String)) -> Result<Self> {
        let ignored = |path: serde_ignored::Path<'_>| on_ignored(path.to_string().replace(".?", ""));
        let server: Self =
            serde_ignored::deserialize(Deserializer::from_str(text), ignored).map_err(without_secrets)?;
        if let Some(version @ 2..) = server.version {
            bail!("it has version {version}; the reference server's files have version 1");
        }
        Ok(server)
    }
}

/// Whether the text is the reference server's file. It looks only at keys, so that no token can turn up in an error.
pub fn is_server_file(text: &str) -> Result<bool, serde_norway::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Keys {
        tables: Option<IgnoredAny>,
        recipients: Option<IgnoredAny>,
        authorization: Option<IgnoredAny>,
        schemas: Option<IgnoredAny>,
        shares: Option<Vec<Keys>>,
    }
    // The whole file is parsed first, so that a syntax error is not reported as a wrong structure.
    serde_norway::from_str::<IgnoredAny>(text)?;
    let keys = serde_norway::from_str::<Keys>(text).unwrap_or_default();
    let has_schemas = keys.shares.iter().flatten().any(|share| share.schemas.is_some());
    Ok(keys.tables.or(keys.recipients).is_none() && (keys.authorization.is_some() || has_schemas))
}

/// Rewords an error under `authorization`, because the parser's own message quotes the value, which may be a token.
fn without_secrets(error: serde_norway::Error) -> anyhow::Error {
    if !error.to_string().starts_with("authorization") {
        return error.into();
    }
    let line = error.location().map_or(0, |location| location.line());
    anyhow!(
        "at line {line}: authorization takes bearerToken, or bearerTokens as a list of maps with token and expirationTime"
    )
}
