//! The reference server's `server.yaml`, read as it is.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail};
use headgate_api::ApiError;
use headgate_catalog::records::Import;
use headgate_catalog::token::BearerToken;
use headgate_catalog::{CatalogError, Name, Prefix, RecipientSettings, SharedName};
use headgate_protocol::timestamp;
use headgate_statements::Change;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_norway::Deserializer;

use super::{Configuration, Names, RecipientEntry, ShareEntry, SharedEntry, Step, TableEntry, Written};
use crate::deployment::Deployment;
use crate::sql::{check_start_version, inspect_table};
use crate::{brief, output};

/// That server has no recipients, so each of its tokens becomes one, numbered from the second on.
const RECIPIENT: &str = "imported";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Server {
    /// Of the file's format. There has only been one.
    version: Option<u32>,
    shares: Vec<Share>,
    authorization: Option<Authorization>,
}

#[derive(Deserialize)]
struct Share {
    name: String,
    #[serde(default)]
    schemas: Vec<Schema>,
}

#[derive(Deserialize)]
struct Schema {
    name: String,
    #[serde(default)]
    tables: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    name: String,
    location: String,
    id: Option<String>,
    #[serde(default)]
    history_shared: bool,
    #[serde(default)]
    start_version: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Authorization {
    bearer_token: Option<String>,
    bearer_tokens: Vec<ListedToken>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedToken {
    token: String,
    expiration_time: Option<String>,
}

/// These notes quote the file, as errors do.
fn tell(note: &str) {
    output::tell(&brief::text(note));
}

/// Looks at keys only, so that no token can turn up in an error.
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
    // Whole, first: a fault of syntax is reported as that, and not as one of shape.
    serde_norway::from_str::<IgnoredAny>(text)?;
    let keys = serde_norway::from_str::<Keys>(text).unwrap_or_default();
    let has_schemas = keys.shares.iter().flatten().any(|share| share.schemas.is_some());
    Ok(keys.tables.or(keys.recipients).is_none() && (keys.authorization.is_some() || has_schemas))
}

/// The parser's own words quote the value, which under `authorization` may be a token.
fn without_secrets(error: serde_norway::Error) -> anyhow::Error {
    if !error.to_string().starts_with("authorization") {
        return error.into();
    }
    let line = error.location().map_or(0, |place| place.line());
    anyhow!(
        "at line {line}: authorization takes bearerToken, or bearerTokens as a list of maps with token and expirationTime"
    )
}

/// The file as a configuration, and the steps that keep its tokens. What that file cannot say,
/// such as a comment or an IP filter, stays as it is in `current`.
pub async fn read(deployment: &Deployment, text: &str, current: &Configuration) -> Result<(Configuration, Vec<Step>)> {
    let ignored =
        |path: serde_ignored::Path<'_>| tell(&format!("ignored: {}", brief::quote(path.to_string().replace(".?", ""))));
    let server: Server = serde_ignored::deserialize(Deserializer::from_str(text), ignored).map_err(without_secrets)?;
    if let Some(version @ 2..) = server.version {
        bail!("it has version {version}; the reference server's files have version 1");
    }
    let mut names = Names::new(current.tables());
    let (mut tables, mut shares) = (Vec::<TableEntry>::new(), Vec::new());
    for share in server.shares {
        let share_name = match Name::new(&share.name) {
            Ok(name) => name,
            Err(error) => {
                tell(&format!("not served: the share {}: {error}", brief::quote(&share.name)));
                continue;
            }
        };
        let before = current.shares().iter().find(|before| *before.name == share_name);
        let mut entries = Vec::new();
        for (schema, table) in
            share.schemas.iter().flat_map(|schema| schema.tables.iter().map(move |table| (schema, table)))
        {
            let label = brief::quote(format!("{share_name}.{}.{}", schema.name, table.name));
            let (name, registered) = match servable(deployment, &mut names, current, &tables, schema, table).await {
                Ok(servable) => servable,
                Err(error) if is_passing(&error) => return Err(error),
                Err(error) => {
                    tell(&format!("not served: {label}: {error:#}"));
                    continue;
                }
            };
            if table.start_version > 0 && !table.history_shared {
                tell(&format!("ignored: startVersion of {label}, whose history is not shared"));
            }
            let from_version = if table.history_shared { table.start_version } else { 0 };
            let had_directory = before.is_some_and(|before| {
                before.tables.iter().any(|shared| shared.directory_access && shared.name() == name)
            });
            entries.push(SharedEntry {
                id: table.id.clone().filter(|id| !id.is_empty()),
                history: Some(table.history_shared),
                from_version,
                // That server has one switch for both.
                change_data_feed: table.history_shared,
                directory_access: had_directory && table.history_shared && from_version == 0,
                ..SharedEntry::new(registered.name.0.clone(), name)
            });
            if !tables.contains(&registered) {
                tables.push(registered);
            }
        }
        shares.push(ShareEntry {
            name: Written(share_name),
            comment: before.and_then(|before| before.comment.clone()),
            tables: entries,
        });
    }
    let (recipients, imports) =
        recipients(deployment, server.authorization.unwrap_or_default(), current, &shares).await?;
    let (tables, shares, recipients) = (Some(tables), Some(shares), Some(recipients));
    Ok((Configuration { tables, shares, recipients, ..Configuration::default() }, imports))
}

async fn servable(
    deployment: &Deployment,
    names: &mut Names,
    current: &Configuration,
    earlier: &[TableEntry],
    schema: &Schema,
    table: &Table,
) -> Result<(SharedName, TableEntry)> {
    let name = SharedName { schema: Name::new(&schema.name)?, table: Name::new(&table.name)? };
    let entry = names.entry_for(&Prefix::parse(&table.location)?)?;
    entry.check_apart_from(current.tables().iter().chain(earlier))?;
    let registered = match deployment.catalog.table(&entry.name).await? {
        Some(registered) => registered,
        None => inspect_table(deployment, &entry.name, &entry.location, &[]).await?.table,
    };
    check_start_version(deployment, &registered, table.history_shared.then_some(table.start_version)).await?;
    Ok((name, entry))
}

/// Such a fault says nothing about the table, and must not get it left out or pruned.
fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<CatalogError>() || error.downcast_ref().is_some_and(|error: &ApiError| error.kind.is_servers_fault())
}

