//! Refuses a function whose structs do not line up with a column's. Spark passes and returns a struct's fields by their
//! position, while an author goes by their names, so a masked field's value could show in another.

use headgate_expression::{Analyzed, Type};
use headgate_table::same_name;

/// Checks the type that a function declares for a column.
pub fn check_declared_type(name: &str, column: &Type, declared: &Type) -> Analyzed<()> {
    if describes(declared, column) {
        return Ok(());
    }
    Err(format!("a function declares {declared} for the column {name}; declare it as {column}"))
}

/// A struct may leave fields out, so that a function goes on working when its column gains one.
fn describes(declared: &Type, column: &Type) -> bool {
    let is_like =
        |(name, own): &(String, Type), (other, of): &(String, Type)| same_name(name, other) && describes(own, of);
    match (declared, column) {
        (Type::Struct(own), Type::Struct(fields)) if own.len() == fields.len() => {
            own.iter().zip(fields.iter()).all(|(own, field)| is_like(own, field))
        }
        (Type::Struct(own), Type::Struct(fields)) => {
            own.iter().all(|own| fields.iter().any(|field| is_like(own, field)))
        }
        (Type::Array(_), Type::Array(_)) | (Type::Map(..), Type::Map(..)) => {
            declared.members().into_iter().zip(column.members()).all(|(own, member)| describes(own, member))
        }
        _ => declared == column,
    }
}

/// Checks that a mask's result has none of its column's fields at another position.
pub fn check_field_order(name: &str, column: &Type, result: &Type) -> Analyzed<()> {
    if let (Type::Struct(fields), Type::Struct(given)) = (column, result) {
        let is_in_column = |own: &str| fields.iter().any(|(field, _)| same_name(field, own));
        let mut pairs = given.iter().zip(fields.iter());
        if let Some(((own, _), (field, _))) =
            pairs.find(|((own, _), (field, _))| !same_name(own, field) && is_in_column(own))
        {
            return Err(format!(
                "the mask of {name} gives the field {own} where the column has {field}; write its fields in the order of {column}"
            ));
        }
    }
    column
        .members()
        .into_iter()
        .zip(result.members())
        .try_for_each(|(member, given)| check_field_order(name, member, given))
}
