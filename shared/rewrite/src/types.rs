//! Converts between Delta's types and Arrow's.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType as Arrow, Field as ArrowField, FieldRef, Fields, TimeUnit};
use headgate_model::Result;
use headgate_table::policy::refusal;
use headgate_table::{DataType, Field};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

pub fn timestamp(has_zone: bool) -> Arrow {
    Arrow::Timestamp(TimeUnit::Microsecond, has_zone.then(|| "UTC".into()))
}

/// Converts a field to Arrow. Everything but a map's key may be null: old files lack columns, and masks give nulls.
pub fn arrow_field(field: &Field) -> Result<ArrowField> {
    Ok(ArrowField::new(&field.name, arrow_type(&field.data_type)?, true))
}

/// Converts a field to Arrow, with the field ids that Iceberg readers go by, if the field has any.
pub fn stored_field(field: &Field) -> Result<ArrowField> {
    Ok(numbered(arrow_field(field)?, &field.data_type, &mut field.iceberg_ids()))
}

fn numbered(field: ArrowField, data_type: &DataType, ids: &mut dyn Iterator<Item = i32>) -> ArrowField {
    let Some(id) = ids.next() else { return field };
    let mut members = |own: &[FieldRef]| -> Vec<FieldRef> {
        let pairs = own.iter().zip(data_type.members());
        pairs.map(|(own, (_, member))| Arc::new(numbered(ArrowField::clone(own), member, ids))).collect()
    };
    let inner = match (field.data_type(), data_type) {
        (Arrow::Struct(own), DataType::Struct { fields }) => {
            let pairs = own.iter().zip(fields);
            Arrow::Struct(
                pairs
                    .map(|(own, field)| numbered(ArrowField::clone(own), &field.data_type, &mut field.iceberg_ids()))
                    .collect(),
            )
        }
        (Arrow::List(element), _) if let Some(element) = members(std::slice::from_ref(element)).pop() => {
            Arrow::List(element)
        }
        (Arrow::Map(entry, sorted), _) if let Arrow::Struct(parts) = entry.data_type() => {
            Arrow::Map(Arc::new(ArrowField::clone(entry).with_data_type(Arrow::Struct(members(parts).into()))), *sorted)
        }
        (other, _) => other.clone(),
    };
    field.with_data_type(inner).with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]))
}

pub fn arrow_type(data_type: &DataType) -> Result<Arrow> {
    let member = |name, data_type, nullable| Result::Ok(ArrowField::new(name, arrow_type(data_type)?, nullable));
    Ok(match data_type {
        DataType::Struct { fields } => Arrow::Struct(fields.iter().map(arrow_field).collect::<Result<_>>()?),
        DataType::Array { element_type, .. } => Arrow::List(Arc::new(member("element", element_type, true)?)),
        DataType::Map { key_type, value_type, .. } => {
            let entry = Fields::from(vec![member("key", key_type, false)?, member("value", value_type, true)?]);
            Arrow::Map(Arc::new(ArrowField::new("key_value", Arrow::Struct(entry), false)), false)
        }
        DataType::Primitive(name) => match name.as_str() {
            "boolean" => Arrow::Boolean,
            "byte" => Arrow::Int8,
            "short" => Arrow::Int16,
            "integer" => Arrow::Int32,
            "long" => Arrow::Int64,
            "float" => Arrow::Float32,
            "double" => Arrow::Float64,
            "string" => Arrow::Utf8,
            "binary" => Arrow::Binary,
            "date" => Arrow::Date32,
            "timestamp" => timestamp(true),
            "timestamp_ntz" => timestamp(false),
            "void" => Arrow::Null,
            "variant" => Arrow::Struct(
                ["value", "metadata"].map(|part| ArrowField::new(part, Arrow::Binary, false)).into_iter().collect(),
            ),
            _ => match data_type.decimal() {
                Some((precision, scale)) => Arrow::Decimal128(precision, scale.cast_signed()),
                None => return Err(refusal(format!("a column of type {name} cannot be rewritten"))),
            },
        },
    })
}

/// The type in which a view stores a result.
pub fn delta_type(data_type: &Arrow) -> Result<DataType> {
    let inner = |field: &ArrowField| delta_type(field.data_type()).map(Box::new);
    let name = match data_type {
        Arrow::Struct(fields) => {
            let field = |field: &Arc<ArrowField>| Ok(Field::new(field.name(), *inner(field)?));
            return Ok(DataType::Struct { fields: fields.iter().map(field).collect::<Result<_>>()? });
        }
        Arrow::List(element) => return Ok(DataType::Array { element_type: inner(element)?, contains_null: true }),
        Arrow::Map(entry, _)
            if let Arrow::Struct(entry) = entry.data_type()
                && let [key, value] = &entry[..] =>
        {
            return Ok(DataType::Map { key_type: inner(key)?, value_type: inner(value)?, value_contains_null: true });
        }
        Arrow::Dictionary(_, values) => return delta_type(values),
        Arrow::Decimal128(precision, scale @ 0..) => &format!("decimal({precision},{scale})"),
        Arrow::Boolean => "boolean",
        Arrow::Int8 => "byte",
        Arrow::Int16 | Arrow::UInt8 => "short",
        Arrow::Int32 | Arrow::UInt16 => "integer",
        Arrow::Int64 | Arrow::UInt32 | Arrow::UInt64 => "long",
        Arrow::Float32 => "float",
        Arrow::Float64 => "double",
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View | Arrow::Null => "string",
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => "binary",
        Arrow::Date32 | Arrow::Date64 => "date",
        Arrow::Timestamp(_, Some(_)) => "timestamp",
        Arrow::Timestamp(_, None) => "timestamp_ntz",
        other => return Err(refusal(format!("Delta has no type for a result of type {other}"))),
    };
    Ok(DataType::Primitive(name.to_owned()))
}
