//! This module reads a Hive metastore, with three calls that every version from 2.3 on has. The numbers of the fields are
//! those of `hive_metastore.thrift`.

use anyhow::{Result, bail};
use thrift::protocol::TType;

use super::entry::Entry;
use super::thrift_call::{Value, call};

const TABLES_PER_CALL: usize = 100;
/// A client must say that it knows of insert-only tables, or a call that meets one fails for all the others too.
const INSERT_ONLY_TABLES: i32 = 2;

pub async fn schemas(address: &str) -> Result<Vec<String>> {
    Ok(result_of(address, "get_all_databases", Vec::new()).await?.items().iter().map(Value::text).collect())
}

pub async fn tables(address: &str, schema: &str) -> Result<Option<Vec<Entry>>> {
    if !has_schema(address, schema).await? {
        return Ok(None);
    }
    let names = result_of(address, "get_all_tables", vec![(1, Value::Text(schema.to_owned()))]).await?;
    let mut entries = Vec::new();
    for some in names.items().chunks(TABLES_PER_CALL) {
        entries.extend(entries_named(address, schema, some.iter().map(Value::text).collect()).await?);
    }
    Ok(Some(entries))
}

pub async fn table(address: &str, schema: &str, table: &str) -> Result<Option<Entry>> {
    if !has_schema(address, schema).await? {
        return Ok(None);
    }
    Ok(entries_named(address, schema, vec![table.to_owned()]).await?.pop())
}

/// Whether there is such a schema. The other calls give an empty list or an exception for one that is missing.
async fn has_schema(address: &str, schema: &str) -> Result<bool> {
    Ok(schemas(address).await?.iter().any(|own| own == schema))
}

async fn entries_named(address: &str, schema: &str, names: Vec<String>) -> Result<Vec<Entry>> {
    let capabilities = Value::List(TType::I32, vec![Value::Integer(INSERT_ONLY_TABLES)]);
    let request = Value::Struct(vec![
        (1, Value::Text(schema.to_owned())),
        (2, Value::List(TType::String, names.into_iter().map(Value::Text).collect())),
        (3, Value::Struct(vec![(1, capabilities)])),
    ]);
    let result = result_of(address, "get_table_objects_by_name_req", vec![(1, request)]).await?;
    Ok(result.field(1).items().iter().map(entry_of).collect())
}

fn entry_of(table: &Value) -> Entry {
    let storage = table.field(7);
    Entry {
        name: table.field(1).text(),
        table_type: table.field(12).text(),
        parameters: table.field(9).text_map(),
        location: storage.field(2).text(),
        input_format: storage.field(3).text(),
        serde_parameters: storage.field(7).field(3).text_map(),
    }
}

async fn result_of(address: &str, method: &'static str, arguments: Vec<(i16, Value)>) -> Result<Value> {
    let address = address.to_owned();
    let reply = tokio::task::spawn_blocking(move || call(&address, method, arguments)).await??;
    let Value::Struct(mut fields) = reply else { bail!("its reply to {method} is not a struct") };
    match fields.pop() {
        Some((0, result)) => Ok(result),
        // Each of Hive's exceptions has its message in the first field.
        Some((_, exception)) => bail!("{method} failed: {}", exception.field(1).text()),
        None => bail!("its reply to {method} is empty"),
    }
}