async fn recipients(
    deployment: &Deployment,
    authorization: Authorization,
    current: &Configuration,
    shares: &[ShareEntry],
) -> Result<(Vec<RecipientEntry>, Vec<Step>)> {
    let single = authorization.bearer_token.map(|token| ListedToken { token, expiration_time: None });
    let tokens: Vec<_> = single.into_iter().chain(authorization.bearer_tokens).collect();
    if tokens.is_empty() {
        tell(
            "warning: the file has no token. Headgate serves nobody without one: create recipients and grant them the shares.",
        );
    }
    let mut taken: HashSet<_> = current.recipients().iter().map(|recipient| recipient.name.folded()).collect();
    let (mut seen, mut recipients, mut imports) = (HashSet::new(), Vec::new(), Vec::new());
    for (number, ListedToken { token, expiration_time }) in (1..).zip(&tokens) {
        if token.is_empty() || token.trim() != token || !seen.insert(token) {
            bail!("token {number} is empty, has a space at an end, or is listed twice");
        }
        let expires_at = expiration_time.as_deref().map(|time| timestamp::parse("expirationTime", time)).transpose();
        let (hash, expires_at) =
            (BearerToken::presented(token).hash(), expires_at.with_context(|| format!("token {number}"))?);
        let (name, import) = match deployment.catalog.import_of(&hash).await? {
            None => {
                let mut names =
                    (1..=u32::MAX).map(|n| if n == 1 { RECIPIENT.to_owned() } else { format!("{RECIPIENT}_{n}") });
                (Name::new(&names.find(|name| taken.insert(name.clone())).unwrap_or_default())?, Some(true))
            }
            Some(Import { recipient, recipient_id, .. }) => match deployment.catalog.token(&hash).await? {
                Some(stored) if stored.imported => {
                    let lives_longer = stored.expires_at.is_some_and(|had| expires_at.is_none_or(|now| now > had));
                    (recipient, (stored.expires_at != expires_at).then_some(lives_longer))
                }
                _ => {
                    tell(&format!(
                        "ignored: token {number}, which was rotated or dropped after it was imported for {recipient}"
                    ));
                    if deployment.catalog.recipient(&recipient).await?.is_none_or(|now| now.id != recipient_id) {
                        continue;
                    }
                    (recipient, None)
                }
            },
        };
        if let Some(widens_access) = import {
            imports.push(Step {
                change: Change::ImportToken { recipient: name.clone(), hash, expires_at },
                widens_access,
            });
        }
        let before = current.recipients().iter().find(|before| *before.name == name).cloned();
        let entry = before.unwrap_or_else(|| RecipientEntry::new(name, RecipientSettings::default()));
        recipients.push(RecipientEntry { shares: shares.iter().map(|share| share.name.clone()).collect(), ..entry });
    }

    // The file cannot name the recipients that were made in Headgate, so they are not pruned.
    let standings = deployment.catalog.standings(deployment.catalog.recipients().await?).await?;
    let imported = standings.iter().filter(|standing| standing.tokens.iter().any(|token| token.imported));
    let from_file: HashSet<_> = imported
        .map(|standing| standing.recipient.name.folded())
        .chain(recipients.iter().map(|entry| entry.name.folded()))
        .collect();
    for mut own in current.recipients().iter().filter(|entry| !from_file.contains(&entry.name.folded())).cloned() {
        own.shares.retain(|granted| shares.iter().any(|share| share.name == *granted));
        recipients.push(own);
    }
    Ok((recipients, imports))
}
