//! Converts between Arrow's arrays and the values that expressions work on.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, ListArray,
    MapArray, NullArray, StringArray, StructArray, new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType as Arrow, Decimal128Type, Fields, Float64Type, Int64Type};
use datafusion::arrow::error::ArrowError;
use headgate_expression::Value;

use crate::conform::cast;

/// Arrow's offsets have 32 bits.
const MOST_BYTES_IN_ARRAY: usize = i32::MAX as usize;

type Converted<T> = Result<T, ArrowError>;

pub fn values_of(array: &dyn Array) -> Converted<Vec<Value>> {
    let values = match array.data_type() {
        Arrow::Null => vec![Value::Null; array.len()],
        Arrow::Boolean => array.as_boolean().iter().map(Value::from).collect(),
        Arrow::Utf8 => array.as_string::<i32>().iter().map(Value::from).collect(),
        Arrow::Binary => array.as_binary::<i32>().iter().map(|own| own.map(<[u8]>::to_vec).into()).collect(),
        Arrow::Decimal128(..) => array.as_primitive::<Decimal128Type>().iter().map(Value::from).collect(),
        Arrow::Float32 | Arrow::Float64 => {
            cast(array, &Arrow::Float64)?.as_primitive::<Float64Type>().iter().map(Value::from).collect()
        }
        Arrow::List(_) => lists(array, array.as_list::<i32>().offsets(), array.as_list::<i32>().values())?,
        Arrow::Map(..) => lists(array, array.as_map().offsets(), array.as_map().entries())?,
        Arrow::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| Ok(values_of(field)?.into_iter()));
            let mut fields = fields.collect::<Converted<Vec<_>>>()?;
            present(array, |_| fields.iter_mut().map(Iterator::next).collect())
        }
        _ => cast(array, &Arrow::Int64)?.as_primitive::<Int64Type>().iter().map(Value::from).collect(),
    };
    Ok(values)
}

/// Makes a value for each row, and drops those of the rows that are null, under which anything can lie.
fn present(array: &dyn Array, mut value: impl FnMut(usize) -> Value) -> Vec<Value> {
    (0..array.len()).map(|row| Some(value(row)).filter(|_| array.is_valid(row)).into()).collect()
}

fn lists(array: &dyn Array, offsets: &OffsetBuffer<i32>, members: &dyn Array) -> Converted<Vec<Value>> {
    let start = offsets.iter().next().map_or(0, |first| *first as usize);
    let mut members = values_of(&members.slice(start, offsets.lengths().sum()))?.into_iter();
    let mut lengths = offsets.lengths();
    Ok(present(array, |_| members.by_ref().take(lengths.next().unwrap_or(0)).collect()))
}

pub fn array_of(values: &[&Value], data_type: &Arrow) -> Converted<ArrayRef> {
    let present = || values.iter().map(|own| Some(*own).filter(|own| !own.is_null()));
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|own| !own.is_null())));
    let members = || Vec::from_iter(values.iter().flat_map(|own| own.list()));
    let offsets = || OffsetBuffer::from_lengths(values.iter().map(|own| own.list().len()));
    if values.iter().map(|own| own.bytes().len() + own.list().len()).sum::<usize>() > MOST_BYTES_IN_ARRAY {
        return Err(ArrowError::OffsetOverflowError(MOST_BYTES_IN_ARRAY));
    }
    Ok(match data_type {
        Arrow::Null => Arc::new(NullArray::new(values.len())),
        _ if values.iter().all(|own| own.is_null()) => new_null_array(data_type, values.len()),
        Arrow::Boolean => Arc::new(BooleanArray::from_iter(present().map(|own| own.map(Value::is_true)))),
        Arrow::Utf8 => Arc::new(StringArray::from_iter(present().map(|own| own.map(Value::text)))),
        Arrow::Binary => Arc::new(BinaryArray::from_iter(present().map(|own| own.map(Value::bytes)))),
        Arrow::Decimal128(..) => Arc::new(
            Decimal128Array::from_iter(present().map(|own| own.map(Value::unscaled))).with_data_type(data_type.clone()),
        ),
        Arrow::Float32 | Arrow::Float64 => {
            cast(&Float64Array::from_iter(present().map(|own| own.map(Value::real))), data_type)?
        }
        Arrow::List(element) => {
            let elements = array_of(&members(), element.data_type())?;
            Arc::new(ListArray::try_new(Arc::clone(element), offsets(), elements, nulls())?)
        }
        Arrow::Map(entry, _) if let Arrow::Struct(fields) = entry.data_type() => {
            let entries = structs(&members(), fields, None)?;
            Arc::new(MapArray::try_new(Arc::clone(entry), offsets(), entries, nulls(), false)?)
        }
        Arrow::Struct(fields) => Arc::new(structs(values, fields, nulls())?),
        _ => cast(&Int64Array::from_iter(present().map(|own| own.map(Value::integer))), data_type)?,
    })
}

fn structs(values: &[&Value], fields: &Fields, nulls: Option<NullBuffer>) -> Converted<StructArray> {
    let columns = fields.iter().enumerate().map(|(position, field)| {
        array_of(&Vec::from_iter(values.iter().map(|own| own.at(position))), field.data_type())
    });
    StructArray::try_new_with_length(fields.clone(), columns.collect::<Converted<_>>()?, nulls, values.len())
}
