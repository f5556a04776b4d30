//! This module converts Arrow record batches into JSON rows.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::Field;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::{EncoderOptions, JsonArray, make_encoder};
use datafusion::arrow::util::display::array_value_to_string;
use serde_json::Value;

/// `JsonRows` are the rows of a query: JSON objects that have the same keys, in the order of the columns.
pub type JsonRows = Vec<Value>;

/// Converts the batches, and refuses them if two columns have the same name.
pub fn rows_of(batches: &[RecordBatch]) -> Result<JsonRows> {
    let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    for batch in batches {
        // A row is a JSON object, which would keep only one of two columns of the same name.
        let mut names = HashSet::new();
        if let Some(field) = batch.schema_ref().fields().iter().find(|field| !names.insert(field.name())) {
            return Err(anyhow!("two columns are named {}; list the columns, and rename one with AS", field.name()));
        }
        let columns = batch
            .schema_ref()
            .fields()
            .iter()
            .zip(batch.columns())
            .map(|(field, column)| Ok((field.name(), for_json(column)?)));
        writer.write(&RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)?;
    }
    writer.finish()?;
    Ok(serde_json::from_slice(&writer.into_inner())?)
}

/// JSON has no map whose keys are not text, so such a column is shown as text.
fn for_json(column: &ArrayRef) -> Result<ArrayRef> {
    let field = Arc::new(Field::new("", column.data_type().clone(), true));
    if make_encoder(&field, column, &EncoderOptions::default()).is_ok() {
        return Ok(Arc::clone(column));
    }
    let text = |row| column.is_valid(row).then(|| array_value_to_string(column, row)).transpose();
    Ok(Arc::new((0..column.len()).map(text).collect::<Result<StringArray, _>>()?))
}
