//! Functions that measure, cut, join and change strings. Positions count characters, and bytes in a binary value.

use unicode_general_category::{GeneralCategory, get_general_category};

use crate::call::{
    ANY, Arguments, Call, Function, INT, LONG, ONLY_TEXT, Parameter, TEXT, TEXT_OR_BINARY, repetitions, value_at,
};
use crate::error::{Analyzed, Failure};
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("length len char_length character_length", |call| {
        call.of(&[TEXT_OR_BINARY])?.gives(Type::Int, |own| length(own.get(0)))
    }),
    ("octet_length", |call| call.of(&[TEXT_OR_BINARY])?.gives(Type::Int, |own| own.bytes(0).len())),
    ("bit_length", |call| call.of(&[TEXT_OR_BINARY])?.gives(Type::Int, |own| own.bytes(0).len() * 8)),
    ("upper ucase", |call| call.of(&[TEXT])?.gives(Type::String, |own| own.text(0).to_uppercase())),
    ("lower lcase", |call| call.of(&[TEXT])?.gives(Type::String, |own| own.text(0).to_lowercase())),
    ("initcap", |call| call.of(&[TEXT])?.gives(Type::String, |own| initcap(own.text(0)))),
    ("ascii", |call| {
        call.of(&[TEXT])?.gives(Type::Int, |own| own.text(0).chars().next().map_or(0, |first| first as i64))
    }),
    ("chr char", |call| {
        call.of(&[LONG])?.gives(Type::String, |own| {
            String::from_iter((own.integer(0) >= 0).then(|| char::from(own.integer(0) as u8)))
        })
    }),
    ("substring substr", |call| {
        let call = call.or_default(2, i32::MAX).of(&[TEXT_OR_BINARY, INT, INT])?;
        call.like_first(|own| Ok(substring(own.get(0), own.integer(1), own.integer(2))))
    }),
    ("left", |call| call.of(&[TEXT_OR_BINARY, INT])?.like_first(|own| Ok(substring(own.get(0), 1, own.integer(1))))),
    ("right", |call| {
        call.of(&[TEXT, INT])?.like_first(|own| Ok(substring(own.get(0), -own.integer(1), own.integer(1))))
    }),
    ("overlay", |call| {
        let call = call.or_default(3, -1).of(&[TEXT_OR_BINARY, TEXT_OR_BINARY, INT, INT])?;
        if call.type_at(0) == call.type_at(1) { call.like_first(|own| Ok(overlay(own))) } else { Err(call.misfit()) }
    }),
    ("lpad", |call| pad(call, true)),
    ("rpad", |call| pad(call, false)),
    ("trim", |call| trim(call, true, true)),
    ("ltrim", |call| trim(call, true, false)),
    ("rtrim", |call| trim(call, false, true)),
    ("btrim", |mut call| {
        call.arguments.reverse();
        trim(call, true, true)
    }),
    ("repeat", |call| {
        call.of(&[TEXT, INT])?.tries(Type::String, |own| match own.text(0) {
            "" => Ok(String::new()),
            text => Ok(text.repeat(repetitions(own.integer(1), text.len())?)),
        })
    }),
    ("space", |call| call.of(&[INT])?.tries(Type::String, |own| Ok(" ".repeat(repetitions(own.integer(0), 1)?)))),
    ("reverse", |call| {
        let call = call.of(&[Parameter::Like(|own| matches!(own, Type::Array(_)), Type::String)])?;
        call.like_first(|own| match own.get(0) {
            Value::Text(text) => Ok(Value::Text(text.chars().rev().collect())),
            array => Ok(array.list().iter().rev().cloned().collect()),
        })
    }),
    ("concat", concat),
    ("concat_ws", concat_ws),
    ("elt", elt),
    ("mask", mask),
];

fn length(value: &Value) -> i64 {
    (if let Value::Text(text) = value { text.chars().count() } else { value.bytes().len() }) as i64
}

/// Cuts by SQL's rules: the first position is 1, and a negative one counts from the end.
fn substring(value: &Value, position: i64, count: i64) -> Value {
    let start = if position < 0 { length(value) + position } else { (position - 1).max(0) };
    let (skipped, taken) = (start.max(0) as usize, (start + count - start.max(0)).max(0) as usize);
    match value {
        Value::Text(text) => {
            let split = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset);
            let rest = text.split_at(split(text, skipped)).1;
            rest.split_at(split(rest, taken)).0.into()
        }
        _ => Value::Binary(value.bytes().iter().skip(skipped).take(taken).copied().collect()),
    }
}

/// Joins strings, binary values or arrays. Without any, the result is an empty string.
fn joined<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut parts = parts.into_iter().peekable();
    match parts.peek() {
        Some(Value::Binary(_)) => Value::Binary(parts.flat_map(Value::bytes).copied().collect()),
        Some(Value::List(_)) => parts.flat_map(Value::list).cloned().collect(),
        _ => Value::Text(parts.map(Value::text).collect()),
    }
}

fn overlay(own: Arguments<'_>) -> Value {
    let replaced = if own.integer(3) >= 0 { own.integer(3) } else { length(own.get(1)) };
    let before = substring(own.get(0), 1, (own.integer(2) as i32).wrapping_sub(1).into());
    let after = substring(own.get(0), ((own.integer(2) + replaced) as i32).into(), i32::MAX.into());
    joined([&before, own.get(1), &after])
}

