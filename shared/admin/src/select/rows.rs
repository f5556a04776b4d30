//! This module converts Arrow record batches into JSON rows.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, JsonArray, NullableEncoder, make_encoder,
};
use datafusion::arrow::util::display::array_value_to_string;
use serde_json::Value;

/// `JsonRows` are the rows of a query: JSON objects that have the same keys, in the order of the columns.
pub type JsonRows = Vec<Value>;

/// Converts the batches, and refuses them if two columns have the same name.
pub fn rows_of(batches: &[RecordBatch]) -> Result<JsonRows> {
    let mut writer = WriterBuilder::new()
        .with_explicit_nulls(true)
        .with_encoder_factory(Arc::new(LongDecimals))
        .build::<_, JsonArray>(Vec::new());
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

/// Writes a decimal as text if it has more digits than a double, as which a number in JSON is read.
#[derive(Debug)]
struct LongDecimals;

struct DecimalEncoder<'a>(&'a Decimal128Array);

impl EncoderFactory for LongDecimals {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        Ok(array
            .as_primitive_opt()
            .map(|own| NullableEncoder::new(Box::new(DecimalEncoder(own)), array.nulls().cloned())))
    }
}

impl Encoder for DecimalEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let digits = self.0.value(row).unsigned_abs().to_string().trim_end_matches('0').len();
        let quote = if digits > f64::DIGITS as usize { "\"" } else { "" };
        out.extend(format!("{quote}{}{quote}", self.0.value_as_string(row)).bytes());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_decimal_keeps_every_digit() {
        let values = Decimal128Array::from(vec![1850, 123_456_789_012_345, 1_234_567_890_123_456]);
        let column: ArrayRef = Arc::new(values.with_precision_and_scale(38, 2).unwrap());
        let rows = rows_of(&[RecordBatch::try_from_iter([("d", column)]).unwrap()]).unwrap();
        assert_eq!(rows, [json!({"d": 18.5}), json!({"d": 1_234_567_890_123.45}), json!({"d": "12345678901234.56"})]);
    }
}
