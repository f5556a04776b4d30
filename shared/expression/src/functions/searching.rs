//! Functions that look for plain text in a string, or compare strings.

use crate::call::{Call, Function, INT, ONLY_TEXT, TEXT, repetitions, value_at};
use crate::cursor::with_ascii_digits;
use crate::error::{Analyzed, Failure, Outcome};
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("contains", |call| test(call, |whole, part| part.is_empty() || whole.windows(part.len()).any(|own| own == part))),
    ("startswith", |call| test(call, <[u8]>::starts_with)),
    ("endswith", |call| test(call, <[u8]>::ends_with)),
    ("instr", |call| call.of(&[TEXT, TEXT])?.gives(Type::Int, |own| position(own.text(0), own.text(1), 1))),
    ("locate position", locate),
    ("find_in_set", |call| {
        call.of(&[TEXT, TEXT])?.gives(Type::Int, |own| {
            own.text(1).split(',').position(|item| item == own.text(0)).map_or(0, |index| index + 1)
        })
    }),
    ("replace", |call| {
        call.or_default(2, "").of(&[TEXT, TEXT, TEXT])?.tries(Type::String, |own| match own.text(1) {
            "" => Ok(own.text(0).to_owned()),
            search => repetitions(own.text(0).matches(search).count() as i64, own.text(2).len())
                .map(|_| own.text(0).replace(search, own.text(2))),
        })
    }),
    ("translate", |call| {
        call.of(&[TEXT, TEXT, TEXT])?.gives(Type::String, |own| {
            let translated = own.text(0).chars().filter_map(|character| {
                match own.text(1).chars().position(|from| from == character) {
                    Some(index) => own.text(2).chars().nth(index).filter(|to| *to != '\0'),
                    None => Some(character),
                }
            });
            String::from_iter(translated)
        })
    }),
    ("substring_index", |call| {
        call.of(&[TEXT, TEXT, INT])?
            .gives(Type::String, |own| substring_index(own.text(0), own.text(1), own.integer(2)).to_owned())
    }),
    ("split_part", |call| {
        call.of(&[TEXT, TEXT, INT])?
            .counting_from_one(2)?
            .tries(Type::String, |own| split_part(own.text(0), own.text(1), own.integer(2)))
    }),
    ("levenshtein", |call| {
        call.or_default(2, i32::MAX).of(&[TEXT, TEXT, INT])?.gives(Type::Int, |own| {
            Some(strsim::levenshtein(own.text(0), own.text(1)) as i64)
                .filter(|found| *found <= own.integer(2))
                .unwrap_or(-1)
        })
    }),
    ("soundex", |call| call.of(&[ONLY_TEXT])?.gives(Type::String, |own| soundex(own.text(0)))),
    ("luhn_check", |call| {
        call.of(&[TEXT])?.gives(Type::Boolean, |own| passes_luhn_check(&with_ascii_digits(own.text(0))))
    }),
];

fn test(call: Call, holds: fn(&[u8], &[u8]) -> bool) -> Analyzed<Expression> {
    let call = if call.types() == [Type::Binary, Type::Binary] { call } else { call.of(&[TEXT, TEXT])? };
    call.gives(Type::Boolean, move |own| holds(own.bytes(0), own.bytes(1)))
}

/// The first position of `part` from `start` on, or 0. An empty part is always at 1.
fn position(text: &str, part: &str, start: usize) -> usize {
    let offset = text.char_indices().nth(start - 1).map_or(text.len(), |(offset, _)| offset);
    let rest = text.split_at(offset).1;
    if part.is_empty() { 1 } else { rest.split_once(part).map_or(0, |(before, _)| start + before.chars().count()) }
}

fn locate(call: Call) -> Analyzed<Expression> {
    call.or_default(2, 1).of(&[TEXT, TEXT, INT])?.lazily(Type::Int, |arguments, row| {
        // A start that is null gives 0, as in Hive.
        let Value::Integer(start) = *value_at(arguments, 2, row)? else { return Ok(0.into()) };
        let Value::Text(part) = &*value_at(arguments, 0, row)? else { return Ok(Value::Null) };
        let Value::Text(text) = &*value_at(arguments, 1, row)? else { return Ok(Value::Null) };
        Ok(if start < 1 { 0 } else { position(text, part, start as usize) }.into())
    })
}

/// Delimiters are counted also where they overlap.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    let mut places =
        text.char_indices().map(|(offset, _)| text.split_at(offset)).filter(|(_, rest)| rest.starts_with(delimiter));
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => places.nth(count as usize - 1).map_or(text, |(before, _)| before),
        _ => places.nth_back(-count as usize - 1).and_then(|(_, rest)| rest.strip_prefix(delimiter)).unwrap_or(text),
    }
}

fn split_part(text: &str, delimiter: &str, number: i64) -> Outcome<String> {
    let parts = if delimiter.is_empty() { vec![text] } else { text.split(delimiter).collect() };
    let found = match number {
        0 => return Err(Failure::invalid("split_part counts from 1, and was given 0")),
        1.. => parts.get(number as usize - 1),
        _ => parts.iter().nth_back(-number as usize - 1),
    };
    Ok(found.copied().unwrap_or_default().to_owned())
}

/// Text that does not start with an ASCII letter stays as it is.
fn soundex(text: &str) -> String {
    const GROUPS: [&str; 6] = ["BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"];
    let group = |letter: char| GROUPS.iter().position(|own| own.contains(letter));
    let mut letters = text.chars().map(|own| own.to_ascii_uppercase());
    let Some(first) = letters.next().filter(char::is_ascii_alphabetic) else { return text.to_owned() };
    let mut code = first.to_string();
    let mut last = group(first);
    for next in letters.filter(|own| !matches!(own, 'H' | 'W')).map(group) {
        code.extend(next.filter(|_| next != last).map(|index| char::from(b'1' + index as u8)));
        last = next;
    }
    format!("{code:0<4.4}")
}

fn passes_luhn_check(text: &str) -> bool {
    let weighted = text.chars().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| {
        let product = digit.to_digit(10)? * weight;
        Some(u64::from(product / 10 + product % 10))
    });
    !text.is_empty() && weighted.sum::<Option<u64>>().is_some_and(|sum| sum % 10 == 0)
}
