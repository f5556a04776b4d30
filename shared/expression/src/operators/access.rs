//! Reading a column, a struct's field, an array's element or a map's value.

use headgate_sql::excerpt;

use super::comparison::pad;
use crate::call::{ANY, Call, INTEGRAL, Parameter};
use crate::error::Analyzed;
use crate::expression::Expression;
use crate::text_rules::TextRules;
use crate::types::Type;
use crate::value::Value;

/// Gives a column its rules. Spark pads a `CHAR` column as it reads it, whether or not the writer did.
pub fn padded_column(column: Expression, text_rules: TextRules) -> Expression {
    match text_rules.padding {
        Some(length) => pad(column.with_text_rules(text_rules), length),
        None => column.with_text_rules(text_rules),
    }
}

/// Analyzes `parent[index]`, which is also what `parent.name` means.
pub fn subscript(parent: Expression, index: Expression) -> Analyzed<Expression> {
    let name = index.constant().filter(|_| index.data_type == Type::String).map(|own| own.text().to_owned());
    let parent_rules = parent.text_rules.clone();
    let call = Call::new("[]", [parent, index]);
    let parent_type = call.type_at(0);
    match (&parent_type, name) {
        (Type::Struct(fields), Some(name)) => {
            let (position, data_type) = field_named(fields, &name)?;
            let field = call.gives(data_type, move |own| own.get(0).at(position).clone())?;
            Ok(match parent_rules.fields.get(position) {
                Some(text_rules) => padded_column(field, TextRules { is_field: true, ..text_rules.clone() }),
                None => field,
            })
        }
        (Type::Array(element), Some(name)) if let Type::Struct(fields) = &**element => {
            let (position, data_type) = field_named(fields, &name)?;
            call.gives(Type::array(data_type), move |own| {
                Value::from_iter(own.list(0).iter().map(|element| element.at(position).clone()))
            })
        }
        (array @ Type::Array(_), _) => call.of(&[ANY, INTEGRAL])?.gives(array.member(0), |own| {
            // Spark cuts a long index to its last 32 bits.
            usize::try_from(own.integer(1) as i32).map_or(Value::Null, |index| own.get(0).at(index).clone())
        }),
        (map @ Type::Map(..), _) => {
            parent_rules.require_bytewise("looking up a key")?;
            call.of(&[ANY, Parameter::Exactly(map.member(0))])?.gives(map.member(1), |own| {
                own.list(0).iter().find(|entry| entry.at(0).equals(own.get(1))).map(|entry| entry.at(1).clone())
            })
        }
        (other, _) => Err(format!("a value of type {other} has no such field or element")),
    }
}

fn field_named(fields: &[(String, Type)], name: &str) -> Analyzed<(usize, Type)> {
    let mut found = fields.iter().enumerate().filter(|(_, (own, _))| own.to_lowercase() == name.to_lowercase());
    match (found.next(), found.next()) {
        (Some((position, (_, data_type))), None) => Ok((position, data_type.clone())),
        (None, _) => Err(format!("the struct has no field {}", excerpt(name))),
        _ => Err(format!("the struct has two fields named {}", excerpt(name))),
    }
}
