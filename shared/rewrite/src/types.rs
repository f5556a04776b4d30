//! Converts between the types of Delta, of Spark's expressions and of Arrow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType as Arrow, Field as ArrowField, FieldRef, Fields, TimeUnit};
use headgate_expression::{Analyzed, Type, unsupported};
use headgate_model::Result;
use headgate_table::policy::refusal;
use headgate_table::{DataType, Field};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

/// Delta's name for each type that has no parameters.
pub const PRIMITIVES: &[(&str, Type)] = &[
    ("boolean", Type::Boolean),
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("integer", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("string", Type::String),
    ("binary", Type::Binary),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("timestamp_ntz", Type::TimestampNtz),
    ("void", Type::Null),
    ("variant", Type::Variant),
];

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
    Ok(arrow_of(&spark_type(data_type).map_err(refusal)?))
}

pub fn spark_type(data_type: &DataType) -> Analyzed<Type> {
    Ok(match data_type {
        DataType::Struct { fields } => Type::Struct(
            fields.iter().map(|own| Ok((own.name.clone(), spark_type(&own.data_type)?))).collect::<Analyzed<_>>()?,
        ),
        DataType::Array { element_type, .. } => Type::array(spark_type(element_type)?),
        DataType::Map { key_type, value_type, .. } => Type::map(spark_type(key_type)?, spark_type(value_type)?),
        DataType::Primitive(name) => match (PRIMITIVES.iter().find(|(own, _)| own == name), data_type.decimal()) {
            (Some((_, own)), _) => own.clone(),
            (_, Some((precision, scale))) => Type::Decimal(precision, scale),
            _ => return Err(format!("a column of type {name} cannot be rewritten")),
        },
    })
}

pub fn arrow_of(data_type: &Type) -> Arrow {
    let member = |name: &str, own: &Type, nullable| ArrowField::new(name, arrow_of(own), nullable);
    match data_type {
        Type::Null => Arrow::Null,
        Type::Boolean => Arrow::Boolean,
        Type::Byte => Arrow::Int8,
        Type::Short => Arrow::Int16,
        Type::Int => Arrow::Int32,
        Type::Long | Type::YearMonth(..) | Type::DayTime(..) => Arrow::Int64,
        Type::Float => Arrow::Float32,
        Type::Double => Arrow::Float64,
        Type::Decimal(precision, scale) => Arrow::Decimal128(*precision, scale.cast_signed()),
        Type::String => Arrow::Utf8,
        Type::Binary => Arrow::Binary,
        Type::Date => Arrow::Date32,
        Type::Timestamp => timestamp(true),
        Type::TimestampNtz => timestamp(false),
        Type::Calendar => arrow_of(&Type::array(Type::Long)),
        Type::Array(element) => Arrow::List(Arc::new(member("element", element, true))),
        Type::Map(key, value) => {
            let entry = Fields::from(vec![member("key", key, false), member("value", value, true)]);
            Arrow::Map(Arc::new(ArrowField::new("key_value", Arrow::Struct(entry), false)), false)
        }
        Type::Struct(fields) => Arrow::Struct(fields.iter().map(|(name, own)| member(name, own, true)).collect()),
        Type::Variant => {
            Arrow::Struct(["value", "metadata"].map(|part| member(part, &Type::Binary, false)).into_iter().collect())
        }
    }
}

/// Puts another type in each place where a type has that of a bare `NULL`.
pub fn without_void(data_type: &Type, instead: &Type) -> Type {
    match data_type {
        Type::Null => instead.clone(),
        Type::Array(element) => Type::array(without_void(element, instead)),
        Type::Map(key, value) => Type::map(without_void(key, instead), without_void(value, instead)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|(name, own)| (name.clone(), without_void(own, instead))).collect())
        }
        other => other.clone(),
    }
}

pub fn delta_type(data_type: &Type) -> Analyzed<DataType> {
    let inner = |own: &Type| delta_type(own).map(Box::new);
    Ok(match data_type {
        Type::Struct(fields) => {
            let names = HashSet::<_>::from_iter(fields.iter().map(|(name, _)| name.to_lowercase()));
            if names.len() < fields.len() {
                return Err(format!("{data_type} has two fields of one name; rename one with AS"));
            }
            DataType::Struct {
                fields: fields.iter().map(|(name, own)| Ok(Field::new(name, *inner(own)?))).collect::<Analyzed<_>>()?,
            }
        }
        Type::Array(element) => DataType::Array { element_type: inner(element)?, contains_null: true },
        Type::Map(key, value) => {
            DataType::Map { key_type: inner(key)?, value_type: inner(value)?, value_contains_null: true }
        }
        Type::Decimal(..) => DataType::Primitive(data_type.to_string()),
        _ => match PRIMITIVES.iter().find(|(_, own)| own == data_type) {
            Some((name, _)) => DataType::Primitive((*name).to_owned()),
            None => {
                let instead = "Delta has no such type, so write datediff(a, b) or timestampdiff, or CAST it";
                return Err(unsupported(format!("a column of type {data_type}"), instead));
            }
        },
    })
}
