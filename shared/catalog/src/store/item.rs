//! Typed keys, and the envelope that every stored item has.

use std::collections::HashMap;
use std::marker::PhantomData;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::error::{CatalogError, CatalogResult};

/// Raise this for any field that an older release must not ignore, such as a restriction.
const FORMAT: u32 = 1;

pub type Item = HashMap<String, AttributeValue>;

/// The DynamoDB tables are separate because IAM restricts writes by table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DynamoTable {
    Catalog,
    Tokens,
    Audit,
    Jobs,
}

pub trait Record: Serialize + DeserializeOwned {
    fn key(&self) -> Key<Self>;
}

/// The records under one partition key.
pub struct Collection<R> {
    pub(super) part: DynamoTable,
    pub(super) pk: String,
    record: PhantomData<fn() -> R>,
}

impl<R> Collection<R> {
    pub fn new(part: DynamoTable, pk: impl Into<String>) -> Self {
        Self { part, pk: pk.into(), record: PhantomData }
    }

    pub fn key(&self, sk: impl Into<String>) -> Key<R> {
        Key { address: Address { part: self.part, pk: self.pk.clone(), sk: sk.into() }, record: PhantomData }
    }
}

pub struct Key<R> {
    pub address: Address,
    record: PhantomData<fn() -> R>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(super) part: DynamoTable,
    pk: String,
    sk: String,
}

impl Address {
    pub(super) fn attributes(&self) -> Item {
        Item::from([
            ("pk".to_owned(), AttributeValue::S(self.pk.clone())),
            ("sk".to_owned(), AttributeValue::S(self.sk.clone())),
        ])
    }

    pub(super) fn of(part: DynamoTable, item: &Item) -> Self {
        Self { part, pk: text(item, "pk").to_owned(), sk: text(item, "sk").to_owned() }
    }
}

pub(super) fn text<'a>(item: &'a Item, attribute: &str) -> &'a str {
    item.get(attribute).and_then(|value| value.as_s().ok()).map_or("", String::as_str)
}

pub(super) fn encode<R: Record>(record: &R) -> CatalogResult<Item> {
    let key = record.key().address.attributes();
    let mut item: Item = serde_dynamo::to_item(record).map_err(|cause| damaged(&key, cause))?;
    item.extend(key);
    item.insert("format".into(), AttributeValue::N(FORMAT.to_string()));
    item.insert("revision".into(), AttributeValue::S(Uuid::new_v4().simple().to_string()));
    Ok(item)
}

pub(super) fn decode<R: Record>(item: &Item) -> CatalogResult<R> {
    let format = item.get("format").and_then(|value| value.as_n().ok()?.parse().ok());
    match format {
        None => Err(damaged(item, "it has no format")),
        Some(found) if found > FORMAT => Err(CatalogError::NewerFormat { key: label(item), found, supported: FORMAT }),
        Some(_) => serde_dynamo::from_item(item.clone()).map_err(|cause| damaged(item, cause)),
    }
}

fn label(item: &Item) -> String {
    format!("{}/{}", text(item, "pk"), text(item, "sk"))
}

fn damaged(item: &Item, cause: impl ToString) -> CatalogError {
    CatalogError::Damaged { key: label(item), cause: cause.to_string() }
}
