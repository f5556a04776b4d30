//! JSON as Spark reads and writes it. It takes single quotes, keeps repeated keys and ignores what follows the first
//! value, none of which `serde_json` does.

use std::fmt;

use crate::cursor::Cursor;
use crate::float_text::float_text;

/// A document that is nested deeper than this is taken for malformed, as it is by Spark's reader.
const DEEPEST: usize = 1000;

/// A JSON value.
pub enum Json {
    Null,
    /// A number or a boolean, as it is printed.
    Bare(String),
    Text(String),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl Json {
    pub fn parse(text: &str) -> Option<Self> {
        value(&mut Cursor(text), 0)
    }

    pub fn of_real(real: f64, is_float: bool) -> Self {
        let text = float_text(real, is_float);
        if real.is_finite() { Self::Bare(text) } else { Self::Text(text) }
    }
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

fn take(cursor: &mut Cursor<'_>, sign: &str) -> bool {
    cursor.take_while(is_space);
    cursor.take(sign)
}

fn value(cursor: &mut Cursor<'_>, depth: usize) -> Option<Json> {
    let is_object = take(cursor, "{");
    if !is_object && !take(cursor, "[") {
        return scalar(cursor, depth == 0);
    }
    (depth < DEEPEST).then_some(())?;
    let end = if is_object { "}" } else { "]" };
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    while !take(cursor, end) {
        (values.is_empty() || take(cursor, ",")).then_some(())?;
        if is_object {
            keys.push(string(cursor).filter(|_| take(cursor, ":"))?);
        }
        values.push(value(cursor, depth + 1)?);
    }
    Some(if is_object { Json::Object(keys.into_iter().zip(values).collect()) } else { Json::Array(values) })
}

fn scalar(cursor: &mut Cursor<'_>, is_root: bool) -> Option<Json> {
    if cursor.0.starts_with(['"', '\'']) {
        return string(cursor).map(Json::Text);
    }
    let word = cursor.take_while(|own| own.is_alphanumeric() || "+-._".contains(own));
    match word {
        "null" => Some(Json::Null),
        "true" | "false" => Some(Json::Bare(word.to_owned())),
        _ if is_root && cursor.peek().is_some_and(|own| !is_space(own)) => None,
        _ => number(word),
    }
}

fn number(word: &str) -> Option<Json> {
    let mut cursor = Cursor(word);
    cursor.take("-");
    Some(cursor.digits()).filter(|own| *own == "0" || own.starts_with(|first| first != '0'))?;
    if cursor.is_at_end() {
        return Some(Json::Bare(if word == "-0" { "0" } else { word }.to_owned()));
    }
    (!cursor.take(".") || !cursor.digits().is_empty()).then_some(())?;
    Some(Json::of_real(word.parse().ok()?, false))
}

fn string(cursor: &mut Cursor<'_>) -> Option<String> {
    let quote = ["\"", "'"].into_iter().find(|own| take(cursor, own))?;
    let mut units = Vec::new();
    loop {
        units.extend(cursor.take_while(|own| own != '\\' && !quote.starts_with(own)).encode_utf16());
        if cursor.take(quote) {
            return Some(char::decode_utf16(units).map(|own| own.unwrap_or('?')).collect());
        }
        cursor.expect("\\")?;
        units.push(match cursor.advance()? {
            'b' => 8,
            't' => 9,
            'n' => 10,
            'f' => 12,
            'r' => 13,
            'u' => (0..4).try_fold(0, |code, _| Some(code * 16 + cursor.advance()?.to_digit(16)? as u16))?,
            own @ ('"' | '\'' | '\\' | '/') => own as u16,
            _ => return None,
        });
    }
}

fn write_string(text: &str, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    out.write_str("\"")?;
    for character in text.chars() {
        match character {
            '\u{8}' => out.write_str("\\b"),
            '\u{c}' => out.write_str("\\f"),
            '"' | '\\' | '\t' | '\n' | '\r' => write!(out, "{}", character.escape_default()),
            ..' ' => write!(out, "\\u{:04X}", u32::from(character)),
            // The alternate form is that of `get_json_object`, which escapes a character of two UTF-16 units.
            '\u{10000}'.. if out.alternate() => {
                character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04X}"))
            }
            _ => write!(out, "{character}"),
        }?;
    }
    out.write_str("\"")
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |position| if position == 0 { "" } else { "," };
        match self {
            Self::Null => out.write_str("null"),
            Self::Bare(text) => out.write_str(text),
            Self::Text(text) => write_string(text, out),
            Self::Array(elements) => {
                out.write_str("[")?;
                for (position, element) in elements.iter().enumerate() {
                    out.write_str(comma(position))?;
                    element.fmt(out)?;
                }
                out.write_str("]")
            }
            Self::Object(members) => {
                out.write_str("{")?;
                for (position, (key, member)) in members.iter().enumerate() {
                    out.write_str(comma(position))?;
                    write_string(key, out)?;
                    out.write_str(":")?;
                    member.fmt(out)?;
                }
                out.write_str("}")
            }
        }
    }
}
