//! Comparisons and `IN`. Both follow a column's `CHAR` padding and its collation, or are refused.

use std::cmp::Ordering;

use super::operands::unify;
use crate::call::{Call, value_at};
use crate::coercion::of_numbers;
use crate::cursor::trimmed;
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::text_rules::TextRules;
use crate::types::Type;
use crate::value::Value;

/// A comparison operator. `<>` is the negation of [`Self::Equal`].
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    /// `<=>`, for which a null equals a null.
    NotDistinct,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

pub fn compare(comparison: Comparison, left: Expression, right: Expression) -> Analyzed<Expression> {
    let (name, holds): (_, fn(Ordering) -> bool) = match comparison {
        Comparison::Equal => ("=", Ordering::is_eq),
        Comparison::NotDistinct => ("<=>", Ordering::is_eq),
        Comparison::Less => ("<", Ordering::is_lt),
        Comparison::LessOrEqual => ("<=", Ordering::is_le),
        Comparison::Greater => (">", Ordering::is_gt),
        Comparison::GreaterOrEqual => (">=", Ordering::is_ge),
    };
    let call = Call::new(name, comparable(name, left, right)?);
    if comparison == Comparison::NotDistinct {
        return call.sees_nulls(Type::Boolean, |own| Ok(own.get(0).equals(own.get(1))));
    }
    call.gives(Type::Boolean, move |own| holds(own.get(0).compare(own.get(1))))
}

/// Gives two operands the one type, and the form, in which an operator compares them.
pub fn comparable(operator: &'static str, left: Expression, right: Expression) -> Analyzed<[Expression; 2]> {
    let call = by_text_rules(Call::new(operator, [left, right]))?;
    let (left, right) = (call.type_at(0), call.type_at(1));
    let common = match (&left, &right) {
        (time, number) | (number, time) if time.is_datetime() && number.is_numeric() => {
            return Err("it compares a date or time with a number; write a date as DATE '2024-01-31'".to_owned());
        }
        (interval, number) | (number, interval) if interval.is_interval() && number.is_numeric() => {
            return Err("it compares an interval with a number; write datediff(a, b) > 30, or INTERVAL 30 DAYS".into());
        }
        // Spark would drop the fraction, so that `age >= '18.5'` would hold for 18.
        (whole, Type::String) | (Type::String, whole)
            if whole.is_integral() && call.arguments.iter().any(has_fraction) =>
        {
            return Err(unsupported(
                "a comparison of an integer with text that has a fraction",
                "CAST the text to DECIMAL",
            ));
        }
        (Type::String, Type::Decimal(..)) | (Type::Decimal(..), Type::String) => Some(&Type::Double),
        (Type::String, other) | (other, Type::String) if other.is_atomic() => Some(other),
        (Type::Boolean, number) | (number, Type::Boolean) if number.is_numeric() && matches!(operator, "=" | "<=>") => {
            Some(number)
        }
        _ => None,
    };
    let mut call = if let Some(common) = common { call.cast_all(common)? } else { unify(call)? };
    if let Some(wider) = of_numbers(&call.type_at(0), &call.type_at(1)).filter(|_| call.type_at(0).is_decimal()) {
        call = call.cast_all(&wider)?;
    }
    if call.type_at(0).is_orderable() { call.split() } else { Err(call.misfit()) }
}

fn has_fraction(operand: &Expression) -> bool {
    let number = operand.constant().and_then(|own| trimmed(own.text()).parse::<f64>().ok());
    number.is_some_and(|own| own.is_finite() && own.fract() != 0.0)
}

