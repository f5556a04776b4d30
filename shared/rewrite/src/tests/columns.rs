//! These functions build the Arrow columns of the tests' tables.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, ListBuilder, MapArray, StringArray, StringBuilder, StructArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field};

/// Parses each text as a value of the type. The text `NULL` stands for a null.
pub fn parsed(data_type: DataType, values: &[&str]) -> ArrayRef {
    let texts = StringArray::from_iter(values.iter().map(|value| (*value != "NULL").then_some(value)));
    cast_with_options(&texts, &data_type, &CastOptions { safe: false, ..CastOptions::default() }).unwrap()
}

pub fn strings(values: &[&str]) -> ArrayRef {
    parsed(DataType::Utf8, values)
}

pub fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn string_lists(rows: &[&[&str]]) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for row in rows {
        lists.append_value(row.iter().map(Some));
    }
    Arc::new(lists.finish())
}

/// Builds one map for each value, with that value under `key`.
pub fn maps(key: &str, values: ArrayRef) -> ArrayRef {
    let offsets = Vec::from_iter((0..).take(values.len() + 1));
    Arc::new(MapArray::new_from_strings(vec![key; values.len()].into_iter(), &values, &offsets).unwrap())
}

/// Builds one struct for each value, with that value as its only member, which is nullable.
pub fn structs(member: &str, values: ArrayRef) -> ArrayRef {
    let field = Field::new(member, values.data_type().clone(), true);
    Arc::new(StructArray::from(vec![(Arc::new(field), values)]))
}
