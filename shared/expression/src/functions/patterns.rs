//! Functions that match `LIKE` patterns and regular expressions.

use crate::call::{Arguments, Call, Function, INT, TEXT, repetitions};
use crate::error::{Analyzed, Failure, Outcome};
use crate::expression::Expression;
use crate::formats::like::LikePattern;
use crate::regex::{Pattern, Replacement};
use crate::types::Type;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("like", |call| like(call, str::to_owned)),
    ("ilike", |call| like(call, str::to_lowercase)),
    ("rlike regexp regexp_like", |call| {
        with_pattern(call.of(&[TEXT, TEXT])?, Type::Boolean, |pattern, own| pattern.is_match(own.text(0)))
    }),
    ("regexp_count", |call| {
        with_pattern(call.of(&[TEXT, TEXT])?, Type::Int, |pattern, own| Ok(groups(pattern, own, usize::MAX)?.len()))
    }),
    ("regexp_substr", |call| {
        with_pattern(call.of(&[TEXT, TEXT])?, Type::String, |pattern, own| {
            Ok(groups(pattern, own, 1)?.pop().filter(|found| !found.text().is_empty()))
        })
    }),
    ("regexp_extract", |call| {
        with_pattern(with_group(call)?, Type::String, |pattern, own| {
            Ok(groups(pattern, own, 1)?.pop().unwrap_or("".into()))
        })
    }),
    ("regexp_extract_all", |call| {
        with_pattern(with_group(call)?, Type::array(Type::String), |pattern, own| groups(pattern, own, usize::MAX))
    }),
    // Spark counts UTF-16 units here, and ignores the group.
    ("regexp_instr", |call| {
        with_pattern(call.or_default(2, 0).of(&[TEXT, TEXT, INT])?, Type::Int, |pattern, own| {
            let found = pattern.matches(own.text(0)).next().transpose()?;
            Ok(found.map_or(0, |found| own.text(0).split_at(found.place().start).0.encode_utf16().count() + 1))
        })
    }),
    ("regexp_replace", regexp_replace),
    ("split", |call| with_pattern(call.or_default(2, -1).of(&[TEXT, TEXT, INT])?, Type::array(Type::String), split)),
];

fn like(call: Call, in_case: fn(&str) -> String) -> Analyzed<Expression> {
    let call = call.or_default(2, "\\").of(&[TEXT, TEXT, TEXT])?;
    let escape = call.constant(2)?.text().parse::<char>().map_err(|_| "ESCAPE takes one character")?;
    let compile = move |pattern: &Value| LikePattern::new(&in_case(pattern.text()), escape);
    let constant = call.constant(1).ok().map(|pattern| compile(&pattern)).transpose()?;
    call.tries(Type::Boolean, move |own| {
        let text = in_case(own.text(0));
        Ok(match &constant {
            Some(pattern) => pattern.matches(&text),
            None => compile(own.get(1)).map_err(Failure::Invalid)?.matches(&text),
        })
    })
}

/// Finishes a call whose second argument is a regular expression.
fn with_pattern<T: Into<Value> + 'static>(
    call: Call,
    data_type: Type,
    kernel: fn(&Pattern, Arguments<'_>) -> Outcome<T>,
) -> Analyzed<Expression> {
    let pattern = call.compiled(1, Pattern::new)?;
    call.tries(data_type, move |own| kernel(&*pattern.get(own)?, own))
}

/// Refuses a group that the pattern lacks, since the call would fail on every match.
fn with_group(call: Call) -> Analyzed<Call> {
    let call = call.or_default(2, 1).of(&[TEXT, TEXT, INT])?;
    if let (Some(pattern), Ok(group)) = (call.compiled(1, Pattern::new)?.constant(), call.constant(2)) {
        pattern.check_group(group.integer())?;
    }
    Ok(call)
}

/// The text of one group in each of the first matches. The group is the third argument, or else the whole match.
fn groups(pattern: &Pattern, own: Arguments<'_>, most: usize) -> Outcome<Vec<Value>> {
    let group = || pattern.check_group(own.integer(2)).map_err(Failure::Invalid);
    pattern.matches(own.text(0)).take(most).map(|found| Ok(found?.group(group()?).into())).collect()
}

fn regexp_replace(call: Call) -> Analyzed<Expression> {
    let call = call.or_default(3, 1).of(&[TEXT, TEXT, TEXT, INT])?;
    if matches!(call.constant(3)?, Value::Integer(..=0)) {
        return Err("the position of regexp_replace counts from 1".to_owned());
    }
    if let (Some(pattern), Ok(replacement)) = (call.compiled(1, Pattern::new)?.constant(), call.constant(2)) {
        Replacement::new(replacement.text(), pattern)?;
    }
    with_pattern(call, Type::String, |pattern, own| {
        let mut units = 0;
        let start = own.text(0).find(|character: char| {
            units += character.len_utf16() as i64;
            units >= own.integer(3)
        });
        let Some(start) = start.or((own.integer(3) == 1).then_some(0)) else { return Ok(own.text(0).to_owned()) };
        let (kept, text) = own.text(0).split_at(start);
        let replacement = Replacement::new(own.text(2), pattern);
        let mut result = kept.to_owned();
        let mut copied = 0;
        for found in pattern.matches(text) {
            let found = found?;
            result += text.get(copied..found.place().start).unwrap_or_default();
            replacement.as_ref().map_err(Failure::invalid)?.append(&found, &mut result);
            repetitions(1, result.len())?;
            copied = found.place().end;
        }
        Ok(result + text.split_at(copied).1)
    })
}

fn split(pattern: &Pattern, own: Arguments<'_>) -> Outcome<Value> {
    // An empty pattern gives the characters, and drops those past the limit.
    if own.text(1).is_empty() && !own.text(0).is_empty() {
        let most = if own.integer(2) > 0 { own.integer(2) as usize } else { usize::MAX };
        return Ok(own.text(0).chars().take(most).map(String::from).collect());
    }
    pattern.split(own.text(0), own.integer(2)).map(Value::List)
}