/// Capitalizes the first letter after each space. Java has a title case only for letters that stay one letter.
fn initcap(text: &str) -> String {
    let title = |letter: char| match (letter, Vec::from_iter(letter.to_uppercase()).as_slice()) {
        ('ǆ' | 'ǉ' | 'ǌ' | 'ǳ', _) => char::from_u32(letter as u32 - 1).unwrap_or(letter),
        ('\u{10d0}'..='\u{10ff}' | '\u{10000}'.., _) => letter,
        (_, [upper]) => *upper,
        _ => letter,
    };
    let mut previous = ' ';
    text.to_lowercase()
        .chars()
        .map(|own| if std::mem::replace(&mut previous, own) == ' ' { title(own) } else { own })
        .collect()
}

fn pad(call: Call, is_left: bool) -> Analyzed<Expression> {
    let is_binary = call.type_at(0) == Type::Binary && (call.count() == 2 || call.type_at(2) == Type::Binary);
    let call = match is_binary {
        true => call.or_default(2, vec![0_u8]).of(&[TEXT_OR_BINARY, INT, TEXT_OR_BINARY])?,
        false => call.or_default(2, " ").of(&[TEXT, INT, TEXT])?,
    };
    call.like_first(move |own| {
        if is_binary && own.integer(1) < 0 {
            return Err(Failure::invalid("a binary value is padded to a negative length"));
        }
        let kept = substring(own.get(0), 1, own.integer(1));
        let missing = if own.bytes(2).is_empty() { 0 } else { repetitions(own.integer(1) - length(&kept), 1)? };
        let padding = match own.get(2) {
            Value::Text(text) => Value::Text(text.chars().cycle().take(missing).collect()),
            bytes => Value::Binary(bytes.bytes().iter().cycle().take(missing).copied().collect()),
        };
        Ok(joined(if is_left { [&padding, &kept] } else { [&kept, &padding] }))
    })
}

/// Trims spaces, or the characters of a first argument.
fn trim(mut call: Call, trims_start: bool, trims_end: bool) -> Analyzed<Expression> {
    call.arguments.reverse();
    call.or_default(1, " ").of(&[TEXT, TEXT])?.gives(Type::String, move |own| {
        let start = own.text(0).trim_start_matches(|character| trims_start && own.text(1).contains(character));
        start.trim_end_matches(|character| trims_end && own.text(1).contains(character)).to_owned()
    })
}

fn concat(call: Call) -> Analyzed<Expression> {
    let all = |test: fn(&Type) -> bool| call.count() > 0 && call.types().iter().all(test);
    let call = if all(|own| matches!(own, Type::Array(_))) {
        call.in_common_type()?
    } else if all(|own| *own == Type::Binary) {
        call
    } else {
        call.of_many(&[], &TEXT)?
    };
    let data_type = if call.count() == 0 { Type::String } else { call.type_at(0) };
    call.sees_nulls(data_type, |own| Ok((!own.iter().any(Value::is_null)).then(|| joined(own.iter()))))
}

fn concat_ws(call: Call) -> Analyzed<Expression> {
    let parameter = |(position, given): (usize, &Type)| match given {
        Type::Array(_) if position > 0 => Parameter::Exactly(Type::array(Type::String)),
        _ => TEXT,
    };
    let parameters = Vec::from_iter(call.types().iter().enumerate().map(parameter));
    call.of_many(&parameters, &TEXT)?.of_many(&[TEXT], &ANY)?.sees_nulls(Type::String, |own| {
        let parts = own.iter().skip(1).flat_map(|part| part.list().iter().chain([part]));
        let texts = Vec::from_iter(parts.filter(|part| matches!(part, Value::Text(_))).map(Value::text));
        Ok((!own.get(0).is_null()).then(|| texts.join(own.text(0))))
    })
}

fn elt(call: Call) -> Analyzed<Expression> {
    let choice = if call.types().iter().skip(1).all(|own| *own == Type::Binary) { Type::Binary } else { Type::String };
    let parameter = Parameter::Exactly(choice.clone());
    call.of_many(&[INT, parameter.clone()], &parameter)?.lazily(choice, |arguments, row| {
        match value_at(arguments, 0, row)?.integer() {
            position @ 1.. => Ok(value_at(arguments, position as usize, row)?.into_owned()),
            _ => Ok(Value::Null),
        }
    })
}

fn mask(call: Call) -> Analyzed<Expression> {
    let call = call.or_default(1, "X").or_default(2, "x").or_default(3, "n").or_default(4, Value::Null);
    let call = call.of(&[ONLY_TEXT; 5])?;
    for position in 1..=4 {
        let replacement = call.constant(position)?;
        if !replacement.is_null() && replacement.text().encode_utf16().count() != 1 {
            return Err(format!("argument {} of mask must be one character, or NULL", position + 1));
        }
    }
    call.sees_nulls(Type::String, |own| {
        let mut masked = String::new();
        for character in own.text(0).chars() {
            // Spark looks at UTF-16 units, so a character of two is two of the other kind.
            let position = match get_general_category(character) {
                _ if character.len_utf16() == 2 => 4,
                GeneralCategory::UppercaseLetter => 1,
                GeneralCategory::LowercaseLetter => 2,
                GeneralCategory::DecimalNumber => 3,
                _ => 4,
            };
            match own.get(position) {
                Value::Text(replacement) => {
                    masked.extend(std::iter::repeat_n(replacement.as_str(), character.len_utf16()))
                }
                _ => masked.push(character),
            }
        }
        Ok((!own.get(0).is_null()).then_some(masked))
    })
}
