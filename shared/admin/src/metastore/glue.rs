//! This module reads the Glue Data Catalog of the operator's account and region.

use anyhow::{Error, Result, anyhow};
use aws_sdk_glue::Client;
use aws_sdk_glue::error::ProvideErrorMetadata;
use aws_sdk_glue::types::Table;
use headgate_catalog::describe_sdk_error;

use super::entry::Entry;

const NOT_FOUND: Option<&str> = Some("EntityNotFoundException");

pub async fn schemas(glue: &Client) -> Result<Vec<String>> {
    let pages = glue.get_databases().into_paginator().send().try_collect().await.map_err(failure)?;
    Ok(pages.into_iter().flat_map(|page| page.database_list).map(|database| database.name).collect())
}

pub async fn tables(glue: &Client, schema: &str) -> Result<Option<Vec<Entry>>> {
    match glue.get_tables().database_name(schema).into_paginator().send().try_collect().await {
        Ok(pages) => Ok(Some(pages.into_iter().filter_map(|page| page.table_list).flatten().map(entry_of).collect())),
        Err(error) if error.code() == NOT_FOUND => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

pub async fn table(glue: &Client, schema: &str, table: &str) -> Result<Option<Entry>> {
    match glue.get_table().database_name(schema).name(table).send().await {
        Ok(reply) => Ok(reply.table.map(entry_of)),
        Err(error) if error.code() == NOT_FOUND => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

fn entry_of(table: Table) -> Entry {
    let storage = table.storage_descriptor.map(|own| (own.location, own.input_format, own.serde_info));
    let (location, input_format, serde) = storage.unwrap_or_default();
    Entry {
        name: table.name,
        table_type: table.table_type.unwrap_or_default(),
        parameters: table.parameters.unwrap_or_default(),
        location: location.unwrap_or_default(),
        input_format: input_format.unwrap_or_default(),
        serde_parameters: serde.and_then(|serde| serde.parameters).unwrap_or_default(),
    }
}

fn failure(error: impl std::error::Error + ProvideErrorMetadata) -> Error {
    anyhow!(describe_sdk_error(&error))
}
