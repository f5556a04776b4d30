//! Functions on URLs.

use percent_encoding::percent_decode_str;

use crate::call::{Call, Function, TEXT};
use crate::error::{Analyzed, Failure};
use crate::expression::Expression;
use crate::formats::uri::{Uri, has_whole_escapes};
use crate::regex::Pattern;
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    ("parse_url", parse_url),
    ("url_encode", |call| {
        call.of(&[TEXT])?.gives(Type::String, |own| String::from_iter(form_urlencoded::byte_serialize(own.bytes(0))))
    }),
    ("url_decode", |call| {
        call.of(&[TEXT])?.tries(Type::String, |own| match own.text(0) {
            text if has_whole_escapes(text) => {
                Ok(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned())
            }
            text => Err(Failure::of_text(text, "has a % without two hexadecimal digits")),
        })
    }),
];

fn parse_url(call: Call) -> Analyzed<Expression> {
    if call.count() == 2 {
        return call.of(&[TEXT, TEXT])?.gives(Type::String, |own| part(own.text(0), own.text(1)));
    }
    let call = call.of(&[TEXT, TEXT, TEXT])?;
    // Spark takes the key for a regular expression.
    let key = call.compiled(2, |key| Pattern::new(&format!("(&|^){key}=([^&]*)")))?;
    call.tries(Type::String, move |own| {
        let Some(query) = part(own.text(0), "QUERY").filter(|_| own.text(1) == "QUERY") else { return Ok(None) };
        let pattern = key.get(own)?;
        let found = pattern.matches(&query).next().transpose()?;
        Ok(found.map(|found| found.group(2).to_owned()))
    })
}

fn part(url: &str, name: &str) -> Option<String> {
    let uri = Uri::parse(url)?;
    let part = match name {
        "PROTOCOL" => uri.scheme,
        "AUTHORITY" => uri.authority,
        "USERINFO" => uri.user,
        "HOST" => uri.host,
        "FILE" if let Some(query) = uri.query => return Some(format!("{}?{query}", uri.path?)),
        "PATH" | "FILE" => uri.path,
        "QUERY" => uri.query,
        "REF" => uri.fragment,
        _ => None,
    };
    part.map(str::to_owned)
}
