//! Converts the columns of a file, as some writer left them, to the types of the table's schema.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options, take};
use datafusion::arrow::datatypes::{DataType as Arrow, Fields, Float32Type, Float64Type};
use datafusion::arrow::error::ArrowError;
use headgate_table::{DataType, Field, TableConfiguration, same_name};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

/// How a file names the table's columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    Logical,
    Physical,
    Ids,
}

impl Naming {
    pub fn of(config: &TableConfiguration) -> Self {
        match &config.metadata {
            metadata if metadata.maps_columns_by_id() => Self::Ids,
            metadata if metadata.maps_columns() => Self::Physical,
            _ => Self::Logical,
        }
    }

    pub fn find(self, field: &Field, stored: &Fields) -> Option<usize> {
        let ids = || {
            stored.iter().map(|own| own.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse::<i32>().ok()))
        };
        if self == Self::Ids && ids().any(|id| id.is_some()) {
            return ids().position(|id| id.is_some() && id == field.mapping_id());
        }
        let name = field.physical_name(self != Self::Logical);
        stored
            .iter()
            .position(|own| own.name() == name)
            .or_else(|| stored.iter().position(|own| same_name(own.name(), name)))
    }
}

/// Casts an array. A value that does not fit is an error, never a null.
pub fn cast(array: &dyn Array, to: &Arrow) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// The same values, without the bits that Arrow ignores in a value and another reader may not.
fn canonical(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    // A NaN whose sign is set would be below every number, where Spark has all above.
    if let Some(numbers) = array.as_primitive_opt::<Float64Type>()
        && numbers.values().iter().any(|own| own.is_nan())
    {
        return Ok(Arc::new(numbers.unary::<_, Float64Type>(|own| if own.is_nan() { f64::NAN } else { own })));
    }
    if let Some(numbers) = array.as_primitive_opt::<Float32Type>()
        && numbers.values().iter().any(|own| own.is_nan())
    {
        return Ok(Arc::new(numbers.unary::<_, Float32Type>(|own| if own.is_nan() { f32::NAN } else { own })));
    }
    // Anything can lie under a null struct or map, and must not reach a copy.
    if !array.data_type().is_nested() || array.null_count() == 0 {
        return Ok(Arc::clone(array));
    }
    take(array, &UInt32Array::new((0..).take(array.len()).collect(), array.nulls().cloned()), None)
}

/// Converts an array to `target`, which is `data_type` in Arrow's terms. Fields that the schema no longer has are
/// dropped.
pub fn conform(array: &ArrayRef, data_type: &DataType, target: &Arrow, naming: Naming) -> Result<ArrayRef, ArrowError> {
    let array = &canonical(array)?;
    let misfit = || {
        ArrowError::SchemaError(format!("a column of type {} stands where the schema has {target}", array.data_type()))
    };
    Ok(match (data_type, target) {
        _ if array.data_type().is_null() || target.is_null() => new_null_array(target, array.len()),
        (DataType::Struct { fields }, Arrow::Struct(targets)) => {
            let stored = array.as_struct_opt().ok_or_else(misfit)?;
            let columns = fields.iter().zip(targets).map(|(field, target)| {
                match naming.find(field, stored.fields()).and_then(|index| stored.columns().get(index)) {
                    Some(column) => conform(column, &field.data_type, target.data_type(), naming),
                    None => Ok(new_null_array(target.data_type(), stored.len())),
                }
            });
            let columns = columns.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(targets.clone(), columns, stored.nulls().cloned(), stored.len())?)
        }
        (DataType::Array { element_type, .. }, Arrow::List(element)) => {
            let stored = array.as_list_opt::<i32>().ok_or_else(misfit)?;
            let values = conform(stored.values(), element_type, element.data_type(), naming)?;
            Arc::new(ListArray::try_new(
                Arc::clone(element),
                stored.offsets().clone(),
                values,
                stored.nulls().cloned(),
            )?)
        }
        (DataType::Map { key_type, value_type, .. }, Arrow::Map(entry, _)) => {
            let stored = array.as_map_opt().ok_or_else(misfit)?;
            let Arrow::Struct(parts) = entry.data_type() else { return Err(misfit()) };
            let columns = [(stored.keys(), key_type), (stored.values(), value_type)].into_iter().zip(parts);
            let columns =
                columns.map(|((column, data_type), part)| conform(column, data_type, part.data_type(), naming));
            let entries = StructArray::try_new(parts.clone(), columns.collect::<Result<_, _>>()?, None)?;
            Arc::new(MapArray::try_new(
                Arc::clone(entry),
                stored.offsets().clone(),
                entries,
                stored.nulls().cloned(),
                false,
            )?)
        }
        // This is a variant. A shredded one has further parts, without which it would lose values.
        (DataType::Primitive(_), Arrow::Struct(parts)) => {
            let stored =
                array.as_struct_opt().filter(|stored| stored.num_columns() == parts.len()).ok_or_else(misfit)?;
            let columns =
                parts.iter().map(|part| cast(stored.column_by_name(part.name()).ok_or_else(misfit)?, part.data_type()));
            Arc::new(StructArray::try_new(parts.clone(), columns.collect::<Result<_, _>>()?, stored.nulls().cloned())?)
        }
        _ => cast(array, target)?,
    })
}
