//! Converts a Delta schema whose fields have Iceberg ids to an Iceberg schema.

use std::collections::HashSet;

use headgate_model::{ApiError, ErrorKind, Result};
use headgate_table::{DataType, Field, TableConfiguration, same_name, unreadable};

use crate::schema::{Field as IcebergField, Kind, Schema};

pub fn kind_of(data_type: &DataType, column: &str) -> Result<Kind> {
    let name = match data_type {
        DataType::Struct { fields } if fields.is_empty() => "empty struct",
        DataType::Struct { .. } => return Ok(Kind::Struct),
        DataType::Array { .. } => return Ok(Kind::List),
        DataType::Map { .. } => return Ok(Kind::Map),
        DataType::Primitive(name) => name,
    };
    Ok(match (name, data_type.decimal()) {
        (_, Some((precision, scale))) => Kind::Decimal { precision, scale },
        ("boolean", _) => Kind::Boolean,
        ("byte" | "short" | "integer", _) => Kind::Int,
        ("long", _) => Kind::Long,
        ("float", _) => Kind::Float,
        ("double", _) => Kind::Double,
        ("string", _) => Kind::String,
        ("binary", _) => Kind::Binary,
        ("date", _) => Kind::Date,
        ("timestamp", _) => Kind::TimestampTz,
        ("timestamp_ntz", _) => Kind::Timestamp,
        _ => {
            let message = format!(
                "Iceberg v2 has no type for the column {column}, which is {name}. The provider can leave it out with a column list."
            );
            return Err(ApiError::new(ErrorKind::Unsupported, message));
        }
    })
}

/// Returns the Iceberg schema of a table configuration whose fields have Iceberg ids.
pub fn schema_of(config: &TableConfiguration) -> Result<Schema> {
    let fields = fields_of(&config.schema.fields, config.metadata.maps_columns())?;
    let id_of = |name: &String| Some(fields.iter().find(|field| same_name(&field.name, name))?.id);
    let partition = config.metadata.partition_columns.iter().filter_map(id_of).collect();
    let schema = Schema { id: 0, fields, partition };
    let mut ids = HashSet::new();
    if !schema.all_fields().all(|field| ids.insert(field.id)) {
        return Err(unreadable("two of its columns have the same column mapping id"));
    }
    Ok(schema)
}

fn fields_of(fields: &[Field], mapped: bool) -> Result<Vec<IcebergField>> {
    let convert = |field: &Field| {
        let converted = member_of(&field.name, &field.data_type, mapped, &mut field.iceberg_ids())?;
        let stored_as = field.physical_name(mapped).to_owned();
        let doc = field.text("comment").map(str::to_owned);
        Ok(IcebergField { stored_as, doc, ..converted })
    };
    fields.iter().map(convert).collect()
}

fn member_of(
    name: &str,
    data_type: &DataType,
    mapped: bool,
    ids: &mut dyn Iterator<Item = i32>,
) -> Result<IcebergField> {
    let id = ids.next().ok_or_else(|| ApiError::internal("a field has no id"))?;
    let children = match data_type {
        DataType::Struct { fields } => fields_of(fields, mapped),
        _ => data_type.members().into_iter().map(|(name, member)| member_of(name, member, mapped, ids)).collect(),
    };
    Ok(IcebergField {
        id,
        name: name.to_owned(),
        stored_as: name.to_owned(),
        doc: None,
        kind: kind_of(data_type, name)?,
        children: children?,
    })
}
