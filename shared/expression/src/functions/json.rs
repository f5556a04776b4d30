//! Functions that read and write JSON text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::call::{Call, Function, ONLY_TEXT, Parameter};
use crate::cast::to_text;
use crate::error::{Analyzed, Outcome, unsupported};
use crate::expression::Expression;
use crate::formats::json::Json;
use crate::formats::json_path::JsonPath;
use crate::formats::time_pattern::TimePattern;
use crate::types::Type;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("get_json_object", |call| {
        let call = call.of(&[ONLY_TEXT, ONLY_TEXT])?;
        let path = call.compiled(1, |path| Ok(JsonPath::new(path)))?;
        call.tries(Type::String, move |own| {
            Ok(path.get(own)?.as_ref().as_ref().and_then(|path| path.find(&Json::parse(own.text(0))?)))
        })
    }),
    ("json_array_length", |call| {
        call.of(&[ONLY_TEXT])?.gives(Type::Int, |own| match Json::parse(own.text(0)) {
            Some(Json::Array(elements)) => Some(elements.len()),
            _ => None,
        })
    }),
    ("json_object_keys", |call| {
        call.of(&[ONLY_TEXT])?.gives(Type::array(Type::String), |own| match Json::parse(own.text(0)) {
            Some(Json::Object(members)) => members.into_iter().map(|(key, _)| key).collect(),
            _ => Value::Null,
        })
    }),
    ("to_json", to_json),
];

fn to_json(call: Call) -> Analyzed<Expression> {
    if call.count() == 2 {
        return Err(unsupported("to_json with options", "format the fields before they are put together"));
    }
    let call = call.of(&[Parameter::Only(Type::is_nested, Type::Null, "a struct, a map or an array")])?;
    let data_type = call.type_at(0);
    let has_other_keys = |own: &Type| matches!(own, Type::Map(key, _) if !key.is_numeric() && !matches!(**key, Type::String | Type::Boolean | Type::Null));
    if !data_type.is_nested() || data_type.contains(&|own| *own == Type::Variant || has_other_keys(own)) {
        return Err(unsupported(
            format!("to_json of {data_type}"),
            "give it structs, arrays, and maps with keys of text",
        ));
    }
    let times = TimePattern::new("yyyy-MM-dd'T'HH:mm:ss.SSS")?;
    call.tries(Type::String, move |own| Ok(json_of(own.get(0), &data_type, &times)?.to_string()))
}

fn json_of(value: &Value, data_type: &Type, times: &TimePattern) -> Outcome<Json> {
    Ok(match data_type {
        _ if value.is_null() => Json::Null,
        Type::Float | Type::Double => Json::of_real(value.real(), *data_type == Type::Float),
        Type::Binary => Json::Text(BASE64_STANDARD.encode(value.bytes())),
        Type::Timestamp => Json::Text(times.format(value.integer()) + "Z"),
        Type::TimestampNtz => Json::Text(times.format(value.integer())),
        Type::Array(element) => {
            Json::Array(value.list().iter().map(|own| json_of(own, element, times)).collect::<Outcome<_>>()?)
        }
        Type::Map(key, of) => {
            let entry = |own: &Value| Ok((to_text(own.at(0), key)?, json_of(own.at(1), of, times)?));
            Json::Object(value.list().iter().map(entry).collect::<Outcome<_>>()?)
        }
        Type::Struct(fields) => {
            let present = fields.iter().zip(value.list()).filter(|(_, own)| !own.is_null());
            Json::Object(
                present
                    .map(|((name, of), own)| Ok((name.clone(), json_of(own, of, times)?)))
                    .collect::<Outcome<_>>()?,
            )
        }
        _ if data_type.is_numeric() || *data_type == Type::Boolean => Json::Bare(to_text(value, data_type)?),
        _ => Json::Text(to_text(value, data_type)?),
    })
}