pub fn is_in(value: Expression, list: Vec<Expression>) -> Analyzed<Expression> {
    // Spark 3.5 does not pad in the first of these forms, and gives null for every row in the second.
    if value.constant().is_some() && list.iter().any(|choice| choice.text_rules.padding.is_some()) {
        return Err(unsupported("a constant IN a list of CHAR columns", "write it with = and OR"));
    }
    if value.text_rules.padding.is_some() && list.iter().any(|choice| choice.data_type == Type::Null) {
        return Err(unsupported("a CHAR column IN a list with NULL", "leave out the NULL, which matches nothing"));
    }
    let own_type = value.data_type.clone();
    // Rows such as `(a, b) IN ((1, 2))` are compared field by field, whatever the fields are named.
    let renamed = |choice: Expression| match (&own_type, &choice.data_type) {
        (Type::Struct(own), Type::Struct(fields)) if own.len() == fields.len() => {
            let fields = own.iter().zip(fields.iter()).map(|((name, _), (_, of))| (name.clone(), of.clone()));
            let to = Type::Struct(fields.collect());
            choice.cast(&to)
        }
        _ => Ok(choice),
    };
    let arguments = std::iter::once(value).chain(list).map(renamed).collect::<Analyzed<Vec<_>>>()?;
    let call = by_text_rules(Call::new("IN", arguments))?.in_common_type()?;
    if !call.type_at(0).is_orderable() {
        return Err(format!("IN cannot compare values of type {}", call.type_at(0)));
    }
    let mut constants: Option<Vec<_>> = call.arguments.iter().skip(1).map(|own| own.constant().cloned()).collect();
    constants.iter_mut().for_each(|constants| constants.sort_by(Value::compare));
    call.lazily(Type::Boolean, move |arguments, row| {
        let value = value_at(arguments, 0, row)?;
        let mut has_null = value.is_null();
        match &constants {
            _ if has_null => {}
            Some(sorted) if sorted.binary_search_by(|own| own.compare(&value)).is_ok() => return Ok(true.into()),
            Some(sorted) => has_null = sorted.first().is_some_and(Value::is_null),
            None => {
                for choice in arguments.iter().skip(1) {
                    let choice = choice.value(row)?;
                    if choice.equals(&value) {
                        return Ok(true.into());
                    }
                    has_null |= choice.is_null();
                }
            }
        }
        Ok((!has_null).then_some(false).into())
    })
}

/// Rewrites operands so that comparing their bytes has the result that their padding and collation ask for.
fn by_text_rules(mut call: Call) -> Analyzed<Call> {
    let is_null = |own: &Expression| own.data_type == Type::Null;
    let rules = || call.arguments.iter().map(|own| &own.text_rules);
    if let Some(collated) = rules().find(|own| own.any_collation().is_some()) {
        let are_strings = call.arguments.iter().all(|own| own.data_type == Type::String || is_null(own));
        let agree = rules().all(|own| own.ignores_case() || own.any_collation().is_none());
        let with_other_type =
            call.name != "IN" && call.types().iter().any(|own| own.is_atomic() && *own != Type::String);
        if with_other_type {
            return Ok(call);
        }
        if !(are_strings && agree) {
            collated.require_bytewise(call.name)?;
            return Err(unsupported("a comparison of two collations", "compare the columns in lower case"));
        }
        call = with_each(call, |own| own.mapped("fold case", Type::String, |text| Ok(fold_case(text))));
    }
    // Spark pads only where each side is a CHAR column or a constant.
    let length = |own: &Expression| match own.constant() {
        Some(constant) if own.data_type == Type::String || is_null(own) => Some(constant.text().chars().count()),
        _ => own.text_rules.padding,
    };
    let has_padding = call.arguments.iter().any(|own| own.text_rules.padding.is_some());
    match call.arguments.iter().map(length).collect::<Option<Vec<_>>>() {
        Some(_) if call.arguments.iter().any(|own| own.text_rules.padding.is_some() && own.text_rules.is_field) => {
            Err(unsupported("a comparison of a CHAR inside a struct", "write rtrim(x) in its place"))
        }
        Some(lengths) if has_padding => {
            let longest = lengths.into_iter().max().unwrap_or(0);
            Ok(with_each(call, |own| if own.text_rules.padding == Some(longest) { own } else { pad(own, longest) }))
        }
        _ => Ok(call),
    }
}

fn with_each(call: Call, change: impl Fn(Expression) -> Expression) -> Call {
    Call::new(call.name, Vec::from_iter(call.arguments.into_iter().map(change)))
}

/// `UTF8_LCASE` lowers each character by itself, and has one small sigma.
fn fold_case(text: &Value) -> Value {
    let lowered = text.text().chars().flat_map(char::to_lowercase).map(|own| if own == 'ς' { 'σ' } else { own });
    if text.is_null() { Value::Null } else { Value::Text(lowered.collect()) }
}

/// Appends spaces to text that is shorter than `length`.
pub fn pad(text: Expression, length: usize) -> Expression {
    let text_rules = TextRules { padding: Some(length), ..text.text_rules.clone() };
    let arguments = vec![text, Expression::literal(length, Type::Int)];
    let padded = Expression::operation("pad", arguments, Type::String, move |arguments, row| {
        Ok(match &*value_at(arguments, 0, row)? {
            Value::Text(own) => Value::Text(own.clone() + &" ".repeat(length.saturating_sub(own.chars().count()))),
            _ => Value::Null,
        })
    });
    padded.with_text_rules(text_rules)
}
